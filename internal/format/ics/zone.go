package ics

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	ical "github.com/arran4/golang-ical"

	"github.com/sched/sched/internal/job"
)

// zone is compared by identity.
type zone struct {
	// resolve returns the instant at which the zone's clocks show wall. As RFC 5545 requires,
	// that is the first of two such instants, and a skipped time has the offset before the gap.
	resolve func(wall time.Time) time.Time
}

var (
	utcZone = newZone(time.UTC)
	// floatingZone keeps wall times as they are, for each job to read in its own zone.
	floatingZone = newZone(time.UTC)
)

func newZone(location *time.Location) *zone {
	return &zone{func(wall time.Time) time.Time { return job.ResolveWallTime(wall, location) }}
}

// zoneResolver resolves the time zone names in a file.
type zoneResolver struct {
	// floating is the zone of times that name none.
	floating *zone
	// display is X-WR-TIMEZONE, or UTC.
	display *time.Location
	defined []*ical.VTimezone
	cache   map[string]*zone
}

func newZoneResolver(calendar *ical.Calendar) *zoneResolver {
	z := &zoneResolver{floating: floatingZone, display: time.UTC, defined: calendar.Timezones(), cache: map[string]*zone{}}
	for _, property := range calendar.CalendarProperties {
		if property.IANAToken == string(ical.PropertyXWRTimezone) {
			if named, err := z.find(property.Value); err == nil {
				z.floating, z.display = named, cmp.Or(findLocation(property.Value), time.UTC)
			}
		}
	}
	return z
}

// parseDateTime reads one date or time of a property.
func (z *zoneResolver) parseDateTime(property *ical.IANAProperty, text string, floating *zone) (m dateTime, err error) {
	text, inUTC := strings.CutSuffix(strings.ToUpper(strings.TrimSpace(text)), "Z")
	m = dateTime{zone: floating, dateOnly: !strings.Contains(text, "T")}
	if m.wall, err = parseWallTime(text); err != nil {
		return m, fmt.Errorf("the %s %.40q is neither a date such as 20271224 nor a time such as 20271224T090000", property.IANAToken, text)
	}
	switch names := property.ICalParameters["TZID"]; {
	case m.dateOnly:
	case inUTC:
		m.zone = utcZone
	case len(names) > 0:
		m.zone, err = z.find(strings.Join(names, ","))
	}
	return m, err
}

func parseWallTime(text string) (time.Time, error) {
	if strings.Contains(text, "T") {
		return time.Parse("20060102T150405", text)
	}
	return time.Parse("20060102", text)
}

// findLocation returns the zone with an IANA or Windows name, or nil.
func findLocation(name string) *time.Location {
	name = strings.TrimSpace(name)
	// RFC 5545 lets a registry's prefix come first: /example.org/2027/Europe/Vienna.
	hasPrefix := strings.HasPrefix(name, "/")
	for suffix := name; suffix != "" && suffix != "Local"; _, suffix, _ = strings.Cut(suffix, "/") {
		if location, err := time.LoadLocation(suffix); err == nil {
			return location
		}
		if !hasPrefix {
			break
		}
	}
	return ical.WindowsTimezoneToIANA(name)
}

// find resolves name as an IANA name, a Windows name or a VTIMEZONE of the file.
func (z *zoneResolver) find(name string) (found *zone, err error) {
	if found = z.cache[name]; found != nil {
		return found, nil
	}
	location := findLocation(name)
	defined := slices.IndexFunc(z.defined, func(v *ical.VTimezone) bool {
		return strings.EqualFold(getProperty(&v.ComponentBase, ical.ComponentPropertyTzid), name)
	})
	switch {
	case location != nil:
		found = newZone(location)
	case defined >= 0:
		found, err = parseZoneDefinition(z.defined[defined])
	default:
		err = fmt.Errorf("the time zone %.80q is not known, and the file has no VTIMEZONE for it", name)
	}
	z.cache[name] = found
	return found, err
}

// transition is the wall-clock time at which a zone's offset changes.
type transition struct {
	wall                 time.Time
	offsetBefore, offset time.Duration
}

func parseZoneDefinition(definition *ical.VTimezone) (*zone, error) {
	var transitions []transition
	for _, part := range definition.Components {
		more, err := parseTransitions(&ical.ComponentBase{Properties: part.UnknownPropertiesIANAProperties()})
		if err != nil {
			return nil, fmt.Errorf("its VTIMEZONE cannot be read: %.200s", err.Error())
		}
		transitions = append(transitions, more...)
	}
	if len(transitions) == 0 {
		return nil, fmt.Errorf("the VTIMEZONE %.80q gives no offset", getProperty(&definition.ComponentBase, ical.ComponentPropertyTzid))
	}
	slices.SortFunc(transitions, func(a, b transition) int { return a.wall.Compare(b.wall) })
	return &zone{func(wall time.Time) time.Time {
		i, exact := slices.BinarySearchFunc(transitions, wall, func(c transition, wall time.Time) int { return c.wall.Compare(wall) })
		if exact {
			return wall.Add(-transitions[i].offset)
		}
		if i == 0 {
			return wall.Add(-transitions[0].offsetBefore)
		}
		return wall.Add(-transitions[i-1].offset)
	}}, nil
}

func parseUTCOffset(text string) (time.Duration, error) {
	sample, err := time.Parse("-0700", fmt.Sprintf("%.5s", text))
	_, seconds := sample.Zone()
	return time.Duration(seconds) * time.Second, err
}

// parseTransitions reads the STANDARD or DAYLIGHT part of a zone.
func parseTransitions(part *ical.ComponentBase) ([]transition, error) {
	offset, err := parseUTCOffset(getProperty(part, "TZOFFSETTO"))
	if err != nil {
		return nil, err
	}
	offsetBefore, err := parseUTCOffset(getProperty(part, "TZOFFSETFROM"))
	if err != nil {
		offsetBefore = offset
	}
	var wallTimes []time.Time
	for _, property := range slices.Concat(part.GetProperties("DTSTART"), part.GetProperties("RDATE")) {
		for text := range strings.SplitSeq(property.Value, ",") {
			wall, err := parseWallTime(text)
			if err != nil {
				return nil, err
			}
			wallTimes = append(wallTimes, wall)
		}
	}
	if text := getProperty(part, "RRULE"); text != "" && len(wallTimes) > 0 {
		zoneBefore := newZone(time.FixedZone("", int(offsetBefore.Seconds())))
		r, err := parseRule(text, dateTime{wall: wallTimes[0], zone: zoneBefore})
		if err != nil {
			return nil, err
		}
		repeats, _, err := r.wallTimes(zoneBefore, firstYear, lastYear)
		if err != nil {
			return nil, err
		}
		wallTimes = append(wallTimes, repeats...)
	}
	transitions := make([]transition, len(wallTimes))
	for i, wall := range wallTimes {
		// Skipped times keep the old offset.
		transitions[i] = transition{wall.Add(max(offset-offsetBefore, 0)), offsetBefore, offset}
	}
	return transitions, nil
}
