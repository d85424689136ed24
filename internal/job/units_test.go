package job_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
)

const day = 24 * time.Hour

// assertInputError fails the test unless err is an InputError whose message contains text.
func assertInputError(t *testing.T, label any, err error, text string) {
	t.Helper()
	if input, ok := errors.AsType[*job.InputError](err); !ok || !strings.Contains(input.Message, text) {
		t.Errorf("%v: got %v, expected an InputError with %q", label, err, text)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parseInstant(text string) job.Instant {
	return job.InstantOf(must(time.Parse(time.RFC3339, text)))
}

func TestParseDuration(t *testing.T) {
	for text, expected := range map[string]time.Duration{
		"0": 0, "500ms": 500 * time.Millisecond, "90s": 90 * time.Second, "1h30m": 90 * time.Minute, "2d": 2 * day,
		"1w": 7 * day, "1.5d": 36 * time.Hour, " 1d 12h ": 36 * time.Hour, "250µs": 250 * time.Microsecond,
	} {
		if got, err := job.ParseDuration(text); got != expected || err != nil {
			t.Errorf("%q: got %v, %v; expected %v", text, got, err, expected)
		}
	}
	for text, expected := range map[string]string{
		"5000": "5000ms", "1.5": "no unit", "-5s": "negative", "1h-5m": "not a duration", "": "not a duration", "1h30": "not a duration",
		"5M": "not a duration", "1y": "not a duration", "s": "not a duration", "5300w": "100 years", "99999999999999h": "100 years",
		"1.2.3": "not a duration", ".": "not a duration",
	} {
		_, err := job.ParseDuration(text)
		assertInputError(t, text, err, expected)
	}
}

func TestDurationsAndSizesRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		d := time.Duration(random.Int64N(int64(job.MaxDuration)) >> random.IntN(60))
		if got, err := job.ParseDuration(job.FormatDuration(d)); got != d || err != nil {
			t.Fatalf("%d is written %s and read %d, %v", d, job.FormatDuration(d), got, err)
		}
		size := job.Size(random.Int64N(1<<12) << random.IntN(40))
		if got, err := job.ParseSize(size.String()); got != size || err != nil {
			t.Fatalf("%d is written %s and read %d, %v", size, size, got, err)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, expected := range map[string]job.Size{"4096": 4096, "64K": 64 << 10, "1.5 MiB": 3 << 19, "2gb": 2e9, "0": 0} {
		if got, err := job.ParseSize(text); got != expected || err != nil {
			t.Errorf("%q: got %v, %v; expected %v", text, got, err, expected)
		}
	}
	for _, text := range []string{"", "-1", "1X", "MiB", "1e3", "99999999T"} {
		_, err := job.ParseSize(text)
		assertInputError(t, text, err, "not a size")
	}
}

func TestParseTime(t *testing.T) {
	// Clocks go forward the next night, and back on 7 November.
	now := parseInstant("2027-03-13T12:00:00-05:00").In(must(job.LoadZone("America/New_York")))
	for _, c := range []struct {
		text      string
		direction job.Direction
		expected  string
	}{
		{"2027-03-01T09:00:00.25+01:00", job.Future, "2027-03-01T08:00:00.25Z"},
		{"2027-03-01t09:00z", job.Future, "2027-03-01T09:00:00Z"},
		{"2027-03-01  09:00", job.Future, "2027-03-01T09:00:00-05:00"},
		{"2027-07-01", job.Future, "2027-07-01T00:00:00-04:00"},
		{"9:00", job.Future, "2027-03-14T09:00:00-04:00"},
		{"09:00", job.Past, "2027-03-13T09:00:00-05:00"},
		{"13:00:30", job.Future, "2027-03-13T13:00:30-05:00"},
		{"13:00", job.Past, "2027-03-12T13:00:00-05:00"},
		{"12:00", job.Future, "2027-03-14T12:00:00-04:00"},
		{"12:00", job.Past, "2027-03-13T12:00:00-05:00"},
		{"Tomorrow 09:00", job.Past, "2027-03-14T09:00:00-04:00"},
		{"yesterday", job.Future, "2027-03-12T00:00:00-05:00"},
		{"now", job.Future, "2027-03-13T12:00:00-05:00"},
		{"tomorrow 02:30", job.Future, "2027-03-14T03:00:00-04:00"},
		{"2027-11-07 01:30", job.Future, "2027-11-07T01:30:00-04:00"},
	} {
		if got, err := job.ParseTime(c.text, now, c.direction); got != parseInstant(c.expected) || err != nil {
			t.Errorf("%q: got %v, %v; expected %s", c.text, got.In(now.Location()), err, c.expected)
		}
	}
	for text, expected := range map[string]string{
		"": "not a time", "25:00": "not a time", "2027-02-30 09:00": "not a time", "tomorrow noon": "not a time", "03/01/2027": "not a time",
		"1969-12-31T00:00:00Z": "out of range", "2200-01-02": "out of range", "9999-01-01": "out of range",
	} {
		_, err := job.ParseTime(text, now, job.Future)
		assertInputError(t, text, err, expected)
	}
}

func TestRunJSONRoundTrip(t *testing.T) {
	run := job.Run{ID: 7, Status: job.Queued, Due: parseInstant("2027-03-01T09:00:00Z"), ExitCode: job.NoExit, Wait: job.Seconds(1500 * time.Millisecond)}
	data := must(json.Marshal(run))
	for _, expected := range []string{`"started":null`, `"exit_code":null`, `"wait_seconds":1.5`, `:00.000000000`} {
		if !strings.Contains(string(data), expected) {
			t.Errorf("%s lacks %s", data, expected)
		}
	}
	var decoded job.Run
	if err := json.Unmarshal(data, &decoded); err != nil || decoded.Due != run.Due || decoded.Started != 0 || decoded.ExitCode != job.NoExit || decoded.Wait != run.Wait {
		t.Errorf("read back %+v, %v", decoded, err)
	}
}

func TestCheckName(t *testing.T) {
	for _, name := range []string{"a", "db.backup-2_x", "_x", "备份", "हिन्दी", strings.Repeat("x", job.MaxName)} {
		if err := job.CheckName("job", name); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
	for name, expected := range map[string]string{
		"": "needs a name", "-x": "may not start", "..": "may not start", "a b": "contains", "a/b": "contains", "a\x1b": "contains",
		"\xff": "contains", "\u0301a": "contains", strings.Repeat("备", 43): "limit is 128",
	} {
		assertInputError(t, name, job.CheckName("job", name), expected)
	}
}

func TestClosestMatch(t *testing.T) {
	known := []string{"backup", "db-backup-nightly", "report", "a", "home", "json", "备份", "每日报告"}
	for name, expected := range map[string]string{
		"bakcup": "backup", "BACKUP": "backup", "bkup": "backup", "backup22": "backup", "jsno": "json", "A": "a", "nightly": "db-backup-nightly",
		"备分": "备份", "报告": "每日报告", "任务": "", "deploy": "", "b": "", "5a": "", "name": "",
	} {
		if got := job.ClosestMatch(name, known); got != expected {
			t.Errorf("%q: got %q, expected %q", name, got, expected)
		}
	}
}

func TestLocalZone(t *testing.T) {
	for tz, expected := range map[string]string{
		"": "UTC", "Asia/Tokyo": "Asia/Tokyo", ":Europe/Berlin": "Europe/Berlin",
		"UTC0": "UTC", "UTC+0": "UTC", "CST-8": "Etc/GMT-8", "JST-09:00": "Etc/GMT-9", "<-03>3": "Etc/GMT+3", "EST5EDT": "EST5EDT",
	} {
		t.Setenv("TZ", tz)
		if got, err := job.LocalZone(); got != expected || err != nil {
			t.Errorf("TZ=%s: got %q, %v; expected %q", tz, got, err, expected)
		}
	}
	for _, tz := range []string{"Mars/Olympus", "XXX-20"} {
		t.Setenv("TZ", tz)
		_, err := job.LocalZone()
		assertInputError(t, tz, err, "TZ: no time zone named")
	}
}

func TestParseTimeAcceptsTheEpoch(t *testing.T) {
	for text, direction := range map[string]job.Direction{"1970-01-01T00:00:00Z": job.Future, "1900-01-01": job.Past} {
		if at, err := job.ParseTime(text, time.Now(), direction); at != 1 || err != nil {
			t.Errorf("%s: got %d, %v; expected the first instant", text, at, err)
		}
	}
}

func TestSpacesNeverJoinDigitsOrUnits(t *testing.T) {
	for _, text := range []string{"1 30m", "1h 3 0m", "1 m s", "1. 5h", "1 .5h", "1 5", "1 000ms", "1\u00a030m"} {
		_, err := job.ParseDuration(text)
		assertInputError(t, text, err, "not a duration")
	}
	for _, text := range []string{"1h 30m", " 90 m ", "1 h\t30 m"} {
		if actual, err := job.ParseDuration(text); actual != 90*time.Minute || err != nil {
			t.Errorf("%q: got %v, %v; expected 1h30m", text, actual, err)
		}
	}
	for _, text := range []string{"1 30M", "1 K B", "1.000", "0.5", "1.5B", "0.0001K", "1,5G"} {
		_, err := job.ParseSize(text)
		assertInputError(t, text, err, "write 4096")
	}
	for _, text := range []string{"0 9:00", "2027-03-0 1", "tomorrow 1 2:00"} {
		_, err := job.ParseTime(text, time.Now(), job.Future)
		assertInputError(t, text, err, "not a time")
	}
	assertInputError(t, "between", applyOptions(job.CalendarOptions, &job.Calendar{}, "between=1 2:00-13:00"), "not a time range")
}
