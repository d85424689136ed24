package cmd

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/service"
)

// reportSaved prints the result of add, edit or restore, and starts the runner if the job can fire.
func (a *App) reportSaved(cmd *cobra.Command, verb string, saved service.SaveResult, asJSON bool) error {
	j, warnings := saved.Job, saved.Warnings
	if asJSON {
		object, err := a.buildJobJSON(j, revealsSecrets(cmd))
		if err != nil {
			return err
		}
		object["warnings"], object["changes"] = warnings, saved.Changes
		if err := a.Out.PrintJSON(object); err != nil {
			return err
		}
	} else {
		a.printSuccess("%s %s", verb, j.Spec.Name)
		fields := buildChangeFields(saved.Changes)
		if len(saved.Changes) == 0 || saved.Effects.Has(job.AffectsNextFire) {
			fields = append(fields, a.buildScheduleFields(j)...)
		}
		a.Out.PrintFields("  ", fields...)
	}
	for _, warning := range warnings {
		a.printWarning("%s", warning)
	}
	if j.PausedUntil() != job.Forever && j.Phase(a.currentInstant()) != job.Done {
		a.ensureRunner(cmd.Context())
	}
	return nil
}

// buildChangeFields returns one "old → new" field per change.
func buildChangeFields(changes []job.Difference) (fields []console.Field) {
	for _, change := range changes {
		fields = append(fields, newField(change.Option, cmp.Or(change.From, "(none)")+" → "+cmp.Or(change.To, "(none)")))
	}
	return fields
}
