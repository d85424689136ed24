package proc

import "strings"

// splitSimpleCommand returns the words of line if it uses no shell features, otherwise nil.
func splitSimpleCommand(line string) []string {
	for i := range len(line) {
		if c := line[i]; !isNameByte(c) && c < 0x80 && strings.IndexByte(" \t./,:@%+=-", c) < 0 {
			return nil
		}
	}
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	if len(words) == 0 {
		return nil
	}
	first := words[0]
	if strings.Contains(first, "=") || strings.IndexByte("-+%", first[0]) >= 0 || isShellBuiltin(first) {
		return nil
	}
	return words
}

// isShellBuiltin reports whether word is a keyword or builtin of dash, bash, BusyBox ash or FreeBSD sh.
func isShellBuiltin(word string) bool {
	switch word {
	case ".", ":", "alias", "bg", "bind", "break", "builtin", "caller", "case", "cd", "chdir",
		"command", "compgen", "complete", "compopt", "continue", "coproc", "declare", "dirs",
		"disown", "do", "done", "echo", "elif", "else", "enable", "esac", "eval", "exec", "exit",
		"export", "false", "fc", "fg", "fi", "for", "freebsd_wordexp", "function", "getopts",
		"hash", "help", "history", "if", "in", "jobid", "jobs", "kill", "let", "local", "logout",
		"mapfile", "popd", "printf", "pushd", "pwd", "read", "readarray", "readonly", "return",
		"select", "set", "setvar", "shift", "shopt", "source", "suspend", "test", "then", "time",
		"times", "trap", "true", "type", "typeset", "ulimit", "umask", "unalias", "unset",
		"until", "wait", "while", "wordexp":
		return true
	}
	return false
}

// isPreservedByShell reports whether shells neither modify nor interpret the variable name.
func isPreservedByShell(name string) bool {
	switch name {
	case "", "_", "IFS", "LINENO", "OLDPWD", "OPTARG", "OPTIND", "PPID", "PS1", "PS2", "PS4",
		"RANDOM", "SECONDS", "SHELLOPTS", "SHLVL", "EXECIGNORE":
		return false
	}
	for i := range len(name) {
		if !isNameByte(name[i]) {
			return false
		}
	}
	return name[0] > '9' && !strings.HasPrefix(name, "BASH")
}

func isNameByte(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
