package crontab

import (
	"strings"
	"unicode"

	"github.com/kballard/go-shellquote"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/job"
)

// cutWord returns the first word of text, and the rest from its next word on.
func cutWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimLeftFunc(text[end:], unicode.IsSpace)
	}
	return text, ""
}

func (p *parser) parseEntry(line string) (*Entry, error) {
	// To cronie a leading - means not to log the job.
	fields, rest, err := cutSchedule(strings.TrimPrefix(line, "-"))
	if err != nil {
		return nil, err
	}
	e := &Entry{
		Line: p.line, Schedule: strings.Join(fields, " "), User: p.User, Env: p.env, TZ: p.env[zoneVariable],
		Description: p.description(), zone: p.zone, jitter: p.jitter, marker: p.marker, markerLine: p.markerLine,
		scheduleText: line[:len(line)-len(rest)],
	}
	if p.System {
		e.User, rest = cutWord(rest)
	}
	first, _ := cutWord(rest)
	// "sun" is also a valid user name.
	if p.System && strings.ContainsFunc(e.User, func(r rune) bool { return !unicode.IsLower(r) }) && isScheduleField(e.User) {
		first = e.User
	}
	if err := checkFieldCount(fields, first); err != nil {
		return nil, err
	}
	if e.commandText, err = p.cutOptions(rest); err != nil {
		return nil, err
	}
	e.optionText = rest[:len(rest)-len(e.commandText)]
	e.Command = e.commandText
	if !p.NoPercent {
		e.Command, e.Stdin = splitPercent(e.Command)
	}
	if err := p.parseSchedule(e, fields); err != nil {
		return nil, err
	}
	if err := p.checkCommand(e); err != nil {
		return nil, err
	}
	if e.Name = sanitizeName(e.marker); e.Name == "" && !p.SkipInstallChecks {
		e.Name = programName(e.Command)
	}
	e.expanded = p.expandMailVariables(e.User)
	p.envShared = true
	p.variableCount += len(p.env)
	return e, nil
}

// checkFieldCount rejects a schedule with too many or too few fields. next is the word after fields. It suggests
// no expression, because the meaning of six fields depends on the scheduler that they were written for.
func checkFieldCount(fields []string, next string) error {
	schedule := strings.Join(fields, " ")
	switch last := fields[len(fields)-1]; {
	case strings.EqualFold(schedule, "@every"):
		if period, err := job.ParseDuration(next); err == nil {
			return job.Invalidf("a crontab has no @every; use: sched add NAME --every %s -- COMMAND", job.FormatDuration(period))
		}
		return job.Invalidf("a crontab has no @every; use: sched add NAME --every DURATION -- COMMAND")
	case strings.Contains(schedule+" ", ", ") || strings.Contains(schedule, " ,"):
		return job.Invalidf("a blank next to a comma starts a new field; write the list without blanks")
	case isScheduleField(next):
		return job.Invalidf("%q reads as one more schedule field, and a crontab has five; "+
			"sched add takes six fields, with the seconds first, or seven, with the seconds first and the year last", next)
	case len(fields) > 1 && isPath(last):
		return job.Invalidf("the day of week field is %.60q, which looks like a command; "+
			"write minute, hour, day, month and weekday before it", last)
	}
	return nil
}

func isPath(word string) bool {
	return len(word) > 1 && word[0] == '/' && !unicode.IsDigit(rune(word[1])) ||
		strings.HasPrefix(word, "./") || strings.HasPrefix(word, "~/")
}

// cutOptions removes cron's own options from the start of command.
func (p *parser) cutOptions(command string) (string, error) {
	for strings.HasPrefix(command, "-") {
		var option string
		switch option, command = cutWord(command); option {
		case "-n":
			p.warn(p.line, "cronie's -n mails only the output of failed runs; sched mails all output, so consider --on-failure instead")
		case "-q": // BSD: do not log the job to syslog
		default:
			return "", job.Invalidf("%.40q is neither a command nor an option of cron", option)
		}
	}
	return command, nil
}

func cutSchedule(line string) (fields []string, rest string, err error) {
	count := 5
	switch first, after := cutWord(line); {
	case strings.HasPrefix(first, "@"):
		count = 1
	case first == "export" && strings.Contains(after, "="):
		return nil, "", job.Invalidf("a crontab has no export; write NAME=value")
	case strings.IndexFunc(first, unicode.IsLetter) == 0:
		return nil, "", job.Invalidf("expected a schedule and a command, NAME=value or a # comment")
	}
	for rest = line; len(fields) < count; {
		var field string
		if field, rest = cutWord(rest); field == "" {
			return nil, "", job.Invalidf("the line is too short; write minute, hour, day, month and weekday, then the command")
		}
		fields = append(fields, field)
	}
	return fields, rest, nil
}

// isScheduleField reports whether a word reads as a weekday or a year field.
func isScheduleField(word string) bool {
	if word == "" || len(word) > 1 && word[0] == '/' && !unicode.IsDigit(rune(word[1])) {
		return false
	}
	for _, before := range []string{"0 0 0 ? * ", "0 0 0 * * ", "0 0 0 * * ? "} {
		if _, err := cronexpr.Readings(before+word, cronexpr.Auto); err == nil {
			return true
		}
	}
	return false
}

// splitPercent splits text at the first unescaped %. The remainder is stdin, in which each unescaped % is a
// newline.
func splitPercent(text string) (command, stdin string) {
	var kept strings.Builder
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '%':
			stdin = strings.NewReplacer(`\%`, "%", "%", "\n").Replace(text[i+1:])
			if stdin != "" && !strings.HasSuffix(stdin, "\n") {
				stdin += "\n"
			}
			return kept.String(), stdin
		case text[i] == '\\' && i+1 < len(text):
			i++
			if text[i] != '%' {
				kept.WriteByte('\\')
			}
		}
		kept.WriteByte(text[i])
	}
	return kept.String(), ""
}

func (p *parser) checkCommand(e *Entry) error {
	switch {
	case p.System && e.User != "" && !isUserName(e.User):
		return job.Invalidf("%.60q is not a user name; if the file has no user column, leave out --system", e.User)
	case p.System && strings.TrimSpace(e.Command) == "":
		return job.Invalidf("with --system a user and a command must follow the schedule")
	case strings.TrimSpace(e.Command) == "":
		return job.Invalidf("there is no command after the schedule")
	case len(e.Command) > job.MaxCommand:
		return job.Invalidf("the command is %d bytes long; the limit is 64 KiB, so put it in a script", len(e.Command))
	case e.Stdin != "" && looksTruncated(e.Command):
		p.warn(p.line, `as under cron, the command ends at the %% and the rest is its input; write \%% for a percent sign`)
	case strings.ContainsRune(e.Command, '\u00a0'):
		p.warn(p.line, "the command has a no-break space, at which the shell does not split words; type it again as a plain one")
	}
	return nil
}

// looksTruncated reports whether command appears incomplete, as "date +" does.
func looksTruncated(command string) bool {
	if strings.Contains(command, " #") {
		return false // the % may be inside a comment
	}
	_, unclosed := shellquote.Split(command)
	return unclosed != nil || strings.HasSuffix(command, "+") ||
		strings.Count(command, "(") > strings.Count(command, ")") || strings.Count(command, "`")%2 == 1
}
