package engine

import (
	"slices"

	"github.com/sched/sched/internal/job"
)

// maxStoredAlerts limits the undelivered alerts in a job's state. Further alerts are emitted but not stored.
const maxStoredAlerts = 100

// emitRunEvent adds runEvent to the decision. An alert that has a hook or a ping is also stored, so that it
// survives a crash before delivery.
func (b *changeBuilder) emitRunEvent(e *jobEntry, runEvent job.RunEvent) {
	if b.hasReceiver(e, runEvent.Alert) && !b.simulated && len(e.State.Alerts) < maxStoredAlerts {
		runEvent.Stored = true
		e.State.Alerts = append(e.State.Alerts, job.Alert{Kind: runEvent.Alert, Run: withoutInline(runEvent.Run), Failed: runEvent.Failed, Node: b.node})
		b.markModified(e)
	}
	b.runEvents = append(b.runEvents, runEvent)
}

func (b *changeBuilder) hasReceiver(e *jobEntry, kind job.AlertKind) bool {
	switch kind {
	case job.AlertFailure, job.AlertStuck:
		return e.Spec.OnFailure != "" || b.catalog.Settings.OnFailure != "" || kind == job.AlertFailure && e.Spec.Ping != ""
	case job.AlertRecovery:
		return e.Spec.OnRecovery != ""
	}
	return false
}

// resendAlerts emits the stored alerts that no live runner is delivering: those of a command, an earlier runner or
// a dead node.
func (en *Engine) resendAlerts(e *jobEntry) {
	delivering := e.delivering
	e.delivering = nil
	for i := range e.State.Alerts {
		alert := &e.State.Alerts[i]
		switch {
		case slices.Contains(delivering, alert.Key()):
			e.delivering = append(e.delivering, alert.Key())
		case en.mayDeliver(e, alert):
			if en.shared && alert.Node != en.node {
				alert.Node = en.node
				en.markModified(e)
			}
			en.runEvents = append(en.runEvents, job.RunEvent{
				Spec: &e.Spec, Run: alert.Run, Alert: alert.Kind, Failed: alert.Failed,
				Stored: true, AlertOnly: true, Superseded: !e.State.Failing,
			})
		}
	}
}

func (en *Engine) mayDeliver(e *jobEntry, alert *job.Alert) bool {
	switch {
	case en.draining || en.simulated:
		return false
	case !en.shared || alert.Node == en.node:
		return true
	}
	return !en.isAlive(alert.Node) && en.isAlive(en.node) && en.self.Matches(&e.Spec)
}

// hasUnclaimedAlert reports whether this node should take over an alert of another.
func (en *Engine) hasUnclaimedAlert(e *jobEntry) bool {
	return slices.ContainsFunc(e.State.Alerts, func(alert job.Alert) bool { return alert.Node != en.node && en.mayDeliver(e, &alert) })
}

// markDelivering records the stored alerts of a committed decision, so that each is emitted once.
func (en *Engine) markDelivering() {
	for i := range en.runEvents {
		if runEvent := &en.runEvents[i]; runEvent.Stored {
			e := en.jobs[runEvent.Run.JobID]
			e.delivering = append(e.delivering, runEvent.Key())
		}
	}
}

// Acknowledge deletes a stored alert that has been delivered.
func (ed *Editor) Acknowledge(j *job.Job, key job.AlertKey) {
	ed.open(j)
	j.State.Alerts = slices.DeleteFunc(j.State.Alerts, func(alert job.Alert) bool { return alert.Key() == key })
}
