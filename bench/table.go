//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"
)

// row is one line of a table. A row without a target is there for reference.
type row struct {
	name, value, peer, ratio, target string
	met                              bool
}

// quantity is a measurement for which lower is better.
type quantity interface {
	~float64
	fmt.Stringer
}

// nanos is a duration in fractional nanoseconds, for averages over many calls.
type nanos float64

func since(t time.Time) nanos { return nanos(time.Since(t)) }

func (n nanos) String() string { return formatScaled(float64(n), 1000, "ns", "µs", "ms", "s") }

// size is a number of bytes.
type size float64

func (s size) String() string { return formatScaled(float64(s), 1024, "B", "KiB", "MiB", "GiB") }

func formatScaled(value, step float64, units ...string) string {
	for len(units) > 1 && math.Round(value) >= step {
		value, units = value/step, units[1:]
	}
	switch {
	case value >= 99.95:
		return fmt.Sprintf("%.0f %s", value, units[0])
	case value >= 9.995:
		return fmt.Sprintf("%.1f %s", value, units[0])
	}
	return fmt.Sprintf("%.2f %s", value, units[0])
}

// formatCount formats n with thousands separators.
func formatCount(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", formatCount(n/1000), n%1000)
}

func median[Q ~float64](samples []Q) Q {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func medians(series [][]nanos) []nanos {
	each := make([]nanos, len(series))
	for i, samples := range series {
		each[i] = median(samples)
	}
	return each
}

// newSpeedupRow returns a row whose target is actual <= reference/factor. A zero factor sets no target.
func newSpeedupRow[Q quantity](work string, actual Q, peer string, reference Q, factor float64) row {
	ratio := float64(reference / actual)
	r := row{name: work, value: actual.String(), peer: peer + ": " + reference.String(), ratio: fmt.Sprintf("%.2fx better", ratio)}
	if ratio < 1 {
		r.ratio = fmt.Sprintf("%.2fx worse", 1/ratio)
	}
	if factor > 0 {
		r.target, r.met = fmt.Sprintf("%gx better", factor), ratio >= factor
	}
	if factor == 1 {
		r.target = "no worse"
	}
	return r
}

// newRatioRow returns a row whose target is actual <= reference*factor. A zero factor sets no target.
func newRatioRow[Q quantity](work string, actual Q, base string, reference Q, factor float64) row {
	ratio := float64(actual / reference)
	r := row{name: work, value: actual.String(), peer: base + ": " + reference.String(), ratio: fmt.Sprintf("%.2fx", ratio)}
	if factor > 0 {
		r.target, r.met = fmt.Sprintf("within %gx", factor), ratio <= factor
	}
	return r
}

// newLimitRow returns a row whose target is actual < limit.
func newLimitRow[Q quantity](work string, actual, limit Q) row {
	return row{name: work, value: actual.String(), target: "under " + limit.String(), met: actual < limit}
}

func (r row) result() string {
	switch {
	case r.target == "":
		return ""
	case r.met:
		return "met"
	}
	return "**missed**"
}

func printTable(w io.Writer, title string, rows []row) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\n### %s\n\n| benchmark | sched | reference | ratio | target | result |\n|---|--:|---|--:|---|---|\n", title)
	for _, r := range rows {
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s |\n", r.name, r.value, r.peer, r.ratio, r.target, r.result())
	}
}
