//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/postgres"
	"github.com/sched/sched/store/postgres/pgtest"
)

// cluster is a database and its runners.
type cluster struct {
	*harness
	server *pgtest.Server
	url    string
	db     *postgres.Store
	homes  map[string]*home
	added  int
}

func (l *harness) newCluster(server *pgtest.Server, nodes int, lease time.Duration) (r *cluster, err error) {
	r = &cluster{harness: l, server: server, homes: map[string]*home{}}
	if r.url, err = server.NewDatabase(); err != nil {
		return nil, err
	}
	if r.db, err = postgres.Open(l.ctx, r.url); err != nil {
		return nil, err
	}
	for i := range nodes {
		h, err := l.newHome()
		if err != nil {
			return nil, err
		}
		name := fmt.Sprint("node", i)
		r.homes[name] = h
		start := h.command("start")
		start.Env = append(start.Env, "SCHED_STORE="+r.url, "SCHED_NODE="+name, "SCHED_LEASE="+lease.String())
		if out, err := start.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("start %s: %w: %s", name, err, out)
		}
	}
	return r, nil
}

func (r *cluster) close() {
	for _, h := range r.homes {
		_, _ = h.runSched("stop", "--now") // discard retries a failed stop
	}
	r.db.Close()
}

// addJobs adds n jobs that print a timestamp, each with pastRuns runs in its history.
func (r *cluster) addJobs(n, pastRuns int, shape func(i int, spec *job.Spec)) ([]job.ID, error) {
	catalog := job.NewCatalog()
	ids, err := r.db.NewJobIDs(r.ctx, n)
	if err != nil {
		return nil, err
	}
	editor := engine.NewEditor(catalog, nil, job.InstantOf(time.Now()))
	var history []*job.Run
	for i, id := range ids {
		r.added++
		spec := job.NewSpec(fmt.Sprint("job", r.added))
		spec.TZ, spec.Command.Line = "UTC", r.stamp
		shape(i, &spec)
		if err := spec.Resolve(catalog); err != nil {
			return nil, err
		}
		j := editor.Add(id, job.Definition{Spec: spec, Source: job.SourceAdd}, "")
		for ago := pastRuns; ago > 0; ago-- {
			history = append(history, newPastRun(j, ago))
		}
	}
	change := editor.Change()
	change.Runs = append(change.Runs, history...)
	return ids, r.db.Commit(r.ctx, change)
}

// drain waits until no job has a fire left and no run is unfinished, so that
// one measure's backlog is no part of the next.
func (r *cluster) drain() error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		due, dueErr := r.db.NextDueJobs(r.ctx, 1)
		live, liveErr := r.db.Runs(r.ctx, store.RunQuery{Statuses: []job.Status{job.Queued, job.Running}, Limit: 1})
		if err := errors.Join(dueErr, liveErr, r.sleep(settleDelay)); err != nil || len(due)+len(live) == 0 {
			return err
		}
	}
	return errors.New("the nodes did not finish their work")
}

// readStartsSince waits for all runs to finish. It returns the successful runs due after since, with Started set to
// the timestamp that each printed.
func (r *cluster) readStartsSince(since time.Time) ([]*job.Run, error) {
	if err := r.drain(); err != nil {
		return nil, err
	}
	runs, err := r.db.Runs(r.ctx, store.RunQuery{Statuses: []job.Status{job.OK}, DueFrom: job.InstantOf(since)})
	for i := 0; err == nil && i < len(runs); i++ {
		if runs[i], err = r.db.Run(r.ctx, runs[i].ID); err == nil {
			_, err = fmt.Sscan(string(runs[i].Output.Inline), (*int64)(&runs[i].Started))
		}
	}
	return runs, err
}

// databaseUsage is the database server's cumulative CPU time and write-ahead log size.
type databaseUsage struct {
	cpu nanos
	log size
}

func (r *cluster) readUsage() (used databaseUsage, err error) {
	conn, err := pgx.Connect(r.ctx, r.url)
	if err != nil {
		return used, err
	}
	defer conn.Close(r.ctx)
	if err := conn.QueryRow(r.ctx, `select (pg_current_wal_lsn() - '0/0')::float8`).Scan((*float64)(&used.log)); err != nil {
		return used, err
	}
	pid, err := r.server.PID()
	if err != nil {
		return used, err
	}
	fields := func(format string, args ...any) []string {
		data, _ := os.ReadFile(fmt.Sprintf(format, args...)) // a child may have ended
		return strings.Fields(string(data))
	}
	// The CPU time of exited children is in the server's stat file, in 10 ms ticks.
	const endedUser, endedSystem = 15, 16
	stat := fields("/proc/%d/stat", pid)
	for _, ticks := range stat[endedUser : endedSystem+1] {
		n, _ := strconv.Atoi(ticks)
		used.cpu += nanos(time.Duration(n) * 10 * time.Millisecond)
	}
	for _, process := range append(fields("/proc/%d/task/%[1]d/children", pid), stat[0]) {
		if times := fields("/proc/%s/schedstat", process); len(times) > 0 {
			n, _ := strconv.ParseInt(times[0], 10, 64)
			used.cpu += nanos(n)
		}
	}
	return used, nil
}
