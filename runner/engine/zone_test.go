package engine_test

import (
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/runner/engine"
)

// Replacing the zone name without an edit simulates new data for the same zone.
func TestFollowZoneDataNeitherRepeatsNorLosesAFire(t *testing.T) {
	parseInstant := func(text string) job.Instant {
		at, err := time.Parse("2006-01-02 15:04", "2027-"+text)
		if err != nil {
			t.Fatal(err)
		}
		return job.InstantOf(at)
	}
	for _, c := range []struct {
		name, cron, oldZone, newZone string
		added, now, expected         string // in UTC
		hasNoOffset                  bool
	}{
		{"later", "0 9 * * *", "Etc/GMT-2", "Etc/GMT-1", "03-01 00:00", "03-01 01:00", "03-01 08:00", false},
		{"from UTC+0", "0 9 * * *", "Etc/GMT", "Etc/GMT-1", "03-01 00:00", "03-01 01:00", "03-01 08:00", false},
		{"no repeat on the same day", "0 9 * * *", "Etc/GMT-2", "Etc/GMT-1", "03-01 07:01", "03-01 07:30", "03-02 08:00", false},
		{"already past", "0 9 * * *", "Etc/GMT-1", "Etc/GMT-2", "03-01 00:00", "03-01 07:30", "03-01 07:00", false},
		{"adjacent hours", "0 9,10 * * *", "Etc/GMT-2", "Etc/GMT-1", "03-01 07:01", "03-01 07:30", "03-01 09:00", false},
		{"wildcard", "0 * * * *", "Etc/GMT-5", "Asia/Kolkata", "03-01 07:01", "03-01 07:10", "03-01 07:30", false},
		{"gap abolished", "30 2 * * *", "Europe/Berlin", "Etc/GMT-1", "03-27 12:00", "03-27 13:00", "03-28 01:30", false},
		{"gap introduced", "30 2 * * *", "Etc/GMT-1", "Europe/Berlin", "03-27 12:00", "03-27 13:00", "03-28 01:00", false},
		{"unchanged", "30 2 * * *", "Europe/Berlin", "Europe/Berlin", "03-27 12:00", "03-27 13:00", "03-28 01:00", false},
		{"format 1, earlier", "0 9 * * *", "Etc/GMT-1", "Etc/GMT-2", "03-01 00:00", "03-01 01:00", "03-01 07:00", true},
		{"format 1, later", "0 9 * * *", "Etc/GMT-2", "Etc/GMT-1", "03-01 07:01", "03-01 07:30", "03-02 08:00", true},
	} {
		spec := job.NewSpec("a")
		spec.Cron, spec.TZ = c.cron, c.oldZone
		j := engine.NewEditor(job.NewCatalog(), nil, parseInstant(c.added)).Add(1, job.Definition{Spec: spec}, "")
		j.Spec.TZ = c.newZone
		if c.hasNoOffset {
			j.State.NextOffset = 0
		}
		engine.NewEditor(job.NewCatalog(), nil, parseInstant(c.now)).FollowZoneData(j)
		if j.State.Next != parseInstant(c.expected) || j.State.NextStartAt != j.State.Next {
			t.Errorf("%s: the next fire is at %v; expected %s", c.name, j.State.Next.In(time.UTC), c.expected)
		}
	}
}
