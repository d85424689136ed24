package job

import (
	"os"
	"time"
)

// ZoneOffset is the offset from UTC just before a due time, in minutes above -24:00. It is zero if it is unknown
// or does not affect the due time.
type ZoneOffset uint16

func (o ZoneOffset) toDuration() time.Duration { return time.Duration(o)*time.Minute - day }

// maxZoneCorrection is the maximum distance by which a due time without a ZoneOffset is assumed to have moved.
const maxZoneCorrection = 3 * time.Hour

// ClearZoneCache makes LoadZone read each zone's file again.
func ClearZoneCache() { zoneCache.Clear() }

// ListZoneSources returns the files and directories that LoadZone reads, which may not exist.
func ListZoneSources() []string {
	sources := []string{systemZoneDirectory, machineZoneFile}
	if override := os.Getenv("ZONEINFO"); override != "" {
		sources = append(sources, override)
	}
	return sources
}

// GetZoneOffset returns the offset to store with due in order to detect a change of zone data.
func (s *Schedule) GetZoneOffset(due Instant) ZoneOffset {
	if due == 0 || s.Zone == time.UTC || s.Cron == nil && s.Rules == nil {
		return 0
	}
	return ZoneOffset((offsetAt((due - 1).In(s.Zone)) + day) / time.Minute)
}

// RelocateFixedTime returns the instant at which the current zone data puts a fixed cron
// time that was due at due under oldOffset. It reports false for other triggers.
func (s *Schedule) RelocateFixedTime(due Instant, oldOffset ZoneOffset) (Instant, bool) {
	if s.Cron == nil || s.Cron.Wildcard() {
		return 0, false
	}
	if oldOffset != 0 {
		wall := toUTCTime(wallTime(due) + oldOffset.toDuration())
		return s.Next(clampInstant(combineDateAndClock(wall, wall, s.Zone)) - 1), true
	}
	nearest := s.Next(due - 1)
	if earlier := s.LastN(due.Add(-maxZoneCorrection)-1, due, 1); len(earlier) > 0 && (nearest == 0 || due-earlier[0] < nearest-due) {
		nearest = earlier[0]
	}
	return nearest, true
}
