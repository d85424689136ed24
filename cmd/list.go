package cmd

import (
	"cmp"
	"context"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
)

type listOptions struct {
	query                 store.JobQuery
	removed, reveal, json bool
}

// listEntry is one row of list. Env is set only with --reveal.
type listEntry struct {
	service.Summary
	Env map[string]string `json:"env,omitempty"`

	variables string
}

func newListCommand(app *App) *cobra.Command {
	var opts listOptions
	cmd := &cobra.Command{
		Use:        "list [TEXT]",
		Aliases:    []string{"ls"},
		SuggestFor: []string{"jobs", "ps"},
		Short:      "List the jobs",
		Long:       "List the jobs, or those whose name or group contains TEXT, with their next fire and last result.",
		Example: `sched list
sched list --group reports
sched list --json | jq -r '.[] | select(.last.status == "failed") | .name'`,
		Args:              expectArgs("[TEXT]"),
		ValidArgsFunction: app.completeFirstArg("job"),
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.query.Contains = strings.Join(args, "")
			conn, err := app.connect()
			if err != nil {
				return err
			}
			pages := opts.fetchPages(cmd.Context(), conn, app.currentInstant())
			if opts.json {
				return app.Out.PrintJSONPages(pages)
			}
			count, err := printJobs(app, pages)
			if err == nil {
				opts.printStatusNote(app, cmd, count)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&opts.query.Group, "group", "", "list only the jobs of `GROUP`")
	registerFlagCompletion(cmd, "group", app.completeNames("group"))
	cmd.Flags().BoolVar(&opts.removed, "removed", false, "list the jobs that 'sched restore' can restore")
	addRevealFlag(cmd, &opts.reveal)
	addJSONFlag(cmd, &opts.json)
	return cmd
}

func (opts *listOptions) fetchPages(ctx context.Context, conn service.Conn, now job.Instant) iter.Seq2[[]listEntry, error] {
	newEntry := func(j *job.Job) listEntry {
		entry := listEntry{Summary: service.Summarize(j, now)}
		if opts.reveal {
			entry.Env, entry.variables = j.Spec.Env, job.EnvOption.Text(&j.Spec)
		}
		return entry
	}
	switch {
	case opts.removed:
		return mapPages(opts.fetchRemovedJobs(ctx, conn), newEntry)
	case opts.reveal:
		return mapPages(service.Pages(ctx, conn, service.Jobs, opts.query, func(j *job.Job) string { return j.Spec.Name }), newEntry)
	}
	return mapPages(service.Pages(ctx, conn, service.List, opts.query, func(s service.Summary) string { return s.Name }),
		func(s service.Summary) listEntry { return listEntry{Summary: s} })
}

func (opts *listOptions) fetchRemovedJobs(ctx context.Context, conn service.Conn) iter.Seq2[[]*job.Job, error] {
	return func(yield func([]*job.Job, error) bool) {
		jobs, err := service.RemovedJobs.Call(ctx, conn, store.RemovedJobQuery{})
		var matches []*job.Job
		for _, j := range jobs {
			if strings.Contains(strings.ToLower(j.Spec.Name+"\n"+j.Spec.Group), strings.ToLower(opts.query.Contains)) &&
				j.Spec.Group == cmp.Or(opts.query.Group, j.Spec.Group) {
				matches = append(matches, j)
			}
		}
		yield(matches, err)
	}
}

func printJobs(app *App, pages iter.Seq2[[]listEntry, error]) (count int, err error) {
	table := console.NewTable(app.Out,
		console.Column{Title: "NAME"},
		console.Column{Title: "SCHEDULE", Minor: true},
		console.Column{Title: "STATE", NoTruncate: true},
		console.Column{Title: "NEXT", NoTruncate: true},
		console.Column{Title: "LAST RUN", NoTruncate: true, Minor: true},
		console.Column{Title: "GROUP", OmitEmpty: true, Optional: true},
		console.Column{Title: "POOL", OmitEmpty: true, Optional: true},
		console.Column{Title: "COMMAND", Optional: true},
		console.Column{Title: "ENV", OmitEmpty: true},
	)
	defer table.Flush()
	for page, err := range pages {
		if err != nil {
			return count, err
		}
		for i := range page {
			entry := &page[i]
			next := app.formatClockTime(entry.Next)
			if app.Out.Terminal && entry.Next != 0 {
				next = app.formatDueTime(entry.Next)
			}
			if entry.Pool == job.DefaultPool {
				entry.Pool = ""
			}
			table.AddRow(console.Cell{Text: entry.Name, Style: console.Bold}, console.Text(entry.Schedule), newStateCell(&entry.Summary),
				console.Text(next), newLastRunCell(app, entry.Last), console.Text(entry.Group), console.Text(entry.Pool),
				console.Cell{Text: entry.Command, Style: console.Faint}, console.Text(entry.variables))
		}
		count += len(page)
	}
	return count, nil
}

func newLastRunCell(app *App, run *job.Run) console.Cell {
	if run == nil {
		return console.Text("-")
	}
	cell := app.newStatusCell(run.Status)
	since := text.FormatDuration(app.currentInstant().Sub(run.LastActivityAt()))
	switch {
	case !app.Out.Terminal:
		cell.Text += " " + app.formatClockTime(run.LastActivityAt())
	case run.Status == job.Running:
		cell.Text += " for " + since
	default:
		cell.Text += " " + since + " ago"
	}
	return cell
}

// printStatusNote explains an empty list, or warns if the listed jobs cannot run.
func (opts *listOptions) printStatusNote(app *App, cmd *cobra.Command, count int) {
	switch {
	case count > 0 && !opts.removed:
		if state, err := app.call(cmd, service.Status, service.None{}); err == nil {
			app.warnIfStalled(&state)
		}
	case count > 0:
	case opts.query != store.JobQuery{}:
		app.printInfo("No jobs match.")
	case opts.removed:
		app.printInfo("No jobs have been removed in the last 30 days.")
	default:
		app.printInfo("No jobs yet. Add one, or see 'sched --help':\n  sched add hello --every 2s -- date")
	}
}

func mapPages[From, To any](pages iter.Seq2[[]From, error], convert func(From) To) iter.Seq2[[]To, error] {
	return func(yield func([]To, error) bool) {
		var converted []To
		for page, err := range pages {
			converted = converted[:0]
			for _, item := range page {
				converted = append(converted, convert(item))
			}
			if !yield(converted, err) {
				return
			}
		}
	}
}
