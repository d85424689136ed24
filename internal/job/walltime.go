package job

import (
	"math"
	"time"
)

// wallTime is a local wall-clock time, as the duration since 1970-01-01 00:00 local time.
type wallTime = time.Duration

// noWallTime is later than every wall time.
const noWallTime wallTime = math.MaxInt64

func toWallTime(t time.Time) wallTime { return wallTime(t.UnixNano()) + offsetAt(t) }

// toUTCTime returns the UTC time with the same date and time of day as wall.
func toUTCTime(wall wallTime) time.Time { return time.Unix(0, int64(wall)).UTC() }

// floorMod is the remainder that is never negative.
func floorMod(value, modulus time.Duration) time.Duration {
	remainder := value % modulus
	if remainder < 0 {
		remainder += modulus
	}
	return remainder
}

// findOffsetEnd returns the first instant after t at which its zone's offset may change, or maxInstant.
func findOffsetEnd(t time.Time) Instant {
	_, end := t.ZoneBounds()
	if !end.IsZero() && !end.After(t) {
		// ZoneBounds ends a leap year a day early when it works from the zone's rule.
		end = end.Add(day)
	}
	return Earliest(InstantOf(end), maxInstant)
}

// ResolveWallTime returns the instant at which zone shows the date and clock that
// wall has in UTC. It follows RFC 5545: a repeated time is its first occurrence,
// and a skipped time is read with the offset before the gap.
func ResolveWallTime(wall time.Time, zone *time.Location) time.Time {
	offsetBefore := offsetAt(wall.Add(-day).In(zone))
	for _, offset := range []time.Duration{offsetBefore, offsetAt(wall.Add(day).In(zone))} {
		if t := wall.Add(-offset).In(zone); offsetAt(t) == offset {
			return t
		}
	}
	return wall.Add(-offsetBefore).In(zone)
}
