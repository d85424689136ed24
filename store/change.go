package store

import "github.com/sched/sched/internal/job"

// Change is one atomic commit. It fails with ErrConflict unless the Version of every job, and of Catalog if set,
// equals the stored version.
//
// On success the store increments those versions in place. It assigns IDs to runs that have none, in slice order
// and before it encodes the jobs, whose state may point to them. After a failure the jobs and runs may have been
// modified, and must be reloaded.
type Change struct {
	// Origin is copied to the ChangeNotification, so that a watcher can identify its own commits.
	Origin string

	// Jobs have their State written.
	Jobs []*job.Job
	// Defined have their State and Definition written. A job with Version zero is new, with an ID from NewJobIDs.
	// It may use a name that another job releases in the same change.
	Defined []*job.Job
	// Purged are deleted permanently. The next Prune deletes their runs and events.
	Purged []*job.Job

	// Runs are inserted or replaced; a run of a nonexistent job is ignored. Job.Live is not stored, but loaded
	// from the job's runs with a live status.
	Runs []*job.Run
	// DeletedRuns are the IDs of runs to delete.
	DeletedRuns []job.RunID
	Events      []job.Event

	Catalog *job.Catalog
	// Blobs are stored under their keys; nil deletes.
	Blobs map[string][]byte
}

// Empty reports whether there is nothing to commit.
func (c *Change) Empty() bool {
	return c.Catalog == nil &&
		len(c.Jobs)+len(c.Defined)+len(c.Purged)+len(c.Runs)+len(c.DeletedRuns)+len(c.Events)+len(c.Blobs) == 0
}

// Notification returns the notification that watchers receive after the commit.
func (c *Change) Notification() ChangeNotification {
	notification := ChangeNotification{Origin: c.Origin, Catalog: c.Catalog != nil}
	notification.Jobs = make([]job.ID, 0, len(c.Jobs)+len(c.Defined)+len(c.Purged))
	for _, jobs := range [][]*job.Job{c.Jobs, c.Defined, c.Purged} {
		for _, j := range jobs {
			notification.Jobs = append(notification.Jobs, j.ID)
		}
	}
	return notification
}
