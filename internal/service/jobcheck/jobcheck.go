// Package jobcheck decides whether a job is valid, and finds its warnings. It
// serves add, edit, apply, import, the dashboard's form and doctor.
package jobcheck

import (
	"slices"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/proc"
)

// Kind is the subject of a finding. It is the "check" in doctor's JSON.
type Kind string

// The kinds.
const (
	KindSchedule    Kind = "schedule"
	KindOption      Kind = "option"
	KindProgram     Kind = "program"
	KindDirectory   Kind = "directory"
	KindEnvironment Kind = "environment"
	KindResources   Kind = "resources"
	KindSendmail    Kind = "sendmail"
	KindAlert       Kind = "alert"
	KindPlacement   Kind = "placement"
)

// Finding is a reason why a job may not run as intended.
type Finding struct {
	Kind    Kind
	Option  *job.Option[job.Spec]
	Message string
	// Fix is the suggested action, with JOB in place of the job's name.
	Fix string
	// Fails is true if runs or alerts will fail, and false for a likely mistake.
	Fails bool

	// rejects is true if the change that caused the finding is refused.
	rejects bool
}

// Messages returns the findings' messages.
func Messages(findings []Finding) []string {
	var messages []string
	for _, finding := range findings {
		messages = append(messages, finding.Message)
	}
	return messages
}

// Host is the machine that would run a job. The check behind a nil field is skipped.
type Host struct {
	// CheckUser returns an error if jobs cannot run as the named user.
	CheckUser func(name string) error
	// CheckResources returns an error if a resource option cannot be enforced.
	CheckResources func(*job.Spec) *job.InputError
	// Command builds a job's command without starting it.
	Command func(*job.Spec) (proc.Command, error)
}

// Checker checks jobs at one instant. It caches what it reads from the file
// system, so it serves one request and is not safe for concurrent use.
type Checker struct {
	Catalog *job.Catalog
	Now     job.Instant
	// Host is nil if the job may run on another machine.
	Host *Host
	// HasNode reports whether a live node matches the job's --on. It may be nil.
	HasNode func(*job.Spec) bool
	// FromFile accepts a schedule that has expired or is paused, because a file that was valid once must stay valid.
	FromFile bool
	// DryRun reports what Host refuses as a warning, because another user may apply the change.
	DryRun bool

	lints       cache[expressionKey, []Finding]
	users       cache[string, error]
	envFiles    cache[string, envFile]
	directories cache[directoryKey, []Finding]
	programs    cache[programKey, []Finding]
	mailers     cache[string, error]
}

// Check resolves spec and returns its warnings, or a *job.InputError. For a new job old is nil. Otherwise only what
// differs from old can be refused, so that a stored job always stays editable.
func (c *Checker) Check(old, spec *job.Spec) ([]Finding, error) {
	if err := spec.Resolve(c.Catalog); err != nil {
		return nil, err
	}
	return c.CheckResolved(old, spec)
}

// CheckResolved is Check for a spec that is already resolved.
func (c *Checker) CheckResolved(old, spec *job.Spec) ([]Finding, error) {
	edit := newChange(old, spec)
	findings, err := c.checkDueTimes(edit)
	if err != nil {
		return nil, err
	}
	return applyRejections(append(c.inspect(edit), findings...))
}

// CheckFinished is CheckResolved for a job that is declared as done, and so needs no due time.
func (c *Checker) CheckFinished(old, spec *job.Spec) ([]Finding, error) {
	return applyRejections(c.inspect(newChange(old, spec)))
}

// applyRejections returns findings, or the first of them that rejects the change as an error.
func applyRejections(findings []Finding) ([]Finding, error) {
	for _, finding := range findings {
		if finding.rejects {
			return nil, finding.Option.Invalidf("%s", finding.Message)
		}
	}
	return findings, nil
}

// CheckSchedule is the part of Check that concerns when the job fires.
func (c *Checker) CheckSchedule(old, spec *job.Spec) error {
	if err := spec.ResolveTrigger(c.Catalog); err != nil {
		return err
	}
	_, err := c.checkDueTimes(newChange(old, spec))
	return err
}

// Inspect returns the findings of a stored job: those of Check, without the checks of due times.
func (c *Checker) Inspect(spec *job.Spec) []Finding { return c.inspect(newChange(nil, spec)) }

func (c *Checker) inspect(edit *change) []Finding {
	return slices.Concat(checkVariables(edit), c.checkHost(edit), c.checkPlacement(edit.spec), checkOptions(edit), c.checkExpression(edit))
}

func (c *Checker) checkPlacement(spec *job.Spec) []Finding {
	if spec.On == "" || c.HasNode == nil || c.HasNode(spec) {
		return nil
	}
	return []Finding{{
		Kind: KindPlacement, Option: job.OnOption, Fails: true,
		Message: "no live node is named or labelled " + spec.On + "; the job runs only under: sched daemon --label " + spec.On,
		Fix:     "start a runner with --label " + spec.On + ", or: sched edit JOB --on ''",
	}}
}

// change is a spec with the options that differ from old. If old is nil, all options count as changed.
type change struct {
	old, spec *job.Spec
	options   []*job.Option[job.Spec]
}

func newChange(old, spec *job.Spec) *change {
	if old == nil {
		return &change{spec: spec}
	}
	return &change{old, spec, job.JobOptions.ListDiffering(old, spec)}
}

func (c *change) includes(option *job.Option[job.Spec]) bool {
	return c.old == nil || slices.Contains(c.options, option)
}

func (c *change) affects(effects job.Effect) bool {
	return c.old == nil || job.EffectsOf(c.options).Has(effects)
}

// cache memoizes a function. The zero value is empty.
type cache[K comparable, V any] map[K]V

func (c *cache[K, V]) get(key K, compute func() V) V {
	value, found := (*c)[key]
	if !found {
		if *c == nil {
			*c = cache[K, V]{}
		}
		value = compute()
		(*c)[key] = value
	}
	return value
}
