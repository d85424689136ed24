package cmd

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
)

// runsPerPage limits the size of one History response.
const runsPerPage = 1000

type historyOptions struct {
	since, worker string
	statuses      []string
	limit         int
	failed, json  bool
}

func newHistoryCommand(app *App) *cobra.Command {
	opts := historyOptions{limit: 20}
	cmd := &cobra.Command{
		Use:        "history [JOB]",
		SuggestFor: []string{"runs"},
		Short:      "List runs, newest first",
		Long:       "List the outcome of each due time, newest first: the runs, and the fires that were skipped, missed or rejected.",
		Example: `sched history
sched history backup --failed
sched history --since 09:00 --worker io-1
sched history --since 2d --limit 0 --json`,
		Args:              expectArgs("[JOB]"),
		ValidArgsFunction: app.completeFirstArg("job"),
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := opts.buildRequest(args, app.Now())
			if err != nil {
				return err
			}
			conn, err := app.connect()
			if err != nil {
				return err
			}
			pages := fetchHistoryPages(cmd.Context(), conn, request, opts.limit)
			if opts.json {
				return app.Out.PrintJSONPages(pages)
			}
			return printHistory(app, request, pages)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&opts.failed, "failed", false, "only failures: failed, timeout, interrupted and rejected")
	flags.StringSliceVar(&opts.statuses, "status", nil, "only runs with this `STATUS`; may be a list")
	registerFlagCompletion(cmd, "status", completeWords(listStatusNames()...))
	flags.StringVar(&opts.since, "since", "", "only runs since `T`, a time or a duration before now")
	flags.StringVar(&opts.worker, "worker", "", "only the runs of `WORKER`")
	addCountFlag(cmd, &opts.limit, "limit", "n", "how many rows to list; 0 is all")
	addJSONFlag(cmd, &opts.json)
	return cmd
}

func listStatusNames() (names []string) {
	for _, status := range job.Statuses {
		names = append(names, string(status))
	}
	return names
}

func (opts *historyOptions) buildRequest(args []string, now time.Time) (request service.HistoryRequest, err error) {
	if len(args) > 0 {
		request.Name = args[0]
		if request.Name == "" {
			return request, job.CheckName("job", "")
		}
	}
	query := &request.Query
	query.Worker = opts.worker
	query.Failures = opts.failed
	for _, name := range opts.statuses {
		status := job.Status(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(job.Statuses, status) {
			return request, job.NewNotFoundError("status", name, listStatusNames(), "the statuses are "+strings.Join(listStatusNames(), ", "))
		}
		if !slices.Contains(query.Statuses, status) {
			query.Statuses = append(query.Statuses, status)
		}
	}
	if age, err := job.ParseDuration(opts.since); err == nil {
		query.Since = max(job.InstantOf(now.Add(-age)), 1)
	} else if opts.since != "" {
		if query.Since, err = job.ParseTime(opts.since, now, job.Past); err != nil {
			return request, job.Invalidf("--since: %v, or a duration such as 2h", err)
		}
	}
	return request, nil
}

// fetchHistoryPages yields up to limit rows, or all rows if limit is 0.
func fetchHistoryPages(ctx context.Context, conn service.Conn, request service.HistoryRequest, limit int) iter.Seq2[[]*job.Run, error] {
	return func(yield func([]*job.Run, error) bool) {
		for sent := 0; limit == 0 || sent < limit; sent += runsPerPage {
			request.Query.Limit = runsPerPage
			if limit > 0 {
				request.Query.Limit = min(runsPerPage, limit-sent)
			}
			page, err := service.History.Call(ctx, conn, request)
			if !yield(page, err) || len(page) < runsPerPage {
				return
			}
			request.Query.Before = page[len(page)-1].ID
		}
	}
}

func printHistory(app *App, request service.HistoryRequest, pages iter.Seq2[[]*job.Run, error]) error {
	table, empty := app.newRunTable(request.Name != "" && app.Out.Terminal), true
	defer table.Flush()
	for page, err := range pages {
		if err != nil {
			return err
		}
		for _, run := range page {
			table.add(run)
			empty = false
		}
	}
	switch query := request.Query; {
	case !empty:
	case query.Since != 0 || query.Worker != "" || query.Failures || len(query.Statuses) > 0:
		app.printInfo("No runs match.")
	case request.Name != "":
		app.printInfo("%s has not run yet; run it now with: sched run %[1]s", request.Name)
	default:
		app.printInfo("Nothing has run yet.")
	}
	return nil
}
