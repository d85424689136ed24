// Package client lets commands and the dashboard call, start, stop and restart the runner.
package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sched/sched/internal/home"
	"github.com/sched/sched/internal/host/machine"
	"github.com/sched/sched/internal/rpc"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/postgres"
)

// idleCloseDelay keeps the database open between consecutive calls of one command.
const idleCloseDelay = 5 * time.Millisecond

// Conn is a service.Conn to a target. A call goes to the runner if one is listening. Otherwise it runs in this
// process, which locks the database only for the duration of the call. Conn is safe for concurrent use.
type Conn struct {
	target home.Target
	runner service.Client

	mu          sync.Mutex
	direct      *service.Service
	activeCalls int
	idleTimer   *time.Timer
}

// Connect returns a Conn to target. It performs no I/O before the first call.
func Connect(target home.Target) *Conn {
	return &Conn{target: target, runner: service.Client{Path: target.Home.Socket(), CheckHello: newStoreCheck(target)}}
}

// Do implements service.Conn.
func (c *Conn) Do(ctx context.Context, call *service.Call) error {
	for startTime := time.Now(); ; {
		err := c.runner.Do(ctx, call)
		if errors.Is(err, rpc.ErrHandshakeTimeout) {
			pid, _ := c.target.Home.LockHolder(home.SchedulerLock)
			return fmt.Errorf("%w (pid %d); if it is suspended, continue it with: kill -CONT %[2]d", err, pid)
		}
		if !errors.Is(err, rpc.ErrNotListening) && !errors.Is(err, errOtherStore) {
			return err
		}
		if !call.Writes && !c.target.Exists() {
			if done, err := doWithoutHome(c.target, call); done {
				return err
			}
		}
		direct, err := c.acquire(ctx)
		if err == nil {
			defer c.release()
			return call.Run(direct)
		}
		if !errors.Is(err, store.ErrLocked) {
			return err
		}
		if time.Since(startTime) > home.LockTimeout {
			return c.newLockTimeoutError()
		}
		// Another command holds the lock, or a runner that is starting or stopping.
		if err := sleep(ctx, time.Millisecond+rand.N(min(time.Since(startTime), 20*time.Millisecond)+1)); err != nil {
			return err
		}
	}
}

func (c *Conn) newLockTimeoutError() error {
	dir := c.target.Home
	if pid, running := dir.Runner(); running {
		return newNotListeningError(dir, pid)
	}
	return fmt.Errorf("%s has been %w for %s; end or continue that process and try again", dir.Database(), store.ErrLocked, home.LockTimeout)
}

func newNotListeningError(dir home.Dir, pid int) error {
	return fmt.Errorf("the runner (pid %d) is not listening on %s; run: sched stop && sched start", pid, dir.Socket())
}

func (c *Conn) acquire(ctx context.Context) (*service.Service, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.direct == nil {
		// A machine that only manages a cluster needs no home directory.
		if !c.target.Shared() {
			if err := c.target.Home.Prepare(); err != nil {
				return nil, err
			}
		}
		opened, err := c.target.Open(ctx, 0)
		if err != nil {
			return nil, err
		}
		c.direct = service.New(machine.NewServiceConfig(c.target, opened))
		if err := c.direct.Recover(ctx); err != nil && !errors.Is(err, store.ErrFull) && !errors.Is(err, store.ErrOlderNode) {
			c.closeDirect()
			return nil, err
		}
	}
	c.activeCalls++
	return c.direct, nil
}

func (c *Conn) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.activeCalls--
	_, shared := c.direct.Store.(store.Shared)
	switch {
	case shared || c.activeCalls > 0:
	case c.idleTimer == nil:
		c.idleTimer = time.AfterFunc(idleCloseDelay, c.closeIfIdle)
	default:
		c.idleTimer.Reset(idleCloseDelay)
	}
}

func (c *Conn) closeIfIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.direct != nil && c.activeCalls == 0 {
		c.closeDirect()
	}
}

func (c *Conn) closeDirect() {
	c.direct.Close()
	c.direct.Store.Close() // Every commit is already durable.
	c.direct = nil
}

// Close closes the socket connections and the store. A later call reopens them.
func (c *Conn) Close() {
	c.runner.Close()
	c.closeIfIdle()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// errOtherStore means that the runner uses a store other than Target.Store.
var errOtherStore = errors.New("the local runner uses another store")

// newStoreCheck returns a function that rejects a runner whose store is not the one that target names.
func newStoreCheck(target home.Target) func(rpc.Hello) error {
	return func(hello rpc.Hello) error {
		if target.Store == "" || hello.Store == target.StoreName() || !postgres.IsURL(hello.Store) && !target.Shared() {
			return nil
		}
		return fmt.Errorf("%w, %s; to switch, run sched stop, then start it with the new store", errOtherStore, hello.Store)
	}
}
