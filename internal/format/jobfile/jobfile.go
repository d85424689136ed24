// Package jobfile reads and writes jobs, pools and calendars as TOML. The keys
// are the names in job.JobOptions, job.PoolOptions and job.CalendarOptions.
package jobfile

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/job"
)

// The tables at the top of a file.
const (
	jobsKey      = "jobs"
	poolsKey     = "pools"
	calendarsKey = "calendars"
)

// File holds the declarations of a file, in order. Each has been validated individually, but not against the
// others or the store.
type File struct {
	Pools     []Pool
	Calendars []Calendar
	Jobs      []*Job
	Warnings  inputfile.Problems
}

// Job is a job in a file.
type Job struct {
	Line int
	Spec job.Spec
	// SetsPaused is set if the job's table has the key "paused".
	SetsPaused bool
	// Done is set if the job had no fires left when it was exported.
	Done bool
}

// Pool is a pool in a file.
type Pool struct {
	Line int
	Pool job.Pool
}

// Calendar is a calendar in a file.
type Calendar struct {
	Line     int
	Calendar job.Calendar
}

// Recognize reports whether a file is meant as TOML, and not as a crontab.
func Recognize(path, text string) bool {
	if strings.EqualFold(filepath.Ext(path), ".toml") {
		return true
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			first := line[:max(strings.IndexAny(line, ". ="), 0)]
			return line[0] == '[' || first == jobsKey || first == poolsKey || first == calendarsKey
		}
	}
	return false
}

// Read parses text as a job file. It rejects relative times, so that applying the file is idempotent. Jobs without
// a zone get the local zone.
func Read(text string, ctx job.Context) (*File, inputfile.Problems) {
	return read(text, ctx, true)
}

// ReadJob parses the output of WriteJob after the user has edited it. Relative times are allowed.
func ReadJob(text string, ctx job.Context) (job.Spec, error) {
	file, problems := read(text, ctx, false)
	switch {
	case len(problems) > 0:
		return job.Spec{}, problems.Err("the edited job")
	case len(file.Jobs) != 1 || len(file.Pools)+len(file.Calendars) > 0:
		return job.Spec{}, job.Invalidf("the file must hold one [jobs.NAME] table and nothing else; use sched apply for more")
	}
	return file.Jobs[0].Spec, nil
}

type builder struct {
	ctx        job.Context
	repeatable bool
	zone       func() (string, error)
	file       File
	problems   inputfile.Problems
}

func read(text string, ctx job.Context, repeatable bool) (*File, inputfile.Problems) {
	tables, problems := scan(text)
	b := builder{ctx: ctx, repeatable: repeatable, problems: problems, zone: sync.OnceValues(job.LocalZone)}
	for _, t := range tables {
		switch {
		case t.invalid:
		case t.kind == jobsKey:
			b.buildJob(t)
		case t.kind == poolsKey:
			b.buildPool(t)
		default:
			b.buildCalendar(t)
		}
	}
	if len(b.problems) > 0 {
		b.problems.Sort()
		return nil, b.problems
	}
	return &b.file, nil
}

// addProblem records err, if not nil, at the line of the option that it names, or else at the first line of t.
func (b *builder) addProblem(t *table, err error) {
	if err != nil {
		err = job.WrapInput(t.String(), err)
		b.problems.Add(t.lineOf(inputfile.ProblemAt(0, err).Option), err)
	}
}

// RefineLines moves each of problems from the first line of its table in text to the line of its option.
func RefineLines(text string, problems inputfile.Problems) {
	if len(problems) == 0 {
		return
	}
	// Scanning again avoids storing every key's line number for a valid file.
	tables, _ := scan(text)
	for i, problem := range problems {
		if at, found := slices.BinarySearchFunc(tables, problem.Line, func(t *table, line int) int { return t.line - line }); found {
			problems[i].Line = tables[at].lineOf(problem.Option)
		}
	}
	problems.Sort()
}

func (b *builder) buildJob(t *table) {
	j := &Job{Line: t.line, Spec: job.NewSpec(t.name), SetsPaused: t.hasKey("paused")}
	err := b.extractDone(t, j)
	if err == nil {
		err = job.JobOptions.Apply(&j.Spec, t.assignments, b.ctx)
	}
	if err == nil && b.repeatable {
		err = checkRepeatable(t.assignments, b.ctx.Now)
	}
	if t.args != nil {
		j.Spec.Command.Args = t.args
	}
	if (j.Spec.TZ == "" || j.Spec.TZ == "Local") && err == nil {
		j.Spec.TZ, err = b.zone()
	}
	if err == nil {
		err = checkRequiredKeys(&j.Spec)
	}
	b.addProblem(t, err)
	b.file.Jobs = append(b.file.Jobs, j)
}

// checkRequiredKeys reports a missing trigger or command, with a hint in TOML syntax.
func checkRequiredKeys(spec *job.Spec) error {
	switch {
	case spec.Trigger() == job.NoTrigger:
		return job.Invalidf(`there is no trigger; add cron = "30 2 * * *", or every, fixed-delay, at or after`)
	case strings.TrimSpace(spec.Command.Line) == "" && (len(spec.Command.Args) == 0 || spec.Command.Args[0] == ""):
		return job.Invalidf(`there is no command; add command = "a shell line" or ["program", "argument"]`)
	}
	return nil
}

func checkRepeatable(assignments []job.Assignment, now time.Time) error {
	for _, a := range assignments {
		option, err := job.JobOptions.Find(a.Name)
		if err != nil {
			return err
		}
		isRelative := option.Transient
		if option.Kind == job.KindTime {
			today, _ := job.ParseTime(a.Value, now, job.Future)
			later, _ := job.ParseTime(a.Value, now.AddDate(0, 0, 7), job.Future)
			isRelative = today != later
		}
		if isRelative {
			return &job.InputError{Option: option.Name, Message: a.Name + " is relative to the time of each apply; " +
				`give a date, as in at = "` + now.AddDate(0, 0, 1).Format(time.DateOnly) + ` 09:00"`}
		}
	}
	return nil
}

func (b *builder) buildPool(t *table) {
	pool := job.NewPool(t.name)
	if t.name == job.DefaultPool {
		pool = job.NewDefaultPool()
	}
	err := job.PoolOptions.Apply(&pool, t.assignments, b.ctx)
	if err == nil {
		err = pool.Validate()
	}
	b.addProblem(t, err)
	b.file.Pools = append(b.file.Pools, Pool{t.line, pool})
}
