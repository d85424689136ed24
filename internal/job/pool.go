package job

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sched/sched/internal/present/text"
)

// Mode is a preset of a pool's limits.
type Mode string

// The modes.
const (
	Single  Mode = "single"
	Fixed   Mode = "fixed"
	Elastic Mode = "elastic"
	Async   Mode = "async"
)

// Reject is the policy for a run that is submitted to a full pool.
type Reject string

// The rejection policies.
const (
	Abort         Reject = "abort"
	Discard       Reject = "discard"
	DiscardOldest Reject = "discard-oldest"
	CallerRuns    Reject = "caller-runs"
)

// Pool is a set of named workers. Create one with NewPool, which sets the defaults. PoolOptions documents each
// field.
type Pool struct {
	Name        string        `cbor:"1,keyasint"`
	Mode        Mode          `cbor:"2,keyasint"`
	Size        int           `cbor:"3,keyasint,omitempty"` // 0 is twice the cores
	Core        int           `cbor:"4,keyasint,omitempty"`
	Max         int           `cbor:"5,keyasint,omitempty"` // 0 is the mode's default
	Queue       int           `cbor:"6,keyasint,omitempty"`
	KeepAlive   time.Duration `cbor:"7,keyasint,omitempty"`
	CoreTimeout bool          `cbor:"8,keyasint,omitempty"`
	Reject      Reject        `cbor:"9,keyasint,omitempty"`
	Prefix      string        `cbor:"10,keyasint,omitempty"`
	Await       time.Duration `cbor:"11,keyasint,omitempty"` // negative follows the await setting
}

// NewPool returns a pool with every default, and no mode.
func NewPool(name string) Pool {
	return Pool{Name: name, Core: 8, Queue: 100, KeepAlive: time.Minute, Reject: Abort, Await: -1}
}

// PoolOptions declares every option of a pool.
var PoolOptions = &Options[Pool]{
	defaults: func(p *Pool) Pool { return NewPool(p.Name) },
	apply:    applyPoolOptions,
	All: append(addEffects(AffectsDispatch, []*Option[Pool]{
		choiceOption("mode", "how the pool allocates workers", func(p *Pool) *Mode { return &p.Mode }, Single, Fixed, Elastic, Async),
		intOption("size", "fixed: the number of workers (default: 2 x cores)", 1, MaxWorkers, func(p *Pool) *int { return &p.Size }),
		intOption("core", "elastic: workers to start before runs queue", 0, MaxWorkers, func(p *Pool) *int { return &p.Core }),
		intOption("max", "elastic, async: maximum workers (default: core; 1024)", 1, MaxWorkers, func(p *Pool) *int { return &p.Max }),
		intOption("queue", "elastic: runs that wait before the pool grows; 0 hands off directly", 0, MaxQueue, func(p *Pool) *int { return &p.Queue }),
		durationOption("keep-alive", "elastic: how long a worker beyond core stays idle", func(p *Pool) *time.Duration { return &p.KeepAlive }),
		boolOption("core-timeout", "elastic: let core workers expire too", func(p *Pool) *bool { return &p.CoreTimeout }),
		choiceOption("reject", "elastic: what a full pool does with a run", func(p *Pool) *Reject { return &p.Reject }, Abort, Discard, DiscardOldest, CallerRuns),
	}),
		textOption("prefix", "P", "name the workers P1, P2, ... (default: POOL-1, ...)", func(p *Pool) *string { return &p.Prefix }),
		scalarOption("await", KindDuration, "D", "wait for this pool's runs at shutdown (default: the await setting)", func(p *Pool) *time.Duration { return &p.Await },
			func(text string, _ Context) (time.Duration, error) { return ParseDuration(text) },
			func(await time.Duration) string {
				if await < 0 {
					return ""
				}
				return FormatDuration(await)
			}),
	),
}

// modesByOption maps each mode-specific option to the modes that support it.
var modesByOption = map[string][]Mode{
	"size": {Fixed}, "max": {Elastic, Async}, "core": {Elastic}, "queue": {Elastic},
	"keep-alive": {Elastic}, "core-timeout": {Elastic}, "reject": {Elastic},
}

// HasOption reports whether the pool's mode supports option.
func (p *Pool) HasOption(option string) bool {
	modes, restricted := modesByOption[option]
	return !restricted || slices.Contains(modes, p.Mode)
}

// ModeFor returns the pool's mode if it has the option, or else one that does.
func (p *Pool) ModeFor(option string) Mode {
	if p.HasOption(option) {
		return p.Mode
	}
	return modesByOption[option][0]
}

// applyPoolOptions rejects options that the pool's mode does not support, and resets those of the previous mode.
func applyPoolOptions(o *Options[Pool], p *Pool, assignments []Assignment, ctx Context) error {
	oldMode := p.Mode
	if err := o.assign(p, assignments, ctx); err != nil {
		return err
	}
	if p.Mode == "" {
		return nil
	}
	defaults := NewPool(p.Name)
	for _, option := range o.All {
		_, restricted := modesByOption[option.Name]
		switch {
		case hasAssignment(assignments, option.Name) && !p.HasOption(option.Name):
			return newOptionError(option.Name, "--%s does not apply to a pool that is %s; leave it out, or give --mode %s", option.Name, p.Mode, p.ModeFor(option.Name))
		case restricted && p.Mode != oldMode && !hasAssignment(assignments, option.Name):
			option.reset(p, &defaults)
		}
	}
	return nil
}

// Validate checks the pool as a whole.
func (p *Pool) Validate() error {
	if err := CheckName("pool", p.Name); err != nil {
		return err
	}
	switch {
	case p.Mode == "":
		return newOptionError("mode", "a pool needs --mode single, fixed, elastic or async")
	case p.Mode == Elastic && p.Max != 0 && p.Max < p.Core:
		return newOptionError("max", "--max %d is below --core %d; lower --core or raise --max", p.Max, p.Core)
	case p.Mode == Elastic && p.Max == 0 && p.Core == 0:
		return newOptionError("max", "with --core 0 the pool needs --max 1 or more")
	case p.Prefix != "":
		return CheckName("prefix", p.Prefix)
	}
	return nil
}

// Limits are the effective worker and queue limits of a pool.
type Limits struct {
	Core, Max, Queue int
	// KeepAlive is the idle timeout of workers beyond Core, or of all workers if CoreTimeout is set.
	KeepAlive   time.Duration
	CoreTimeout bool
	Reject      Reject
}

// Limits returns the pool's effective limits on this machine.
func (p *Pool) Limits() Limits {
	switch p.Mode {
	case Single:
		return Limits{Core: 1, Max: 1, Queue: MaxQueue, Reject: Abort}
	case Fixed:
		size := cmp.Or(p.Size, 2*runtime.NumCPU())
		return Limits{Core: size, Max: size, Queue: MaxQueue, Reject: Abort}
	case Elastic:
		return Limits{p.Core, cmp.Or(p.Max, p.Core), p.Queue, p.KeepAlive, p.CoreTimeout, p.Reject}
	}
	maximum := cmp.Or(p.Max, 1024)
	return Limits{Core: maximum, Max: maximum, Queue: MaxQueue, CoreTimeout: true, Reject: Abort}
}

// Describe summarizes the limits that apply to the pool's mode: "core 2, queue 2, max 4, then abort".
func (p *Pool) Describe() string {
	limits := p.Limits()
	switch p.Mode {
	case Elastic:
		return fmt.Sprintf("core %d, queue %d, max %d, then %s", limits.Core, limits.Queue, limits.Max, limits.Reject)
	case Async:
		return "up to " + text.Plural(limits.Max, "worker")
	default:
		return text.Plural(limits.Max, "worker")
	}
}

func (p *Pool) workerPrefix() string {
	if p.Prefix != "" {
		return p.Prefix
	}
	return p.Name + "-"
}

// WorkerName returns the name of worker n, from 1.
func (p *Pool) WorkerName(n int) string { return p.workerPrefix() + strconv.Itoa(n) }

// WorkerNumber returns n for WorkerName(n), and 0 for any other name.
func (p *Pool) WorkerNumber(name string) int {
	digits, found := strings.CutPrefix(name, p.workerPrefix())
	if n, err := strconv.Atoi(digits); found && err == nil && n > 0 && digits[0] != '0' {
		return n
	}
	return 0
}

// CallerName returns the name of the worker that caller-runs uses.
func (p *Pool) CallerName() string { return p.Name + "-caller" }

// HasWorkerNameConflict reports whether a worker of p could have the name of one of other's.
func (p *Pool) HasWorkerNameConflict(other *Pool) bool {
	return p.WorkerNumber(other.WorkerName(1)) != 0 || other.WorkerNumber(p.WorkerName(1)) != 0
}
