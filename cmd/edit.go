package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/format/jobfile"
	"github.com/sched/sched/internal/service"
)

func newEditCommand(app *App) *cobra.Command {
	var (
		parsedArgs jobArgs
		unsetEnv   []string
		asJSON     bool
	)
	cmd := &cobra.Command{
		Use:        "edit JOB [EXPR] [flags] [-- COMMAND...]",
		SuggestFor: []string{"update", "change", "set"},
		Short:      "Change a job",
		Long: `Change a job with the flags of 'sched add'. Without flags, edit it as TOML in $VISUAL or $EDITOR.

A change applies immediately, keeps the history and does not affect a run in progress. A new trigger replaces the old one, and an empty value restores an option's default.

Saving from the editor merges concurrent changes. If another client changed the same option or variable, the save fails and the edit is kept in a file.`,
		Example: `sched edit backup '0 3 * * *'
sched edit backup --retries 2 --timeout ''
sched edit poll --env TOKEN=abc --unset-env DEBUG
sched edit hello -- date -u
sched edit backup`,
		ValidArgsFunction: app.completeFirstArg("job"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := parsedArgs.parseArgs(app, cmd, args); err != nil {
				return err
			}
			var saved service.SaveResult
			if len(parsedArgs.assignments) == 0 && len(unsetEnv) == 0 && parsedArgs.command == nil {
				saved, err = editInEditor(app, cmd, parsedArgs.name)
			} else {
				saved, err = editByFlags(app, cmd, &parsedArgs, unsetEnv)
			}
			switch {
			case err != nil:
				return err
			case len(saved.Changes) == 0 && !asJSON:
				app.printInfo("Nothing changed in %s", parsedArgs.name)
				return nil
			}
			return app.reportSaved(cmd, "Edited", saved, asJSON)
		},
	}
	parsedArgs.addFlags(app, cmd, nil)
	cmd.Flags().StringArrayVar(&unsetEnv, "unset-env", nil, "remove the variable `NAME`; may be repeated")
	addRevealFlag(cmd, new(bool))
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func editByFlags(app *App, cmd *cobra.Command, parsedArgs *jobArgs, unsetEnv []string) (service.SaveResult, error) {
	dir, err := app.workingDir()
	if err != nil && assignsPath(parsedArgs.assignments) {
		return service.SaveResult{}, err
	}
	assignments, err := resolveZoneOption(parsedArgs.assignments, false)
	if err != nil {
		return service.SaveResult{}, err
	}
	return app.call(cmd, service.Edit, service.EditRequest{
		Name: parsedArgs.name, UnsetEnv: unsetEnv, Options: assignments, Command: parsedArgs.command, Dir: dir, Reveal: revealsSecrets(cmd),
	})
}

func editInEditor(app *App, cmd *cobra.Command, name string) (saved service.SaveResult, err error) {
	if !app.InTerminal && app.Getenv("VISUAL") == "" && app.Getenv("EDITOR") == "" {
		return saved, usageErrorf(cmd, "nothing to change; give a flag, or run this on a terminal to open an editor")
	}
	if saved.Job, err = app.call(cmd, service.Get, name); err != nil {
		return saved, err
	}
	originalSpec := saved.Job.Spec.Clone()
	zone := originalSpec.Zone()
	original, err := jobfile.WriteJob(&originalSpec)
	if err != nil {
		return saved, err
	}
	_, err = app.editText(cmd.Context(), "sched-*.toml", []byte(original), func(edited []byte) error {
		optionContext, err := app.optionContext()
		if err != nil {
			return err
		}
		optionContext.Now = optionContext.Now.In(zone)
		decoded, err := inputfile.Decode(string(edited))
		if err != nil {
			return err
		}
		spec, err := jobfile.ReadJob(decoded, optionContext)
		if err != nil {
			return err
		}
		conn, err := app.connect()
		if err != nil {
			return err
		}
		request := service.EditRequest{Name: name, Was: &originalSpec, Spec: &spec, Dir: optionContext.Dir, Reveal: revealsSecrets(cmd)}
		saved, err = service.SaveEdit(cmd.Context(), conn, request)
		return err
	})
	return saved, err
}
