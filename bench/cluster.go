//go:build linux

package main

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"syscall"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/postgres/pgtest"
)

func init() {
	groups = append(groups, group{"cluster", "A cluster, with PostgreSQL on the same machine", measureCluster})
}

const (
	// benchLease is short to save time. The recovery time after expiry is independent of the lease duration.
	benchLease  = 3 * time.Second
	settleDelay = 300 * time.Millisecond
)

func measureCluster(l *harness) (rows []row, err error) {
	server, err := pgtest.Start("fsync=on")
	if errors.Is(err, pgtest.ErrNotInstalled) {
		log.Print("no cluster: ", err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer server.Close()
	for _, nodes := range []int{1, 3} {
		r, err := l.newCluster(server, nodes, benchLease)
		if err != nil {
			return rows, err
		}
		measures := []func() ([]row, error){
			func() ([]row, error) { return r.measureSteadyLoad("200 due together each second", 200, 0) },
			func() ([]row, error) { return r.measureSteadyLoad("50 a second, each alone", 50, time.Second/50) },
			r.measureThroughput,
		}
		if nodes > 1 {
			measures = append(measures, r.measureChangeLatency, r.measureFailover)
		}
		for _, measure := range measures {
			var more []row
			if more, err = measure(); err != nil {
				break
			}
			for _, one := range more {
				one.name = fmt.Sprintf("%d-node, %s", nodes, one.name)
				rows = append(rows, one)
			}
		}
		if r.close(); err != nil {
			return rows, err
		}
	}
	return rows, nil
}

// chooseWindow returns an interval of the given number of seconds that starts late enough to add jobs first.
func chooseWindow(seconds int) (from, to time.Time) {
	from = time.Now().Add(1800 * time.Millisecond).Truncate(time.Second)
	return from, from.Add(time.Duration(seconds) * time.Second)
}

// setInterval returns a function that schedules job i with period, from from+i*step until to.
func setInterval(period, step time.Duration, from, to time.Time) func(int, *job.Spec) {
	return func(i int, spec *job.Spec) {
		spec.Every, spec.Start, spec.End = period, job.InstantOf(from.Add(time.Duration(i)*step)), job.InstantOf(to)-1
	}
}

func computeLateness(runs []*job.Run) (late []nanos) {
	for _, run := range runs {
		late = append(late, nanos(run.Started.Sub(run.Due)))
	}
	return late
}

// measureSteadyLoad measures lateness and the database cost per fire. Every job's history is full, so each fire also prunes a
// row.
func (r *cluster) measureSteadyLoad(work string, jobs int, step time.Duration) ([]row, error) {
	seconds := r.selectByMode(3, 2)
	from, to := chooseWindow(seconds + 1)
	from = from.Add(time.Second) // time to write the history
	if _, err := r.addJobs(jobs, job.NewCatalog().Settings.Keep, setInterval(time.Second, step, from, to)); err != nil {
		return nil, err
	}
	_ = r.sleepUntil(from.Add(-settleDelay / 2)) // the next call reports an interruption
	before, err := r.readUsage()
	if err != nil {
		return nil, err
	}
	_ = r.sleepUntil(to.Add(settleDelay))
	after, err := r.readUsage()
	if err != nil {
		return nil, err
	}
	runs, err := r.readStartsSince(from)
	if err != nil || len(runs) != jobs*seconds {
		return nil, errors.Join(err, fmt.Errorf("%s: %d of %d fires ran", work, len(runs), jobs*seconds))
	}
	late := computeLateness(runs)
	return []row{
		{name: work + ": lateness, median", value: median(late).String(), peer: "worst: " + slices.Max(late).String()},
		{name: work + ": database CPU per fire", value: ((after.cpu - before.cpu) / nanos(len(runs))).String(),
			peer: "write-ahead log: " + ((after.log - before.log) / size(len(runs))).String()},
	}, nil
}

// measureThroughput counts the runs that start per second when the machine is saturated.
func (r *cluster) measureThroughput() ([]row, error) {
	const seconds = 2
	from, to := chooseWindow(seconds)
	if _, err := r.addJobs(1500, 0, setInterval(100*time.Millisecond, 0, from, to)); err != nil {
		return nil, err
	}
	if err := errors.Join(r.sleepUntil(to), r.drain()); err != nil {
		return nil, err
	}
	runs, err := r.db.Runs(r.ctx, store.RunQuery{Started: true, DueFrom: job.InstantOf(from)})
	runs = slices.DeleteFunc(runs, func(run *job.Run) bool { return run.Started >= job.InstantOf(to) })
	return []row{{name: "fires a second, with 15,000 due each second", value: formatCount(len(runs) / seconds)}}, err
}

// measureChangeLatency measures the time from adding a job that is due at once to its start on a node.
func (r *cluster) measureChangeLatency() ([]row, error) {
	from := time.Now()
	for range 20 {
		if _, err := r.addJobs(1, 0, func(_ int, spec *job.Spec) { spec.At = job.InstantOf(time.Now()) }); err != nil {
			return nil, err
		}
		_ = r.sleep(30 * time.Millisecond) // the next call reports an interruption
	}
	runs, err := r.readStartsSince(from)
	if err != nil || len(runs) == 0 {
		return nil, errors.Join(err, errors.New("no added job ran"))
	}
	return []row{newLimitRow("from a change elsewhere to the start it causes, worst of 20", slices.Max(computeLateness(runs)), nanos(100*time.Millisecond))}, nil
}

// measureFailover kills the node that executes a --recover run, between two fires of the other jobs.
func (r *cluster) measureFailover() ([]row, error) {
	from, to := chooseWindow(3)
	_, err := r.addJobs(30, 0, setInterval(time.Second, 0, from, to))
	if err != nil {
		return nil, err
	}
	ids, err := r.addJobs(1, 0, func(_ int, spec *job.Spec) {
		spec.At, spec.Recover, spec.Command.Line = job.InstantOf(time.Now()), true, `[ $SCHED_ATTEMPT = 2 ] || sleep 3`
	})
	if err != nil {
		return nil, err
	}
	_ = r.sleepUntil(from.Add(-settleDelay)) // the next call reports an interruption
	attempts, err := r.db.Runs(r.ctx, store.RunQuery{Job: ids[0]})
	if err != nil || len(attempts) != 1 {
		return nil, errors.Join(err, errors.New("the run to recover did not start"))
	}
	pids, err := r.homes[attempts[0].Node].runnerPIDs()
	if err != nil {
		return nil, err
	}
	killed := job.InstantOf(time.Now())
	if err := syscall.Kill(pids[0], syscall.SIGKILL); err != nil {
		return nil, err
	}
	for len(attempts) < 2 || attempts[0].Started == 0 {
		if time.Since(killed.Time()) > time.Minute {
			return nil, errors.New("the run was not recovered")
		}
		_ = r.sleep(settleDelay)
		if attempts, err = r.db.Runs(r.ctx, store.RunQuery{Job: ids[0]}); err != nil {
			return nil, err
		}
	}
	runs, err := r.readStartsSince(from)
	if err != nil || len(runs) != 30*3 {
		return nil, errors.Join(err, fmt.Errorf("%d of %d fires ran after a node died", len(runs), 30*3))
	}
	return []row{
		newLimitRow("kill -9 of a node: worst lateness of the other fires", slices.Max(computeLateness(runs)), nanos(time.Second)),
		newLimitRow(fmt.Sprintf("kill -9 of a node: until its --recover run restarts, with a lease of %v", benchLease), nanos(attempts[0].Started.Sub(killed)), nanos(benchLease+5*time.Second)),
	}, nil
}
