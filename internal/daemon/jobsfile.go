package daemon

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/format/jobfile"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/service/loader"
)

// jobsFile is a TOML file or crontab that has been parsed.
type jobsFile struct {
	*loader.File
	path string
}

// loadJobsFiles applies each file with pruning, in the order of paths. A read or parse error changes nothing. If
// the store rejects a file, the earlier files stay applied.
func loadJobsFiles(ctx context.Context, conn service.Conn, paths []string, log *slog.Logger) error {
	var files []*jobsFile
	for _, path := range paths {
		if path == "" {
			continue
		}
		file, err := readJobsFile(path)
		if err != nil {
			return appendDetail(err)
		}
		if !slices.ContainsFunc(files, func(other *jobsFile) bool { return other.path == file.path }) {
			files = append(files, file)
		}
	}
	declared, err := collectJobNames(files)
	if err != nil {
		return err
	}
	for _, file := range files {
		file.Request.Reserved = maps.Clone(declared)
		maps.DeleteFunc(file.Request.Reserved, func(_ string, source job.Source) bool { return source == file.Request.Source })
		orphans, err := file.apply(ctx, conn, log)
		if err != nil {
			return appendDetail(err)
		}
		for _, orphan := range orphans {
			if !slices.ContainsFunc(files, func(other *jobsFile) bool { return other.Request.Source == orphan.Source }) {
				log.Warn(orphan.String(), "file", file.path)
			}
		}
	}
	return nil
}

// collectJobNames returns the source of each job in the TOML files, and an error if their definitions conflict.
func collectJobNames(files []*jobsFile) (map[string]job.Source, error) {
	type definition struct {
		path  string
		value any
	}
	definitions := map[string]definition{}
	var conflict error
	define := func(subject, path string, value any) {
		if first, found := definitions[subject]; found && !reflect.DeepEqual(first.value, value) {
			conflict = cmp.Or(conflict, job.Invalidf("%s and %s both declare the %s; keep one, or rename it", first.path, path, subject))
		}
		definitions[subject] = definition{path, value}
	}
	sources := map[string]job.Source{}
	for _, file := range files {
		if file.Request.Match != service.ByName {
			continue
		}
		for _, d := range file.Request.Jobs {
			define("job "+d.Spec.Name, file.path, file.path)
			sources[d.Spec.Name] = file.Request.Source
		}
		for _, pool := range file.Request.Pools {
			define("pool "+pool.Pool.Name, file.path, pool.Pool)
		}
		for _, calendar := range file.Request.Calendars {
			define("calendar "+calendar.Calendar.Name, file.path, calendar.Calendar)
		}
	}
	return sources, conflict
}

func (f *jobsFile) apply(ctx context.Context, conn service.Conn, log *slog.Logger) ([]service.Orphans, error) {
	f.Request.Prune, f.Request.FireReboot = true, true
	applied, err := f.Apply(ctx, conn)
	if err != nil {
		return nil, err
	}
	if err := applied.Problems.Err(f.path); err != nil {
		return nil, err
	}
	for _, warning := range applied.Warnings {
		log.Warn(warning.String(), "file", f.path)
	}
	log.Info("loaded the jobs", "file", f.path, "jobs", len(f.Request.Jobs), "changes", len(applied.Changes))
	return applied.Orphans, nil
}

func readJobsFile(path string) (*jobsFile, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	text, err := inputfile.Read(path, nil)
	if err != nil {
		return nil, err
	}
	input := loader.Input{Text: text, Source: job.Source(path), Context: job.Context{Now: time.Now(), Dir: filepath.Dir(path)}}
	if !jobfile.Recognize(path, text) {
		input.Crontab = &crontab.Options{System: crontab.IsSystemPath(path)}
		if input.Zone, err = job.LocalZone(); err != nil {
			return nil, err
		}
	}
	file, problems := loader.Load(input)
	if file == nil {
		return nil, problems.Err(path)
	}
	if owner := crontab.FindSpoolUser(path); input.Crontab != nil && owner != "" && owner != crontab.OwnUser() {
		file.Warnings.Add(0, fmt.Errorf("cron would run this file as %s, but its jobs run as %s; use: sched import --user %[1]s",
			owner, crontab.OwnUser()))
	}
	return &jobsFile{file, path}, nil
}

// appendDetail appends the list of problems in err to its message, since the log prints only the message.
func appendDetail(err error) error {
	problem := inputfile.ProblemAt(0, err)
	if !strings.HasPrefix(problem.Detail, "line ") {
		return err
	}
	return job.Invalidf("%s:\n%s", problem.Message, problem.Detail)
}
