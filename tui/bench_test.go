package tui

import (
	"fmt"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// populate stores jobs with varied schedules, and 100 runs per second that end one second ago.
func (h *fixture) populate(jobs, runs int) {
	const batchSize = 10_000
	ids := must(h.Store.NewJobIDs(h.Context(), jobs))
	name := func(i int) string { return fmt.Sprintf("job-%06d", i) }
	recent := make([]job.Outcome, min(runs/jobs, 20))
	for i := range recent {
		recent[i] = job.Outcome{Status: job.OK, Duration: time.Duration(i+1) * time.Millisecond}
	}
	change := &store.Change{}
	commit := func(isLast bool) {
		if isLast || len(change.Defined)+len(change.Runs) == batchSize {
			must(0, h.Store.Commit(h.Context(), change))
			change = &store.Change{}
		}
	}
	for i, id := range ids {
		j := &job.Job{ID: id, Spec: job.NewSpec(name(i))}
		j.Spec.TZ, j.Spec.Command.Line = "Europe/Berlin", "true"
		j.State.Anchor = h.instantAfter(float64(i) / 7)
		if i%2 == 0 {
			j.Spec.Every = time.Duration(1+i%60) * time.Minute
		} else {
			j.Spec.Cron = fmt.Sprintf("%d %d * * *", i/2%60, i/120%24)
		}
		j.State.Next, j.State.NextStartAt, j.State.Recent = h.instantAfter(float64(1+i)), h.instantAfter(float64(1+i)), recent
		change.Defined = append(change.Defined, j)
		commit(i == jobs-1)
	}
	for i := range runs {
		due := h.instantAfter(float64(i-runs)/100 - 1)
		change.Runs = append(change.Runs, &job.Run{
			JobID: ids[i%jobs], Job: name(i % jobs), Status: job.OK, Pool: job.DefaultPool, Worker: fmt.Sprint("default-", 1+i%8),
			Due: due, Ready: due, Started: due, Finished: due.Add(50 * time.Millisecond), Attempt: 1, Count: 1,
		})
		commit(i == runs-1)
	}
}

// BenchmarkLargeHome has 100,000 jobs and 1,000,000 runs. Every call is encoded
// and decoded, as it is for the runner's socket.
func BenchmarkLargeHome(b *testing.B) {
	h := newFixture(b)
	h.populate(100_000, 1_000_000)
	for _, size := range [][2]int{{80, 24}, {200, 50}} {
		run := func(name string, measure func(*testing.B)) {
			b.Run(fmt.Sprintf("%dx%d/%s", size[0], size[1], name), measure)
		}
		run("first-frame", func(b *testing.B) {
			for b.Loop() {
				s := h.startDashboard(size[0], size[1])
				s.processUntil("first frame", s.isCurrent)
				b.StopTimer()
				s.waitUntilIdle()
				b.StartTimer()
			}
		})
		for tab, name := range tabNames {
			run("key-press/"+name, func(b *testing.B) {
				s := h.openDashboard(size[0], size[1]).press(fmt.Sprint(tab + 1))
				var cmd tea.Cmd
				for downKey := parseKeys("j")[0]; b.Loop(); {
					_, cmd = s.Update(downKey)
					s.View()
					b.StopTimer()
					s.runCommand(cmd)
					s.waitUntilIdle()
					b.StartTimer()
				}
			})
			run("refresh/"+name, func(b *testing.B) {
				s := h.openDashboard(size[0], size[1]).press(fmt.Sprint(tab + 1))
				for b.Loop() {
					s.refresh()
				}
			})
		}
		run("history-by-result", func(b *testing.B) {
			s := h.openDashboard(size[0], size[1]).press("4")
			for b.Loop() {
				s.press("ffffff")
			}
		})
		run("last-and-first", func(b *testing.B) {
			s := h.openDashboard(size[0], size[1])
			for b.Loop() {
				s.press("1Gg4Gg")
			}
		})
		run("filter", func(b *testing.B) {
			s := h.openDashboard(size[0], size[1])
			for b.Loop() {
				s.press("/", "099999", "<enter>").assertSelected("job-099999")
			}
		})
	}
}
