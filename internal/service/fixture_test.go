package service_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/bolt"
)

// fixture is a service on a real database, with no runner and a manual clock.
type fixture struct {
	*testing.T
	*service.Service
	now time.Time
}

type fakeMachine struct{}

func (fakeMachine) Boot() string                                    { return "boot" }
func (fakeMachine) Terminate(*job.Run, time.Duration) job.Survivors { return job.Survivors{} }
func (fakeMachine) CheckUser(name string) error                     { return errors.New("no user named " + name) }

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return newSerialFixture(t)
}

func newSerialFixture(t *testing.T) *fixture {
	dir := t.TempDir()
	database, err := bolt.Open(filepath.Join(dir, "sched.db"), bolt.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { database.Close() })
	f := &fixture{T: t, now: time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)}
	f.Service = service.New(service.Config{
		Store: database, Output: output.NewDir(filepath.Join(dir, "output")), Machine: fakeMachine{},
		Now: func() time.Time { return f.now },
	})
	return f
}

// mustCall calls op and fails the test on an error.
func mustCall[Request, Response any](f *fixture, op service.Op[Request, Response], request Request) Response {
	f.Helper()
	response, err := op.Call(f.Context(), f, request)
	if err != nil {
		f.Fatal(err)
	}
	return response
}

// assertRejected expects op to return a *job.InputError that contains expectedText.
func assertRejected[Request, Response any](f *fixture, op service.Op[Request, Response], request Request, expectedText string) {
	f.Helper()
	_, err := op.Call(f.Context(), f, request)
	if _, ok := errors.AsType[*job.InputError](err); !ok || !strings.Contains(err.Error(), expectedText) {
		f.Fatalf("got the error %v, expected bad input with %q", err, expectedText)
	}
}

// parseOptions parses name=value pairs.
func parseOptions(pairs ...string) []job.Assignment {
	var given []job.Assignment
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		given = append(given, job.Assignment{Name: name, Value: value})
	}
	return given
}

func (f *fixture) newSpec(name string, pairs ...string) job.Spec {
	f.Helper()
	spec := job.NewSpec(name)
	spec.TZ, spec.Command.Line = "UTC", "true"
	if err := job.JobOptions.Apply(&spec, parseOptions(pairs...), job.Context{Now: f.now}); err != nil {
		f.Fatal(err)
	}
	return spec
}

func (f *fixture) addJob(name string, pairs ...string) *job.Job {
	f.Helper()
	return mustCall(f, service.Add, f.newSpec(name, pairs...)).Job
}

// formatStates returns every job as name:state.
func (f *fixture) formatStates() string {
	f.Helper()
	var states []string
	for _, summary := range mustCall(f, service.List, store.JobQuery{}) {
		states = append(states, summary.Name+":"+string(summary.State))
	}
	return strings.Join(states, " ")
}

func (f *fixture) assertStates(expected string) {
	f.Helper()
	if got := f.formatStates(); got != expected {
		f.Fatalf("the jobs are %q, expected %q", got, expected)
	}
}
