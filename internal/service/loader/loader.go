// Package loader converts a TOML job file or a crontab into an apply request,
// for the apply, import and crontab commands and for "daemon --jobs".
package loader

import (
	"context"
	"slices"

	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/format/jobfile"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/notify/sendmail"
	"github.com/sched/sched/internal/service"
)

// Input is the decoded text of a job file, and how to parse it.
type Input struct {
	Text   string
	Source job.Source
	// Context resolves relative times and paths in a TOML file.
	Context job.Context
	// Crontab is nil for a TOML file.
	Crontab *crontab.Options
	// Zone is the time zone of crontab lines without CRON_TZ.
	Zone string
}

// File is a parsed job file. The caller may change Request before Apply.
type File struct {
	Request  service.ApplyRequest
	Warnings inputfile.Problems
	// Entries are a crontab's lines, in the order of Request.Jobs.
	Entries []*crontab.Entry
	text    string
}

// Load parses input. It returns either a file or at least one problem.
func Load(input Input) (*File, inputfile.Problems) {
	if input.Crontab != nil {
		table, problems := crontab.Parse(input.Text, *input.Crontab)
		if table == nil {
			return nil, problems
		}
		return &File{Request: service.TableRequest(input.Source, table, input.Zone), Warnings: table.Warnings, Entries: table.Entries}, nil
	}
	file, problems := jobfile.Read(input.Text, input.Context)
	if file == nil {
		return nil, problems
	}
	return &File{Request: service.FileRequest(input.Source, file), Warnings: file.Warnings, text: input.Text}, nil
}

// Apply sends f.Request, prepends f.Warnings to the result's, and sets the job name of each of f.Entries.
func (f *File) Apply(ctx context.Context, conn service.Conn) (service.ApplyResult, error) {
	result, err := service.Apply.Call(ctx, conn, f.Request)
	if f.Request.Match == service.ByName {
		jobfile.RefineLines(f.text, result.Problems)
	} else if len(result.Problems) > 0 {
		return result, err
	}
	for i := range min(len(f.Entries), len(result.Names)) {
		f.Entries[i].Name = result.Names[i]
	}
	result.Warnings = slices.Concat(f.Warnings, result.Warnings)
	return result, err
}

// CheckSendmail appends to f.Warnings if the first job with MAILTO has no sendmail program.
func (f *File) CheckSendmail() {
	jobs := f.Request.Jobs
	if i := slices.IndexFunc(jobs, func(d *service.DeclaredJob) bool { return d.Spec.MailTo != "" }); i >= 0 {
		if _, err := sendmail.Find(&jobs[i].Spec); err != nil {
			const format = "MAILTO is set, but %v, so no mail will be sent; install one, or use --on-failure or --ping"
			f.Warnings.Add(jobs[i].Line, job.Invalidf(format, err))
		}
	}
}
