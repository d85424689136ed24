// Package doctor diagnoses problems that prevent jobs from running or alerts from being delivered.
package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/jobcheck"
	"github.com/sched/sched/runner/proc"
)

// Severity classifies a finding.
type Severity string

// The severities.
const (
	// Problem is a current failure.
	Problem Severity = "problem"
	// Warning is a condition that may be intentional, or may cause a failure later.
	Warning Severity = "warning"
)

// Check identifies the check that produced a finding.
type Check string

// The checks.
const (
	CheckStore       Check = "store"
	CheckRunner      Check = "runner"
	CheckBoot        Check = "boot"
	CheckPermissions Check = "permissions"
	CheckZsh         Check = "zsh"
	CheckProgram           = Check(jobcheck.KindProgram)
	CheckDirectory         = Check(jobcheck.KindDirectory)
	CheckEnvironment       = Check(jobcheck.KindEnvironment)
	CheckSendmail          = Check(jobcheck.KindSendmail)
	CheckAlert             = Check(jobcheck.KindAlert)
	CheckPeriod      Check = "period"
	CheckStuck       Check = "stuck"
	CheckPaused      Check = "paused"
	CheckCalendar    Check = "calendar"
	CheckResources         = Check(jobcheck.KindResources)
	CheckPlacement         = Check(jobcheck.KindPlacement)
)

// Finding is a diagnostic message with a suggested fix.
type Finding struct {
	Severity Severity `json:"severity"`
	Check    Check    `json:"check"`
	Message  string   `json:"message"`
	// Fix contains the placeholder JOB if Jobs has several names.
	Fix string `json:"cure"`
	// Jobs are the names of the affected jobs.
	Jobs []string `json:"jobs"`
}

// Config is the input of RunChecks.
type Config struct {
	Home string
	// Shared is true for a PostgreSQL store.
	Shared bool
	Conn   service.Conn
	// Command builds a job's command without running it.
	Command func(*job.Spec) (proc.Command, error)
	Getenv  func(string) string
	Now     job.Instant
}

// diagnostic is the key by which findings of several jobs are merged. The zero value means no finding.
type diagnostic struct {
	severity     Severity
	check        Check
	message, fix string
}

type inspector struct {
	Config
	state   service.State
	catalog *job.Catalog
	nodes   []service.NodeView

	findings     []Finding
	findingIndex map[diagnostic]int // indexes into findings
	checker      specChecker
}

// RunChecks returns the findings, problems first. It is read-only.
func RunChecks(ctx context.Context, config Config) []Finding {
	in := &inspector{Config: config, findingIndex: map[diagnostic]int{}}
	in.checkPermissions()
	if err := in.checkStore(ctx); err != nil {
		fix := "sched db check"
		if in.Shared {
			fix = "check the database and its URL, then: sched status"
		}
		in.addFinding(diagnostic{Problem, CheckStore, "the store cannot be read: " + err.Error(), fix})
	}
	in.checkZsh()
	for i := range in.findings {
		in.findings[i].substituteJobName()
	}
	slices.SortStableFunc(in.findings, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return in.findings
}

func (in *inspector) checkStore(ctx context.Context) (err error) {
	if in.state, err = service.Status.Call(ctx, in.Conn, service.None{}); err != nil {
		return err
	}
	if in.state.HistoryDamage != "" {
		in.addFinding(diagnostic{Problem, CheckStore, "the database has corrupt history, so backups fail",
			"sched stop && sched db repair && sched start"})
	}
	in.checkRunner()
	if in.catalog, err = service.Catalog.Call(ctx, in.Conn, service.None{}); err != nil {
		return err
	}
	if in.nodes, err = service.Nodes.Call(ctx, in.Conn, service.None{}); err != nil {
		return err
	}
	in.checkBoot(ctx)
	in.checkCalendars()
	return in.checkJobs(ctx)
}

func (in *inspector) addFinding(f diagnostic, jobs ...string) {
	if f == (diagnostic{}) {
		return
	}
	index, known := in.findingIndex[f]
	if !known {
		index = len(in.findings)
		in.findingIndex[f] = index
		in.findings = append(in.findings, Finding{f.severity, f.check, f.message, f.fix, []string{}})
	}
	in.findings[index].Jobs = append(in.findings[index].Jobs, jobs...)
}

func (f *Finding) substituteJobName() {
	if len(f.Jobs) == 1 {
		f.Fix = strings.ReplaceAll(f.Fix, "JOB", f.Jobs[0])
	}
}
