package store

import "github.com/sched/sched/internal/job"

// JobQuery selects jobs in the byte order of their names. Zero fields select all.
type JobQuery struct {
	// From is an inclusive start name, and After an exclusive one.
	From, After string
	// Backward selects descending order.
	Backward bool
	// Contains is a case-insensitive substring of the name or group.
	Contains string
	Group    string
	Limit    int
}

// RemovedJobQuery selects removed jobs. Zero fields select all.
type RemovedJobQuery struct {
	Name string
	// Before is an exclusive upper bound on the removal time.
	Before job.Instant
	Limit  int
}

// RunQuery selects rows of history. Zero fields select all.
type RunQuery struct {
	Job job.ID
	// Statuses are the statuses to select. The cost of a query for live runs or failures does not grow with the
	// number of other runs.
	Statuses []job.Status
	// Failures selects the runs for which Run.Failure is true, in addition to those with Statuses.
	Failures bool `cbor:",omitempty"`
	Worker   string
	// Started selects runs that started.
	Started bool
	// Since is an inclusive lower bound on the time of a run's last activity.
	Since job.Instant
	// DueFrom and DueTo select the runs whose due times overlap [DueFrom, DueTo].
	DueFrom, DueTo job.Instant
	// Before and After are exclusive bounds on the run ID, for pagination.
	Before, After job.RunID
	// Ascending returns the oldest runs first; by default the newest come first.
	Ascending bool `cbor:",omitempty"`
	Limit     int
}
