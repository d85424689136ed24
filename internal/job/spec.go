package job

import (
	"maps"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/sched/sched/cronexpr"
)

// Reboot is the schedule that fires once per boot.
const Reboot = "@reboot"

// The defaults of a job that names no pool, shell or PATH.
const (
	DefaultPool  = "default"
	DefaultShell = "/bin/sh"
	DefaultPath  = "/usr/bin:/bin:/usr/local/bin:/usr/sbin:/sbin"
)

// Spec is the user-defined configuration of a job. Create one with NewSpec, which sets the defaults. JobOptions
// documents each field. The CBOR keys are part of the storage format.
type Spec struct {
	Name    string  `cbor:"1,keyasint"`
	Command Command `cbor:"2,keyasint"`

	Cron       string           `cbor:"3,keyasint,omitempty"`
	Dialect    cronexpr.Dialect `cbor:"4,keyasint,omitempty"`
	Every      time.Duration    `cbor:"5,keyasint,omitempty"`
	FixedDelay time.Duration    `cbor:"6,keyasint,omitempty"`
	At         Instant          `cbor:"7,keyasint,omitempty"`
	After      string           `cbor:"8,keyasint,omitempty"`

	InitialDelay time.Duration `cbor:"9,keyasint,omitempty"`
	Start        Instant       `cbor:"10,keyasint,omitempty"`
	End          Instant       `cbor:"11,keyasint,omitempty"`
	Count        int           `cbor:"12,keyasint,omitempty"`
	TZ           string        `cbor:"13,keyasint,omitempty"`
	Jitter       time.Duration `cbor:"14,keyasint,omitempty"`
	Calendar     string        `cbor:"15,keyasint,omitempty"`
	Shift        Shift         `cbor:"16,keyasint,omitempty"`

	Pool         string        `cbor:"17,keyasint,omitempty"`
	Priority     int           `cbor:"18,keyasint,omitempty"`
	Overlap      Overlap       `cbor:"19,keyasint,omitempty"` // "" selects the trigger's default: see OverlapPolicy
	Backlog      int           `cbor:"20,keyasint,omitempty"`
	Misfire      Misfire       `cbor:"21,keyasint,omitempty"`
	Grace        time.Duration `cbor:"22,keyasint,omitempty"`
	Timeout      time.Duration `cbor:"23,keyasint,omitempty"`
	KillAfter    time.Duration `cbor:"24,keyasint,omitempty"`
	Retries      int           `cbor:"25,keyasint,omitempty"`
	RetryDelay   time.Duration `cbor:"26,keyasint,omitempty"`
	Backoff      float64       `cbor:"27,keyasint,omitempty"`
	UntilSuccess bool          `cbor:"28,keyasint,omitempty"`
	Recover      bool          `cbor:"29,keyasint,omitempty"`

	Dir     string            `cbor:"30,keyasint,omitempty"` // "" is the user's home
	Path    string            `cbor:"31,keyasint,omitempty"` // "" is DefaultPath
	Env     map[string]string `cbor:"32,keyasint,omitempty"`
	EnvFile string            `cbor:"33,keyasint,omitempty"`
	Shell   string            `cbor:"34,keyasint,omitempty"`
	Stdin   string            `cbor:"35,keyasint,omitempty"`
	User    string            `cbor:"36,keyasint,omitempty"`

	OnFailure  string `cbor:"37,keyasint,omitempty"`
	OnRecovery string `cbor:"38,keyasint,omitempty"`
	Ping       string `cbor:"39,keyasint,omitempty"`
	MailTo     string `cbor:"40,keyasint,omitempty"`

	Keep        int    `cbor:"41,keyasint,omitempty"` // 0 follows the keep setting
	MaxOutput   Size   `cbor:"42,keyasint,omitempty"`
	Group       string `cbor:"43,keyasint,omitempty"`
	Description string `cbor:"44,keyasint,omitempty"`
	Paused      bool   `cbor:"45,keyasint,omitempty"`

	On        string `cbor:"46,keyasint,omitempty"`
	Broadcast bool   `cbor:"47,keyasint,omitempty"`
	Shards    int    `cbor:"48,keyasint,omitempty"`

	// Nice and Umask are nil if unset. Copies of a Spec share them: replace the pointer to change one.
	Nice        *int       `cbor:"49,keyasint,omitzero"`
	IONice      IOPriority `cbor:"50,keyasint,omitzero"`
	Umask       *int       `cbor:"51,keyasint,omitzero"`
	MemoryLimit Size       `cbor:"52,keyasint,omitempty"`
	CPULimit    float64    `cbor:"53,keyasint,omitempty"` // in cores
}

// NewSpec returns a job with every default, and no trigger or command.
func NewSpec(name string) Spec {
	return Spec{
		Name: name, Shift: ShiftDrop, Pool: DefaultPool, Priority: 5, Backlog: 1,
		Misfire: MisfireOnce, Grace: time.Minute, KillAfter: 10 * time.Second,
		RetryDelay: 10 * time.Second, Backoff: 2, Shell: DefaultShell, MaxOutput: 1 << 20,
	}
}

// Clone returns a copy that shares nothing with s.
func (s Spec) Clone() Spec {
	s.Env = maps.Clone(s.Env)
	s.Command.Args = slices.Clone(s.Command.Args)
	return s
}

// Mask replaces a secret value in output.
const Mask = "****"

// Masked returns a copy with the values of its secret options masked.
func (s Spec) Masked() Spec {
	s = s.Clone()
	JobOptions.maskSecrets(&s)
	return s
}

// Command is a shell line, or a program and its exact arguments.
type Command struct {
	Line string   `cbor:"1,keyasint,omitempty"`
	Args []string `cbor:"2,keyasint,omitempty"`
}

// CommandOf reads the words after "--": one is a shell line, several are a
// program and its arguments.
func CommandOf(words []string) Command {
	if len(words) == 1 {
		return Command{Line: words[0]}
	}
	return Command{Args: words}
}

// String returns the command in shell syntax.
func (c Command) String() string {
	if len(c.Args) > 0 {
		return shellescape.QuoteCommand(c.Args)
	}
	return c.Line
}

// Trigger is the type of a job's trigger.
type Trigger uint8

// The triggers.
const (
	NoTrigger Trigger = iota
	OnCron
	OnReboot
	OnEvery
	OnFixedDelay
	OnceAt
	OnSuccess
)

// Trigger returns the type of the job's trigger.
func (s *Spec) Trigger() Trigger {
	switch {
	case s.Cron == Reboot:
		return OnReboot
	case s.Cron != "":
		return OnCron
	case s.Every != 0:
		return OnEvery
	case s.FixedDelay != 0:
		return OnFixedDelay
	case s.At != 0:
		return OnceAt
	case s.After != "":
		return OnSuccess
	}
	return NoTrigger
}

// Timed reports whether the clock alone decides when the trigger fires.
func (t Trigger) Timed() bool { return t == OnCron || t == OnceAt || t.Interval() }

// Interval reports whether the trigger counts elapsed time.
func (t Trigger) Interval() bool { return t == OnEvery || t == OnFixedDelay }

// Overlap is the policy for a fire that is due while the job's previous run is queued or running.
type Overlap string

// The overlap policies.
const (
	OverlapSkip    Overlap = "skip"
	OverlapQueue   Overlap = "queue"
	OverlapAllow   Overlap = "allow"
	OverlapReplace Overlap = "replace"
)

// OverlapPolicy returns the effective overlap policy.
func (s *Spec) OverlapPolicy() Overlap {
	switch {
	case s.Overlap != "":
		return s.Overlap
	case s.Every != 0:
		return OverlapQueue
	}
	return OverlapSkip
}

// Misfire is the policy that selects which missed fires are run.
type Misfire string

// The misfire policies.
const (
	MisfireOnce Misfire = "once"
	MisfireSkip Misfire = "skip"
	MisfireAll  Misfire = "all"
)

// Shift is the policy for a fire on a day that the calendar excludes.
type Shift string

// The shifts.
const (
	ShiftDrop     Shift = "drop"
	ShiftNext     Shift = "next"
	ShiftPrevious Shift = "previous"
)
