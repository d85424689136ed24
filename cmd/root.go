package cmd

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/version"
)

// Command groups are the headings in the help, in this order.
const (
	groupJobs     = "Jobs"
	groupRuns     = "Runs"
	groupPlanning = "Planning"
	groupFiles    = "Files"
	groupRunner   = "Runner"
	groupSetup    = "Setup"
)

type commandEntry struct {
	// names are the command's name and aliases.
	names []string
	group string
	build func(*App) *cobra.Command
}

// commandList has every top-level command.
var commandList = []commandEntry{
	{[]string{"add"}, groupJobs, newAddCommand},
	{[]string{"edit"}, groupJobs, newEditCommand},
	{[]string{"list", "ls"}, groupJobs, newListCommand},
	{[]string{"pause"}, groupJobs, newPauseCommand},
	{[]string{"restore"}, groupJobs, newRestoreCommand},
	{[]string{"resume"}, groupJobs, newResumeCommand},
	{[]string{"rm", "remove"}, groupJobs, newRmCommand},
	{[]string{"show"}, groupJobs, newShowCommand},
	{[]string{"tui", "dashboard"}, groupJobs, newTUICommand},
	{[]string{"history"}, groupRuns, newHistoryCommand},
	{[]string{"kill"}, groupRuns, newKillCommand},
	{[]string{"logs", "log"}, groupRuns, newLogsCommand},
	{[]string{"run"}, groupRuns, newRunCommand},
	{[]string{"why"}, groupRuns, newWhyCommand},
	{[]string{"calendar"}, groupPlanning, newCalendarCommand},
	{[]string{"explain"}, groupPlanning, newExplainCommand},
	{[]string{"forecast"}, groupPlanning, newForecastCommand},
	{[]string{"pool"}, groupPlanning, newPoolCommand},
	{[]string{"apply"}, groupFiles, newApplyCommand},
	{[]string{"crontab"}, groupFiles, newCrontabCommand},
	{[]string{"export"}, groupFiles, newExportCommand},
	{[]string{"import"}, groupFiles, newImportCommand},
	{[]string{"daemon"}, groupRunner, newDaemonCommand},
	{[]string{"nodes"}, groupRunner, newNodesCommand},
	{[]string{"restart"}, groupRunner, newRestartCommand},
	{[]string{"start"}, groupRunner, newStartCommand},
	{[]string{"status"}, groupRunner, newStatusCommand},
	{[]string{"stop"}, groupRunner, newStopCommand},
	{[]string{"completion"}, groupSetup, newCompletionCommand},
	{[]string{"config"}, groupSetup, newConfigCommand},
	{[]string{"db"}, groupSetup, newDBCommand},
	{[]string{"demo"}, groupSetup, newDemoCommand},
	{[]string{"doctor"}, groupSetup, newDoctorCommand},
	{[]string{"service"}, groupSetup, newServiceCommand},
	{[]string{"version"}, groupSetup, newVersionCommand},
}

// selectCommands returns only the command that args[0] names, or all commands if it names none.
// Building all of them would add about 10% to the run time of a fast command.
func selectCommands(args []string) []commandEntry {
	name := "list"
	if len(args) > 0 {
		name = args[0]
	}
	for i, entry := range commandList {
		if slices.Contains(entry.names, name) {
			return commandList[i : i+1]
		}
	}
	return commandList
}

// Root builds the whole tree of commands.
func (a *App) Root() *cobra.Command {
	root := a.buildRoot(commandList)
	applyCommandDefaults(root, new(bool))
	return root
}

func (a *App) buildRoot(commands []commandEntry) *cobra.Command {
	root := &cobra.Command{
		Use:   "sched",
		Short: "Run commands on a schedule and record the results",
		Long:  "Run commands on a schedule and record the results. With no command, sched lists the jobs.",
		Example: `sched add backup '30 2 * * *' --timeout 2h -- 'pg_dump app > app.sql'
sched add hello --every 2s -- date
sched history
sched logs hello
sched explain '*/15 9-17 * * MON-FRI'`,
		Version:           version.String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	root.SetVersionTemplate("sched {{.Version}}\n")
	root.SetHelpCommand(newHelpCommand())
	root.SetFlagErrorFunc(rewriteFlagError)

	global := root.PersistentFlags()
	global.StringVar(&a.homeFlag, "home", "", "keep state in `DIR` (default: $SCHED_HOME, else ~/.local/state/sched)")
	global.StringVar(&a.storeFlag, "store", "", "share the PostgreSQL database at `URL` (default: $SCHED_STORE)")
	global.BoolP("help", "h", false, "show help")
	must(root.MarkPersistentFlagDirname("home"))
	root.Flags().Bool("version", false, "show the version")

	for _, g := range []string{groupJobs, groupRuns, groupPlanning, groupFiles, groupRunner, groupSetup} {
		root.AddGroup(&cobra.Group{ID: g, Title: g})
	}
	for _, entry := range commands {
		cmd := entry.build(a)
		cmd.GroupID = entry.group
		root.AddCommand(cmd)
		if cmd.Name() == "list" {
			root.RunE = cmd.RunE
			root.Flags().AddFlag(cmd.Flags().Lookup("json"))
		}
	}
	return root
}

// Run executes the command line args, prints any error and returns the exit code.
func (a *App) Run(ctx context.Context, args []string) int {
	a.args = args
	root := a.buildRoot(selectCommands(args))
	root.SetArgs(append([]string{}, args...)) // With a nil slice, cobra would read os.Args.
	started := false
	applyCommandDefaults(root, &started)
	var unknown error // cobra handles --help before it validates the arguments.
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		if cmd.HasSubCommands() {
			unknown = rejectUnknownCommand(cmd, cmd.Flags().Args())
		}
		if unknown == nil {
			printHelp(a.Out, cmd)
		}
	})
	cmd, err := root.ExecuteContextC(ctx)
	if a.conn != nil {
		a.conn.Close()
	}
	err = cmp.Or(err, unknown)
	switch {
	case err != nil && !started:
		err = &usageError{cmd, err}
	case err == nil:
		err = a.Out.Err()
	}
	a.warnAboutZone(cmd, err)
	return a.reportError(rewriteInputError(cmd, args, err))
}

// applyCommandDefaults sets default argument validation on cmd and its subcommands. A command without RunE prints
// its help. *started is set when cobra has accepted the command line.
func applyCommandDefaults(cmd *cobra.Command, started *bool) {
	switch {
	case cmd.Args != nil:
	case cmd.HasSubCommands():
		cmd.Args = rejectUnknownCommand
	default:
		cmd.Args = expectArgs()
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.Args = cobra.MatchAll(rejectURLArgs, cmd.Args)
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		*started = true
		if run == nil {
			return cmd.Help()
		}
		return run(cmd, args)
	}
	for _, sub := range cmd.Commands() {
		applyCommandDefaults(sub, started)
	}
}

// must panics on an error in a command's declaration, which is a programming error.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
