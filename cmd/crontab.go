package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/loader"
)

// crontabCommand implements crontab(1) for one user's table.
type crontabCommand struct {
	app *App
	cmd *cobra.Command

	list, edit, remove, undo, test, interactive, dryRun bool
	// user is the value of -u, or "" for the current user.
	user string
}

func newCrontabCommand(app *App) *cobra.Command {
	c := &crontabCommand{app: app}
	c.cmd = &cobra.Command{
		Use:   "crontab -l | -e | -r | [-T] FILE | -",
		Short: "Manage jobs with the interface of crontab(1)",
		Long: `Manage a crontab whose lines are jobs, with the options of crontab(1). When invoked through a link named crontab, sched runs this command.

A line that is edited or commented out keeps its job, including the history, pause state and options set with 'sched edit'. Jobs from other sources are never changed.`,
		Example: `sched crontab -e
sched crontab -l
echo '30 2 * * * backup' | sched crontab -
sched crontab --undo
ln -s "$(command -v sched)" /usr/local/bin/crontab`,
		Args: expectArgs("[FILE]"),
		RunE: func(_ *cobra.Command, args []string) error { return c.run(args) },
	}
	flags := c.cmd.Flags()
	flags.BoolVarP(&c.list, "list", "l", false, "print the table")
	flags.BoolVarP(&c.edit, "edit", "e", false, "edit the table in $VISUAL or $EDITOR")
	flags.BoolVarP(&c.remove, "remove", "r", false, "remove the table and its jobs")
	flags.BoolVar(&c.undo, "undo", false, "restore the previous table, and its jobs with their history")
	flags.BoolVarP(&c.test, "test", "T", false, "check the syntax of FILE, and install nothing")
	flags.BoolVarP(&c.interactive, "interactive", "i", false, "ask before -r")
	flags.BoolVarP(&c.dryRun, "dry-run", "n", false, "show the changes without applying them")
	flags.StringVarP(&c.user, "user", "u", "", "the table whose jobs run as `USER`; needs root")
	return c.cmd
}

func (c *crontabCommand) run(args []string) error {
	actions := []bool{c.list, c.edit, c.remove, c.undo, c.test || len(args) > 0}
	actions = slices.DeleteFunc(actions, func(isSet bool) bool { return !isSet })
	if len(actions) > 1 || len(actions) == 0 && c.app.InTerminal {
		return usageErrorf(c.cmd, "give one of -l, -e, -r, --undo, a file, or - for standard input")
	}
	owner := cmp.Or(c.user, crontab.OwnUser())
	if owner == crontab.OwnUser() {
		c.user = ""
	}
	if len(args) > 0 || c.test || len(actions) == 0 {
		path := append(args, inputfile.Stdin)[0]
		table, err := inputfile.ReadRaw(path, c.app.In)
		switch {
		case err != nil:
			return err
		case c.test:
			return c.checkSyntax(path, table)
		case table == "" && len(args) == 0:
			// Otherwise a script that omits the argument would delete the table.
			return usageErrorf(c.cmd, "standard input is empty; to remove the table, give -r")
		}
		return c.install(inputfile.DisplayName(path), &table)
	}

	tables, err := c.readTables()
	switch {
	case err != nil:
		return err
	case c.edit:
		return c.editTable(tables)
	case c.undo && tables == service.Tables{}:
		return job.Invalidf("there has been no crontab for %s, so there is nothing to undo", owner)
	case c.undo:
		return c.install("the previous table", tables.Previous)
	case tables.Current == nil:
		// Configuration tools match this exact message.
		c.app.printInfo("no crontab for %s", owner)
		return exitCode(exitFailed)
	case c.list:
		return c.app.printFile(*tables.Current)
	case c.interactive && !c.confirmRemoval(owner):
		c.app.printInfo("Nothing was removed.")
		return nil
	}
	return c.install("the table", nil)
}

// confirmRemoval reports whether the user answers yes. Like crontab(1), it also reads from a pipe.
func (c *crontabCommand) confirmRemoval(owner string) bool {
	c.app.Err.Printf("Remove the crontab of %q? [y/N] ", owner)
	var answer string
	_, _ = fmt.Fscanln(c.app.In, &answer) // A read error means no.
	return strings.HasPrefix(strings.ToLower(answer), "y")
}

func (c *crontabCommand) readTables() (service.Tables, error) {
	return c.app.call(c.cmd, service.Crontab, service.CrontabSource(c.user))
}

// checkSyntax implements cronie's -T without opening the store.
func (c *crontabCommand) checkSyntax(path, content string) error {
	name := inputfile.DisplayName(path)
	absolute, _ := c.app.resolvePath(path) // On error, the file is parsed as a user crontab.
	table, err := c.loadTable(name, &content, crontab.IsSystemPath(absolute))
	if err != nil {
		return err
	}
	c.app.printWarnings(table.Warnings)
	c.app.printInfo("No syntax issues were found in %s.", name)
	return nil
}

func (c *crontabCommand) editTable(opened service.Tables) error {
	original := *cmp.Or(opened.Current, new("# minute hour day month weekday  command\n"))
	// Editors select crontab syntax by this file name.
	changed, err := c.app.editText(c.cmd.Context(), "crontab.*", []byte(original), func(edited []byte) error {
		return c.saveEdit(opened, string(edited))
	})
	if err == nil && !changed {
		c.app.printInfo("No changes made to the crontab.")
	}
	return err
}

// saveEdit installs edited. If the table is no longer equal to opened, it first does a three-way merge.
func (c *crontabCommand) saveEdit(opened service.Tables, edited string) error {
	err := c.installIfUnchanged("the edited table", &edited, &opened)
	for attempt := 1; errors.Is(err, errTableChanged) && attempt < maxInstallAttempts; attempt++ {
		current, readErr := c.readTables()
		if readErr != nil {
			return readErr
		}
		merged, ok := crontab.MergeVersions(*cmp.Or(opened.Current, new("")), *cmp.Or(current.Current, new("")), edited)
		if !ok {
			return errors.New("another client changed the same lines of the crontab while you were editing it; " +
				"run crontab -e again to make your change in the current table")
		}
		if err = c.installIfUnchanged("the merged table", &merged, &current); err == nil {
			c.app.printInfo("Another client changed the crontab while you were editing it; both changes are installed.")
		}
	}
	return err
}

const maxInstallAttempts = 10

var errTableChanged = errors.New("another client is changing the crontab; try again")

// install replaces the table with content, or removes it if content is nil.
func (c *crontabCommand) install(name string, content *string) error {
	err := errTableChanged
	for attempt := 0; errors.Is(err, errTableChanged) && attempt < maxInstallAttempts; attempt++ {
		err = c.installIfUnchanged(name, content, nil)
	}
	return err
}

// installIfUnchanged returns errTableChanged if expected is not nil and differs from the current table. Like
// crontab(1), it prints nothing on stdout unless that is a terminal.
func (c *crontabCommand) installIfUnchanged(name string, content *string, expected *service.Tables) error {
	table, err := c.loadTable(name, content, false)
	if err != nil {
		return err
	}
	request := table.Request
	request.DryRun = c.dryRun
	for _, d := range request.Jobs {
		d.Spec.User = c.user
	}
	applied, err := applyWithProgress(c.app, c.cmd, "Installing "+name, func(conn service.Conn) (service.ApplyResult, error) {
		install := service.InstallRequest{Jobs: request, Table: content, Undo: c.undo, Expected: expected}
		return service.InstallCrontab.Call(c.cmd.Context(), conn, install)
	})
	if err != nil {
		return err
	}
	if applied.Stale {
		return errTableChanged
	}
	if len(applied.Problems) > 0 {
		return applied.Problems.Err(name)
	}
	if c.app.Out.Terminal || c.dryRun {
		c.app.printDiff(applied.Changes, c.dryRun)
		c.app.printSuccess("%s", summarizeChanges(&applied, c.dryRun))
	}
	table.CheckSendmail()
	c.app.printWarnings(slices.Concat(table.Warnings, applied.Warnings))
	switch {
	case c.dryRun:
	case len(request.Jobs) > 0:
		c.app.ensureRunner(c.cmd.Context())
	case len(applied.Changes) > 0 && c.app.Err.Terminal && !c.undo:
		c.app.printInfo("To restore the table: sched crontab --undo")
	}
	return nil
}

// loadTable parses content. A nil content is an empty crontab.
func (c *crontabCommand) loadTable(name string, content *string, isSystem bool) (*loader.File, error) {
	text, err := inputfile.Decode(*cmp.Or(content, new("")))
	if err != nil {
		return nil, err
	}
	options := &crontab.Options{Owner: c.user, System: isSystem}
	file, problems := loader.Load(loader.Input{Text: text, Source: service.CrontabSource(c.user), Crontab: options, Zone: job.MachineZone()})
	return file, problems.Err(name)
}
