// Package crontab reads crontab(5) files as cronie does, and writes them.
package crontab

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/sched/sched/cronexpr"
	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/job"
)

// The variables that cron interprets.
const (
	shellVariable  = "SHELL"
	pathVariable   = "PATH"
	mailVariable   = "MAILTO"
	senderVariable = "MAILFROM"
	zoneVariable   = "CRON_TZ"
	delayVariable  = "RANDOM_DELAY"
)

// maxVariables bounds the variables of all jobs together. Each job stores all
// those above it, so a small file could otherwise fill the memory.
const maxVariables = 20 * job.MaxJobs

// Options configures Parse.
type Options struct {
	// System is set if a user name follows the schedule, as in /etc/crontab.
	System bool
	// NoPercent treats % as a literal character.
	NoPercent bool
	// User is the user of every line, for a table without a user column.
	User string
	// Owner is the value of $USER in MAILTO and MAILFROM for a line that has no user. The default is OwnUser.
	Owner string
	// SkipInstallChecks disables job naming and the checks against this machine's programs and accounts, for a
	// table that is already installed.
	SkipInstallChecks bool
}

// Entry is a crontab line that defines a job.
type Entry struct {
	Line int `json:"line"`
	// Name is derived from the program. The caller makes it unique.
	Name string `json:"name"`
	// Schedule is the fields as written, with single spaces.
	Schedule string `json:"schedule"`
	Command  string `json:"command"`
	Stdin    string `json:"stdin"`
	User     string `json:"user"`
	TZ       string `json:"tz"`
	// Env is every assignment above the line. Entries share it.
	Env         map[string]string `json:"env"`
	Description string            `json:"description"`

	// cron is Schedule with its random ranges resolved. It is empty if fixedDelay is set.
	cron       string
	fixedDelay time.Duration
	// zone is the resolved name of TZ.
	zone       string
	jitter     time.Duration
	neverFires bool
	// expanded overrides values in Env.
	expanded map[string]string

	// marker is the name in the Ansible or Puppet comment at markerLine.
	marker     string
	markerLine int
	// A placeholder is a commented entry that has only Line, Name and a marker.
	commented, placeholder bool
	// The three parts of the line as written.
	scheduleText, optionText, commandText string
}

// Table is a parsed crontab.
type Table struct {
	Entries []*Entry
	// Commented are the comments that are a valid line, or a placeholder for a job.
	Commented []*Entry
	// Warnings report differences from cron, and probable mistakes.
	Warnings inputfile.Problems
}

type parser struct {
	Options
	Table
	problems inputfile.Problems
	line     int

	env map[string]string
	// envShared is set if an entry references env, which must then be copied before a write.
	envShared     bool
	variableCount int
	jitter        time.Duration
	zone          string
	warned        map[string]bool
	// quiet suppresses warnings while a comment is parsed as a line.
	quiet bool

	comment    []string
	marker     string
	markerLine int
}

// Parse parses text as a crontab. It returns either the complete table or a problem for each invalid line.
func Parse(text string, options Options) (*Table, inputfile.Problems) {
	if hasTooManyJobs(text) {
		return nil, inputfile.Problems{inputfile.TooManyJobs}
	}
	p := parser{Options: options, env: map[string]string{}, warned: map[string]bool{}}
	var previousLine string
	for line := range strings.Lines(text) {
		p.line++
		line = strings.TrimRight(line, "\r\n")
		err := p.parseLine(line)
		if err != nil && strings.HasSuffix(previousLine, `\`) && !strings.HasPrefix(previousLine, "#") {
			err = job.Invalidf("a backslash does not continue the line above; join the lines, or put the command in a script")
		}
		p.problems.Add(p.line, err)
		previousLine = line
		switch {
		case p.problems.Full():
			return nil, p.problems
		case p.variableCount > maxVariables:
			return nil, inputfile.Problems{{Line: p.line, Message: "the jobs' variables exceed the limit of 20,000,000"}}
		}
	}
	if !p.SkipInstallChecks {
		p.checkFirstWords()
	}
	if len(p.problems) > 0 {
		p.problems.Sort()
		return nil, p.problems
	}
	p.Warnings.Sort()
	return &p.Table, nil
}

// hasTooManyJobs counts job lines without parsing them, to reject an oversized file quickly.
func hasTooManyJobs(text string) bool {
	jobs := 0
	for line := range strings.Lines(text) {
		line = trimIndent(line)
		if _, _, assigns := cutAssignment(line); line != "" && line[0] != '#' && !assigns {
			jobs++
		}
	}
	return jobs > job.MaxJobs
}

// trimIndent removes leading white space, and the byte order mark of a concatenated file.
func trimIndent(line string) string {
	return strings.TrimLeftFunc(strings.TrimPrefix(line, "\ufeff"), unicode.IsSpace)
}

// Recognize reports whether text has a line that starts with a schedule.
func Recognize(text string) bool {
	for line := range strings.Lines(text) {
		if startsWithSchedule(strings.TrimSpace(line)) {
			return true
		}
	}
	return false
}

func startsWithSchedule(text string) bool {
	fields, command, err := cutSchedule(text)
	if err != nil || command == "" || !strings.ContainsAny(strings.Join(fields, ""), "*@") {
		return false
	}
	_, err = cronexpr.Parse(strings.Join(fields, " "), cronexpr.Unix)
	return err == nil || fields[0] == job.Reboot || freeBSDMacros[fields[0]] != "" || isDelayMacro(fields[0])
}

func (p *parser) warn(line int, format string, args ...any) {
	if !p.quiet {
		p.Warnings.Add(line, job.Invalidf(format, args...))
	}
}

// warnOnce warns at the current line, unless an earlier line had the same warning.
func (p *parser) warnOnce(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); !p.quiet && !p.warned[message] {
		p.warned[message] = true
		p.warn(p.line, "%s", message)
	}
}

func (p *parser) parseLine(line string) error {
	line = trimIndent(line)
	switch {
	case strings.ContainsRune(line, 0):
		return job.Invalidf("there is a NUL byte; save the file as UTF-8 text")
	case strings.HasPrefix(line, "#"):
		p.readComment(line)
		return nil
	}
	if name, value, found := cutAssignment(line); found {
		p.comment = p.comment[:0] // the marker stays: Puppet writes a job's variables below it
		return p.assign(name, value)
	}
	defer p.resetComment()
	if line == "" {
		return nil
	}
	e, err := p.parseEntry(line)
	if err == nil {
		p.Entries = append(p.Entries, e)
	}
	return err
}

func cutAssignment(line string) (name, value string, found bool) {
	name, value, found = strings.Cut(line, "=")
	name = strings.TrimRightFunc(name, unicode.IsSpace)
	return name, strings.Trim(value, " \t"), found && !strings.ContainsFunc(name, unicode.IsSpace)
}

// unquote removes one pair of quotes. It reports false if the closing quote is not the last byte of text.
func unquote(text string) (string, bool) {
	if text == "" || text[0] != '"' && text[0] != '\'' {
		return text, true
	}
	inside, after, closed := strings.Cut(text[1:], text[:1])
	return inside, closed && after == ""
}

func (p *parser) assign(name, value string) error {
	name, nameOK := unquote(name)
	value, valueOK := unquote(value)
	switch {
	case !nameOK || name == "":
		return job.Invalidf("the assignment has no name; write NAME=value")
	case !valueOK:
		return job.Invalidf("the value of %.100s must end with its closing quote; cron allows no comment or other text after it", name)
	case len(name)+len(value) > job.MaxCommand:
		return job.Invalidf("the variable is over the limit of 64 KiB")
	}
	if err := p.applyVariable(name, value); err != nil {
		return job.WrapInput(name, err)
	}
	if p.envShared {
		p.env, p.envShared = maps.Clone(p.env), false
	}
	p.env[name] = value
	return nil
}

// applyVariable validates and applies a variable that cron interprets.
func (p *parser) applyVariable(name, value string) error {
	_, afterFirstWord := cutWord(value)
	switch {
	case name == zoneVariable && value == "":
		p.zone = ""
	case name == zoneVariable && startsWithSchedule(afterFirstWord):
		return job.Invalidf("a schedule follows the zone; put the assignment on its own line, above the schedule")
	case name == zoneVariable:
		zone, err := job.ResolveTZ(value)
		if err != nil {
			return err
		}
		p.zone = zone
		p.warn(p.line, "CRON_TZ sets the zone of the schedules below, as in cronie; Debian's cron ignores it and uses the machine's zone")
	case name == delayVariable:
		minutes, err := strconv.Atoi("0" + value)
		if err != nil || minutes > 24*60 {
			return job.Invalidf("%.40q is not a number of minutes from 0 to 1440", value)
		}
		p.jitter = time.Duration(minutes) * time.Minute
	case name == pathVariable && strings.ContainsAny(value, "$~"):
		p.warn(p.line, "as under cron, nothing expands the $ or ~ in PATH; write absolute directory paths")
	case startsWithSchedule(afterFirstWord):
		p.warn(p.line, "as under cron, all of this line is the value of %.100s and makes no job; put the assignment on its own line", name)
	}
	return nil
}
