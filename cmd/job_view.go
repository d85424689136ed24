package cmd

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
)

const revealFlagName = "reveal"

func addRevealFlag(cmd *cobra.Command, reveal *bool) {
	cmd.Flags().BoolVar(reveal, revealFlagName, false, "do not mask variables, ping URLs and --stdin")
}

// revealsSecrets reports whether cmd has the flag --reveal and it is set.
func revealsSecrets(cmd *cobra.Command) bool {
	reveal, err := cmd.Flags().GetBool(revealFlagName)
	return err == nil && reveal
}

// buildOptionsJSON maps each option's name to its typed value in t, or to nil for an unset scalar.
func buildOptionsJSON[T any](table *job.Options[T], t *T) map[string]any {
	object := map[string]any{}
	for _, option := range table.All {
		values := option.Values(t)
		switch kind := option.Kind; {
		case option.Transient:
		case kind == job.KindList:
			object[option.Name] = values
		case kind == job.KindVariables:
			variables := map[string]string{}
			for _, variable := range values {
				name, value, _ := strings.Cut(variable, "=")
				variables[name] = value
			}
			object[option.Name] = variables
		case len(values) == 0:
			object[option.Name] = nil
		case kind == job.KindBool || kind == job.KindInt || kind == job.KindFloat:
			object[option.Name] = json.RawMessage(values[0])
		case kind == job.KindTime:
			object[option.Name], _ = job.ParseTime(values[0], time.Time{}, job.Future) // The option formatted the value, so it is valid.
		default:
			object[option.Name] = values[0]
		}
	}
	return object
}

// resolveEffectiveSpec returns a copy of j.Spec with the default overlap policy filled in. Secrets are masked
// unless reveal is true.
func resolveEffectiveSpec(j *job.Job, reveal bool) *job.Spec {
	spec := j.Spec
	if !reveal {
		spec = spec.Masked()
	}
	if spec.Trigger() != job.OnFixedDelay {
		spec.Overlap = spec.OverlapPolicy()
	}
	return &spec
}

// buildJobJSON returns the fields of service.Summary and all options of j.
func (a *App) buildJobJSON(j *job.Job, reveal bool) (map[string]any, error) {
	object := buildOptionsJSON(job.JobOptions, resolveEffectiveSpec(j, reveal))
	object["summary"], object["source"], object["created"] = j.Spec.Describe(), j.Source, j.Created
	if len(j.Spec.Command.Args) > 0 {
		object["args"] = j.Spec.Command.Args
	}
	var summary map[string]json.RawMessage
	data, err := json.Marshal(service.Summarize(j, a.currentInstant()))
	if err == nil {
		err = json.Unmarshal(data, &summary)
	}
	for key, value := range summary {
		object[key] = value
	}
	return object, err
}

// newStateCell returns the word for the state of a job.
func newStateCell(summary *service.Summary) console.Cell {
	label := present.Active
	switch {
	case summary.Stuck && summary.Running+summary.Waiting > 0:
		label = present.Stuck
	case summary.State == job.Paused:
		label = present.Paused
	case summary.State == job.Done:
		label = present.Done
	case summary.State == job.Removed:
		label = present.Removed
	case summary.Running > 0:
		label = present.Running
	case summary.Waiting > 0:
		label = present.Waiting
	}
	return console.Cell{Text: label.Word, Style: label.Style}
}

// buildScheduleFields returns the schedule description and the next fire of j.
func (a *App) buildScheduleFields(j *job.Job) []console.Field {
	now := a.currentInstant()
	summary := service.Summarize(j, now)
	words, next := j.Spec.Describe(), ""
	if trigger := j.Spec.Trigger(); trigger == job.OnCron || trigger == job.OnceAt {
		words += " (" + j.Spec.TZ + ")"
	}
	switch {
	case summary.Next > now:
		next = a.formatFullTime(summary.Next, j.Spec.Zone())
	case summary.Next != 0:
		next = text.FormatTimestamp(summary.Next.In(j.Spec.Zone())) + " (" + a.formatDueTime(summary.Next) + ")"
	case summary.State == job.Paused:
		next = "none while it is paused; resume it with: sched resume " + j.Spec.Name
	case summary.State == job.Done:
		next = "none: the job is done"
	case j.Spec.Trigger() == job.OnReboot:
		next = "at the next boot"
	case j.Spec.Trigger() == job.OnFixedDelay:
		next = job.FormatDuration(j.Spec.FixedDelay) + " after this run ends"
	}
	return []console.Field{newField("schedule", words), newField("next fire", next)}
}

func newField(label, value string) console.Field {
	return console.Field{Label: label, Cell: console.Text(value)}
}
