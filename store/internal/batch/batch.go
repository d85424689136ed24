// Package batch sorts, deduplicates and encodes a store.Change. These steps are common to all stores and need no lock.
package batch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// Action is the kind of write to a job. For a job that is listed twice, the larger value takes precedence.
type Action uint8

// The actions.
const (
	Update Action = iota
	Define
	Purge
)

// Job is a job to write. Its Version is the expected stored version.
type Job struct {
	*job.Job
	Action Action
	// EncodedDefinition is nil unless Action is Define.
	EncodedDefinition, EncodedState []byte
}

// Run is a row to write.
type Run struct {
	*job.Run
	// StatusCode is the index of the status in job.Statuses.
	StatusCode uint8
	// Encoded omits Output.Inline.
	Encoded []byte
}

// Event is an event to append.
type Event struct {
	Job     job.ID
	Encoded []byte
}

// Batch is an encoded store.Change. Jobs, Runs and Unrecorded are in the order
// of their IDs, each once, and no run is in both Runs and Unrecorded.
type Batch struct {
	Jobs        []Job
	Runs        []Run
	DeletedRuns []job.RunID
	Events      []Event
	// Catalog is encoded at its next version. It is nil if the change has none.
	Catalog []byte

	change *store.Change
}

// RunsWithoutID returns the distinct runs of change whose ID is zero, in order.
func RunsWithoutID(change *store.Change) []*job.Run {
	var runs []*job.Run
	seen := map[*job.Run]bool{}
	for _, r := range change.Runs {
		if r.ID == 0 && !seen[r] {
			seen[r] = true
			runs = append(runs, r)
		}
	}
	return runs
}

// Encode prepares a change whose runs all have IDs.
func Encode(change *store.Change) (*Batch, error) {
	b := &Batch{change: change, DeletedRuns: slices.Compact(slices.Sorted(slices.Values(change.DeletedRuns)))}
	if err := errors.Join(b.encodeJobs(), b.encodeRuns()); err != nil {
		return nil, err
	}
	for i := range change.Events {
		encoded, err := codec.Marshal(&change.Events[i])
		if err != nil {
			return nil, err
		}
		b.Events = append(b.Events, Event{change.Events[i].Job, encoded})
	}
	if change.Catalog == nil {
		return b, nil
	}
	next := change.Catalog.Clone()
	next.Version++
	var err error
	b.Catalog, err = codec.Marshal(next)
	return b, err
}

func (b *Batch) encodeJobs() error {
	all := make([]Job, 0, len(b.change.Jobs)+len(b.change.Defined)+len(b.change.Purged))
	for action, jobs := range [][]*job.Job{Update: b.change.Jobs, Define: b.change.Defined, Purge: b.change.Purged} {
		for _, j := range jobs {
			all = append(all, Job{Job: j, Action: Action(action)})
		}
	}
	slices.SortFunc(all, func(x, y Job) int { return cmp.Or(cmp.Compare(x.ID, y.ID), cmp.Compare(y.Action, x.Action)) })
	b.Jobs = all[:0]
	for _, j := range all {
		if n := len(b.Jobs); n > 0 && b.Jobs[n-1].ID == j.ID {
			if b.Jobs[n-1].Job != j.Job {
				return fmt.Errorf("the change holds two copies of job %d", j.ID)
			}
			continue
		}
		encoded, err := EncodeJob(j.Job, j.Action)
		if err != nil {
			return err
		}
		b.Jobs = append(b.Jobs, encoded)
	}
	return nil
}

func (b *Batch) encodeRuns() error {
	// For duplicate IDs the last run takes precedence.
	runs := slices.Clone(b.change.Runs)
	slices.SortStableFunc(runs, func(x, y *job.Run) int { return cmp.Compare(x.ID, y.ID) })
	b.Runs = make([]Run, 0, len(runs))
	for i, r := range runs {
		if _, isDeleted := slices.BinarySearch(b.DeletedRuns, r.ID); isDeleted || i+1 < len(runs) && runs[i+1].ID == r.ID {
			continue
		}
		encoded, err := EncodeRun(r)
		if err != nil {
			return err
		}
		b.Runs = append(b.Runs, encoded)
	}
	return nil
}

// EncodeJob encodes the parts of j that action writes.
func EncodeJob(j *job.Job, action Action) (encoded Job, err error) {
	encoded = Job{Job: j, Action: action}
	if j.ID == 0 {
		return encoded, fmt.Errorf("the job %q has no ID", j.Spec.Name)
	}
	if action == Define {
		if encoded.EncodedDefinition, err = codec.Marshal(&j.Definition); err != nil {
			return encoded, err
		}
	}
	if action != Purge {
		encoded.EncodedState, err = codec.Marshal(&j.State)
	}
	return encoded, err
}

// EncodeRun encodes a row.
func EncodeRun(r *job.Run) (Run, error) {
	code := slices.Index(job.Statuses, r.Status)
	if code < 0 {
		return Run{}, fmt.Errorf("run %d has the unknown status %q", r.ID, r.Status)
	}
	withoutInline := *r
	withoutInline.Output.Inline = nil
	encoded, err := codec.Marshal(&withoutInline)
	return Run{Run: r, StatusCode: uint8(code), Encoded: encoded}, err
}

// IncrementVersions increments the versions in the change. Call it after a successful commit.
func (b *Batch) IncrementVersions() {
	for _, j := range b.Jobs {
		j.Version++
	}
	if b.change.Catalog != nil {
		b.change.Catalog.Version++
	}
}

// HasOutput reports whether o has stored output.
func HasOutput(o *job.Output) bool { return o.Size > 0 || o.File || len(o.Inline) > 0 }

// TrimOutput returns o after its data was deleted to meet the output budget.
func TrimOutput(o job.Output) job.Output { return job.Output{Total: o.Total, Dropped: true} }
