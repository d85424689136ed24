package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
)

// jobArgs holds the arguments of add and edit: NAME [EXPR] [flags] [-- COMMAND].
type jobArgs struct {
	name        string
	assignments []job.Assignment
	command     *job.Command
}

// addFlags adds the job options to cmd, with an error hint for a missing --.
func (j *jobArgs) addFlags(app *App, cmd *cobra.Command, defaults *job.Spec) {
	cmd.Args = cobra.ArbitraryArgs
	cmd.DisableFlagsInUseLine = true
	app.addOptionFlags(cmd, &j.assignments, job.JobOptions, defaults, nil)
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		_, unknown := errors.AsType[*pflag.NotExistError](err)
		if unknown && slices.ContainsFunc(cmd.Flags().Args()[min(1, cmd.Flags().NArg()):], isProgram) {
			return fmt.Errorf("%w; if it belongs to the job's command, put -- before the command", err)
		}
		return rewriteFlagError(cmd, err)
	})
}

// parseArgs parses the positional arguments.
func (j *jobArgs) parseArgs(app *App, cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		if dash == len(args) {
			return usageErrorf(cmd, "there is no command after --")
		}
		command := job.CommandOf(args[dash:])
		args, j.command = args[:dash], &command
		if job.CommandOption.AssignedIn(j.assignments) {
			return usageErrorf(cmd, "there is a command in --command and another after --; keep one")
		}
	}
	for _, a := range j.assignments {
		// If a flag's value is missing, pflag consumes the next argument, even if it is a flag.
		next, isFlag := strings.CutPrefix(a.Value, "--")
		if isFlag && (next == "" && j.command == nil || cmd.Flags().Lookup(next) != nil) && !slices.Contains(app.args, "--"+a.Name+"="+a.Value) {
			return usageErrorf(cmd, "--%s needs a value, but is followed by %s; if that is the value, write --%[1]s=%[2]s", a.Name, a.Value)
		}
	}
	if len(args) == 0 || isExpression(args[0]) {
		return usageErrorf(cmd, "missing the job's name, which comes first")
	}
	j.name, args = args[0], args[1:]
	if len(args) == 0 {
		return nil
	}
	extraArgs, scheduled := args, assignsTrigger(j.assignments)
	if isExpression(args[0]) {
		extraArgs, scheduled = args[1:], true
	}
	// Exclude file names from a glob expansion, which also look like a command.
	looksLikeCommand := len(args) > 1 && isProgram(args[0]) && !slices.Contains(app.listVisibleFiles(), args[0])
	if err := checkSplitDuration(app.args, extraArgs); err != nil {
		return err
	}
	switch {
	case len(extraArgs) > 0 && j.command == nil && (scheduled || looksLikeCommand):
		return usageErrorf(cmd, "put -- before the command: -- %s", shellescape.QuoteCommand(extraArgs))
	case len(extraArgs) > 0 && scheduled:
		return usageErrorf(cmd, "unexpected argument %q before --", extraArgs[0])
	case len(args) > 1:
		return app.newUnquotedError(args)
	}
	j.assignments = append(j.assignments, job.CronOption.Assign(args[0]))
	hasCommand := j.command != nil || job.CommandOption.AssignedIn(j.assignments) || cmd.Name() == "edit"
	if err := checkExpressionMistakes(args[0], hasCommand); err != nil || hasCommand || !isProgram(args[0]) {
		return err
	}
	return usageErrorf(cmd, "give a schedule, and put -- before the command: -- %s", shellescape.Quote(args[0]))
}

// isExpression reports whether word has the field count of a cron expression. It does not validate word.
func isExpression(word string) bool {
	fields := cronexpr.FieldCount(word)
	return fields == 1 && word[0] == '@' || fields >= 5 && fields <= 7 && !isProgram(word)
}

// isProgram reports whether word starts like a program name or path, which no cron expression does.
func isProgram(word string) bool {
	return word != "" && (word[0] == '.' || word[0] >= 'a' && word[0] <= 'z' || len(word) > 1 && word[0] == '/' && word[1] > '9')
}
