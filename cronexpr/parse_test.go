package cronexpr

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode"
)

func TestSyntaxErrors(t *testing.T) {
	for _, c := range []struct {
		dialect              Dialect
		expr, message, caret string
	}{
		{Auto, "61 * * * *", "minute field: 61 is out of range; use 0-59", "61 * * * *\n^^"},
		{Auto, "0 9 * * MONKEY", `day of week field: unknown name "MONKEY"; use 0-7 (0 and 7 are Sunday) or SUN-SAT`, "0 9 * * MONKEY\n        ^^^^^^"},
		{Auto, "0  */0 * * *", `hour field: bad step in "*/0"`, "0 */0 * * *\n  ^^^"},
		{Auto, "０ ９ ＊ ＊ 周一", `cannot read "周一"`, "0 9 * * 周一\n        ^^^^"},
		{Auto, "周 一 * * * * * x", "found 8 fields", "周 一 * * * * * x\n                ^"},
		{Auto, "0 9\x1b[2J * * *", `unexpected "\x1b[2J"`, "0 9\\x1b[2J * * *\n  ^^^^^^^^"},
		{Auto, "0 9 * *", "found 4 fields; write 5", "0 9 * *\n       ^"},
		{Auto, "0 9, 17 * * *", "the space next to it", "0 9, 17 * * *\n  ^^"},
		{Auto, "@daily now", "a macro stands alone", "@daily now\n       ^^^"},
		{Auto, " \t", "no fields", ""},
		{Auto, strings.Repeat("1,", 2048) + "1 * * * *", "limit is 4 KiB", ""},
		{Auto, strings.Repeat("1,", 1000) + "77 * * * *", "77 is out", "..." + strings.Repeat("1,", 30) + "77 * * * *\n" + strings.Repeat(" ", 63) + "^^"},
		{Auto, "@reboot", "not a time schedule", "@reboot\n^^^^^^^"},
		{Auto, "@every 5m", "is an interval", "@every 5m\n^^^^^^"},
		{Auto, "CRON_TZ=UTC 0 1 * * *", "remove CRON_TZ=UTC and give the zone separately", "CRON_TZ=UTC 0 1 * * *\n^^^^^^^^^^^"},
		{Unix, "TZ=UTC @daily", "give the zone separately", "TZ=UTC @daily\n^^^^^^"},
		{Auto, "H/15 * * * *", "use jitter", "H/15 * * * *\n^^^^"},
		{Auto, "0 1~5 * * *", "use jitter", "0 1~5 * * *\n  ^^^"},
		{Auto, "0 0 1 1 * 2030", "put the seconds first: 0 0 0 1 1 * 2030", "0 0 1 1 * 2030\n          ^^^^"},
		{Auto, "0 0 * * * /bin/x", "looks like a command", "0 0 * * * /bin/x\n          ^^^^^^"},
		{Auto, "@dialy", "unknown macro", "@dialy\n^^^^^^"},
		{Auto, "? 9 * * *", "? belongs in the two day fields", "? 9 * * *\n^"},
		{Auto, "'0 9 * * *'", "remove the quotation marks", "'0 9 * * *'\n^^"},
		{Auto, "0 9 1- * *", "has no end", "0 9 1- * *\n    ^^"},
		{Auto, "0 9 L-31 * *", "0 to 30 days", "0 9 L-31 * *\n    ^^^^"},
		{Auto, "0 9 * * 5#6", "1 to 5 after the #", "0 9 * * 5#6\n        ^^^"},
		{Auto, "0 9 * * L", "L needs a weekday", "0 9 * * L\n        ^"},
		{Auto, "18446744073709551617 9 * * *", "out of range", "18446744073709551617 9 * * *\n^^^^^^^^^^^^^^^^^^^^"},
		{Auto, "0 0 9 * * ? 2031-2030", "runs backwards", "0 0 9 * * ? 2031-2030\n            ^^^^^^^^^"},
		{Auto, "0 0 9 ? * L,FOO", `unknown name "FOO"`, "0 0 9 ? * L,FOO\n          ^^^^^"},
		{Unix, "0 0 9 * * *", "unix takes 5 (minute hour day month weekday), or use spring or quartz", "0 0 9 * * *\n          ^"},
		{Quartz, "0 0 9 13 * FRI", "put ? in one of them", "0 0 9 13 * FRI\n           ^^^"},
		{Quartz, "0 0 9 ? * 0", "1 is Sunday in quartz", "0 0 9 ? * 0\n          ^"},
	} {
		_, err := Parse(c.expr, c.dialect)
		syntax, ok := errors.AsType[*SyntaxError](err)
		if !ok {
			t.Errorf("%q: got %v, expected a syntax error", c.expr, err)
		} else if !strings.Contains(err.Error(), c.message) || syntax.Caret() != c.caret {
			t.Errorf("got %v\n%s\nexpected %s\n%s", err, syntax.Caret(), c.message, c.caret)
		}
	}
}

func TestAutoDialect(t *testing.T) {
	for expr, expected := range map[string]Dialect{
		"@daily": Unix, "0 9 ? * 1": Unix, "0 0 9 * * 1": Spring, "0 0 9 * * ?": Spring, "0 0 9 ? * FRI#3": Spring,
		"0 0 9 ? * 1-7": Spring, "0 0 9 ? * 0": Spring, "0 0 9 ? * L": Quartz, "0 0 9 ? * 2 *": Quartz,
	} {
		if got := mustParse(t, expr, Auto).Dialect(); got != expected {
			t.Errorf("%q: got %v, expected %v", expr, got, expected)
		}
	}
}

func TestNamedPreservesFires(t *testing.T) {
	for _, s := range sampleSchedules(t, 3000) {
		d := s.dialect
		if d == Spring || d == Quartz {
			d = Auto
		}
		assertSameFires(t, s, mustParse(t, s.Named(), d))
	}
}

func TestNormalisedText(t *testing.T) {
	const typed = "\t０\u3000９，17\u00a0 ？ ＊ mon–Fri\r\n"
	if got := mustParse(t, typed, Auto).String(); got != "0 9,17 ? * mon-Fri" {
		t.Errorf("got %q", got)
	}
	if got := FieldCount(typed); got != 5 {
		t.Errorf("FieldCount = %d", got)
	}
}

func TestParseAllocatesOnce(t *testing.T) {
	for _, expr := range []string{"*/5 9-17 * * MON-FRI", "0 15 10 ? * MON", "@daily"} {
		if allocs := testing.AllocsPerRun(10, func() { mustParse(t, expr, Auto) }); allocs > 1 {
			t.Errorf("%q: %v allocations", expr, allocs)
		}
	}
}

func TestDialectText(t *testing.T) {
	data, err := json.Marshal([]Dialect{Auto, Unix, Spring, Quartz})
	if err != nil || string(data) != `["auto","unix","spring","quartz"]` {
		t.Errorf("got %s, %v", data, err)
	}
	var d Dialect
	if err := json.Unmarshal([]byte(`"Quartz"`), &d); err != nil || d != Quartz {
		t.Errorf("got %v, %v", d, err)
	}
	if err := d.UnmarshalText([]byte("vixie")); err == nil || d != Quartz {
		t.Errorf("got %v, %v", d, err)
	}
	if _, err := Parse("* * * * *", 9); err == nil {
		t.Error("parsed in a dialect that does not exist")
	}
}

func FuzzParse(f *testing.F) {
	for i, r := range readRows(f) {
		if i%25 == 0 {
			f.Add(r.expr, uint8(r.dialect))
		}
	}
	f.Add("0 0 5C,L-3W * FRIC,2#5", uint8(Unix))
	f.Add("\xff\u202e ０ é\u0301 * *", uint8(Auto))
	from := parseInstant(f, "2027-03-14T06:30:00Z", "America/New_York")
	f.Fuzz(func(t *testing.T, expr string, dialect uint8) {
		readings, err := Readings(expr, Dialect(dialect%4))
		if err != nil {
			syntax, ok := errors.AsType[*SyntaxError](err)
			if !ok {
				t.Fatalf("%T: %v", err, err)
			}
			shown := err.Error() + strings.Replace(syntax.Caret(), "\n", "", 1)
			if strings.ContainsFunc(shown, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Fatalf("unprintable message %q", shown)
			}
		}
		for _, s := range readings {
			assertSameFires(t, s, mustParse(t, s.String(), s.Dialect()))
			if next := s.Next(from); !next.IsZero() && (!next.After(from) || !s.Prev(next.Add(time.Second)).Equal(next)) {
				t.Fatalf("Next = %v", next)
			}
			if s.Describe() == "" || len(s.Fields()) < 5 {
				t.Fatal("no description")
			}
			assertFixesParse(t, s)
			assertTranslations(t, s)
		}
	})
}
