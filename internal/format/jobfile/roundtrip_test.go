package jobfile

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/test/proptest"
)

var (
	anyText = rapid.OneOf(rapid.StringN(1, 20, -1), rapid.StringMatching(`["'\\\n\t #=a\x7f\x{9b}]{1,8}`))
	anyName = rapid.StringMatching(`[a-z備é0-9][a-z份._-]{0,8}`)
)

// newValueGenerator returns a generator for the kind of option, so that new options are covered automatically.
func newValueGenerator[T any](option *job.Option[T]) *rapid.Generator[string] {
	samples := map[string][]string{
		"tz": {"UTC", "Asia/Tokyo"}, "date": {"2027-12-24..2027-12-26", "2027-03-01T09:00:00Z..2027-03-01T10:00:00Z"},
		"annual": {"02-29"}, "monthly": {"1,31"}, "weekday": {"FRI-MON"}, "between": {"22:00-06:00:30"},
		"cron": {"0 0 1,15 * * ?"}, "include": {"2027-12-25"}, "left-out": {`2027-12-31 "New Year's Eve" (observance)`},
		"nice": {"-20", "0", "19"}, "ionice": {"idle", "best-effort:0"}, "umask": {"0", "027"}, "memory-limit": {"1M", "1.5GB"},
	}
	switch {
	case samples[option.Name] != nil:
		return rapid.SampledFrom(samples[option.Name])
	case option.Name == "dialect":
		return rapid.SampledFrom([]string{"spring", "quartz"})
	case option.Choices != nil:
		return rapid.SampledFrom(option.Choices)
	case option.Name == "prefix":
		return anyName
	}
	return map[job.Kind]*rapid.Generator[string]{
		job.KindText: anyText, job.KindCommand: anyText.Filter(func(s string) bool { return strings.TrimSpace(s) != "" }),
		job.KindBool:      rapid.Map(rapid.Bool(), strconv.FormatBool),
		job.KindInt:       rapid.Map(rapid.IntRange(1, 1000), strconv.Itoa),
		job.KindFloat:     rapid.Map(rapid.Float64Range(1, 1000), func(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) }),
		job.KindDuration:  rapid.Map(rapid.Int64Range(1e7, 1e16), func(n int64) string { return time.Duration(n).String() }),
		job.KindTime:      rapid.Map(rapid.Int64Range(1e15, 7e18), func(n int64) string { return time.Unix(0, n).UTC().Format(time.RFC3339Nano) }),
		job.KindSize:      rapid.Map(rapid.IntRange(0, 1<<31-1), strconv.Itoa),
		job.KindPath:      rapid.Map(anyText, func(s string) string { return "/" + s }),
		job.KindVariables: rapid.Custom(func(t *rapid.T) string { return anyName.Draw(t, "name") + "=" + rapid.String().Draw(t, "value") }),
	}[option.Kind]
}

func drawOptions[T any](t *rapid.T, options *job.Options[T], target *T, required []string, allowed func(*job.Option[T]) bool) {
	var assignments []job.Assignment
	for _, option := range options.All {
		if slices.Contains(required, option.Name) || allowed(option) && rapid.Bool().Draw(t, "sets "+option.Name) {
			assignments = append(assignments, job.Assignment{Name: option.Name, Value: newValueGenerator(option).Draw(t, option.Name)})
		}
	}
	if err := options.Apply(target, assignments, testContext); err != nil {
		t.Fatal(err)
	}
}

func TestEveryOptionRoundTrips(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		spec := job.NewSpec(anyName.Draw(t, "job"))
		trigger := rapid.SampledFrom([]string{"cron", "every", "fixed-delay", "at", "in", "after"}).Draw(t, "trigger")
		drawOptions(t, job.JobOptions, &spec, []string{trigger, "command", "tz"}, func(o *job.Option[job.Spec]) bool { return !o.Trigger })
		if rapid.Bool().Draw(t, "exact arguments") {
			spec.Command = job.Command{Args: append([]string{anyText.Draw(t, "program")}, rapid.SliceOfN(rapid.String(), 0, 9).Draw(t, "arguments")...)}
		}
		pool := job.NewPool(anyName.Draw(t, "pool"))
		drawOptions(t, job.PoolOptions, &pool, []string{"mode"}, func(*job.Option[job.Pool]) bool { return false })
		drawOptions(t, job.PoolOptions, &pool, nil, func(o *job.Option[job.Pool]) bool { return o.Name != "mode" && pool.HasOption(o.Name) })
		if pool.Validate() != nil {
			pool.Max = 0 // it was below core
		}
		calendar := job.Calendar{Name: anyName.Draw(t, "calendar")}
		drawOptions(t, job.CalendarOptions, &calendar, nil, func(o *job.Option[job.Calendar]) bool { return o.Name != job.TitleOption })
		for _, entry := range calendar.Dates {
			calendar.Titles = append(calendar.Titles, entry+" "+anyName.Draw(t, "title"))
		}

		catalog := job.NewCatalog()
		catalog.Pools[pool.Name], catalog.Calendars[calendar.Name] = pool, calendar
		var w Writer
		w.Catalog(catalog)
		if err := w.Job(&spec); err != nil {
			t.Fatal(err)
		}
		written := w.String()
		if err := toml.Unmarshal([]byte(written), new(map[string]any)); err != nil || text.SanitizeText(written) != strings.ToValidUTF8(written, "") {
			t.Fatalf("not valid TOML (%v), or contains control characters:\n%q", err, written)
		}
		file, problems := Read(written, testContext)
		if problems != nil || !reflect.DeepEqual(file.Jobs[0].Spec, spec) || file.Pools[0].Pool != pool || !reflect.DeepEqual(file.Calendars[0].Calendar, calendar) {
			t.Fatalf("%s\nwas decoded as %+v, %v", written, file, problems)
		}
		editable, _ := WriteJob(&spec)
		if edited, err := ReadJob(editable, testContext); err != nil || !reflect.DeepEqual(edited, spec) {
			t.Fatalf("%s\nwas decoded as %+v, %v", editable, edited, err)
		}
	})
}

func TestWriteRejectsInvalidUTF8(t *testing.T) {
	spec := job.NewSpec("old")
	spec.Command.Line = "cat caf\xe9"
	if _, err := WriteJob(&spec); err == nil || !strings.Contains(err.Error(), "the command of old is not UTF-8") {
		t.Errorf("got %v", err)
	}
}
