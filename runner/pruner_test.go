package runner_test

import (
	"testing"
	"time"

	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
)

func TestJobOfCommentedLineIsNotPurged(t *testing.T) {
	h := newHarness(t)
	for _, text := range []string{"@yearly /kept\n@yearly /deleted\n", "#@yearly /kept\n"} {
		table, _ := crontab.Parse(text, crontab.Options{})
		request := service.InstallRequest{Jobs: service.TableRequest(job.SourceCrontab, table, "UTC"), Table: &text}
		_, err := service.InstallCrontab.Call(t.Context(), h.service, request)
		h.check(err)
	}
	h.advanceTime(job.RestoreWindow + time.Second)
	// A finished run wakes the pruner.
	h.addJob("trigger", "true", "in=0s")
	h.waitForRuns(job.OK)
	h.Stop(nil)
	h.check(<-h.done)
	removed, err := service.RemovedJobs.Call(t.Context(), h.service, store.RemovedJobQuery{})
	h.check(err)
	if len(removed) != 1 || removed[0].Spec.Name != "kept" {
		t.Fatalf("the removed jobs are %v, expected only kept", removed)
	}
}
