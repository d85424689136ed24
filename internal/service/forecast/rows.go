package forecast

import (
	"cmp"
	"slices"

	"github.com/sched/sched/internal/job"
)

// Rows collects the history that a forecast predicts. Its Add is a Request's Row.
type Rows struct {
	rows []*job.Run
	// skips holds the rows that may come again, having grown.
	skips map[*job.Run]bool
}

// Add takes a row.
func (r *Rows) Add(row *job.Run) {
	if row.Status == job.Skipped {
		if r.skips[row] {
			return
		}
		if r.skips == nil {
			r.skips = map[*job.Run]bool{}
		}
		r.skips[row] = true
	}
	r.rows = append(r.rows, row)
}

// Sorted returns the rows of a pool, or of all for "", in the order of their due times.
func (r *Rows) Sorted(pool string) []*job.Run {
	rows := slices.DeleteFunc(slices.Clone(r.rows), func(row *job.Run) bool { return pool != "" && row.Pool != pool })
	slices.SortStableFunc(rows, func(a, b *job.Run) int {
		return cmp.Or(cmp.Compare(a.Due, b.Due), cmp.Compare(cmp.Or(a.Started, job.Forever), cmp.Or(b.Started, job.Forever)))
	})
	return rows
}
