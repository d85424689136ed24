package cronexpr

import (
	"testing"
	"time"
)

var benchExprs = []string{
	"* * * * *", "*/5 * * * *", "30 2 * * *", "0 9-17 * * MON-FRI", "0 0 1 * *", "15,45 */2 * * *",
	"0 0 1 JAN *", "0 4 * * SUN", "*/10 8-18 1,15 * *", "0 12 * 3-9 1,3,5", "0 0 13 * 5",
}

func BenchmarkParse(b *testing.B) {
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if _, err := Parse(benchExprs[i%len(benchExprs)], Auto); err != nil {
			b.Fatal(err)
		}
	}
}

// benchSearch varies the expression, and the start over ten years.
func benchSearch(b *testing.B, search func(*Schedule, time.Time) time.Time) {
	var schedules []*Schedule
	for _, expr := range benchExprs {
		schedules = append(schedules, mustParse(b, expr, Auto))
	}
	for _, name := range []string{"UTC", "America/New_York"} {
		b.Run(name, func(b *testing.B) {
			g, first := newGenerator(1), parseInstant(b, "2027-01-01T00:00:00Z", name)
			var starts [1024]time.Time
			for i := range starts {
				starts[i] = first.Add(time.Duration(g.Int64N(int64(10 * 365 * 24 * time.Hour))))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				search(schedules[i%len(schedules)], starts[i%len(starts)])
			}
		})
	}
}

func BenchmarkNext(b *testing.B) { benchSearch(b, (*Schedule).Next) }

func BenchmarkPrev(b *testing.B) { benchSearch(b, (*Schedule).Prev) }

func BenchmarkCountSeventyYears(b *testing.B) {
	s, from := mustParse(b, "* * * * * *", Auto), parseInstant(b, "2027-01-01T00:00:00Z", "America/New_York")
	for b.Loop() {
		s.Count(from, from.AddDate(70, 0, 0))
	}
}

func BenchmarkDescribe(b *testing.B) {
	for i := 0; b.Loop(); i++ {
		mustParse(b, benchExprs[i%len(benchExprs)], Auto).Describe()
	}
}
