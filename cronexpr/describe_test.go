package cronexpr

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the sentences in testdata/descriptions.golden")

func TestDescribe(t *testing.T) {
	const path = "testdata/descriptions.golden"
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var rewritten strings.Builder
	for line := range strings.Lines(string(data)) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		d, err := ParseDialect(cells[0])
		if err != nil {
			t.Fatal(err)
		}
		got := cells[0] + "\t" + cells[1] + "\t" + mustParse(t, cells[1], d).Describe() + "\n"
		if got != line && !*update {
			t.Errorf("\n got %sexpected %s", got, line)
		}
		rewritten.WriteString(got)
	}
	if *update {
		if err := os.WriteFile(path, []byte(rewritten.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// If a description omitted part of a schedule, two different schedules would share it.
func TestDescriptionsAreUnique(t *testing.T) {
	from := parseInstant(t, "2027-01-01T00:00:00Z", "UTC")
	seen := map[string]*Schedule{}
	for _, s := range sampleSchedules(t, 20000) {
		sentence := s.Describe()
		other, ok := seen[sentence]
		seen[sentence] = s
		if !ok {
			continue
		}
		until := from.AddDate(10, 0, 0)
		if !s.Next(from).Equal(other.Next(from)) || s.Count(from, until) != other.Count(from, until) {
			t.Errorf("%v %q and %v %q are both %q", s.dialect, s, other.dialect, other, sentence)
		}
	}
}

func TestFields(t *testing.T) {
	for expr, expected := range map[string][]Field{
		"0 */15 9-17 ? jan,JUL 6#3 2030-2035": {
			{"second", "0", "second 0"},
			{"minute", "*/15", "every 15 minutes, from minute 0"},
			{"hour", "9-17", "hours 9 to 17"},
			{"day of month", "?", "any day of the month"},
			{"month", "jan,JUL", "January and July"},
			{"day of week", "6#3", "the third Friday of the month"},
			{"year", "2030-2035", "from 2030 to 2035"},
		},
		"*/59 * 1,L 3-6 1-5": {
			{"minute", "*/59", "minutes 0 and 59"},
			{"hour", "*", "every hour"},
			{"day of month", "1,L", "the 1st and the last day"},
			{"month", "3-6", "every month from March to June"},
			{"day of week", "1-5", "Monday to Friday"},
		},
		"@weekly": {
			{"minute", "0", "minute 0"},
			{"hour", "0", "hour 0"},
			{"day of month", "*", "any day of the month"},
			{"month", "*", "every month"},
			{"day of week", "SUN", "Sunday"},
		},
	} {
		if got := mustParse(t, expr, Auto).Fields(); !slices.Equal(got, expected) {
			t.Errorf("%q:\n got %q\nexpected %q", expr, got, expected)
		}
	}
}
