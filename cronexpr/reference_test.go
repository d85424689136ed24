package cronexpr

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"
)

// row is one line of a table in testdata.
type row struct {
	dialect  Dialect
	expr     string
	from     time.Time
	expected string
}

var zones sync.Map

func loadZone(t testing.TB, name string) *time.Location {
	t.Helper()
	if loc, ok := zones.Load(name); ok {
		return loc.(*time.Location)
	}
	loc, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	zones.Store(name, loc)
	return loc
}

func parseInstant(t testing.TB, text, zoneName string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		t.Fatal(err)
	}
	return at.In(loadZone(t, zoneName))
}

func mustParse(t testing.TB, expr string, d Dialect) *Schedule {
	t.Helper()
	s, err := Parse(expr, d)
	if err != nil {
		t.Fatalf("Parse(%q, %v): %v", expr, d, err)
	}
	return s
}

func readRows(t testing.TB) []row {
	t.Helper()
	var rows []row
	for _, name := range []string{"unix", "spring", "quartz", "edges", "auto", "dst"} {
		data, err := os.ReadFile(filepath.Join("testdata", name+".tsv"))
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range strings.Split(strings.TrimSuffix(string(data), "\n"), "\n")[1:] {
			cells := strings.Split(line, "\t")
			d, err := ParseDialect(cells[0])
			if err != nil || len(cells) != 5 {
				t.Fatalf("%s: bad row %q", name, line)
			}
			rows = append(rows, row{d, cells[1], parseInstant(t, cells[3], cells[2]), cells[4]})
		}
	}
	return rows
}

func (r row) computeResult() string {
	s, err := Parse(r.expr, r.dialect)
	if _, ok := errors.AsType[*AmbiguousError](err); ok {
		return "ambiguous"
	}
	if err != nil {
		return "error"
	}
	var fires []string
	for at := s.Next(r.from); !at.IsZero() && len(fires) < 5; at = s.Next(at) {
		fires = append(fires, at.UTC().Format(time.RFC3339))
	}
	if fires == nil {
		return "never"
	}
	return strings.Join(fires, ",")
}

func TestReferenceTables(t *testing.T) {
	rows := readRows(t)
	if len(rows) != 5070 {
		t.Errorf("read %d rows, expected 5070", len(rows))
	}
	for _, r := range rows {
		if got := r.computeResult(); got != r.expected {
			t.Errorf("%v %q from %v:\n got %s\nexpected %s", r.dialect, r.expr, r.from, got, r.expected)
		}
	}
}
