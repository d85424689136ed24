package job

import (
	"encoding/json"
	"math"
	"strings"
	"time"
)

// Instant is a time in nanoseconds since the Unix epoch. Zero means unset.
type Instant int64

// Forever is later than every other instant.
const Forever Instant = math.MaxInt64

// maxInstant is the start of the year 2200. Later times are treated as never, so that adding a duration cannot
// overflow.
const maxInstant Instant = 7258118400 * Instant(time.Second)

// InstantOf converts t. The zero time, and one past the year 2199, give zero.
func InstantOf(t time.Time) Instant {
	if seconds := t.Unix(); seconds < 0 || seconds >= int64(maxInstant)/int64(time.Second) {
		return 0
	}
	return Instant(t.UnixNano())
}

// clampInstant converts t, clamped to [1, maxInstant].
func clampInstant(t time.Time) Instant {
	if t.Unix() <= 0 {
		return 1
	}
	return Earliest(InstantOf(t), maxInstant)
}

// Time converts i to the local zone. Zero gives the zero time.
func (i Instant) Time() time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(i))
}

// In converts i to a zone.
func (i Instant) In(zone *time.Location) time.Time { return time.Unix(0, int64(i)).In(zone) }

// Add returns i+d, or Forever if that is out of range.
func (i Instant) Add(d time.Duration) Instant {
	if d > 0 && i > Forever-Instant(d) {
		return Forever
	}
	return i + Instant(d)
}

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Earliest returns the earlier of two instants, ignoring one that is zero.
func Earliest(a, b Instant) Instant {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// JSONTime is the layout of a time in JSON: RFC 3339, always with a fraction.
const JSONTime = `"2006-01-02T15:04:05.000000000Z07:00"`

// MarshalJSON writes RFC 3339 with a fraction, or null.
func (i Instant) MarshalJSON() ([]byte, error) {
	if i == 0 || i == Forever {
		return []byte("null"), nil
	}
	return i.Time().AppendFormat(make([]byte, 0, len(JSONTime)), JSONTime), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (i *Instant) UnmarshalJSON(data []byte) error {
	var t time.Time
	err := json.Unmarshal(data, &t)
	*i = InstantOf(t)
	return err
}

// Direction selects the next or the previous occurrence of a time of day that has no date.
type Direction bool

// The directions.
const (
	Future Direction = false
	Past   Direction = true
)

var (
	zonedLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04Z07:00"}
	wallLayouts  = []string{"2006-01-02 15:04:05", "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}
	clockLayouts = []string{"15:04:05", "15:04"}
	relativeDays = map[string]int{"YESTERDAY": -1, "TODAY": 0, "TOMORROW": 1}
)

// ParseTime reads RFC 3339, "2027-03-01 09:00", "09:00", "tomorrow 09:00" or
// "now". Times without an offset are in now's zone.
func ParseTime(text string, now time.Time, direction Direction) (Instant, error) {
	t, ok := parseTime(strings.ToUpper(strings.Join(strings.Fields(text), " ")), now, direction)
	if !ok {
		return 0, Invalidf("%q is not a time; write 09:00, 'tomorrow 09:00', '2027-03-01 09:00' or RFC 3339", text)
	}
	// Zero means unset, so the epoch is represented as 1.
	if epoch := time.Unix(0, 0); t.Equal(epoch) || direction == Past && t.Before(epoch) {
		return 1, nil
	}
	if InstantOf(t) == 0 {
		return 0, Invalidf("%q is out of range; times run from 1970 to 2199", text)
	}
	return InstantOf(t), nil
}

func parseTime(text string, now time.Time, direction Direction) (time.Time, bool) {
	if text == "NOW" {
		return now, true
	}
	if t, ok := parseLayouts(text, zonedLayouts); ok {
		return t, true
	}
	if t, ok := parseLayouts(text, wallLayouts); ok {
		return combineDateAndClock(t, t, now.Location()), true
	}
	today := dateOf(now)
	word, rest, _ := strings.Cut(text, " ")
	if days, ok := relativeDays[word]; ok {
		clock, ok := parseLayouts(rest, clockLayouts)
		return combineDateAndClock(today.AddDate(0, 0, days), clock, now.Location()), ok || rest == ""
	}
	clock, ok := parseLayouts(text, clockLayouts)
	t := combineDateAndClock(today, clock, now.Location())
	switch {
	case direction == Future && !t.After(now):
		t = combineDateAndClock(today.AddDate(0, 0, 1), clock, now.Location())
	case direction == Past && t.After(now):
		t = combineDateAndClock(today.AddDate(0, 0, -1), clock, now.Location())
	}
	return t, ok
}

func parseLayouts(text string, layouts []string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// dateOf returns t's date as midnight UTC, where days can be counted without
// daylight saving.
func dateOf(t time.Time) time.Time {
	year, month, day := t.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

// combineDateAndClock returns the instant in zone with the date of day and the time of day of clock. As for fixed
// cron times, a skipped time resolves to the offset transition and a repeated time to its first occurrence.
func combineDateAndClock(day, clock time.Time, zone *time.Location) time.Time {
	wall := dateOf(day).Add(sinceMidnight(clock))
	before := wall.Add(-24 * time.Hour).In(zone)
	for {
		_, offset := before.Zone()
		start, end := before.ZoneBounds()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		switch {
		case t.Before(start):
			return start
		case end.IsZero() || t.Before(end) || !end.After(before):
			return t
		}
		before = end
	}
}

func sinceMidnight(t time.Time) time.Duration {
	hour, minute, second := t.Clock()
	return time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(t.Nanosecond())
}
