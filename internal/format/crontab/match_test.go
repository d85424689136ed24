package crontab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// parseLines returns lineCount lines, each made by format from its number.
func parseLines(tb testing.TB, lineCount int, format string) (previous []Previous, lines []Line) {
	var text strings.Builder
	for i := range lineCount {
		fmt.Fprintf(&text, format+"\n", i)
	}
	table, problems := Parse(text.String(), Options{SkipInstallChecks: true})
	if problems != nil {
		tb.Fatal(problems)
	}
	for i, e := range table.Entries {
		line := Line{Key: e.Key("UTC"), Command: e.Command}
		lines = append(lines, line)
		previous = append(previous, Previous{Line: line, Job: fmt.Sprint(i)})
	}
	return previous, lines
}

// A matcher that compared every pair would make 400 million comparisons here.
func TestMatchLargeTableWithEveryLineEditedAndMoved(t *testing.T) {
	const lineCount = 20_000
	previous, _ := parseLines(t, lineCount, "@daily /old/report --id %d")
	_, lines := parseLines(t, lineCount, "@daily /new/report --id %d --verbose")
	slices.Reverse(lines)
	for i, match := range Match(previous, lines) {
		if expected := lineCount - 1 - i; match != expected {
			t.Fatalf("line %d matches %d, expected %d", i, match, expected)
		}
	}
}

// BenchmarkMatchUnrelatedTables runs every pass over every line.
func BenchmarkMatchUnrelatedTables(b *testing.B) {
	for _, lineCount := range []int{10_000, 100_000} {
		previous, _ := parseLines(b, lineCount, "@daily /opt/report --id %d")
		_, lines := parseLines(b, lineCount, "@weekly /opt/backup /srv/%d")
		b.Run(fmt.Sprint(lineCount), func(b *testing.B) {
			for b.Loop() {
				Match(previous, lines)
			}
		})
	}
}
