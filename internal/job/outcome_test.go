package job_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
)

func TestOutcomesRoundTrip(t *testing.T) {
	var expected, got job.Outcomes
	for _, status := range job.Statuses {
		for _, duration := range []time.Duration{0, -1, 3 * time.Second, math.MaxInt64} {
			expected = append(expected, job.Outcome{Status: status, Duration: duration})
		}
	}
	data, err := expected.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	if err := got.UnmarshalBinary(data); err != nil || !slices.Equal(got, expected) {
		t.Fatalf("got %v, %v; expected %v", got, err, expected)
	}
}

func TestMalformedOutcomesAreRejected(t *testing.T) {
	for _, data := range [][]byte{{2}, {2, 0x80}, {200, 0}} {
		if err := new(job.Outcomes).UnmarshalBinary(data); err == nil {
			t.Errorf("%v was read", data)
		}
	}
	if _, err := (job.Outcomes{{Status: "odd"}}).MarshalBinary(); err == nil {
		t.Error("an unknown status was written")
	}
}
