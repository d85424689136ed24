package runner

import "sync"

// workQueue holds the functions that other goroutines post to the loop. Posting never blocks.
type workQueue struct {
	mu     sync.Mutex
	items  []func()
	wakeup chan struct{}
}

// post queues work. The loop calls the queued functions in order, with r.mu held.
func (r *Runner) post(work func()) {
	r.workQueue.mu.Lock()
	r.workQueue.items = append(r.workQueue.items, work)
	r.workQueue.mu.Unlock()
	trySignal(r.workQueue.wakeup)
}

// drainWorkQueue calls the posted functions.
func (r *Runner) drainWorkQueue() {
	r.workQueue.mu.Lock()
	posted := r.workQueue.items
	r.workQueue.items = nil
	r.workQueue.mu.Unlock()

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, work := range posted {
		work()
	}
}

// trySignal does a non-blocking send on c, which must have capacity 1.
func trySignal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
