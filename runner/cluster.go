package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/runner/proc"
	"github.com/sched/sched/store"
)

const (
	minLease           = time.Second
	heartbeatsPerLease = 15
	// maxHeartbeatInterval also applies to a long lease, because heartbeats detect the failure of other nodes.
	maxHeartbeatInterval = time.Second
	// heartbeatRetryDelay is the maximum delay after a failed heartbeat.
	heartbeatRetryDelay = 200 * time.Millisecond
	// leaveTimeout is the timeout of each store call in leave.
	leaveTimeout = 3 * time.Second
	// maxClockSkew is the maximum difference between a node's clock and the store's. At one minute of skew, nodes
	// would treat each other's fires as a backward clock step and repeat them.
	maxClockSkew = 25 * time.Second
	// inDoubtTTL is how long an entry stays in inDoubtStarts.
	inDoubtTTL = time.Hour
)

var (
	errLeaseExpired = errors.New("this node's lease has expired; it is renewed when the database responds")
	errClockSkew    = errors.New("this machine's clock and the database's are more than 25s apart; synchronize both with NTP")
)

// cluster maintains the node's lease and output mirror. Its methods are no-ops unless the store is shared.
type cluster struct {
	r      *Runner
	store  store.Shared
	lease  time.Duration
	home   string
	mirror *mirror

	heartbeatRequests chan struct{}
	stop              func()
	// lastRenewal is the heartbeat that the current lease is measured from.
	lastRenewal atomic.Pointer[renewal]

	// Only the loop uses the following fields. nodeTakenErr is set when another runner has taken the node name.
	nodeTakenErr error
	// inDoubtStarts holds the starts whose commit has an unknown outcome. Their processes were not started.
	inDoubtStarts map[job.RunID]job.Instant
}

// renewal holds a heartbeat's send time (local clock) and receive time (store clock).
type renewal struct {
	sentAt     time.Time
	receivedAt job.Instant
}

func newCluster(r *Runner) *cluster {
	shared, ok := r.Store.(store.Shared)
	if !ok {
		return &cluster{}
	}
	return &cluster{
		r: r, store: shared, lease: cmp.Or(r.Lease, store.DefaultLease),
		home:              HomeID(r.Environment.SchedHome),
		mirror:            newMirror(shared, r.Output, r.Log),
		heartbeatRequests: make(chan struct{}, 1), inDoubtStarts: map[job.RunID]job.Instant{},
	}
}

// HomeID returns the store.Member.Home for home on this machine. The format must not change: a runner uses it to
// recognize its predecessor's lease.
func HomeID(home string) string {
	host, _ := os.Hostname() // the boot ID alone distinguishes most machines
	return fmt.Sprintf("%s %s %s", host, proc.BootID(), home)
}

func (c *cluster) member() store.Member {
	node, _ := c.r.Status()
	node.Draining = node.Draining || c.checkSkew() != nil // other nodes must not defer runs to a node with clock skew
	return store.Member{Node: node, Home: c.home, Lease: c.lease}
}

// join is called before the first round.
func (c *cluster) join(ctx context.Context) error {
	if c.store == nil {
		return nil
	}
	if c.lease < minLease {
		return job.Invalidf("a lease of %s is too short; the minimum is %s", job.FormatDuration(c.lease), job.FormatDuration(minLease))
	}
	unwatch := c.store.WatchNodes(func() { trySignal(c.heartbeatRequests) })
	if err := c.renewLease(ctx, c.store.Join); err != nil {
		unwatch()
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var goroutines sync.WaitGroup
	goroutines.Go(func() { c.runHeartbeats(ctx) })
	goroutines.Go(func() { c.mirror.run(ctx, c.r.ready) })
	c.stop = func() {
		unwatch()
		cancel()
		goroutines.Wait()
	}
	return nil
}

// leave is called after the last round. On handover, the successor inherits the lease and the output files.
func (c *cluster) leave(ctx context.Context) {
	if c.store == nil {
		return
	}
	c.stop()
	if c.r.shutdown == shutdownHandover || c.nodeTakenErr != nil {
		return
	}
	leave := func(ctx context.Context) error { return c.store.Leave(ctx, c.member()) }
	for _, call := range []func(context.Context) error{c.mirror.copyAll, leave} {
		ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
		if err := call(ctx); err != nil {
			c.r.Log.Warn("leaving the cluster", "cause", err)
		}
		cancel()
	}
}

func (c *cluster) runHeartbeats(ctx context.Context) {
	interval := min(c.lease/heartbeatsPerLease, maxHeartbeatInterval)
	for wait := interval; ; {
		select {
		case <-time.After(wait):
		case <-c.heartbeatRequests:
		case <-ctx.Done():
			return
		}
		// The timeout leaves time for a retry before the lease expires.
		heartbeatCtx, cancel := context.WithTimeout(ctx, max(c.lease/3, time.Second))
		err := c.renewLease(heartbeatCtx, c.store.Heartbeat)
		cancel()
		wait = interval
		switch {
		case errors.Is(err, store.ErrNodeTaken):
			c.lastRenewal.Store(nil)
			c.r.Log.Error("stopping", "cause", err)
			c.r.post(func() { c.nodeTakenErr = err })
			c.r.Stop(nil)
			return
		case err != nil:
			wait = min(interval, heartbeatRetryDelay)
			// Force a store read, so that an idle runner also reports the outage.
			c.r.post(func() { c.r.stale.catalog = true })
		}
	}
}

// renewLease sends one heartbeat and passes the returned node list to the engine.
func (c *cluster) renewLease(ctx context.Context, sendHeartbeat func(context.Context, store.Member) ([]job.Node, error)) error {
	current, asOf := &renewal{sentAt: time.Now()}, c.r.now()
	member := c.member()
	nodes, err := sendHeartbeat(ctx, member)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if node.Name == member.Name {
			current.receivedAt = node.LastHeartbeat
		}
	}
	wasValid := c.isLeaseValid()
	if wasValid {
		c.lastRenewal.Store(current)
	}
	c.r.post(func() {
		c.r.engine.SetNodes(nodes, asOf)
		if wasValid || c.isLeaseValid() {
			return
		}
		// Other nodes may have interrupted the runs recorded under the expired lease, so those must not start.
		c.r.cancelUnstarted()
		c.lastRenewal.Store(current)
		c.r.retryAt = min(c.r.retryAt, job.WakeImmediately)
	})
	return nil
}

// isLeaseValid reports whether the lease is unexpired, with a safety margin. It is called before each start.
func (c *cluster) isLeaseValid() bool {
	if c.store == nil {
		return true
	}
	renewed := c.lastRenewal.Load()
	// The monotonic clock stops during a suspend, and the wall clock may be stepped back.
	return renewed != nil && max(time.Since(renewed.sentAt), time.Since(renewed.sentAt.Round(0))) < c.lease-c.lease/heartbeatsPerLease
}

// checkSkew returns errClockSkew if the local clock differs from the store's by more than maxClockSkew.
func (c *cluster) checkSkew() error {
	renewed := c.lastRenewal.Load()
	if renewed == nil {
		return nil
	}
	if c.r.now().Sub(renewed.receivedAt.Add(time.Since(renewed.sentAt))).Abs() <= maxClockSkew {
		return nil
	}
	return errClockSkew
}

// announceDraining requests an immediate heartbeat at shutdown. It is called on the loop with r.mu held.
func (c *cluster) announceDraining() {
	if c.store != nil && c.r.shutdown == shutdownStop {
		trySignal(c.heartbeatRequests)
	}
}

// beforeCommit is called on the loop. An error aborts the commit: without a lease, the engine's node list is
// stale.
func (c *cluster) beforeCommit() error {
	if c.nodeTakenErr == nil && !c.isLeaseValid() {
		return errLeaseExpired
	}
	return cmp.Or(c.nodeTakenErr, c.checkSkew())
}

// recordInDoubtStarts is called on the loop with a decision whose commit failed.
func (c *cluster) recordInDoubtStarts(decision *engine.Decision, err error) {
	if !errors.Is(err, store.ErrUnreachable) {
		return
	}
	expired := c.r.now().Add(-inDoubtTTL)
	maps.DeleteFunc(c.inDoubtStarts, func(_ job.RunID, started job.Instant) bool { return started < expired })
	for _, active := range decision.Starts {
		c.inDoubtStarts[active.Run.ID] = active.Run.Started
	}
}

// takeInDoubtStart removes run from inDoubtStarts. It reports whether run is recorded as running only because of a
// commit whose response was lost. It is called on the loop.
func (c *cluster) takeInDoubtStart(run *job.Run) bool {
	started, inDoubt := c.inDoubtStarts[run.ID]
	delete(c.inDoubtStarts, run.ID)
	return inDoubt && started == run.Started && run.PID == 0
}

// startMirroring is called when a task's process has started or been adopted.
func (c *cluster) startMirroring(t *task) {
	if c.store != nil {
		c.mirror.add(t.run.ID)
	}
}
