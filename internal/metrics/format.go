package metrics

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

const contentType = "text/plain; version=0.0.4; charset=utf-8"

// histogram counts durations in buckets whose inclusive upper bounds are in seconds.
type histogram struct {
	bounds []float64
	counts []uint64
	sum    float64
}

func newHistogram(bounds ...float64) histogram {
	bounds = append(bounds, math.Inf(1))
	return histogram{bounds: bounds, counts: make([]uint64, len(bounds))}
}

func (h *histogram) observe(d time.Duration) {
	bucket, _ := slices.BinarySearch(h.bounds, d.Seconds())
	h.counts[bucket]++
	h.sum += d.Seconds()
}

func (h *histogram) clone() histogram { return histogram{h.bounds, slices.Clone(h.counts), h.sum} }

// label is a name and a value. Values are names, statuses and numbers, none of
// which can hold a character that needs escaping.
type label struct{ name, value string }

// exposition is a response body in the Prometheus text exposition format.
type exposition struct {
	text []byte
	name string // name of the current metric family
}

func (p *exposition) writeFamily(name, kind, help string) {
	p.name = name
	p.text = fmt.Appendf(p.text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
}

func (p *exposition) writeSample(suffix string, value float64, labels ...label) {
	p.write(p.name, suffix)
	separator := "{"
	for _, l := range labels {
		p.write(separator, l.name, `="`, l.value, `"`)
		separator = ","
	}
	if len(labels) > 0 {
		p.write("}")
	}
	p.write(" ", formatFloat(value), "\n")
}

func (p *exposition) writeHistogram(h histogram, of label) {
	var count uint64
	for i, bound := range h.bounds {
		count += h.counts[i]
		p.writeSample("_bucket", float64(count), of, label{"le", formatFloat(bound)})
	}
	p.writeSample("_sum", h.sum, of)
	p.writeSample("_count", float64(count), of)
}

func (p *exposition) write(parts ...string) {
	for _, part := range parts {
		p.text = append(p.text, part...)
	}
}

func formatFloat(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
