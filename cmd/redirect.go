package cmd

import "strings"

// findRedirectTarget returns the first file to which the shell command line redirects output, or "".
func findRedirectTarget(line string) string {
	var quote byte
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"':
			quote = c
		case c == '>':
			rest := strings.TrimLeft(line[i:], ">|& \t")
			target := rest[:strings.IndexAny(rest+" ", " \t\n;|&")]
			duplicatesFD := strings.HasPrefix(line[i:], ">&") && strings.Trim(target, "0123456789-") == ""
			if !duplicatesFD && target != "/dev/stdout" && target != "/dev/stderr" {
				return target
			}
		}
	}
	return ""
}
