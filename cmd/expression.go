package cmd

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
)

// newUnquotedError returns the error for an expression that was split into words. If possible, it shows the
// expression as it was before glob expansion.
func (a *App) newUnquotedError(words []string) error {
	original := strings.Join(restoreAsterisks(words, a.listVisibleFiles()), " ")
	cause := fmt.Sprintf("the schedule was split into %d arguments", len(words))
	if original != strings.Join(words, " ") {
		cause = "the shell replaced * with file names"
	}
	if !isValidExpression(original) {
		return job.Invalidf("%s; put a cron expression in quotes, or the shell expands each * in it: '30 2 * * *'", cause)
	}
	return job.Invalidf("%s; put the expression in quotes: %s", cause, shellescape.Quote(original))
}

// listVisibleFiles returns the sorted expansion of * in the current directory, or nil on error.
func (a *App) listVisibleFiles() (names []string) {
	dir, _ := a.Getwd()
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

// restoreAsterisks replaces each sequence of words that is a permutation of files with *. The order of a glob
// expansion depends on the shell's locale.
func restoreAsterisks(words, files []string) (original []string) {
	for len(words) > 0 {
		n := len(files)
		if _, isFile := slices.BinarySearch(files, words[0]); isFile && n <= len(words) &&
			slices.Equal(slices.Sorted(slices.Values(words[:n])), files) {
			original, words = append(original, "*"), words[n:]
		} else {
			original, words = append(original, words[0]), words[1:]
		}
	}
	return original
}

// checkSplitDuration rejects a duration that the shell split, as in --timeout 1h 30m. Otherwise the second word
// would be parsed as the job's interval.
func checkSplitDuration(commandLine, positional []string) error {
	for i := 1; i < len(commandLine) && commandLine[i-1] != "--"; i++ {
		flag, value, hasValue := strings.Cut(commandLine[i], "=")
		end := i + 1
		if !hasValue && end < len(commandLine) {
			value = commandLine[end]
			end++
		}
		name, isFlag := strings.CutPrefix(flag, "--")
		if option, err := job.JobOptions.Find(name); !isFlag || err != nil || option.Kind != job.KindDuration {
			continue
		}
		joined := value
		for _, word := range commandLine[end:] {
			if _, err := job.ParseDuration(word); err != nil || !slices.Contains(positional, word) {
				break
			}
			joined += " " + word
		}
		if joined == value {
			continue
		}
		duration, err := job.ParseDuration(joined)
		if err != nil {
			return job.WrapInput(flag, err)
		}
		return job.Invalidf("the value of %s was split into several arguments; write: %[1]s %s", flag, job.FormatDuration(duration))
	}
	return nil
}

// checkExpressionMistakes returns an error with a hint if expr is an interval, a macro without @, or includes a
// command. The parser reports other errors.
func checkExpressionMistakes(expr string, hasCommand bool) error {
	if isValidExpression(expr) {
		return nil
	}
	period := strings.TrimPrefix(strings.TrimPrefix(expr, "@"), "every")
	if d, err := job.ParseDuration(period); err == nil && d > 0 {
		return job.Invalidf("%q is an interval, not a cron expression; write: --every %s", expr, job.FormatDuration(d))
	}
	if isValidExpression("@" + expr) {
		return job.Invalidf("%q is not a cron expression; did you mean @%[1]s?", expr)
	}
	fields := strings.Fields(expr)
	if !hasCommand && len(fields) > 5 && isValidExpression(strings.Join(fields[:5], " ")) && isProgram(fields[5]) &&
		!isValidExpression("0 0 * * "+fields[5]) {
		return job.Invalidf("the expression seems to have a command in it; give only '%s', and put the command after --",
			strings.Join(fields[:5], " "))
	}
	return nil
}

func isValidExpression(expr string) bool {
	_, err := cronexpr.Readings(expr, cronexpr.Auto)
	return err == nil
}
