package job_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
)

func TestInstantInJSONAlwaysHasNineDecimals(t *testing.T) {
	const second = 1_800_000_000 * job.Instant(time.Second)
	for _, instant := range []job.Instant{1, second, second + 1, second + 120_000_000, second + 999_999_999, job.Forever - 1} {
		got, err := instant.MarshalJSON()
		var decoded job.Instant
		if err != nil || !regexp.MustCompile(`^"[\d-]{10}T[\d:]{8}\.\d{9}(Z|[+-]\d\d:\d\d)"$`).Match(got) ||
			decoded.UnmarshalJSON(got) != nil || decoded != job.InstantOf(instant.Time()) {
			t.Errorf("%d is encoded as %s (%v) and decoded as %d", instant, got, err, decoded)
		}
	}
}
