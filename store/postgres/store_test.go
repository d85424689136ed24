package postgres

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/postgres/pgtest"
	"github.com/sched/sched/store/storetest"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must returns value, or panics with err.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openStore(t testing.TB, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url)
	requireNoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func addJobs(t testing.TB, s store.Store, n int) []*job.Job {
	t.Helper()
	jobs := column(must(s.NewJobIDs(t.Context(), n)), func(id job.ID) *job.Job {
		return &job.Job{ID: id, Spec: job.Spec{Name: fmt.Sprint("job", id)}}
	})
	requireNoError(t, s.Commit(t.Context(), &store.Change{Defined: jobs}))
	return jobs
}

func loadJob(t testing.TB, s store.Store, id job.ID) *job.Job {
	return must(s.Load(t.Context(), []job.ID{id}))[0]
}

func TestConformance(t *testing.T) {
	server := pgtest.SharedServer(t)
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		url := server.Database(t)
		return func() (store.Store, error) { return Open(t.Context(), url) }
	})
}

func TestConcurrentOpensCreateOneSchema(t *testing.T) {
	url := pgtest.SharedServer(t).Database(t)
	var nodes sync.WaitGroup
	for range 8 {
		nodes.Go(func() {
			s, err := Open(t.Context(), url)
			if err != nil {
				t.Error(err)
				return
			}
			s.Close()
		})
	}
	nodes.Wait()
	s := openStore(t, url)
	addJobs(t, s, 1)
	if counts := must(s.Counts(t.Context())); counts.Jobs != 1 {
		t.Errorf("counts = %+v", counts)
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	url := pgtest.SharedServer(t).Database(t)
	openStore(t, url)
	requireNoError(t, pgtest.Exec(url, `update sched.format set version = version + 1`))
	_, err := Open(t.Context(), url)
	if newer, ok := errors.AsType[*FormatError](err); !ok || newer.Format != Format+1 {
		t.Errorf("Open: %v", err)
	}
}

func TestUserWhoOwnsOnlyTheSchema(t *testing.T) {
	server := pgtest.SharedServer(t)
	admin := server.Database(t)
	role := fmt.Sprint("plain", rand.Uint32())
	requireNoError(t, pgtest.Exec(admin, "create role "+role+" login password 'p@ss/word'"))
	url := strings.Replace(admin, "sched:"+server.Password, role+":p%40ss%2Fword", 1)
	if _, err := Open(t.Context(), url); err == nil || !strings.Contains(err.Error(), "must own the database") {
		t.Errorf("Open without the right to create: %v", err)
	}
	requireNoError(t, pgtest.Exec(admin, "create schema sched authorization "+role))
	addJobs(t, openStore(t, url), 1)
}

func TestOpenErrorsGiveHintsAndRedactPassword(t *testing.T) {
	server := pgtest.SharedServer(t)
	// A proxy that closes every connection simulates a server that is down.
	proxy := server.Proxy(t)
	proxy.Stall(func(pgtest.Direction, []byte) int { go proxy.CloseConnections(); return 0 })
	at := server.Addr
	for url, expected := range map[string]string{
		"postgres://sched:hunter2@" + at + "/postgres":                    "check the user and password",
		"postgres://" + at + "/postgres?user=sched&password=hunter2":      "check the user and password",
		"postgres://" + at + "/postgres?user=sched&pass%77ord=hunter2":    "check the user and password",
		"postgres://sched:" + server.Password + "@" + at + "/absent":      "createdb",
		proxy.RewriteURL("postgres://sched:hunter2@" + at + "/postgres"):  "cannot reach the database postgres://sched@127.0.0.1",
		"postgres://sched:hunter2@" + at + "/postgres?sslmode=sometimes":  "sslmode",
		"postgres://sched:hunter2@127.0.0.1:port/postgres":                "port",
		"postgres://sched:hunter2/postgres":                               "bad port",
		"postgres://sched:p@hunter2@" + at + "/postgres":                  "%40",
		"postgres://sched:12/hunter2@" + at + "/postgres":                 "%2F",
		"postgres://sched:12?hunter2@" + at + "/postgres":                 "%3F",
		"postgres://sched:%zzhunter2@" + at + "/postgres":                 "%25",
		"postgres://" + at + "/postgres?user=sched&password=half&hunter2": "%26",
		"mysql://sched:hunter2@" + at + "/postgres":                       "not a PostgreSQL URL",
		"sched:hunter2@" + at:             "not a PostgreSQL URL",
		"host=127.0.0.1 password=hunter2": "not a PostgreSQL URL",
	} {
		_, err := Open(t.Context(), url)
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), server.Password) {
			t.Errorf("Open(%s): %v; expected %q and no password", url, err, expected)
		}
	}
}

func TestWritersInAnyOrderDoNotDeadlock(t *testing.T) {
	url := pgtest.SharedServer(t).Database(t)
	ids := column(addJobs(t, openStore(t, url), 12), func(j *job.Job) job.ID { return j.ID })
	const writers, commitCount, jobsPerCommit = 4, 40, 3
	var all sync.WaitGroup
	for seed := range uint64(writers) {
		s, random := openStore(t, url), rand.New(rand.NewPCG(seed, 0))
		all.Go(func() {
			for done := 0; done < commitCount; {
				var change store.Change
				jobs := must(s.Load(t.Context(), column(random.Perm(len(ids))[:jobsPerCommit], func(i int) job.ID { return ids[i] })))
				for _, j := range jobs {
					j.State.FireCount++
					change.Runs = append(change.Runs, &job.Run{JobID: j.ID, Status: job.OK, Output: job.Output{Inline: []byte("x"), Size: 1}})
				}
				change.Jobs = jobs
				if done%3 == 0 {
					jobs[0].Spec.Name, jobs[1].Spec.Name = jobs[1].Spec.Name, jobs[0].Spec.Name
					change.Jobs, change.Defined = nil, jobs
				}
				err := s.Commit(t.Context(), &change)
				if errors.Is(err, store.ErrConflict) {
					continue
				}
				_, pruneErr := s.Prune(t.Context(), column(jobs, func(j *job.Job) store.Retention { return store.Retention{Job: j.ID, Keep: 3} }))
				_, trimErr := s.TrimOutput(t.Context(), 10, nil)
				if err := errors.Join(err, pruneErr, trimErr); err != nil {
					t.Error(err)
					return
				}
				done++
			}
		})
	}
	all.Wait()
	s := openStore(t, url)
	var fires uint64
	for _, j := range must(s.Load(t.Context(), ids)) {
		fires += j.State.FireCount
	}
	expected := store.Counts{Jobs: len(ids)}
	for _, run := range must(s.Runs(t.Context(), store.RunQuery{})) {
		expected.Runs++
		expected.Output += job.Size(run.Output.Size)
	}
	if counts := must(s.Counts(t.Context())); fires != writers*commitCount*jobsPerCommit || counts != expected {
		t.Errorf("%d fires, counts %+v; expected %d and %+v", fires, counts, writers*commitCount*jobsPerCommit, expected)
	}
}
