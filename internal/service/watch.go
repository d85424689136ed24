package service

import (
	"context"
	"sync"
	"time"

	"github.com/sched/sched/internal/rpc"
	"github.com/sched/sched/store"
)

// pollInterval is the delay between a client's calls when the service cannot block.
const pollInterval = 500 * time.Millisecond

// commitNotifier lets callers wait for the store's next commit. It never blocks the store and has no per-caller state.
type commitNotifier struct {
	watchOnce sync.Once
	stop      func()

	mu     sync.Mutex
	serial uint64
	next   chan struct{}
}

// latest returns a serial number that each commit increments, and a channel that the next commit closes.
func (c *commitNotifier) latest(from store.Store) (uint64, <-chan struct{}) {
	c.watchOnce.Do(func() {
		// Start from the clock, so that the numbers differ from those of an earlier service.
		c.serial = uint64(time.Now().UnixNano())
		c.stop = from.Watch(func(store.ChangeNotification) { c.broadcast() })
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = make(chan struct{})
	}
	return c.serial, c.next
}

func (c *commitNotifier) broadcast() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serial++
	if c.next != nil {
		close(c.next)
		c.next = nil
	}
}

func (c *commitNotifier) close() {
	c.watchOnce.Do(func() {})
	if c.stop != nil {
		c.stop()
	}
}

// canWait reports whether an operation may block until the next commit. A command that has locked the local
// database must not block, since no other process can commit.
func (s *Service) canWait() bool { return s.Runner != nil || s.isShared() }

// waitUntil calls done now and after each commit, until it returns true or an error. If canWait is false, it calls
// done once.
func (s *Service) waitUntil(ctx context.Context, done func() (bool, error)) error {
	if !s.canWait() {
		_, err := done()
		return err
	}
	for {
		_, next := s.commits.latest(s.Store)
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-next:
		case <-s.closed:
			if ok, err := done(); ok || err != nil {
				return err
			}
			return rpc.ErrInterrupted
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

var watch = Declare("watch", func(s *Service, ctx context.Context, seen uint64) (serial uint64, err error) {
	if !s.canWait() {
		return 0, nil
	}
	err = s.waitUntil(ctx, func() (bool, error) {
		serial, _ = s.commits.latest(s.Store)
		return serial != seen, nil
	})
	return serial, err
})

// AwaitChange blocks until the store may have changed since the call that returned seen. Pass zero at first. With
// a runner it returns at the next commit or when the runner exits. Without one it returns zero after pollInterval.
func AwaitChange(ctx context.Context, conn Conn, seen uint64) (uint64, error) {
	serial, err := watch.Call(ctx, conn, seen)
	if serial == 0 && (seen == 0 || ctx.Err() != nil) {
		return 0, sleep(ctx, pollInterval)
	}
	if err != nil {
		return 0, nil //nolint:nilerr // the next read says what is wrong, if anything still is
	}
	return serial, nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
