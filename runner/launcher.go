package runner

import (
	"runtime"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sched/sched/internal/job"
)

const (
	goroutinesPerCore = 2
	// maxStartDelay is the maximum lateness of a prerecorded run. A later one (after a suspend) is cancelled, and
	// the misfire policy applies.
	maxStartDelay = time.Second
)

// launcher starts recorded runs at their start times. It has its own alarm, so a slow commit does not delay them.
type launcher struct {
	r          *Runner
	alarm      Alarm
	wakeup     chan struct{}
	quit       chan struct{}
	goroutines sync.WaitGroup
	// hasBacklog is true while the queue contains a task that is due.
	hasBacklog atomic.Bool

	mu sync.Mutex
	// queue is sorted by start time.
	queue   []*task
	armedAt job.Instant
}

func newLauncher(r *Runner) (*launcher, error) {
	alarm, err := r.Clock.NewAlarm()
	if err != nil {
		return nil, err
	}
	l := &launcher{r: r, alarm: alarm, wakeup: make(chan struct{}, 1), quit: make(chan struct{})}
	for range goroutinesPerCore * runtime.GOMAXPROCS(0) {
		l.goroutines.Go(l.run)
	}
	return l, nil
}

// close stops the launcher and waits for the starts in progress.
func (l *launcher) close() {
	select {
	case <-l.quit:
	default:
		close(l.quit)
		l.goroutines.Wait()
		l.alarm.Close()
	}
}

func (l *launcher) add(t *task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	index := sort.Search(len(l.queue), func(i int) bool { return l.queue[i].run.Started > t.run.Started })
	l.queue = slices.Insert(l.queue, index, t)
	if index == 0 {
		l.scheduleWakeup(l.r.now())
	}
}

// run is a launcher goroutine. The one that receives the alarm starts the first task itself, to save a context
// switch.
func (l *launcher) run() {
	for {
		select {
		case <-l.alarm.C():
			l.mu.Lock()
			l.armedAt = 0
			l.mu.Unlock()
		case <-l.wakeup:
		case <-l.quit:
			return
		}
		for t, now := l.takeDueTask(); t != nil; t, now = l.takeDueTask() {
			if l.r.cluster.isLeaseValid() {
				t.start(now)
			} else {
				t.cancelStart()
			}
		}
	}
}

// takeDueTask dequeues a task that is due, or returns nil.
func (l *launcher) takeDueTask() (t *task, now job.Instant) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now = l.r.now()
	if len(l.queue) > 0 && l.queue[0].run.Started <= now {
		t, l.queue[0] = l.queue[0], nil
		l.queue = l.queue[1:]
		t.cancelIfOverdue(now)
	}
	l.scheduleWakeup(now)
	return t, now
}

// cancelOverdueStarts applies maxStartDelay from the loop. After a suspend, the engine must receive these
// cancellations before it records missed fires, even if the loop wakes before the launcher.
func (l *launcher) cancelOverdueStarts() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.r.now()
	for _, t := range l.queue {
		if t.run.Started > now.Add(-maxStartDelay) {
			return
		}
		t.cancelIfOverdue(now)
	}
}

func (t *task) cancelIfOverdue(now job.Instant) {
	if t.run.Prerecorded && now.Sub(t.run.Started) > maxStartDelay {
		t.cancelStart()
	}
}

// scheduleWakeup wakes a goroutine or arms the alarm for the first task in the queue.
func (l *launcher) scheduleWakeup(now job.Instant) {
	due := len(l.queue) > 0 && l.queue[0].run.Started <= now
	l.hasBacklog.Store(due)
	switch {
	case due:
		trySignal(l.wakeup)
	case len(l.queue) > 0 && l.queue[0].run.Started != l.armedAt:
		l.armedAt = l.queue[0].run.Started
		l.alarm.Set(l.armedAt.Time())
	}
}
