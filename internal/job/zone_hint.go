package job

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// cityZones has the zones of large cities that the IANA database does not list.
var cityZones = map[string]string{
	"beijing": "Asia/Shanghai", "peking": "Asia/Shanghai", "shenzhen": "Asia/Shanghai", "guangzhou": "Asia/Shanghai",
	"delhi": "Asia/Kolkata", "new_delhi": "Asia/Kolkata", "mumbai": "Asia/Kolkata", "bangalore": "Asia/Kolkata",
	"osaka": "Asia/Tokyo", "hanoi": "Asia/Ho_Chi_Minh", "abu_dhabi": "Asia/Dubai",
	"munich": "Europe/Berlin", "frankfurt": "Europe/Berlin", "bern": "Europe/Zurich", "milan": "Europe/Rome",
	"san_francisco": "America/Los_Angeles", "seattle": "America/Los_Angeles", "boston": "America/New_York",
}

// minTypoLength is the minimum length of a city name for which an edit distance of 1 counts as a typo. Orsk and
// Omsk are different zones.
const minTypoLength = 5

// newUnknownZoneError returns the error for name. It suggests a zone only if the match is unambiguous.
func newUnknownZoneError(name string) error {
	hint := "use a name such as Europe/Berlin or UTC"
	if offset, ok := guessOffset(name); ok && offset%time.Hour == 0 && offset >= -12*time.Hour {
		hint = fmt.Sprintf("for UTC%+d all year write %s, or use a zone name such as Europe/Berlin", offset/time.Hour, fixedZoneName(offset))
	} else if suggestion := suggestZone(name); suggestion != "" {
		hint = fmt.Sprintf("did you mean %q?", suggestion)
	}
	return NewNotFoundError("time zone", name, nil, hint)
}

var isoOffsetPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i:UTC?|GMT)? ?([+-]\d\d?)(?::?([0-5]\d))?$`)
})

// guessOffset returns the offset east of UTC that name denotes. UTC+8 and +08:00 have the sign of ISO 8601, and
// JST-9 has that of POSIX.
func guessOffset(name string) (time.Duration, bool) {
	if match := isoOffsetPattern().FindStringSubmatch(name); match != nil {
		offset := parseOffset(match[1] + ":" + match[2])
		return offset, offset.Abs() <= maxZoneOffset
	}
	rule, ok := parsePOSIXZone(name)
	if !ok {
		return 0, false
	}
	// JST+9 and PST-8 were probably written with the sign of ISO 8601.
	abbreviations, abbreviation := zoneAbbreviations(), strings.ToUpper(rule.abbreviation)
	isReversed := rule.offset != 0 && abbreviations[abbreviatedOffset{abbreviation, -rule.offset}]
	return rule.offset, abbreviations[abbreviatedOffset{abbreviation, rule.offset}] && !isReversed
}

type abbreviatedOffset struct {
	abbreviation string
	offset       time.Duration
}

// zoneAbbreviations returns the abbreviations in use this year, each with its offsets.
var zoneAbbreviations = sync.OnceValue(func() map[abbreviatedOffset]bool {
	abbreviations := map[abbreviatedOffset]bool{}
	for _, name := range ZoneNames() {
		zone, err := time.LoadLocation(name)
		if err != nil {
			continue
		}
		for _, month := range []time.Month{time.January, time.July} {
			t := time.Date(time.Now().Year(), month, 1, 0, 0, 0, 0, zone)
			abbreviation, _ := t.Zone()
			abbreviations[abbreviatedOffset{abbreviation, offsetAt(t)}] = true
		}
	}
	return abbreviations
})

// suggestZone returns the zone that name misspells, or "". Similarity alone is insufficient: Beijing must not
// suggest Beirut.
func suggestZone(name string) string {
	normalized := strings.ToLower(strings.Join(strings.Fields(name), "_"))
	region, _, hasRegion := strings.Cut(normalized, "/")
	city := path.Base(normalized)
	isInRegion := func(zone string) bool { return !hasRegion || strings.HasPrefix(strings.ToLower(zone), region+"/") }
	if zone, found := cityZones[city]; found && isInRegion(zone) {
		return zone
	}
	hasSameCity := func(zone string) bool { return strings.EqualFold(path.Base(zone), city) }
	known := ZoneNames()
	for _, matches := range []func(zone string) bool{
		func(zone string) bool { return strings.EqualFold(zone, normalized) },
		func(zone string) bool { return hasSameCity(zone) && isInRegion(zone) },
		func(zone string) bool {
			return hasRegion && !strings.HasPrefix(zone, "Etc/") && (len(city) >= minTypoLength || hasSameCity(zone)) &&
				editDistance(normalized, strings.ToLower(zone)) == 1
		},
	} {
		candidates := slices.DeleteFunc(slices.Clone(known), func(zone string) bool { return !matches(zone) })
		if len(candidates) == 0 {
			continue
		}
		first, found := findZone(candidates[0])
		if !found || slices.ContainsFunc(candidates, func(zone string) bool { return !isNameOf(zone, first) }) {
			return ""
		}
		return candidates[0]
	}
	return ""
}
