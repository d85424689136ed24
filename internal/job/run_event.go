package job

// RunEvent reports a run that ended, due times that were not run, or an alert.
type RunEvent struct {
	Spec *Spec
	Run  *Run
	// Count is the number of due times that the event adds to Run.
	Count int
	// Final is true if no further attempt follows.
	Final bool
	Alert AlertKind
	// Failed is the preceding attempt, if Run is a retry that never started. Its output is only in the store.
	Failed *Run
	// Stored is true if the alert is in the job's state, where it stays until it is acknowledged.
	Stored bool
	// AlertOnly is true if Run has not changed or was reported before.
	AlertOnly bool
	// Superseded is true if the job has succeeded since the alert was stored.
	Superseded bool
}

// Key returns the key of a committed event's alert.
func (e *RunEvent) Key() AlertKey { return AlertKey{Job: e.Run.JobID, Run: e.Run.ID, Kind: e.Alert} }

// PoolLoad counts the busy workers and the waiting runs of a pool.
type PoolLoad struct {
	Pool               string
	Busy, Max, Waiting int
}
