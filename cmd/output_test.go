package cmd

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sched/sched/internal/present/console"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/internal/test/proptest"
)

// writeRandomChunks writes text to printer from offset 0, in chunks of random size.
func writeRandomChunks(t *rapid.T, printer *outputPrinter, text string) {
	for from := 0; from < len(text); {
		to := rapid.IntRange(from+1, len(text)).Draw(t, "end of piece")
		if err := printer.writeChunk(service.OutputChunk{Data: []byte(text[from:to]), Next: int64(to)}); err != nil {
			t.Fatal(err)
		}
		from = to
	}
}

func TestTailThenFollowPrintsEachByteOnce(t *testing.T) {
	lines := rapid.StringOf(rapid.SampledFrom([]rune("ab\n")))
	proptest.Check(t, func(t *rapid.T) {
		early, late, n := lines.Draw(t, "early"), lines.Draw(t, "late"), rapid.IntRange(0, 5).Draw(t, "n")
		var actual strings.Builder
		printer := newOutputPrinter(&console.Stream{Writer: &actual}, false)
		printer.tail = &tailBuffer{lineCount: n}
		writeRandomChunks(t, printer, early)
		if err := printer.flushTail(); err != nil {
			t.Fatal(err)
		}
		writeRandomChunks(t, printer, early+late)

		var all []string
		for line := range strings.Lines(early) {
			all = append(all, line)
		}
		if expected := strings.Join(all[max(len(all)-n, 0):], "") + late; actual.String() != expected {
			t.Fatalf("got %q, expected %q", actual.String(), expected)
		}
	})
}

func TestFindRedirectTarget(t *testing.T) {
	for line, expected := range map[string]string{
		"date":                       "",
		"backup >/dev/null 2>&1":     "/dev/null",
		"backup 2>&1 >> /var/log/b;": "/var/log/b",
		"backup &> out.log":          "out.log",
		"backup >&2":                 "",
		"backup >&- ":                "",
		"echo x >/dev/stderr":        "",
		`test 'a > b' = "c > \" >"`:  "",
		`expr 2 \> 1`:                "",
		"trailing >":                 "",
	} {
		if actual := findRedirectTarget(line); actual != expected {
			t.Errorf("%s redirects to %q, expected %q", line, actual, expected)
		}
	}
}
