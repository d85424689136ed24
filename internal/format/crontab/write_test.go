package crontab

import (
	"slices"
	"strings"
	"testing"

	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/job"
)

var machine = Machine{Zone: "UTC", User: "root"}

func collectSpecs(table *Table) (specs []*job.Spec, behaviours []string) {
	for _, e := range table.Entries {
		spec := e.Spec(machine.Zone)
		_ = spec.ResolveTrigger(job.NewCatalog()) // only sets the dialect
		specs = append(specs, &spec)
		behaviours = append(behaviours, strings.Join([]string{
			spec.Cron, spec.TZ, spec.User, strings.TrimSpace(spec.Command.Line), spec.Stdin, spec.Shell, spec.MailTo, spec.Env["STAGE"], spec.Env["PADDED"],
		}, "|"))
	}
	slices.Sort(behaviours)
	return specs, behaviours
}

func TestSamplesRoundTrip(t *testing.T) {
	for _, path := range listSamples(t) {
		text, _ := inputfile.Read(path, nil)
		options := Options{System: strings.Contains(path, "system")}
		table, problems := Parse(text, options)
		if problems != nil {
			continue
		}
		specs, expected := collectSpecs(table)
		written, losses := Write(specs, machine)
		if table, problems = Parse(written, options); problems != nil || losses != nil {
			t.Fatalf("%s: %v, %v\n%s", path, problems, losses, written)
		}
		if _, got := collectSpecs(table); !slices.Equal(got, expected) {
			t.Errorf("%s was decoded as\n%q\nexpected\n%q", path, got, expected)
		}
	}
}

func TestWriteReportsLostOptions(t *testing.T) {
	var specs []*job.Spec
	for _, options := range []string{
		"a|cron=0 30 2 ? * MON|command=date +%F|dir=/srv/my app|env=ONLY=a b|timeout=1h",
		"b|cron=0 22-1 * * FRI-SUN|command=night|tz=Asia/Tokyo|env=B=2|paused=true",
		"c|every=5m|command=poll", "d|cron=*/5 * * * * *|command=blink", "e|cron=0 0 L * *|command=close", "f|cron=@daily|command=a\nb",
	} {
		parts := strings.Split(options, "|")
		spec := job.NewSpec(parts[0])
		spec.TZ, spec.Overlap = "UTC", job.OverlapAllow
		var assignments []job.Assignment
		for _, part := range parts[1:] {
			name, value, _ := strings.Cut(part, "=")
			assignments = append(assignments, job.Assignment{Name: name, Value: value})
		}
		if err := job.JobOptions.Apply(&spec, assignments, job.Context{}); err != nil || spec.Resolve(job.NewCatalog()) != nil {
			t.Fatal(options, err)
		}
		specs = append(specs, &spec)
	}
	written, losses := Write(specs, machine)
	for _, expected := range []string{
		"\n30 2 * * MON export 'ONLY=a b'; cd '/srv/my app' || exit; date +\\%F\n", "# a loses --timeout\n",
		"\nB=2\nCRON_TZ=Asia/Tokyo\n# b\n# 0 0,1,22,23 * * 0,5,6 night\n",
		"# c is left out", "# d is left out", "# e is left out", "# f is left out",
	} {
		if !strings.Contains(written, expected) || len(losses) != 5 {
			t.Errorf("no %q, or not 5 losses, in:\n%s", expected, written)
		}
	}
}
