package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/sched/sched/internal/test/proptest"
)

func render(stream Stream, write func(*Stream)) string {
	var out strings.Builder
	stream.Writer = &out
	write(&stream)
	return out.String()
}

func terminal(width int) Stream { return Stream{Terminal: true, Width: width} }

func sampleTable(s *Stream) {
	table := NewTable(s, Column{Title: "NAME"}, Column{Title: "TOOK", AlignRight: true, NoTruncate: true},
		Column{Title: "GROUP", OmitEmpty: true}, Column{Title: "COMMAND", Optional: true})
	table.AddRow(Text("备份数据"), Text("1.5s"), Text(""), Text("pg_dump app > /var/backups/app.sql"))
	table.AddRow(Cell{"a-job-with-a-long-name", Bold}, Text("2h10m"), Text(""), Text("echo \x1b[2J\n"))
	table.Flush()
}

func TestTable(t *testing.T) {
	for name, c := range map[string]struct {
		stream   Stream
		expected string
	}{
		"a pipe is not truncated": {Stream{}, `
NAME                     TOOK  COMMAND
备份数据                 1.5s  pg_dump app > /var/backups/app.sql
a-job-with-a-long-name  2h10m  echo \x1b[2J\n
`},
		"the widest column shrinks first": {terminal(55), `
NAME                     TOOK  COMMAND
备份数据                 1.5s  pg_dump app > /var/back…
a-job-with-a-long-name  2h10m  echo \x1b[2J\n
`},
		"optional columns are dropped, and wide characters are not split": {terminal(13), `
NAME     TOOK
备份…    1.5s
a-job…  2h10m
`},
	} {
		if got := "\n" + render(c.stream, sampleTable); got != c.expected {
			t.Errorf("%s: got%sexpected%s", name, got, c.expected)
		}
	}
}

func TestTableFitsAnyTerminal(t *testing.T) {
	cell := rapid.StringOfN(rapid.SampledFrom([]rune("ab 备🙂\u0301\x1b\n")), 0, 60, -1)
	proptest.Check(t, func(t *rapid.T) {
		stream := terminal(rapid.IntRange(20, 150).Draw(t, "width"))
		stream.Color = true
		out := render(stream, func(s *Stream) {
			table := NewTable(s, Column{Title: "A"}, Column{Title: "B", NoTruncate: true}, Column{Title: "C", Optional: true}, Column{Title: "D", AlignRight: true})
			for range 3 {
				table.AddRow(Cell{cell.Draw(t, "a"), Red}, Text(cell.Draw(t, "b")), Text(cell.Draw(t, "c")), Text(cell.Draw(t, "d")))
			}
			table.Flush()
		})
		lines := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
		if len(lines) != 4 || slices.ContainsFunc(lines, func(line string) bool { return Width(line) > stream.Width }) {
			t.Fatalf("does not fit in 4 lines of %d columns:\n%s", stream.Width, out)
		}
	})
}

func TestLongTableKeepsAColumnThatFillsLate(t *testing.T) {
	out := render(Stream{}, func(s *Stream) {
		table := NewTable(s, Column{Title: "N"}, Column{Title: "NOTE", OmitEmpty: true})
		for i := range 2 * rowsPerPage {
			table.AddRow(Text(strconv.Itoa(i)), Text(""))
		}
		table.AddRow(Text("last"), Text("late"))
		table.Flush()
	})
	if !strings.HasPrefix(out, "N    NOTE\n0\n") || !strings.HasSuffix(out, "last  late\n") || strings.Count(out, "\n") != 2*rowsPerPage+2 {
		t.Errorf("starts %q, ends %q, has %d lines", out[:20], out[len(out)-20:], strings.Count(out, "\n"))
	}
}

func TestPrintWrappedBreaksOnlyAtSpacesOnTerminal(t *testing.T) {
	write := func(s *Stream) { s.PrintWrapped("note: ", "one two three four --fixed-delay five\nsix") }
	if got, expected := render(terminal(32), write), "note: one two three four\n      --fixed-delay five\n      six\n"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
	if got, expected := render(Stream{}, write), "note: one two three four --fixed-delay five\n      six\n"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestPrintWrappedKeepsQuotesAndCommandsUnbroken(t *testing.T) {
	got := render(terminal(24), func(s *Stream) { s.PrintWrapped("", "it's best to write '30 2 * * *', or to run: sched edit backup") })
	if expected := "it's best to write\n'30 2 * * *', or to run:\nsched edit backup\n"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func pagesOfTwo[T any](items []T) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		for page := range slices.Chunk(items, 2) {
			if !yield(page, nil) {
				return
			}
		}
	}
}

func TestJSONLayout(t *testing.T) {
	items := []map[string]any{{"b": []int(nil), "a": "<\xff"}, {}, nil}
	for stream, expected := range map[Stream]string{
		{}:           `[{"a":"<�","b":[]},{},null]` + "\n[\n" + `{"a":"<�","b":[]}` + ",\n{},\nnull\n]\n",
		terminal(80): strings.Repeat("[\n  {\n    \"a\": \"<�\",\n    \"b\": []\n  },\n  {},\n  null\n]\n", 2),
	} {
		var err error
		got := render(stream, func(s *Stream) { err = errors.Join(s.PrintJSON(items), s.PrintJSONPages(pagesOfTwo(items))) })
		if err != nil || got != expected {
			t.Errorf("got %q (%v), expected %q", got, err, expected)
		}
	}
}

func TestJSON(t *testing.T) {
	for _, stream := range []Stream{{}, terminal(80)} {
		for _, items := range [][]string{nil, {"a > b"}, {"\x1b\x7f\u009b\u202e", "备", "c"}} {
			for _, write := range []func(*Stream) error{
				func(s *Stream) error { return s.PrintJSON(items) },
				func(s *Stream) error { return s.PrintJSONPages(pagesOfTwo(items)) },
			} {
				var writeErr error
				out := render(stream, func(s *Stream) { writeErr = write(s) })
				var got []string
				if err := cmp.Or(writeErr, json.Unmarshal([]byte(out), &got)); err != nil || got == nil || !slices.Equal(got, items) {
					t.Errorf("%q gives %q (%v)", items, out, err)
				}
				if stream.Terminal && strings.ContainsAny(out, "\x1b\x7f\u009b\u202e") {
					t.Errorf("%q reaches the terminal", out)
				}
			}
		}
	}
}

func TestProgressShowsOnlyForSlowWorkOnATerminal(t *testing.T) {
	runProgress := func(stream Stream, d time.Duration) (out string) {
		synctest.Test(t, func(*testing.T) {
			out = render(stream, func(s *Stream) {
				progress := s.Progress("Applying")
				progress.Set(1, 4)
				time.Sleep(d)
				progress.Stop()
				time.Sleep(time.Second)
			})
		})
		return out
	}
	if out := runProgress(terminal(80), redrawInterval/2) + runProgress(Stream{}, time.Minute); out != "" {
		t.Errorf("got %q, expected nothing", out)
	}
	if got, expected := runProgress(terminal(80), 3*redrawInterval/2), "\r⠋ Applying 25%\x1b[K\r\x1b[K"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestMinorColumnsAreDroppedBeforeTruncation(t *testing.T) {
	write := func(s *Stream) {
		table := NewTable(s, Column{Title: "NAME"}, Column{Title: "STATE", NoTruncate: true}, Column{Title: "LAST", NoTruncate: true, Minor: true})
		table.AddRow(Text("nightly-report"), Text("active"), Text("failed 2h ago"))
		table.Flush()
	}
	for width, expected := range map[int]string{31: "nightly…  active  failed 2h ago\n", 30: "nightly-report  active\n"} {
		if got := render(terminal(width), write); !strings.HasSuffix(got, expected) {
			t.Errorf("at %d columns got\n%sexpected\n%s", width, got, expected)
		}
	}
}
