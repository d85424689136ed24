// Package envfile parses .env files. Unlike the common dotenv libraries it expands
// nothing, so a $ or a backslash in a password is preserved.
package envfile

import (
	"errors"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/job"
)

var (
	errNotAssignment = errors.New("expected NAME=value")
	errUnclosed      = errors.New("the value's quote is not closed")
	errAfterQuote    = errors.New("text follows the closing quote; put the whole value in one pair of quotes")
	errNUL           = errors.New("there is a NUL byte; save the file as UTF-8")
	errTooLong       = errors.New("the variable is over the limit of 64 KiB")
)

// escapes decodes a double-quoted value. Any other backslash is literal.
var escapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, "$", `\n`, "\n", `\r`, "\r")

// Read returns the variables in the file at path. An error has the line number but
// none of the file's text, which may contain secrets.
func Read(path string) (map[string]string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	text, err := inputfile.Read(path, nil)
	if err != nil {
		return nil, err
	}
	variables := map[string]string{}
	for lineNumber := 1; text != ""; {
		rest, err := parseStatement(text, variables)
		statement := text[:len(text)-len(rest)]
		if strings.ContainsRune(statement, 0) {
			err = errNUL
		}
		if err != nil {
			return nil, inputfile.Problems{inputfile.ProblemAt(lineNumber, err)}.Err(path)
		}
		lineNumber += strings.Count(statement, "\n")
		text = rest
	}
	return variables, nil
}

// parseStatement adds the assignment at the start of text, if any, to variables. rest starts at the following line.
func parseStatement(text string, variables map[string]string) (rest string, err error) {
	line, rest := cutLine(text)
	if isBlankOrComment(line) {
		return rest, nil
	}
	name, value, found := strings.Cut(line, "=")
	words := strings.Fields(name)
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	if !found || len(words) != 1 || strings.ContainsFunc(words[0], isInvalidNameRune) {
		return rest, errNotAssignment
	}
	if quoted := strings.TrimLeftFunc(value, unicode.IsSpace); strings.IndexAny(quoted, `"'`) == 0 {
		value, rest, err = cutQuoted(text[len(line)-len(quoted):])
	} else {
		for _, commentStart := range []string{" #", "\t#", "\u00a0#"} {
			value, _, _ = strings.Cut(value, commentStart)
		}
		value = strings.TrimSpace(value)
	}
	if len(words[0])+len(value) > job.MaxCommand {
		return rest, errTooLong
	}
	variables[words[0]] = value
	return rest, err
}

// cutQuoted decodes the quoted value at the start of text, which may span lines. rest starts at the line after it.
func cutQuoted(text string) (value, rest string, err error) {
	quote := text[0]
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && quote == '"':
			i++
		case text[i] == quote:
			trailing, rest := cutLine(text[i+1:])
			if !isBlankOrComment(trailing) {
				return "", rest, errAfterQuote
			}
			if quote == '"' {
				return escapes.Replace(text[1:i]), rest, nil
			}
			return text[1:i], rest, nil
		}
	}
	return "", "", errUnclosed
}

// cutLine splits text at the first LF or CR.
func cutLine(text string) (line, rest string) {
	if end := strings.IndexAny(text, "\n\r"); end >= 0 {
		return text[:end], text[end+1:]
	}
	return text, ""
}

func isBlankOrComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

func isInvalidNameRune(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsNumber(r) && r != '_' && r != '.'
}
