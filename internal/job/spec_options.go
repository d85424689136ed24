package job

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sched/sched/cronexpr"
)

// The sections of JobOptions.
const (
	SectionTrigger     = "Trigger"
	SectionSchedule    = "Schedule"
	SectionPolicy      = "Policy"
	SectionEnvironment = "Environment"
	SectionAlerts      = "Alerts"
	SectionRecord      = "Record"
	SectionCluster     = "Cluster"
)

const maxIntOption = 1_000_000_000

// JobOptions declares every option of a job.
var JobOptions = &Options[Spec]{
	defaults: func(s *Spec) Spec { return NewSpec(s.Name) },
	apply:    applyJobOptions,
	All: slices.Concat(
		setSection(SectionTrigger,
			markTrigger(textOption("cron", "EXPR", "fire when the cron expression matches, or @reboot", func(s *Spec) *string { return &s.Cron })).
				inCrontab(),
			setAlias("fixed-rate", periodOption("every", "fire at once, then on a grid of D", func(s *Spec) *time.Duration { return &s.Every })),
			periodOption("fixed-delay", "fire at once, then D after each run ends", func(s *Spec) *time.Duration { return &s.FixedDelay }),
			markTrigger(timeOption("at", "fire once, at T", func(s *Spec) *Instant { return &s.At })),
			markTrigger(inOption()),
			markTrigger(nameOption("after", "job", "fire when a run of JOB succeeds", func(s *Spec) *string { return &s.After })),
		),
		setSection(SectionSchedule,
			dialectOption("how to read the expression", func(s *Spec) *cronexpr.Dialect { return &s.Dialect }, "unix", "spring", "quartz").
				affecting(AffectsTiming).impliedIf(impliesDialect).inCrontab(),
			nameOption("tz", "zone", "time zone (default: the local zone)", func(s *Spec) *string { return &s.TZ }).
				affecting(AffectsTiming).inCrontab(),
			optionalDuration("initial-delay", "wait D before an interval's first fire", func(s *Spec) *time.Duration { return &s.InitialDelay }).
				affecting(AffectsTiming),
			timeOption("start", "do not fire before T; anchors the grid of --every", func(s *Spec) *Instant { return &s.Start }).
				affecting(AffectsTiming),
			timeOption("end", "do not fire after T", func(s *Spec) *Instant { return &s.End }).
				affecting(AffectsDueTimes),
			intOption("count", "stop after N runs", 1, maxIntOption, func(s *Spec) *int { return &s.Count }).
				affecting(AffectsNextFire).requiring("a trigger that repeats, such as --every with --start", canReachCount),
			optionalDuration("jitter", "delay each fire by a stable amount below D", func(s *Spec) *time.Duration { return &s.Jitter }).
				affecting(AffectsNextFire).inCrontabIf(hasJitterInMinutes),
			nameOption("calendar", "calendar", "skip the times that CALENDAR excludes", func(s *Spec) *string { return &s.Calendar }).
				affecting(AffectsDueTimes),
			choiceOption("shift", "policy for a fire on an excluded day", func(s *Spec) *Shift { return &s.Shift }, ShiftDrop, ShiftNext, ShiftPrevious).
				affecting(AffectsDueTimes),
		),
		setSection(SectionPolicy,
			nameOption("pool", "pool", "the pool whose workers run the job", func(s *Spec) *string { return &s.Pool }).
				displayed(DisplayAlways),
			intOption("priority", "among runs due together, higher starts first", -maxIntOption, maxIntOption, func(s *Spec) *int { return &s.Priority }),
			choiceOption("overlap", "when due while the last run is unfinished (default: queue for --every, else skip)", func(s *Spec) *Overlap { return &s.Overlap },
				OverlapSkip, OverlapQueue, OverlapAllow, OverlapReplace).
				inCrontabIf(func(s *Spec) bool { return s.Overlap == OverlapAllow }),
			intOption("backlog", "fires that --overlap queue holds", 0, MaxQueue, func(s *Spec) *int { return &s.Backlog }).
				requiring("--overlap queue", queuesFires),
			choiceOption("misfire", "which fires to run after missing some", func(s *Spec) *Misfire { return &s.Misfire }, MisfireOnce, MisfireSkip, MisfireAll).
				inCrontabIf(func(s *Spec) bool { return s.Misfire == MisfireSkip }),
			durationOption("grace", "how late --misfire skip still runs a fire", func(s *Spec) *time.Duration { return &s.Grace }),
			optionalDuration("timeout", "stop a run after D", func(s *Spec) *time.Duration { return &s.Timeout }),
			durationOption("kill-after", "time from TERM to KILL when a run is stopped", func(s *Spec) *time.Duration { return &s.KillAfter }),
			intOption("retries", "further attempts after a failure or timeout", 0, maxIntOption, func(s *Spec) *int { return &s.Retries }),
			durationOption("retry-delay", "wait before the first retry", func(s *Spec) *time.Duration { return &s.RetryDelay }).
				requiring("--retries", hasRetries),
			factorOption("backoff", "each further retry waits X times longer", func(s *Spec) *float64 { return &s.Backoff }).
				requiring("--retries", hasRetries),
			boolOption("until-success", "stop after the first success", func(s *Spec) *bool { return &s.UntilSuccess }).
				affecting(AffectsNextFire),
			boolOption("recover", "rerun a run that a crash interrupted", func(s *Spec) *bool { return &s.Recover }),
		),
		addEffects(AffectsStart, setSection(SectionEnvironment,
			commandOption().inCrontab(),
			pathOption("dir", "DIR", "working directory (default: the one at add)", func(s *Spec) *string { return &s.Dir }).
				inCrontab(),
			textOption("path", "PATH", "the job's PATH (default: the one at add)", func(s *Spec) *string { return &s.Path }).
				extending(DefaultPath).inCrontab(),
			envOption().inCrontab(),
			pathOption("env-file", "FILE", "read variables from FILE at each run", func(s *Spec) *string { return &s.EnvFile }),
			textOption("shell", "PROGRAM", "the shell that runs a command line", func(s *Spec) *string { return &s.Shell }).
				inCrontab(),
			textOption("stdin", "TEXT", "text for the job's standard input", func(s *Spec) *string { return &s.Stdin }).
				maskedBy(maskText).verbatim().inCrontab(),
			textOption("user", "USER", "run as USER; needs a root runner", func(s *Spec) *string { return &s.User }).
				inCrontab(),
		)),
		addEffects(AffectsStart, resourceOptions()),
		addEffects(AffectsAlerts, setSection(SectionAlerts,
			textOption("on-failure", "CMD", "run CMD when a last attempt fails or the job is stuck", func(s *Spec) *string { return &s.OnFailure }),
			textOption("on-recovery", "CMD", "run CMD at the first success after that", func(s *Spec) *string { return &s.OnRecovery }),
			textOption("ping", "URL", "request URL/start, then URL or URL/fail", func(s *Spec) *string { return &s.Ping }).
				maskedBy(MaskURL),
			textOption("mailto", "ADDRESS", "mail the output through sendmail", func(s *Spec) *string { return &s.MailTo }).
				inCrontab(),
		)),
		setSection(SectionRecord,
			intOption("keep", "runs to keep, besides the last 20 failures (default: the keep setting)", 1, maxIntOption, func(s *Spec) *int { return &s.Keep }).
				affecting(AffectsRetention),
			sizeOption("max-output", "output to keep per run, head and tail", func(s *Spec) *Size { return &s.MaxOutput }),
			nameOption("group", "group", "a group to list, pause and resume together", func(s *Spec) *string { return &s.Group }),
			textOption("description", "TEXT", "what the job is for", func(s *Spec) *string { return &s.Description }).
				displayed(DisplayInHeader).inCrontab(),
			boolOption("paused", "do not fire until resumed", func(s *Spec) *bool { return &s.Paused }).
				affecting(AffectsNextFire).inCrontab(),
		),
		setSection(SectionCluster,
			textOption("on", "LABEL", "run only on nodes with this label or name", func(s *Spec) *string { return &s.On }),
			boolOption("broadcast", "run on every node", func(s *Spec) *bool { return &s.Broadcast }),
			intOption("shards", "make N runs of each fire", 1, MaxShards, func(s *Spec) *int { return &s.Shards }),
		),
	),
}

// The options that other packages assign, or name as the cause of an error.
var (
	CronOption         = mustFindOption("cron")
	EveryOption        = mustFindOption("every")
	AtOption           = mustFindOption("at")
	AfterOption        = mustFindOption("after")
	DialectOption      = mustFindOption("dialect")
	TZOption           = mustFindOption("tz")
	InitialDelayOption = mustFindOption("initial-delay")
	EndOption          = mustFindOption("end")
	JitterOption       = mustFindOption("jitter")
	CalendarOption     = mustFindOption("calendar")
	CommandOption      = mustFindOption("command")
	DirOption          = mustFindOption("dir")
	EnvOption          = mustFindOption("env")
	EnvFileOption      = mustFindOption("env-file")
	UserOption         = mustFindOption("user")
	OnFailureOption    = mustFindOption("on-failure")
	OnRecoveryOption   = mustFindOption("on-recovery")
	MailToOption       = mustFindOption("mailto")
	OnOption           = mustFindOption("on")
)

func mustFindOption(name string) *Option[Spec] {
	option, err := JobOptions.Find(name)
	if err != nil {
		panic(err)
	}
	return option
}

func canReachCount(s *Spec) bool { return s.At == 0 || s.Count <= 1 }

func queuesFires(s *Spec) bool { return s.OverlapPolicy() == OverlapQueue }

// hasJitterInMinutes reports whether RANDOM_DELAY can hold the jitter.
func hasJitterInMinutes(s *Spec) bool { return s.Jitter%time.Minute == 0 && s.Jitter <= day }

func hasRetries(s *Spec) bool { return s.Retries > 0 }

// impliesDialect reports whether s.Cron parses as s.Dialect regardless of the dialect setting, which applies to
// six fields.
func impliesDialect(s *Spec) bool {
	return s.Dialect == cronexpr.Unix || s.Dialect == cronexpr.Quartz && cronexpr.FieldCount(s.Cron) == 7
}

func markTrigger(option *Option[Spec]) *Option[Spec] {
	option.Trigger = true
	return option.affecting(AffectsTiming)
}

func setAlias(alias string, option *Option[Spec]) *Option[Spec] {
	option.Alias = alias
	return option
}

func periodOption(name, help string, field func(*Spec) *time.Duration) *Option[Spec] {
	option := markTrigger(optionalDuration(name, help, field))
	set := option.set
	option.set = func(s *Spec, text string, ctx Context) error {
		if err := set(s, text, ctx); err != nil {
			return err
		}
		return checkPeriod(*field(s))
	}
	return option
}

func inOption() *Option[Spec] {
	option := scalarOption("in", KindDuration, "D", "fire once, D from now", func(s *Spec) *Instant { return &s.At },
		func(text string, ctx Context) (Instant, error) {
			delay, err := ParseDuration(text)
			return InstantOf(ctx.Now.Add(delay)), err
		}, func(Instant) string { return "" })
	option.Transient = true
	return option
}

func dialectOption[T any](help string, field func(*T) *cronexpr.Dialect, choices ...string) *Option[T] {
	option := scalarOption("dialect", KindText, strings.Join(choices, "|"), help, field,
		func(text string, _ Context) (cronexpr.Dialect, error) {
			dialect, err := cronexpr.ParseDialect(text)
			if err != nil || dialect != cronexpr.Auto && !slices.Contains(choices, dialect.String()) {
				return 0, Invalidf("%q is not one of %s", text, strings.Join(choices, ", "))
			}
			return dialect, nil
		}, func(dialect cronexpr.Dialect) string {
			if dialect == cronexpr.Auto {
				return ""
			}
			return dialect.String()
		})
	option.Choices = choices
	return option
}

func commandOption() *Option[Spec] {
	return &Option[Spec]{
		Name: "command", Kind: KindCommand, Arg: "LINE", Help: "the shell line to run", Display: DisplayInHeader, Verbatim: true,
		get: func(s *Spec) []string { return []string{s.Command.String()} },
		set: func(s *Spec, line string, _ Context) error {
			s.Command = Command{Line: line}
			return nil
		},
		reset: func(s, source *Spec) {
			s.Command = Command{Line: source.Command.Line, Args: slices.Clone(source.Command.Args)}
		},
		variant: func(s *Spec) string {
			if len(s.Command.Args) > 0 {
				return "exact arguments"
			}
			return "a shell line"
		},
	}
}

func envOption() *Option[Spec] {
	return &Option[Spec]{
		Name: "env", Kind: KindVariables, Arg: "K=V", Help: "set a variable; may be repeated", mask: maskVariable,
		get: func(s *Spec) []string {
			if len(s.Env) == 0 {
				return nil
			}
			variables := slices.Sorted(maps.Keys(s.Env))
			for i, name := range variables {
				variables[i] = name + "=" + s.Env[name]
			}
			return variables
		},
		set: func(s *Spec, variable string, _ Context) error {
			name, value, found := strings.Cut(variable, "=")
			if !found {
				return Invalidf("%q has no value; write %s=VALUE", name, name)
			}
			if s.Env == nil {
				s.Env = map[string]string{}
			}
			s.Env[name] = value
			return nil
		},
		reset: func(s, source *Spec) { s.Env = maps.Clone(source.Env) },
	}
}

// applyJobOptions parses times in the job's zone. A new trigger replaces the old one and resets the options that
// applied only to it.
func applyJobOptions(o *Options[Spec], s *Spec, assignments []Assignment, ctx Context) error {
	var triggers []string
	zone := s.TZ
	for _, a := range assignments {
		option, err := o.Find(a.Name)
		switch {
		case err != nil:
			return err
		case option.Trigger && a.Value != "":
			triggers = append(triggers, a.Name)
		case option.Name == "tz":
			zone = a.Value
		}
	}
	if len(triggers) > 1 && triggers[0] == triggers[1] {
		return newOptionError(triggers[0], "a job has one trigger, but %s is given twice; keep one", triggers[0])
	}
	if len(triggers) > 1 {
		return newOptionError(triggers[1], "a job has one trigger, but both --%s and --%s are given; keep one", triggers[0], triggers[1])
	}
	if zone != "" {
		location, err := LoadZone(zone)
		if err != nil {
			return newOptionError("tz", "%v", err)
		}
		ctx.Now = ctx.Now.In(location)
	}
	old := *s
	if len(triggers) == 1 {
		s.Cron, s.Every, s.FixedDelay, s.At, s.After = "", 0, 0, 0, ""
	}
	if err := o.assign(s, assignments, ctx); err != nil {
		return err
	}
	if !hasAssignment(assignments, "dialect") && !keepsDialect(&old, s) {
		s.Dialect = cronexpr.Auto
	}
	if !hasAssignment(assignments, "initial-delay") && !s.Trigger().Interval() {
		s.InitialDelay = 0
	}
	if !hasAssignment(assignments, "overlap") && s.Trigger() == OnFixedDelay {
		s.Overlap = ""
	}
	if !hasAssignment(assignments, "shift") && s.Calendar == "" {
		s.Shift = ShiftDrop
	}
	return nil
}

// keepsDialect reports whether edited.Cron is parsed in old.Dialect. Spring may have been selected only because
// both dialects agreed, so it does not resolve a new ambiguity.
func keepsDialect(old, edited *Spec) bool {
	if old.Cron == edited.Cron {
		return true
	}
	if cronexpr.FieldCount(old.Cron) != cronexpr.FieldCount(edited.Cron) {
		return false
	}
	return old.Dialect != cronexpr.Spring || isAmbiguous(old.Cron) || !isAmbiguous(edited.Cron)
}

func isAmbiguous(expr string) bool {
	readings, _ := cronexpr.Readings(expr, cronexpr.Auto)
	return len(readings) > 1
}
