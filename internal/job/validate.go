package job

import (
	"errors"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/sched/sched/cronexpr"
)

// Resolve validates s against catalog and sets its dialect. It does not check that the job ever fires: see
// Schedule.
func (s *Spec) Resolve(catalog *Catalog) error {
	if err := CheckName("job", s.Name); err != nil {
		return err
	}
	if err := s.ResolveTrigger(catalog); err != nil {
		return err
	}
	if _, err := catalog.Pool(s.Pool); err != nil {
		return newOptionError("pool", "%v", err)
	}
	for _, check := range []func() error{s.checkCommand, s.checkEnvironment, s.checkAlerts, s.checkPlacement} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// ResolveTrigger is the part of Resolve that concerns when the job fires.
func (s *Spec) ResolveTrigger(catalog *Catalog) error {
	trigger := s.Trigger()
	switch {
	case trigger == NoTrigger:
		return newOptionError("cron", "the job has no trigger; give a quoted cron expression, or --every, --fixed-delay, --at, --in or --after")
	case trigger == OnFixedDelay && s.Overlap != "":
		return newOptionError("overlap", "a --fixed-delay job cannot overlap itself, so --overlap has no meaning; use --every for a fixed rate")
	case s.InitialDelay != 0 && !trigger.Interval():
		return newOptionError("initial-delay", "--initial-delay belongs to --every and --fixed-delay; use --start to delay other triggers")
	case s.Dialect != cronexpr.Auto && s.Cron == "":
		return newOptionError("dialect", "--dialect belongs to a cron expression, and the job has none")
	case s.End != 0 && s.End < s.Start:
		return newOptionError("end", "--end is before --start")
	case s.Shift != ShiftDrop && s.Calendar == "":
		return newOptionError("shift", "--shift moves fires that a calendar excludes; name one with --calendar")
	case s.Shift != ShiftDrop && (!trigger.Timed() || trigger == OnFixedDelay):
		return newOptionError("shift", "--shift needs fires at set times: a cron expression, --every or --at")
	case trigger == OnSuccess && s.After == s.Name:
		return newOptionError("after", "%s cannot run after itself: that is a cycle; use --fixed-delay", s.Name)
	case trigger.Interval():
		if err := checkPeriod(max(s.Every, s.FixedDelay)); err != nil {
			return err
		}
	}
	if _, err := LoadZone(s.TZ); err != nil {
		return newOptionError("tz", "%v", err)
	}
	if _, err := catalog.Rules(s.Calendar); err != nil {
		return newOptionError("calendar", "%v", err)
	}
	if s.Cron != "" {
		return s.resolveCron(catalog.Settings)
	}
	return nil
}

func checkPeriod(period time.Duration) error {
	if period < MinPeriod {
		return Invalidf("a period of %s is under the limit of %s", FormatDuration(period), FormatDuration(MinPeriod))
	}
	return nil
}

func (s *Spec) resolveCron(settings Settings) error {
	if strings.EqualFold(strings.TrimSpace(s.Cron), Reboot) {
		s.Cron, s.Dialect = Reboot, cronexpr.Auto
		return nil
	}
	parsed, err := cronexpr.Parse(s.Cron, settings.DialectFor(s.Cron, s.Dialect))
	if err != nil {
		return CronError(err)
	}
	if parsed.NeedsCalendar() && s.Calendar == "" {
		return newOptionError("cron", "the C in %q means the first day that a calendar allows; name one with --calendar", s.Cron)
	}
	s.Cron, s.Dialect = strings.Join(strings.Fields(s.Cron), " "), parsed.Dialect()
	return nil
}

// CronError converts a cronexpr error to an InputError whose Detail is the caret line.
func CronError(err error) error {
	input := &InputError{Option: "cron", Message: err.Error()}
	if syntax, ok := errors.AsType[*cronexpr.SyntaxError](err); ok {
		input.Detail = syntax.Caret()
	}
	if _, ok := errors.AsType[*cronexpr.AmbiguousError](err); ok && !strings.Contains(input.Message, "--dialect") {
		input.Message += ": --dialect spring or --dialect quartz"
	}
	return input
}

func (s *Spec) checkCommand() error {
	size := len(s.Command.Line) + max(len(s.Command.Args)-1, 0)
	hasNUL := strings.ContainsRune(s.Command.Line, 0)
	for _, arg := range s.Command.Args {
		size += len(arg)
		hasNUL = hasNUL || strings.ContainsRune(arg, 0)
	}
	switch {
	case strings.TrimSpace(s.Command.Line) == "" && (len(s.Command.Args) == 0 || s.Command.Args[0] == ""):
		return newOptionError("command", "the job has no command; put it after --, as in: sched add %s --every 1h -- date", s.Name)
	case size > MaxCommand:
		return newOptionError("command", "the command is %d bytes long; the limit is 64 KiB, so put it in a script", size)
	case hasNUL:
		return newOptionError("command", "the command contains a NUL byte, which no program can be given")
	case len(s.Stdin) > MaxStdin:
		return newOptionError("stdin", "the input is %d bytes long; the limit is 1 MiB, so redirect it from a file", len(s.Stdin))
	case len(s.Description) > MaxCommand:
		return newOptionError("description", "the description is %d bytes long; the limit is 64 KiB", len(s.Description))
	}
	return nil
}

func (s *Spec) checkEnvironment() error {
	for name, value := range s.Env {
		switch {
		case name == "" || strings.ContainsFunc(name, func(r rune) bool { return r == '=' || r == 0 || r == ' ' || r == '\t' || r == '\n' }):
			return newOptionError("env", "%q is not a variable name", name)
		case strings.ContainsRune(value, 0):
			return newOptionError("env", "the value of %s contains a NUL byte", name)
		case len(name)+len(value) > MaxCommand:
			return newOptionError("env", "a variable is %d bytes long; the limit is 64 KiB", len(name)+len(value))
		}
	}
	for _, field := range []Assignment{
		{"dir", s.Dir}, {"path", s.Path}, {"env-file", s.EnvFile}, {"shell", s.Shell}, {"user", s.User},
		{"on-failure", s.OnFailure}, {"on-recovery", s.OnRecovery},
	} {
		if strings.ContainsRune(field.Value, 0) || len(field.Value) > MaxCommand {
			return newOptionError(field.Name, "%s contains a NUL byte or is over the limit of 64 KiB", field.Name)
		}
	}
	return nil
}

func (s *Spec) checkAlerts() error {
	if s.Ping != "" {
		if address, err := url.Parse(s.Ping); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return newOptionError("ping", "--ping needs a URL that starts with http:// or https://")
		}
	}
	if strings.ContainsFunc(s.MailTo, unicode.IsControl) {
		return newOptionError("mailto", "%q is not a mail address: it contains a control character", s.MailTo)
	}
	for _, address := range s.Recipients() {
		if strings.HasPrefix(address, "-") {
			return newOptionError("mailto", "%q is not a mail address: it starts with -", address)
		}
	}
	return nil
}

// Recipients returns the addresses in MailTo.
func (s *Spec) Recipients() []string {
	return strings.FieldsFunc(s.MailTo, func(r rune) bool { return r == ',' || r == ' ' })
}

func (s *Spec) checkPlacement() error {
	if s.Group != "" {
		if err := CheckName("group", s.Group); err != nil {
			return newOptionError("group", "%v", err)
		}
	}
	if s.On != "" {
		if err := CheckLabel(s.On); err != nil {
			return newOptionError("on", "%v", err)
		}
	}
	if s.Broadcast && s.Shards > 0 {
		return newOptionError("shards", "--broadcast makes a run per node and --shards a set number; keep one")
	}
	return nil
}

// CheckLabel returns an InputError unless label has the form name or name=value.
func CheckLabel(label string) error {
	for _, part := range strings.SplitN(label, "=", 2) {
		if err := CheckName("label", part); err != nil {
			return err
		}
	}
	return nil
}
