package store

import (
	"context"
	"errors"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
)

// DefaultLease is the default time without a heartbeat after which a node is considered dead.
const DefaultLease = 15 * time.Second

// The errors of a shared store.
var (
	// ErrUnreachable means that the store did not respond. A Commit that fails with it may still have been
	// applied; its notification then has no Origin.
	ErrUnreachable = errors.New("cannot reach the database")
	// ErrNodeTaken means that another runner has the node's name.
	ErrNodeTaken = errors.New("another runner has that name")
	// ErrOlderNode means that the store cannot yet be migrated, and therefore not written.
	ErrOlderNode = errors.New("an older sched holds a lease")
)

// Shared is a store that the runners of several machines use concurrently. Leases use the store's clock, excluding
// the store's downtime.
type Shared interface {
	Store

	// Migrate upgrades the schema to the current format, as the first write also does. It fails with ErrOlderNode
	// while an older node holds a lease, unless its Member.Home is home: the caller has replaced that node.
	Migrate(ctx context.Context, home string) error
	// CheckMigration returns the error that Migrate would return after node has stopped. It writes nothing.
	CheckMigration(ctx context.Context, node string) error

	// Join acquires a lease for member, and returns all nodes. It fails with ErrNodeTaken while a member with
	// another Home has a lease on the name.
	Join(ctx context.Context, member Member) ([]job.Node, error)
	// Heartbeat renews the lease, even an expired one but not after Leave, and returns all nodes. It fails with
	// ErrNodeTaken once another runner has joined with the same name.
	Heartbeat(ctx context.Context, member Member) ([]job.Node, error)
	// Leave ends the member's lease. The node stays listed, as Draining and not Alive.
	Leave(ctx context.Context, member Member) error
	// Nodes returns the nodes sorted by name. A node is deleted a day after its lease expired.
	Nodes(ctx context.Context) ([]job.Node, error)
	// WatchNodes calls notify, which must not block, when a node joins, renews an expired lease, starts draining
	// or leaves, but not when a lease expires.
	WatchNodes(notify func()) (stop func())

	// WriteOutput stores chunks of the output of run. Both data and gaps replace the stored range. It does nothing
	// if run is deleted or has inline output. Prune and TrimOutput delete the chunks.
	WriteOutput(ctx context.Context, run job.RunID, chunks []output.Chunk) error
	// ReadOutput returns up to size bytes from offset, like output.Dir.Read. The chunk is empty if no more output
	// is stored.
	ReadOutput(ctx context.Context, run job.RunID, offset int64, size int) (output.Chunk, error)
}

// Member identifies a runner that holds a node's lease.
type Member struct {
	// Node.Started distinguishes this runner from a later one with the same name. The heartbeat time and Alive are
	// ignored.
	job.Node
	// Home identifies the runner's home and machine. A home has one runner at a time, so a successor does not wait
	// for the previous lease to expire.
	Home  string
	Lease time.Duration
}
