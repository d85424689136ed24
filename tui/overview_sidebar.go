package tui

import (
	"slices"
	"strings"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present"
	"github.com/sched/sched/internal/service"
)

func (o *overview) drawSidebar(a area) {
	next, rest := a.splitY(max(4, a.h*28/100))
	workers, latest := rest.splitY(max(4, a.h*38/100))
	o.drawNextFires(next.drawPanel(plain.span("Next fires")))
	o.drawWorkers(workers)
	o.drawLatestRuns(latest.drawPanel(plain.span("Latest runs")))
}

func (o *overview) drawNextFires(a area) {
	if len(o.nextDue) == 0 {
		a.drawCentered(line{muted.span("Nothing is due.")})
	}
	type fire = service.Summary
	countdownWidth := 5
	if len(o.nextDue) > 0 && o.state().countdown(o.nextDue[0].Next).text == present.Overdue {
		countdownWidth = len(present.Overdue)
	}
	drawList(a, o.nextDue,
		column[fire]{minWidth: 9, fixed: true, dropPriority: 1, cell: func(f fire) line { return line{muted.span(o.state().formatShortTime(f.Next))} }},
		column[fire]{minWidth: nameWidth(a, 11+countdownWidth), fixed: true, cell: func(f fire) line { return line{plain.span(f.Name)} }},
		column[fire]{minWidth: countdownWidth, fixed: true, alignRight: true, cell: func(f fire) line {
			left := o.state().countdown(f.Next)
			return line{left.style.span(shortenDuration(strings.TrimPrefix(left.text, "in ")))}
		}})
}

// nameWidth returns the width that remains for the job name column.
func nameWidth(a area, otherColumnsWidth int) int { return max(8, a.w-otherColumnsWidth) }

func (o *overview) drawWorkers(frame area) {
	var workers []service.Worker
	var busy, waiting int
	for _, pool := range o.pools {
		workers, busy, waiting = append(workers, pool.Workers...), busy+pool.Busy, waiting+pool.Waiting
	}
	a := frame.drawPanel(plain.span("Workers"), joinSpans(muted.spanf("%d busy", busy), spanIf(waiting > 0, warn.spanf("%d waiting", waiting)))...)
	if len(workers) == 0 {
		a.drawCentered(line{muted.span("No worker is busy.")})
	}
	slices.SortStableFunc(workers, func(a, b service.Worker) int { return strings.Compare(a.Node, b.Node) })
	// Omit idle workers until the list fits.
	for i, worker := range slices.Backward(workers) {
		if worker.Run == nil && (len(workers) > a.h || workerListHeight(workers) > a.h) {
			workers = slices.Delete(workers, i, i+1)
		}
	}
	if total := len(workers); workerListHeight(workers) > a.h && a.h > 2 {
		for workers = workers[:min(total, a.h)]; workerListHeight(workers) >= a.h; {
			workers = workers[:len(workers)-1]
		}
		a.drawText(0, a.h-1, muted.spanf("and %d more", total-len(workers)))
	} else {
		for _, pool := range o.pools {
			for _, run := range pool.Queue[:clamp(a.h-workerListHeight(workers), 0, len(pool.Queue))] {
				workers = append(workers, service.Worker{Name: "waiting", Run: run})
			}
		}
	}
	o.drawWorkerRows(a, workers[:min(len(workers), a.h)])
}

// isFirstOfNode reports whether workers[i] needs a node heading.
func isFirstOfNode(workers []service.Worker, i int) bool {
	return workers[i].Node != "" && (i == 0 || workers[i].Node != workers[i-1].Node)
}

func workerListHeight(workers []service.Worker) (rows int) {
	for i := range workers {
		rows += 1 + boolToInt(isFirstOfNode(workers, i))
	}
	return rows
}

func (o *overview) drawWorkerRows(a area, workers []service.Worker) {
	width := 8
	for _, worker := range workers {
		width = clamp(a.width(plain.span(worker.Name)), width, a.w/2)
	}
	t := fitTable(a, workers,
		column[service.Worker]{minWidth: width, fixed: true, cell: func(w service.Worker) line { return line{muted.span(w.Name)} }},
		column[service.Worker]{minWidth: nameWidth(a, width+7), fixed: true, cell: func(w service.Worker) line {
			if w.Run == nil {
				return line{muted.span("○ idle")}
			}
			return line{statusSymbol(w.Run.Status), plain.span(" " + w.Run.Job)}
		}},
		column[service.Worker]{minWidth: 5, fixed: true, alignRight: true, dropPriority: 1, cell: func(w service.Worker) line {
			if w.Run == nil {
				return nil
			}
			return line{statusSymbol(w.Run.Status).style.span(shortenDuration(o.state().formatSince(startOrDueTime(w.Run))))}
		}})
	y := 0
	for i, worker := range workers {
		if isFirstOfNode(workers, i) {
			a.drawText(0, y, (accent | bold).span(worker.Node))
			y++
		}
		t.drawRows(a.row(y), workers[i:])
		y++
	}
}

// shortenDuration drops the second unit of duration if it is wider than five columns.
func shortenDuration(duration string) string {
	if len(duration) > 5 && duration != present.Overdue {
		return duration[:strings.IndexAny(duration, "mhdy")+1]
	}
	return duration
}

func (o *overview) drawLatestRuns(a area) {
	runs := slices.DeleteFunc(slices.Clone(o.latestRuns), func(run *job.Run) bool { return run.Status.Live() })
	slices.SortStableFunc(runs, func(a, b *job.Run) int { return b.LastActivityAt().Time().Compare(a.LastActivityAt().Time()) })
	if len(runs) == 0 {
		a.drawCentered(line{muted.span("No run has ended yet.")})
	}
	timeWidth := 10 * boolToInt(a.w >= 40)
	drawList(a, runs,
		column[*job.Run]{minWidth: 9, fixed: true, cell: func(run *job.Run) line {
			return line{spanIf(timeWidth > 0, muted.span(o.state().formatShortTime(run.LastActivityAt())))}
		}},
		column[*job.Run]{minWidth: nameWidth(a, timeWidth+12), fixed: true,
			cell: func(run *job.Run) line { return line{statusSymbol(run.Status), plain.span(" " + run.Job)} }},
		column[*job.Run]{minWidth: 11, fixed: true, alignRight: true, cell: func(run *job.Run) line { return line{o.state().outcomeLabel(run)} }})
}
