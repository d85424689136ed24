package engine

import (
	"slices"

	"github.com/sched/sched/internal/job"
)

// RecordRestore adapts a job from a backup to the present. Whatever was due,
// waiting or running may have run since the backup, so none of it starts again.
// An @reboot job does not fire in the given boot.
func (ed *Editor) RecordRestore(j *job.Job, boot string) {
	e := ed.open(j)
	reason := job.ReasonBackupRestored.Reason()
	e.recordBoot(boot)
	ed.dropQueuedRuns(e, allNodes.contains, job.ReasonBackupRestored, job.Missed)
	for _, run := range slices.Clone(j.Live) {
		run.Stop = job.ReasonBackupRestored // rules out a rerun by --recover
		ed.finishWithoutResult(e, run, job.Interrupted, job.Reason{Code: job.ReasonBackupRestored, Message: "it was running when the restored backup was made; outcome unknown"})
	}
	if j.Spec.Trigger() == job.OnceAt {
		ed.recordOverdueOneOff(e, job.ReasonBackupRestored)
	} else if latest, count := e.listOverdue(ed.now, 1); count > 0 {
		ed.recordMissed(e, j.State.Next, latest[0], count, reason)
		j.State.LastDue = latest[0]
	}
	j.State.Alerts = nil // they were probably delivered after the backup
	ed.planNextFire(e, ed.now)
}

// MarkDone marks a job as finished, as it was in the home that exported it.
// A one-off job whose time is still to come has been rescheduled since, and stays active.
func (ed *Editor) MarkDone(j *job.Job) {
	if j.Spec.At > ed.now {
		return
	}
	e := ed.open(j)
	j.State.StartedCount, j.State.Succeeded = j.Spec.Count, j.Spec.UntilSuccess
	if j.Spec.Trigger() == job.OnceAt {
		e.moveAnchor(j.Spec.At)
		j.State.LastDue = ed.now
	}
	ed.planNextFire(e, ed.now)
}
