package job_test

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
)

var now = parseInstant("2027-03-01T00:00:00Z")

// applyOptions applies options of the form "every=3s" to target.
func applyOptions[T any](table *job.Options[T], target *T, options ...string) error {
	var assignments []job.Assignment
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		assignments = append(assignments, job.Assignment{Name: name, Value: value})
	}
	return table.Apply(target, assignments, job.Context{Now: now.In(time.UTC), Dir: "/srv"})
}

// newCatalog returns a catalog with the calendar c.
func newCatalog(entries ...string) *job.Catalog {
	catalog, calendar := job.NewCatalog(), job.Calendar{Name: "c"}
	must(0, applyOptions(job.CalendarOptions, &calendar, entries...))
	catalog.Calendars["c"] = calendar
	return catalog
}

func resolveSpec(catalog *job.Catalog, options ...string) (*job.Spec, error) {
	spec := job.NewSpec("j")
	spec.TZ, spec.Command.Line = "UTC", "true"
	if err := applyOptions(job.JobOptions, &spec, options...); err != nil {
		return nil, err
	}
	return &spec, spec.Resolve(catalog)
}

func TestResolveRejectsInvalidSpecs(t *testing.T) {
	for options, expected := range map[string]string{
		"pool=default":                                 "no trigger",
		"every=1s|cron=* * * * *":                      "one trigger",
		"every=1s|every=2s":                            "given twice",
		"every=9ms":                                    "limit of 10ms",
		"every=0":                                      "limit of 10ms",
		"fixed-rate=5000":                              "5000ms",
		"fixed-delay=1s|overlap=skip":                  "use --every",
		"cron=@daily|initial-delay=1s":                 "belongs to --every",
		"every=1s|dialect=quartz":                      "belongs to a cron expression",
		"every=1s|start=2028-01-01|end=2027-06-01":     "before --start",
		"every=1d|shift=next":                          "--calendar",
		"fixed-delay=1d|calendar=c|shift=next":         "set times",
		"after=j":                                      "cycle",
		"cron=0 0 9 5C * ?":                            "--calendar",
		"cron=0 15 10 ? * 6#3":                         "--dialect quartz",
		"cron=* * * * MONKEY":                          "MONKEY",
		"every=1s|tz=Europe/Berlinn":                   "no time zone named",
		"every=1s|pool=defaultt":                       `did you mean "default"`,
		"every=1s|calendar=nowhere":                    "sched calendar add",
		"every=1s|overlap=wait":                        "skip, queue, allow, replace",
		"every=1s|count=0":                             "from 1",
		"every=1s|backoff=0.5":                         "from 1 to 1000",
		"every=1s|backoff=NaN":                         "from 1 to 1000",
		"every=1s|retrys=1":                            `did you mean "retries"`,
		"every=1s|command= ":                           "no command",
		"every=1s|command=a\x00":                       "NUL",
		"every=1s|env=NAME":                            "NAME=VALUE",
		"every=1s|env=A B=1":                           "not a variable name",
		"every=1s|dir=~/x":                             "absolute path",
		"every=1s|ping=example.com":                    "http://",
		"every=1s|mailto=a@b\nBcc: c@d":                "control character",
		"every=1s|mailto=a@b,-oX":                      "starts with -",
		"every=1s|group=a b":                           "group name",
		"every=1s|broadcast=true|shards=2":             "keep one",
		"every=1s|command=" + strings.Repeat("x", 7e4): "64 KiB",
	} {
		_, err := resolveSpec(newCatalog(), strings.Split(options, "|")...)
		assertInputError(t, options[:min(len(options), 60)], err, expected)
	}
}

func TestEdits(t *testing.T) {
	for _, c := range []struct{ before, edit, expected string }{
		{"every=1s|initial-delay=5s", "cron=@daily", "cron=@daily dialect=unix"},
		{"every=1s|overlap=allow", "fixed-delay=2s", "fixed-delay=2s"},
		{"cron=@daily|calendar=c|shift=next", "calendar=", "cron=@daily dialect=unix"},
		{"cron=0 0 9 ? * 2|dialect=quartz", "cron=0 0 9 ? * 3", "cron=0 0 9 ? * 3 dialect=quartz"},
		{"cron=0 0 9 ? * 2|dialect=quartz", "cron=0  9 * * 3", "cron=0 9 * * 3 dialect=unix"},
		{"cron=@daily", "cron=@REBOOT", "cron=@reboot"},
		{"every=1s|priority=9|env=A=1", "priority=|env=B=2=3|dir=sub", "every=1s dir=/srv/sub env=A=1, B=2=3"},
	} {
		spec := must(resolveSpec(newCatalog(), strings.Split(c.before, "|")...))
		must(0, applyOptions(job.JobOptions, spec, strings.Split(c.edit, "|")...))
		must(0, spec.Resolve(newCatalog()))
		var got []string
		for _, option := range job.JobOptions.ListNonDefault(spec) {
			if option.Name != "tz" && option.Name != "command" {
				got = append(got, option.Name+"="+option.Text(spec))
			}
		}
		if strings.Join(got, " ") != c.expected {
			t.Errorf("%s, then %s: got %q, expected %s", c.before, c.edit, got, c.expected)
		}
	}
}

func TestEditRejectsNewlyAmbiguousSpringExpression(t *testing.T) {
	spec := must(resolveSpec(newCatalog(), "cron=0 0 9 * * ?"))
	must(0, applyOptions(job.JobOptions, spec, "cron=0 0 9 ? * 2"))
	assertInputError(t, spec.Cron, spec.Resolve(newCatalog()), "ambiguous")
}

func TestTimesAreReadInTheJobsZone(t *testing.T) {
	if spec := must(resolveSpec(newCatalog(), "at=2027-06-01 09:00", "tz=Asia/Tokyo")); spec.At != parseInstant("2027-06-01T00:00:00Z") {
		t.Errorf("got %v", spec.At.Time())
	}
}

// A field that no option declares would be lost by export, edit and diff.
func TestEveryFieldOfASpecHasAnOption(t *testing.T) {
	for field := range reflect.TypeFor[job.Spec]().Fields() {
		changed, unfiltered := job.NewSpec("j"), job.NewSpec("j")
		switch value := reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index); value.Kind() {
		case reflect.String:
			value.SetString("x")
		case reflect.Bool:
			value.SetBool(true)
		case reflect.Float64:
			value.SetFloat(3)
		case reflect.Map:
			changed.Env = map[string]string{"A": "b"}
		case reflect.Struct:
			if field.Name == "IONice" {
				changed.IONice.Class = job.IOIdle
			} else {
				changed.Command.Line = "x"
			}
		case reflect.Pointer:
			value.Set(reflect.New(field.Type.Elem()))
		case reflect.Uint8:
			value.SetUint(1)
		default:
			value.SetInt(77)
		}
		if differing := job.JobOptions.ListDiffering(&unfiltered, &changed); len(differing) != 1 && field.Name != "Name" {
			t.Errorf("%s shows in %d options", field.Name, len(differing))
		}
	}
}

func TestADiffMasksVariables(t *testing.T) {
	before := must(resolveSpec(newCatalog(), "every=1s", "env=KEPT=1", "env=TOKEN=old"))
	after := before.Clone()
	must(0, applyOptions(job.JobOptions, &after, "env=TOKEN=new"))
	if got := fmt.Sprint(job.JobOptions.Diff(before, &after), before.Env["TOKEN"]); got != "[{env TOKEN=**** TOKEN=****}]old" {
		t.Error(got)
	}
}

func TestDescribe(t *testing.T) {
	for options, expected := range map[string]string{
		"every=1h":                           "Every hour",
		"every=90m|count=3|jitter=1s":        "Every 1 hour 30 minutes, 3 times, up to 1 second late",
		"fixed-delay=30s|until-success=1":    "30 seconds after each run ends, until it succeeds",
		"at=2027-06-01 09:00":                "Once, at 2027-06-01 09:00",
		"after=b|calendar=c":                 "When b succeeds, except when the calendar c excludes it",
		"cron=0 9 * * *|end=2028-01-01":      "At 09:00 every day, until 2028-01-01 00:00",
		"every=1d|calendar=c|shift=previous": "Every day, moved to the previous day that the calendar c allows",
	} {
		if got := must(resolveSpec(newCatalog(), strings.Split(options, "|")...)).Describe(); got != expected {
			t.Errorf("%s: got %q, expected %q", options, got, expected)
		}
	}
}

func TestPools(t *testing.T) {
	for edits, expected := range map[string]string{
		"mode=single":                      "1 worker",
		"mode=fixed":                       fmt.Sprint(2*runtime.NumCPU(), " workers"),
		"mode=async":                       "up to 1024 workers",
		"mode=elastic":                     "core 8, queue 100, max 8, then abort",
		"mode=elastic|core=2|max=4>core=3": "core 3, queue 100, max 4, then abort",
		"mode=elastic|max=9>mode=async":    "up to 1024 workers",
		"size=3":                           "error: needs --mode",
		"mode=single>size=3":               "error: give --mode fixed",
		"mode=elastic|max=4":               "error: below --core 8",
		"mode=elastic|core=0":              "error: --max 1",
		"mode=elastic|queue=100001":        "error: to 100000",
		"mode=single|prefix=a/":            "error: prefix name",
	} {
		pool, err := job.NewPool("p"), error(nil)
		for edit := range strings.SplitSeq(edits, ">") {
			if err = applyOptions(job.PoolOptions, &pool, strings.Split(edit, "|")...); err == nil {
				err = pool.Validate()
			}
		}
		if errorText, expectsError := strings.CutPrefix(expected, "error: "); expectsError {
			assertInputError(t, edits, err, errorText)
		} else if got := pool.Describe(); got != expected || err != nil {
			t.Errorf("%s: got %q, %v; expected %q", edits, got, err, expected)
		}
	}
}

func TestHasWorkerNameConflict(t *testing.T) {
	for prefixes, shared := range map[[2]string]bool{{"w", "w"}: true, {"w", "w1"}: true, {"w", "w0"}: false, {"w", "x"}: false, {"", "a-"}: true} {
		a, b := job.Pool{Name: "a", Prefix: prefixes[0]}, job.Pool{Name: "b", Prefix: prefixes[1]}
		if a.HasWorkerNameConflict(&b) != shared || b.HasWorkerNameConflict(&a) != shared {
			t.Errorf("%q: expected shared %v", prefixes, shared)
		}
	}
}
