package cmd

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service/forecast"
)

// maxDelayedJobRows limits the job table on a terminal.
const maxDelayedJobRows = 15

func printForecast(app *App, result *forecast.Forecast, catalog *job.Catalog, opts *forecastOptions) {
	headline := fmt.Sprintf("In the next %s: %s", job.FormatDuration(opts.horizon), text.Plural(result.Runs, "run"))
	if result.HasDelays() {
		headline += fmt.Sprintf(", %s, %s, %s.", text.Plural(result.Waits, "wait"), text.Plural(result.Skips, "skip"),
			text.Plural(result.Rejections, "rejection"))
	} else {
		headline += ", with no waits, skips or rejections."
	}
	app.Out.PrintWrapped("", app.Out.Colorize(console.Bold, headline))
	if len(opts.poolOverrides) > 0 {
		pool := catalog.Pools[opts.pool]
		app.Out.PrintWrapped("", text.SanitizeLine(fmt.Sprintf("Simulating the pool %s as %s, %s. Nothing is changed.", pool.Name,
			pool.Mode, pool.Describe())))
	}
	printForecastPools(app, result.Pools)
	printDelayedJobs(app, result.Jobs)
	printPeaks(app, result.Busiest)
	printPoolSizeAdvice(app, result.Pools, catalog)

	var unmeasured []string
	for _, j := range result.Jobs {
		if !j.Measured && j.Runs > 0 {
			unmeasured = append(unmeasured, j.Name)
		}
	}
	if len(unmeasured) > 0 {
		app.printInfo("No run of %s has been measured, so %s is assumed; set that with --assume.", text.Summarize(unmeasured),
			job.FormatDuration(opts.assumedDuration))
	}
	if result.Missed > 0 {
		app.printInfo("A runner that starts now also records %s as missed.", text.Plural(result.Missed, "fire"))
	}
}

func buildTotalsColumns(before console.Column, after ...console.Column) []console.Column {
	columns := []console.Column{before}
	for _, title := range []string{"RUNS", "WAITS", "LONGEST", "SKIPS", "REJECTED"} {
		columns = append(columns, console.Column{Title: title, NoTruncate: true, AlignRight: true})
	}
	return append(columns, after...)
}

func buildTotalsCells(name string, totals *forecast.Totals, after ...console.Cell) []console.Cell {
	longest := console.Cell{Text: "-", Style: console.Faint}
	if totals.Waits > 0 {
		longest = console.Text(text.FormatDuration(time.Duration(totals.LongestWait)))
	}
	return append([]console.Cell{
		{Text: name, Style: console.Bold}, newCountCell(totals.Runs, console.Plain), newCountCell(totals.Waits, console.Yellow), longest,
		newCountCell(totals.Skips, console.Yellow), newCountCell(totals.Rejections, console.Red),
	}, after...)
}

func printForecastPools(app *App, pools []forecast.Pool) {
	app.Out.Printf("\n")
	table := console.NewTable(app.Out, buildTotalsColumns(console.Column{Title: "POOL"},
		console.Column{Title: "PEAK", NoTruncate: true, AlignRight: true},
		console.Column{Title: "NEEDS", NoTruncate: true, AlignRight: true}, console.Column{Title: "MODE", Optional: true})...)
	for _, pool := range pools {
		table.AddRow(buildTotalsCells(pool.Name, &pool.Totals, console.Text(fmt.Sprintf("%d/%d", pool.PeakBusy, pool.Max)),
			newCountCell(pool.Needed, console.Plain), console.Text(string(pool.Mode)))...)
	}
	table.Flush()
}

func printDelayedJobs(app *App, jobs []forecast.Job) {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j forecast.Job) bool { return j.Waits+j.Skips+j.Rejections == 0 })
	if len(jobs) == 0 {
		return
	}
	slices.SortStableFunc(jobs, func(a, b forecast.Job) int {
		return cmp.Or(cmp.Compare(b.Rejections, a.Rejections), cmp.Compare(b.Skips, a.Skips), cmp.Compare(b.LongestWait, a.LongestWait))
	})
	visible := jobs
	if app.Out.Terminal {
		visible = jobs[:min(len(jobs), maxDelayedJobRows)]
	}
	app.Out.Printf("\n")
	table := console.NewTable(app.Out, buildTotalsColumns(console.Column{Title: "JOB"},
		console.Column{Title: "DURATION", NoTruncate: true, AlignRight: true}, console.Column{Title: "CAUSE"},
		console.Column{Title: "FIRST", NoTruncate: true, Optional: true})...)
	for _, j := range visible {
		table.AddRow(buildTotalsCells(j.Name, &j.Totals, console.Text(text.FormatDuration(time.Duration(j.Duration))),
			console.Text(describeDelayCause(&j)), console.Text(app.formatClockTime(j.FirstDelay)))...)
	}
	table.Flush()
	if hiddenCount := len(jobs) - len(visible); hiddenCount > 0 {
		app.Out.Printf("and %d more; --json lists all\n", hiddenCount)
	}
}

func describeDelayCause(j *forecast.Job) string {
	switch {
	case j.Rejections > 0:
		return "pool full"
	case j.WorkerWaits > 0 && j.BlockedBy != "":
		return "waits for " + j.BlockedBy
	case j.WorkerWaits > 0:
		return "waits for a worker"
	case j.Waits > 0 || j.ReasonCode.IsOverlap():
		return "overlaps itself"
	}
	return j.Reason
}

func printPeaks(app *App, peaks []forecast.Moment) {
	if len(peaks) == 0 {
		return
	}
	app.Out.Printf("\n")
	table := console.NewTable(app.Out, console.Column{Title: "BUSIEST"}, console.Column{Title: "RUNNING", AlignRight: true},
		console.Column{Title: "WAITING", AlignRight: true})
	for _, peak := range peaks {
		table.AddRow(console.Text(app.formatClockTime(peak.At)), newCountCell(peak.Running, console.Plain),
			newCountCell(peak.Waiting, console.Yellow))
	}
	table.Flush()
}

func printPoolSizeAdvice(app *App, pools []forecast.Pool, catalog *job.Catalog) {
	prefix := "\n"
	for _, pool := range pools {
		if pool.Needed == 0 {
			continue
		}
		advice := fmt.Sprintf("Pool %q needs %s to avoid delays", pool.Name, text.Plural(pool.Needed, "worker"))
		if definition := catalog.Pools[pool.Name]; pool.Needed > definition.Limits().Core && pool.HasDelays() && pool.Needed <= job.MaxWorkers {
			advice += fmt.Sprintf("; resize it with: sched pool edit %s %s", pool.Name, formatSizeFlags(&definition, pool.Needed))
		} else {
			advice += "."
		}
		app.Out.Printf("%s", prefix)
		app.Out.PrintWrapped("", text.SanitizeLine(advice))
		prefix = ""
	}
}

// formatSizeFlags returns the "pool edit" flags that give pool the given number of workers.
func formatSizeFlags(pool *job.Pool, workers int) string {
	switch pool.Mode {
	case job.Single:
		return fmt.Sprintf("--mode fixed --size %d", workers)
	case job.Fixed:
		return fmt.Sprintf("--size %d", workers)
	case job.Elastic:
		return fmt.Sprintf("--core %d --max %d", workers, max(workers, pool.Max))
	}
	return fmt.Sprintf("--max %d", workers)
}

func printPredictedRows(app *App, rows []*job.Run) {
	table := console.NewTable(app.Out, console.Column{Title: "DUE", NoTruncate: true}, console.Column{Title: "JOB"},
		console.Column{Title: "STATUS", NoTruncate: true},
		console.Column{Title: "STARTS", NoTruncate: true}, console.Column{Title: "WORKER", Optional: true},
		console.Column{Title: "NOTE", OmitEmpty: true})
	for _, run := range rows {
		table.AddRow(console.Text(app.formatClockTime(run.Due)), console.Cell{Text: run.Job, Style: console.Bold}, app.newStatusCell(run.Status),
			console.Text(app.formatClockTime(run.Started)), console.Text(cmp.Or(run.Worker, "-")),
			console.Cell{Text: formatRunNote(run), Style: console.Faint})
	}
	table.Flush()
}
