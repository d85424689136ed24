package engine

// The engine reuses runs and the slices of a step, and keeps a job's first two written runs outside the map.
// Without all three, a forecast of 1,000 minutely jobs takes 1.8 times as long.

// Recycle returns a completed active run and its row for reuse, after Confirm. The driver must keep no reference
// to either, and must not need the job's last run.
func (en *Engine) Recycle(active *ActiveRun) {
	if state := &active.entry.State; state.Last == active.Run {
		state.Last = nil
	}
	en.freeActiveRuns = append(en.freeActiveRuns, active)
	en.freeRuns = append(en.freeRuns, active.Run)
}

type freeList[T any] []*T

// allocate returns a value that the caller must overwrite.
func (l *freeList[T]) allocate() *T {
	last := len(*l) - 1
	if last < 0 {
		return new(T)
	}
	value := (*l)[last]
	*l = (*l)[:last]
	return value
}

// resetSlice empties list, keeping its capacity but none of its references.
func resetSlice[T any](list []T) []T {
	clear(list)
	return list[:0]
}
