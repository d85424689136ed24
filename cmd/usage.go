package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sched/sched/internal/job"
)

// usageError is a command-line syntax error. It is printed with the usage line of cmd.
type usageError struct {
	cmd *cobra.Command
	err error
}

func (e *usageError) Error() string { return e.err.Error() }
func (e *usageError) Unwrap() error { return e.err }

func usageErrorf(cmd *cobra.Command, format string, args ...any) error {
	return &usageError{cmd, fmt.Errorf(format, args...)}
}

// expectArgs validates the argument count against names: "JOB" is required, "[TIME]" is optional, and "JOB..." may
// be repeated.
func expectArgs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		repeats := len(names) > 0 && strings.Contains(names[len(names)-1], "...")
		switch {
		case len(args) > len(names) && !repeats:
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return fmt.Errorf("missing %s", strings.TrimSuffix(names[len(args)], "..."))
		}
		return nil
	}
}

func rejectUnknownCommand(cmd *cobra.Command, args []string) error {
	if err := rejectURLArgs(cmd, args); err != nil || len(args) == 0 {
		return err
	}
	var names []string
	suggestion := ""
	for _, sub := range cmd.Commands() {
		if slices.Contains(sub.SuggestFor, args[0]) {
			suggestion = sub.Name()
		}
		if !sub.Hidden {
			names = append(names, sub.Name())
		}
	}
	if suggestion == "" {
		suggestion = job.ClosestMatch(args[0], names)
	}
	if suggestion == "" {
		return fmt.Errorf("unknown command %q", args[0])
	}
	return fmt.Errorf("unknown command %q; did you mean %q?", args[0], suggestion)
}

func rewriteFlagError(cmd *cobra.Command, err error) error {
	// An unknown command makes all its flags unknown, so report the command.
	if cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
		return rejectUnknownCommand(cmd, cmd.Flags().Args())
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if input, ok := errors.AsType[*job.InputError](err); ok {
			return job.WrapInput("--"+invalid.GetFlag().Name, input)
		}
		return fmt.Errorf("--%s: %q is not a valid %s", invalid.GetFlag().Name, invalid.GetValue(), describeValueType(invalid.GetFlag()))
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	name, spelling := unknown.GetSpecifiedName(), "--"+unknown.GetSpecifiedName()
	if short := unknown.GetSpecifiedShortnames(); short != "" {
		name, spelling = short, "-"+short
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if suggestion := job.ClosestMatch(name, names); suggestion != "" {
		return fmt.Errorf("unknown flag %s; did you mean --%s?", spelling, suggestion)
	}
	return fmt.Errorf("unknown flag %s", spelling)
}

func describeValueType(flag *pflag.Flag) string {
	switch kind := flag.Value.Type(); {
	case strings.Contains(kind, "int"):
		return "whole number"
	case kind == "bool":
		return "choice of true or false"
	}
	return "value"
}

// rewriteInputError adapts an input error to the command line: it prefixes an option name with --, and suggests
// quotes for a time that the shell split.
func rewriteInputError(cmd *cobra.Command, args []string, err error) error {
	input, isInputError := errors.AsType[*job.InputError](err)
	if _, isUsageError := errors.AsType[*usageError](err); !isInputError && !isUsageError {
		return err
	}
	if joined := findSplitTime(args, cmd.Flags().Args()); joined != "" {
		return job.Invalidf("a time that contains a space needs quotes: '%s'", joined)
	}
	if isInputError && cmd.Flags().Changed(input.Option) && strings.HasPrefix(err.Error(), input.Option+": ") {
		return fmt.Errorf("--%w", err)
	}
	return err
}

// findSplitTime returns a time whose date was parsed as a flag value and whose time of day as a positional
// argument, or "".
func findSplitTime(args, positional []string) string {
	for i := 2; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i-2], "--") || !slices.Contains(positional, args[i]) || slices.Contains(positional, args[i-1]) {
			continue
		}
		joined := args[i-1] + " " + args[i]
		if _, err := job.ParseTime(joined, time.Now(), job.Future); err == nil && args[i-1] != "" && args[i] != "" {
			return joined
		}
	}
	return ""
}
