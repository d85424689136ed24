package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// Join implements store.Shared.
func (s *Store) Join(ctx context.Context, member store.Member) ([]job.Node, error) {
	if err := s.Migrate(ctx, member.Home); err != nil {
		return nil, err
	}
	if err := s.writeLease(ctx, "join", member); err != nil {
		return nil, err
	}
	return s.Nodes(ctx)
}

// Heartbeat implements store.Shared.
func (s *Store) Heartbeat(ctx context.Context, member store.Member) ([]job.Node, error) {
	if err := s.writeLease(ctx, "renew", member); err != nil {
		return nil, err
	}
	return s.Nodes(ctx)
}

// Leave implements store.Shared.
func (s *Store) Leave(ctx context.Context, member store.Member) error {
	return s.writeLease(ctx, "leave", member)
}

func (s *Store) writeLease(ctx context.Context, action string, m store.Member) error {
	record, err := codec.Marshal(&m.Node)
	if err != nil {
		return err
	}
	err = s.write(ctx, 0, func(ctx context.Context, conn *pgx.Conn) error {
		return callProcedure(ctx, conn, "sched.write_lease", map[string]any{
			"action": action, "node_name": []byte(m.Name), "node_home": []byte(m.Home), "node_started": int64(m.Started),
			"is_draining": m.Draining, "lease": m.Lease, "node_record": record,
		})
	})
	if errors.Is(err, store.ErrNodeTaken) {
		return fmt.Errorf("the node %s: %w; choose another with --node, or stop that runner", m.Name, err)
	}
	return err
}

// Nodes implements store.Shared.
func (s *Store) Nodes(ctx context.Context) ([]job.Node, error) {
	return s.queryAll(ctx, 0, func(row pgx.CollectableRow) (node job.Node, err error) {
		var record []byte
		var draining, alive bool
		var seen time.Time
		if err := row.Scan(&record, &draining, &seen, &alive); err != nil {
			return node, err
		}
		if err := codec.Unmarshal(record, &node); err != nil {
			return node, s.corruptError("a node", err)
		}
		node.Draining, node.LastHeartbeat, node.Alive = draining, job.InstantOf(seen), alive
		return node, nil
	}, `select record, draining, seen, alive from sched.leases order by name`)
}
