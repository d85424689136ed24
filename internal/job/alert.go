package job

// AlertKind is the state transition that triggers a notification.
type AlertKind string

// The kinds of alert.
const (
	AlertFailure  AlertKind = "failure"
	AlertStuck    AlertKind = "stuck"
	AlertRecovery AlertKind = "recovery"
)

// Alert is a notification that is committed with its cause, and stays in the
// job's state until a runner has delivered it.
type Alert struct {
	Kind AlertKind `cbor:"1,keyasint"`
	// Run is the row that caused the alert, without its output.
	Run *Run `cbor:"2,keyasint"`
	// Failed is the preceding attempt, if Run is a retry that never started.
	Failed *Run `cbor:"3,keyasint,omitempty"`
	// Node delivers the alert. It is empty until a runner claims an alert that a command caused.
	Node string `cbor:"4,keyasint,omitempty"`
}

// AlertKey identifies an alert.
type AlertKey struct {
	Job  ID
	Run  RunID
	Kind AlertKind
}

// Key returns the key of the alert, once it is committed.
func (a *Alert) Key() AlertKey { return AlertKey{a.Run.JobID, a.Run.ID, a.Kind} }
