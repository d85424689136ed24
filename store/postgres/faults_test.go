package postgres

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/wait"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/postgres/pgtest"
)

func watchChanges(t *testing.T, s *Store) <-chan store.ChangeNotification {
	notifications := make(chan store.ChangeNotification, 1000)
	t.Cleanup(s.Watch(func(n store.ChangeNotification) { notifications <- n }))
	return notifications
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(wait.Timeout):
		t.Fatal("timed out waiting for a notification")
		panic("unreachable")
	}
}

func TestNotificationsReachOtherNodes(t *testing.T) {
	url := pgtest.SharedServer(t).Database(t)
	local, remote := openStore(t, url), openStore(t, url)
	localNotifications, remoteNotifications := watchChanges(t, local), watchChanges(t, remote)
	jobs := addJobs(t, local, 3*jobsPerMessage+1)
	var ids []job.ID
	for len(ids) < len(jobs) {
		ids = append(ids, receive(t, remoteNotifications).Jobs...)
	}
	if !slices.Equal(ids, receive(t, localNotifications).Jobs) {
		t.Error("the two stores were notified of different jobs")
	}
	requireNoError(t, remote.Commit(t.Context(), &store.Change{Origin: "remote", Catalog: job.NewCatalog()}))
	if n := receive(t, localNotifications); n.Origin != "remote" || !n.Catalog || n.Lost {
		t.Errorf("received %+v; expected only the remote commit", n)
	}
}

func TestLostNotificationsAreReported(t *testing.T) {
	const skipSerial = `update sched.tally set serial = serial + 1;`
	for name, fault := range map[string]string{
		"connection ended":          `select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()`,
		"last notification missing": skipSerial,
		"gap in the serial numbers": skipSerial + `select sched.announce_commit('{hQAAYPb0}', 0, 0, 0)`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := pgtest.SharedServer(t).Database(t)
			notifications := watchChanges(t, openStore(t, url))
			requireNoError(t, pgtest.Exec(url, fault))
			if n := receive(t, notifications); !n.Lost {
				t.Fatalf("received %+v", n)
			}
			id := addJobs(t, openStore(t, url), 1)[0].ID
			for !slices.Contains(receive(t, notifications).Jobs, id) {
				continue
			}
		})
	}
}

// startStalledCommit commits a running run through a proxy that forwards only forwardCount(request) bytes, and cancels the
// commit.
func startStalledCommit(t *testing.T, forwardCount func(request []byte) int) (proxy *pgtest.Proxy, partitioned, other *Store, id job.ID, notifications <-chan store.ChangeNotification) {
	server := pgtest.SharedServer(t)
	url, proxy := server.Database(t), server.Proxy(t)
	partitioned, other = openStore(t, proxy.RewriteURL(url)), openStore(t, url)
	j := addJobs(t, partitioned, 1)[0]
	notifications = watchChanges(t, partitioned)
	ctx, cancel := context.WithCancel(t.Context())
	sent := false
	proxy.Stall(func(direction pgtest.Direction, data []byte) int {
		switch {
		case sent:
			return 0 // block the response and the cancel request
		case direction == pgtest.ToServer && bytes.Contains(data, []byte("worker-1")):
			sent = true
			cancel()
			return forwardCount(data)
		}
		return len(data)
	})
	err := partitioned.Commit(ctx, &store.Change{Origin: "runner", Jobs: []*job.Job{j}, Runs: []*job.Run{{JobID: j.ID, Status: job.Running, Worker: "worker-1"}}})
	if err == nil || errors.Is(err, store.ErrConflict) {
		t.Fatalf("Commit: %v", err)
	}
	if n := receive(t, notifications); n.Origin != "" || !slices.Contains(n.Jobs, j.ID) {
		t.Errorf("received %+v; expected the job and an empty Origin", n)
	}
	return proxy, partitioned, other, j.ID, notifications
}

func TestPartitionDuringCommitHoldsNoLock(t *testing.T) {
	const syncMessage = 5 // size of the Sync message; PostgreSQL keeps the transaction open until it arrives
	_, _, other, id, _ := startStalledCommit(t, func(request []byte) int { return len(request) - syncMessage })
	wait.Until(t, "the commit to be applied", func() bool { return len(loadJob(t, other, id).Live) == 1 })
	requireNoError(t, other.Commit(t.Context(), &store.Change{Jobs: []*job.Job{loadJob(t, other, id)}}))
}

func TestDelayedCommitCannotStartRunTwice(t *testing.T) {
	proxy, partitioned, other, id, _ := startStalledCommit(t, func([]byte) int { return 0 })
	requireNoError(t, other.Commit(t.Context(), &store.Change{Jobs: []*job.Job{loadJob(t, other, id)}, Runs: []*job.Run{{JobID: id, Status: job.Running, Worker: "worker-2"}}}))
	proxy.Resume()
	// The abandoned connection stays acquired until the server has responded and closed it.
	wait.Until(t, "the delayed commit to finish", func() bool { return partitioned.pool.Stat().AcquiredConns() == 0 })
	if live := loadJob(t, other, id).Live; len(live) != 1 || live[0].Worker != "worker-2" {
		t.Errorf("live runs: %+v", live)
	}
}

func TestInDoubtCommitNotifiesWatchers(t *testing.T) {
	proxy, _, other, id, notifications := startStalledCommit(t, func(request []byte) int { return len(request) })
	wait.Until(t, "the commit to be applied", func() bool { return len(loadJob(t, other, id).Live) == 1 })
	proxy.Resume()
	if n := receive(t, notifications); n.Origin != "" || !n.Lost && !slices.Contains(n.Jobs, id) {
		t.Errorf("received %+v", n)
	}
}

func TestUnresponsiveServerTimesOut(t *testing.T) {
	t.Parallel()
	server := pgtest.SharedServer(t)
	proxy := server.Proxy(t)
	s := openStore(t, proxy.RewriteURL(server.Database(t)))
	proxy.Partition()
	if _, err := s.Counts(t.Context()); !errors.Is(err, store.ErrUnreachable) {
		t.Errorf("Counts: %v", err)
	}
	proxy.Resume()
	addJobs(t, s, 1)
}
