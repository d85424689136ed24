package jobfile

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
)

var testContext = job.Context{Now: time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC), Dir: "/srv/app"}

func TestEquivalentTOMLForms(t *testing.T) {
	expected := job.NewSpec("db.backup")
	expected.Every, expected.Retries, expected.TZ, expected.Dir = time.Hour, 1000, "Asia/Tokyo", "/srv/app/data"
	expected.Start = job.InstantOf(time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC))
	expected.Command.Args, expected.Env = []string{"pg_dump"}, map[string]string{"PORT": "5432", "EMPTY": ""}
	const keys = `start = 2027-03-01T09:00:00|tz = "Asia/Tokyo"|fixed-rate = '1h'|retries = 1_000|dir = "data"|command = ["pg_dump"]|`
	lines := strings.ReplaceAll(keys, "|", "\n")
	for _, text := range []string{
		"[jobs.'db.backup']\n" + lines + `env = {PORT = 5432, EMPTY = ""}`,
		"[jobs.'db.backup']\n" + lines + `env = ["PORT=5432", "EMPTY="]`,
		"[jobs.'db.backup'.env]\r\nPORT = '5432' # note\r\nEMPTY = ''\r\n[jobs.'db.backup']\r\n" + strings.ReplaceAll(keys, "|", "\r\n"),
		"[jobs]\n'db.backup' = {" + strings.ReplaceAll(keys, "|", ", ") + `env.PORT = 5432, env.EMPTY = ""}`,
	} {
		if file, problems := Read(text, testContext); problems != nil || !reflect.DeepEqual(file.Jobs[0].Spec, expected) {
			t.Errorf("%s\ngives %+v, %v", text, file, problems)
		}
	}
}

func TestErrorsReportLineNumbers(t *testing.T) {
	const start = "# jobs\n[jobs.a]\ncommand = 'true'\nevery = '1h'\n"
	for rest, expected := range map[string]string{
		"time_out = '1h'":                       `line 5: job a: unknown key "time_out"; did you mean "timeout"?`,
		"\ntimeout = 30":                        `line 6: job a: timeout: "30" has no unit`,
		"fixed-rate = '2h'":                     "line 5: job a: every is given twice",
		"cron = '@daily'":                       "line 5: job a: a job has one trigger",
		"env.A = 1\nenv.A = 2":                  "line 6: job a: the variable A is given twice",
		"user = ['a']":                          "line 5: job a: user takes one value",
		"user = true":                           "line 5: job a: user is not a boolean option",
		"timeout = {a = 1}":                     "line 5: job a: timeout takes a value, not a table",
		"start = '09:00'":                       "line 5: job a: start is relative",
		"[jobs.a]":                              "line 5: job a: already defined at line 2",
		"[jobs.b]\ncommand = 'x'\nin = '1h'":    "line 7: job b: in is relative",
		"[jobs.b]\nevery = '1h'":                "line 5: job b: there is no command",
		"[jobs.b]\ncommand = 'x'":               "line 5: job b: there is no trigger",
		"[jobs.db.backup]\nevery = '1h'":        `[jobs."db.backup"]`,
		"[jobs.'a b']":                          `line 5: the job name "a b"`,
		"[job.b]\nevery = '1h'":                 `line 5: unknown key "job"; did you mean "jobs"?`,
		"[[jobs]]\nname = 'b'":                  "line 5: [[jobs]] makes a list",
		"[pools]\nio = 4":                       "line 6: pool io: pools.io is not a table",
		"[pools.io]\nmode = 'single'\nsize = 2": "line 7: pool io: --size",
		"[calendars.c]\ndate = [2027-02-30]":    "line 6: calendar c: date:",
		"[calendars.c]\nics = 'none.ics'":       "line 6: calendar c: cannot read /srv/app/none.ics",
		"\n\ntimeout = 1h\n":                    "line 7: not valid TOML",
		"user = “app”":                          "line 5: not valid TOML: unexpected U+201C '“'",
		"user =\u00a0'app'":                     "line 5: not valid TOML: unexpected U+00A0",
		`stdin = "\d"`:                          "'single quotes'",
		"cron = * * * * *":                      "put text in quotes",
		"user = 'open":                          "line 5: not valid TOML",
		"user = " + strings.Repeat("[", 10<<20): "line 5: not valid TOML",
	} {
		if file, problems := Read(start+rest, testContext); file != nil || len(problems) != 1 || !strings.Contains(problems[0].String(), expected) {
			t.Errorf("%.50q gives %v; expected %s", rest, problems, expected)
		}
	}
}

func TestCalendarFromICS(t *testing.T) {
	ctx := job.Context{Now: testContext.Now, Dir: t.TempDir()}
	const events = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20271224\nEND:VEVENT\nEND:VCALENDAR\n"
	if err := os.WriteFile(filepath.Join(ctx.Dir, "off.ics"), []byte(events), 0o600); err != nil {
		t.Fatal(err)
	}
	file, problems := Read("[calendars.off]\nics = 'off.ics'\ndate = 2027-05-01", ctx)
	if problems != nil || !slices.Equal(file.Calendars[0].Calendar.Dates, []string{"2027-05-01", "2027-12-24"}) {
		t.Errorf("got %+v, %v", file, problems)
	}
}

func TestReadJobAcceptsRelativeTimes(t *testing.T) {
	spec, err := ReadJob("[jobs.a]\ncommand = 'true'\nin = '1h'", testContext)
	if err != nil || spec.At != job.InstantOf(testContext.Now.Add(time.Hour)) {
		t.Errorf("got %v, %v", spec.At, err)
	}
	if _, err := ReadJob("# nothing", testContext); err == nil {
		t.Error("an emptied file was accepted as a job")
	}
}
