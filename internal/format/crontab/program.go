package crontab

import (
	"cmp"
	"path"
	"strings"
	"unicode"

	"github.com/sched/sched/internal/job"
)

func containsWord(list, word string) bool {
	return word != "" && !strings.Contains(word, " ") && strings.Contains(" "+list+" ", " "+word+" ")
}

const (
	// setupCommands precede or guard the main command.
	setupCommands = "cd test [ [[ sleep . source export set umask ulimit mkdir command type which for fi done exit true :"
	// wrappers run the program that is named after them.
	wrappers = "if then else do ! exec env time nice ionice nohup setsid timeout flock chronic cronic sudo run-one xvfb-run " +
		taskRunners + " " + interpreters
	// taskRunners are wrappers whose argument names a task, a script or a directory of scripts.
	taskRunners = "run-parts bundle rake rails npm npx yarn pnpm poetry pipenv uv"
	// runSubcommands are the words between a task runner and its task.
	runSubcommands = "run run-script runner"
	// interpreters are listed without the version that may end their names.
	interpreters = "sh bash dash zsh ksh python perl php ruby node"
	// scriptExtensions are removed from a job's name.
	scriptExtensions = ".sh .bash .py .pl .php .rb .js"
	// shellWords are shell keywords and builtins.
	shellWords = setupCommands + " if ! exec time while until case echo printf eval read trap wait kill false"
)

func isWrapper(program string) bool { return containsWord(wrappers, withoutVersion(program)) }

func withoutVersion(program string) string { return strings.TrimRight(program, "0123456789.") }

// programName derives a job name from the main program in command.
func programName(command string) string {
	command, _ = cutTrailingComment(command)
	var fallback string
	for part := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(";&|", r) }) {
		program, certain := findProgram(strings.Fields(part))
		if name := deriveName(program); certain && name != "" {
			return name
		}
		fallback = cmp.Or(fallback, deriveName(program))
	}
	return cmp.Or(fallback, "job")
}

// findProgram returns the program in the simple command words. certain is false for a setup command or a wrapper.
func findProgram(words []string) (program string, certain bool) {
	expectsLockFile := false
	for i := 0; i < len(words); i++ {
		word, target, redirects := cutRedirection(words[i])
		if redirects && target == "" {
			i++ // the next word is the file
		}
		word = strings.Trim(word, `"'(){}`)
		switch base := path.Base(word); {
		case takesValue(program, word):
			i++
		case containsWord(taskRunners, program) && containsWord(runSubcommands, word):
		case word == "exec" && program != "":
		case word == "" || word[0] == '-' || strings.Contains(word, "=") || strings.Trim(word, "0123456789.smh") == "" && unicode.IsDigit(rune(word[0])):
		case expectsLockFile:
			expectsLockFile = false
		case containsWord(setupCommands, base):
			return base, false
		case isWrapper(base):
			program, expectsLockFile = base, base == "flock"
		default:
			return base, true
		}
	}
	return program, false
}

// cutRedirection splits word at its first redirection operator, which needs no blank before it.
func cutRedirection(word string) (before, target string, found bool) {
	index := strings.IndexAny(word, "<>")
	if index < 0 {
		return word, "", false
	}
	return word[:index], strings.TrimLeft(word[index:], "<>"), true
}

// takesValue reports whether the word after a wrapper's option belongs to that option.
func takesValue(wrapper, option string) bool {
	switch wrapper {
	case "sudo":
		return containsWord("-u -g", option)
	case "ionice":
		return containsWord("-c -u", option)
	case "rails":
		return option == "-e"
	case "npm", "yarn", "pnpm", "poetry", "uv", "rake":
		return containsWord("-C -f --prefix --cwd --dir --directory --project", option)
	case "run-parts":
		return containsWord("--regex -a -u", option)
	}
	return false
}

func deriveName(program string) string {
	if extension := path.Ext(program); containsWord(scriptExtensions, extension) {
		program = strings.TrimSuffix(program, extension)
	}
	return sanitizeName(program)
}

// sanitizeName turns text into a valid job name, or "" if it has no letter or digit.
func sanitizeName(text string) string {
	const maxLength = 48
	name := strings.Join(strings.FieldsFunc(text[:min(len(text), maxLength)], func(r rune) bool { return !job.IsNameRune(r) }), "-")
	return strings.TrimLeftFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}
