package cmd

import (
	"errors"
	"strconv"
	"strings"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
)

const (
	exitFailed       = 1
	exitInvalidInput = 2
	exitRunnerDown   = 3
)

// exitCode is an error that sets the process's exit code and prints no message.
type exitCode int

func (c exitCode) Error() string { return "exit code " + strconv.Itoa(int(c)) }

// reportError prints a command's error and returns the process's exit code.
func (a *App) reportError(err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	a.printError(err)
	_, isUsageError := errors.AsType[*usageError](err)
	if _, isInputError := errors.AsType[*job.InputError](err); isUsageError || isInputError {
		return exitInvalidInput
	}
	return exitFailed
}

func (a *App) printError(err error) {
	a.Err.PrintWrapped(a.Err.Colorize(console.Red, "sched:")+" ", text.SanitizeText(err.Error()))
	if input, ok := errors.AsType[*job.InputError](err); ok && input.Detail != "" {
		for line := range strings.Lines(text.SanitizeText(input.Detail)) {
			a.Err.Printf("  %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	if usage, ok := errors.AsType[*usageError](err); ok {
		a.Err.Printf("\nUsage: %s\nSee '%s --help'.\n", FormatUsageLine(usage.cmd), usage.cmd.CommandPath())
	}
}
