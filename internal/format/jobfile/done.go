package jobfile

import (
	"slices"

	"github.com/sched/sched/internal/job"
)

// doneKey is the one key of a job that is state and not an option.
const doneKey = "done"

// extractDone removes doneKey from t, if present, and stores its value in j.Done.
func (b *builder) extractDone(t *table, j *Job) error {
	index := slices.IndexFunc(t.assignments, func(a job.Assignment) bool { return a.Name == doneKey })
	if index < 0 {
		return nil
	}
	value := t.assignments[index].Value
	t.assignments = slices.Delete(t.assignments, index, index+1)
	switch {
	case !b.repeatable:
		return &job.InputError{Option: doneKey, Message: "done applies only to a job that apply adds; use paused = true"}
	case value != "true" && value != "false":
		return &job.InputError{Option: doneKey, Message: "done is true or false"}
	}
	j.Done = value == "true"
	if j.Done && !slices.ContainsFunc([]string{"at", "count", "until-success"}, t.hasKey) {
		return &job.InputError{Option: doneKey, Message: "done needs at, count or until-success; delete the key, or use paused = true"}
	}
	return nil
}

// Done marks the job that was written last as finished.
func (w *Writer) Done() { w.writeLine(doneKey, "true") }
