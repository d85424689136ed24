package crontab

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/format/inputfile"
	"github.com/sched/sched/internal/job"
)

func listSamples(t testing.TB) []string {
	paths, err := filepath.Glob("testdata/*.crontab")
	if err != nil || len(paths) == 0 {
		t.Fatal("no samples", err)
	}
	return paths
}

func TestSamples(t *testing.T) {
	for _, path := range listSamples(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var expected struct {
				System    bool
				ErrorLine int `json:"error_line"`
				Jobs      []*Entry
			}
			expectedJSON, _ := os.ReadFile(strings.TrimSuffix(path, "crontab") + "expected.json")
			text, _ := inputfile.Read(path, nil)
			if err := json.Unmarshal(expectedJSON, &expected); err != nil {
				t.Fatal(err)
			}
			table, problems := Parse(text, Options{System: expected.System})
			if expected.ErrorLine != 0 {
				if table != nil || problems[0].Line != expected.ErrorLine {
					t.Fatalf("got %v; expected an error at line %d", problems, expected.ErrorLine)
				}
				return
			}
			if problems != nil || len(table.Entries) != len(expected.Jobs) {
				t.Fatalf("got %v, %v; expected %d jobs", table, problems, len(expected.Jobs))
			}
			for i, e := range table.Entries {
				got := &Entry{Line: e.Line, Schedule: e.Schedule, Command: e.Command, Stdin: e.Stdin, User: e.User, TZ: e.TZ, Env: e.Env}
				if !reflect.DeepEqual(got, expected.Jobs[i]) {
					t.Errorf("got %+v; expected %+v", got, expected.Jobs[i])
				}
			}
		})
	}
}

func parseLastEntry(t *testing.T, text string) (*Entry, string) {
	t.Helper()
	table, problems := Parse(text, Options{})
	if problems != nil {
		t.Fatalf("%q: %v", text, problems)
	}
	return table.Entries[len(table.Entries)-1], fmt.Sprint(table.Warnings)
}

func TestBadLines(t *testing.T) {
	for line, expected := range map[string]string{
		"* * * * *":                   "no command",
		"* * * * * %input":            "no command",
		"* * * /bin/x":                "too short",
		"* * * * /bin/x now":          "day of week",
		"0 30 2 * * ? /bin/x":         `"?" reads as one more`,
		"0 0 9 * * MON-FRI /bin/x":    `"MON-FRI" reads as one more`,
		"0 0 9 * * 0 /bin/x":          `"0" reads as one more`,
		"0 9 * * * 2027 /bin/x":       `"2027" reads as one more`,
		"@often /bin/x":               "@often",
		"9~3 * * * * /bin/x":          "not a valid random range",
		"0 0 1C * * /bin/x":           "needs a calendar",
		"export A=b":                  "no export",
		"=b":                          "no name",
		`A="b" # note`:                "closing quote",
		"CRON_TZ=Mars/Olympus":        "no time zone",
		"RANDOM_DELAY=-1":             "minutes",
		"0 0 * * * root /bin/x":       "--system",
		"0 0 * * * deploy cd /a && b": "--system",
		"@daily -x /bin/x":            "neither a command nor an option",
		"0\x00":                       "NUL",
	} {
		table, problems := Parse("@daily /bin/x\n"+line+"\n61 * * * * /bin/x\n", Options{})
		if table != nil || len(problems) != 2 || problems[0].Line != 2 || problems[1].Line != 3 || !strings.Contains(problems[0].Message, expected) {
			t.Errorf("%q gives %v; expected %q, and the next line too", line, problems, expected)
		}
	}
	if _, problems := Parse("@daily /bin/x now", Options{System: true}); !strings.Contains(fmt.Sprint(problems), "leave out --system") {
		t.Errorf("a user's table with --system gives %v", problems)
	}
}

func TestLineContinuationError(t *testing.T) {
	_, problems := Parse("@daily /bin/x \\\n  --more\n", Options{})
	if len(problems) != 1 || !strings.HasPrefix(problems[0].String(), "line 2: a backslash does not continue") {
		t.Errorf("got %v", problems)
	}
}

func TestUserColumnIsDetected(t *testing.T) {
	for commands, hasUsers := range map[string]bool{
		"root /opt/x":                                true,
		"/opt/x|www-data ./cron":                     true,
		"no-such-user /opt/app/bin/x":                true,
		"no-such-user /srv/x.py":                     true,
		"no-such-user php8.2 artisan|someone report": true,
		"/opt/x|no-such-user [ -x /a ] && /a":        true,
		"no-such-tool /srv/data":                     false,
		"no-such-tool sync a b":                      false,
		"no-such-tool -c /opt/bin/x":                 false,
		"no-such-tool /opt/bin/x|/opt/y":             false,
		"php7.4 /srv/x.php":                          false,
		"cat /opt/bin/x":                             false,
	} {
		_, problems := Parse("@daily "+strings.ReplaceAll(commands, "|", "\n@daily "), Options{})
		if hasUsers && !strings.Contains(fmt.Sprint(problems), "--system") || !hasUsers && problems != nil {
			t.Errorf("%q gives %v", commands, problems)
		}
	}
}

func TestUserNameIsNotAScheduleField(t *testing.T) {
	for name, isField := range map[string]bool{"*": true, "1": true, "mon-fri": true, "SUN": true, "sun": false, "webSUN": false, "svc-1": false} {
		_, problems := Parse("0 0 9 * * "+name+" root /bin/x", Options{System: true})
		if isField && !strings.Contains(fmt.Sprint(problems), "one more schedule field") || !isField && problems != nil {
			t.Errorf("%q gives %v", name, problems)
		}
	}
}

func TestWarnings(t *testing.T) {
	for line, expected := range map[string]string{
		"0 23-7/2 * * * /bin/x":                  "23-7 wraps",
		"0 0 * * fri-mon /bin/x":                 "fri-mon wraps",
		"0 0 L * * /bin/x":                       "cron would have rejected",
		"0 0 * * fri#3 /bin/x":                   "cron would have rejected",
		"0 0 31 2 * /bin/x":                      "paused",
		"CRON_TZ=UTC\n@daily /bin/x":             "Debian",
		"@daily /bin/x $(date +%F)":              `write \%`,
		"@daily no-such-program /srv":            "no program",
		"@daily -n /bin/x":                       "-n",
		"@daily /bin/x\u00a0now":                 "no-break space",
		"TZ=UTC 0 2 * * * /bin/y\n@daily /bin/x": "makes no job",
		"IDS=1 2 3 4 5 6 7\n@daily /bin/x":       "[]",
		"*/5 1-5 * jan 5-7 cat%hi":               "[]",
	} {
		if _, warnings := parseLastEntry(t, line); !strings.Contains(warnings, expected) {
			t.Errorf("%q warns %s; expected %s", line, warnings, expected)
		}
	}
}

func TestNames(t *testing.T) {
	for command, expected := range map[string]string{
		"/opt/bin/backup.sh --full > /dev/null 2>&1":         "backup",
		"cd /srv && MODE=x ./bin/poll | logger":              "poll",
		"[ -x /usr/bin/trim ] && nice -n 10 /usr/bin/trim":   "trim",
		"flock -n /tmp/a.lock timeout 5m python3 -u sync.py": "sync",
		"if [ -d /a ]; then sudo -u app /a/warm; fi":         "warm",
		"/usr/bin/php8.2 /srv/artisan queue":                 "artisan",
		"sleep 20":                                           "sleep",
		"/srv/报告":                                            "报告",
		"/srv/.$(x)":                                         "x",
		": > /var/file":                                      "job",
	} {
		if got := programName(command); got != expected {
			t.Errorf("%q is named %q; expected %q", command, got, expected)
		}
	}
}

func TestDescriptions(t *testing.T) {
	for previousLine, expected := range map[string]string{
		"# Rotate the\n## logs\n":                        "Rotate the logs",
		"# far away\n\n":                                 "",
		"# Edit this file\n# m h  dom mon dow command\n": "",
		"# old\n#0 1 * * * /bin/old\n# new\n":            "new",
		"# first\n@daily /bin/first\n":                   "",
	} {
		if e, _ := parseLastEntry(t, previousLine+"@daily /bin/x"); e.Description != expected {
			t.Errorf("%q gives %q; expected %q", previousLine, e.Description, expected)
		}
	}
}

func TestRandomValuesAreStableAndInRange(t *testing.T) {
	values := map[string]bool{}
	for i := range 200 {
		line := fmt.Sprintf("10~12 0 * * mon~tue /bin/x %d", i)
		e, _ := parseLastEntry(t, line)
		moved, _ := parseLastEntry(t, "A=1\n\n"+line)
		values[e.cron] = true
		if moved.cron != e.cron || e.Schedule != "10~12 0 * * mon~tue" {
			t.Fatalf("%s gives %s, then %s", e.Schedule, e.cron, moved.cron)
		}
		var minute, weekday int
		if _, err := fmt.Sscanf(e.cron, "%d 0 * * %d", &minute, &weekday); err != nil || minute < 10 || minute > 12 || weekday < 1 || weekday > 2 {
			t.Fatalf("picked %s", e.cron)
		}
	}
	if len(values) < 3 {
		t.Errorf("too few distinct values: %v", values)
	}
}

func TestSpec(t *testing.T) {
	e, _ := parseLastEntry(t, "SHELL=/bin/bash\nPATH=/opt\nMAILTO=ops\nRANDOM_DELAY=5\nLOGNAME=x\n\ufeff-@daily -q /bin/x a\\\\%b\\\\%c\n")
	expected := job.NewSpec("x")
	expected.Cron, expected.TZ, expected.Jitter, expected.Overlap, expected.Misfire = "@daily", "Asia/Tokyo", 5*time.Minute, job.OverlapAllow, job.MisfireSkip
	expected.Command.Line, expected.Stdin, expected.Shell, expected.Path, expected.MailTo = `/bin/x a\\`, "b\\%c\n", "/bin/bash", "/opt", "ops"
	expected.Env = map[string]string{"MAILTO": "ops", "RANDOM_DELAY": "5"}
	if got := e.Spec("Asia/Tokyo"); !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v\nexpected %+v", got, expected)
	}
}

func FuzzParse(f *testing.F) {
	for _, path := range listSamples(f) {
		text, _ := inputfile.Read(path, nil)
		f.Add(text, strings.Contains(path, "system"))
	}
	f.Add("~ 1~5/2 * * fri-mon x", false)
	f.Fuzz(func(t *testing.T, text string, system bool) {
		table, problems := Parse(text, Options{System: system})
		if (table == nil) == (problems == nil) {
			t.Fatalf("got both or neither of %v and %v", table, problems)
		}
		if table == nil {
			return
		}
		var specs []*job.Spec
		for _, e := range table.Entries {
			spec := e.Spec("UTC")
			if err := spec.ResolveTrigger(job.NewCatalog()); err != nil || job.CheckName("job", e.Name) != nil {
				t.Fatalf("line %d, named %q, makes no job: %v", e.Line, e.Name, err)
			}
			if e.Stdin != "" && !strings.HasSuffix(e.Stdin, "\n") {
				t.Fatalf("the input %q has no last newline", e.Stdin)
			}
			specs = append(specs, &spec)
		}
		Write(specs, Machine{Zone: "UTC", User: "root"})
	})
}
