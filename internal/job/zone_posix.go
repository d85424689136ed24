package job

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// posixZone is a zone in the syntax of POSIX's TZ: JST-9, <+0530>-5:30 or CET-1CEST,M3.5.0,M10.5.0/3.
type posixZone struct {
	text         string
	abbreviation string
	// offset is the standard time's offset east of UTC. The text has the opposite sign.
	offset      time.Duration
	hasDaylight bool
}

// posixZonePattern requires the dates of daylight saving, since C libraries differ in their defaults.
var posixZonePattern = sync.OnceValue(func() *regexp.Regexp {
	const (
		name       = `[A-Za-z]{3,}|<[A-Za-z0-9+-]{3,}>`
		minutes    = `(?::[0-5]?\d){0,2}`
		offset     = `[+-]?(?:[01]?\d|2[0-4])` + minutes
		dayOfYear  = `(?:[1-9]\d?|[12]\d\d|3[0-5]\d|36[0-5])`
		transition = `,(?:M(?:0?[1-9]|1[0-2])\.[1-5]\.[0-6]|J?` + dayOfYear + `|0)(?:/[+-]?(?:\d\d?|1[0-5]\d|16[0-7])` + minutes + `)?`
	)
	return regexp.MustCompile(`^(` + name + `)(` + offset + `)((?:` + name + `)(?:` + offset + `)?` + transition + transition + `)?$`)
})

func parsePOSIXZone(text string) (posixZone, bool) {
	if !strings.ContainsAny(text, "0123456789") {
		return posixZone{}, false // avoids compiling the pattern for an IANA name
	}
	match := posixZonePattern().FindStringSubmatch(text)
	if match == nil {
		return posixZone{}, false
	}
	zone := posixZone{text: text, abbreviation: match[1], offset: -parseOffset(match[2]), hasDaylight: match[3] != ""}
	return zone, zone.offset.Abs() <= maxZoneOffset
}

// maxZoneOffset is the largest offset from UTC that is in use.
const maxZoneOffset = 14 * time.Hour

// parseOffset converts [+-]hh[:mm[:ss]], which the caller has validated.
func parseOffset(text string) (offset time.Duration) {
	unit := time.Hour
	for part := range strings.SplitSeq(strings.TrimLeft(text, "+-"), ":") {
		count, _ := strconv.Atoi(part)
		offset += time.Duration(count) * unit
		unit /= 60
	}
	if strings.HasPrefix(text, "-") {
		return -offset
	}
	return offset
}

// isExplicit reports whether the text can only be meant as a POSIX rule. UTC+8 and
// PST-8 are not: people write them with the opposite sign.
func (z posixZone) isExplicit() bool { return z.hasDaylight || z.abbreviation[0] == '<' }

// zoneName returns a name that LoadZone accepts.
func (z posixZone) zoneName() string {
	if z.hasDaylight {
		return z.text
	}
	return fixedZoneName(z.offset)
}

// fixedZoneName names the zone that is always offset east of UTC.
func fixedZoneName(offset time.Duration) string {
	switch {
	case offset == 0:
		return "UTC"
	case offset%time.Hour == 0 && offset >= -12*time.Hour:
		return fmt.Sprintf("Etc/GMT%+d", -offset/time.Hour)
	}
	east := time.Unix(0, 0).In(time.FixedZone("", int(offset.Seconds())))
	west := time.Unix(0, 0).In(time.FixedZone("", -int(offset.Seconds())))
	return "<" + east.Format("-0700") + ">" + strings.TrimSuffix(west.Format("-07:00:00"), ":00")
}

// location wraps the rule in a zone file without transitions (RFC 9636), which is
// the only form in which the time package accepts one.
func (z posixZone) location() (*time.Location, error) {
	abbreviation := strings.Trim(z.abbreviation, "<>") + "\x00"
	block := append([]byte("TZif2"), make([]byte, 15+4*4)...) // reserved bytes and four zero counts
	block = binary.BigEndian.AppendUint32(block, 1)           // one local time type
	block = binary.BigEndian.AppendUint32(block, uint32(len(abbreviation)))
	block = binary.BigEndian.AppendUint32(block, uint32(int32(z.offset.Seconds())))
	block = append(block, "\x00\x00"+abbreviation...)
	// The version 1 and version 2 blocks are identical without transitions.
	return time.LoadLocationFromTZData(z.text, fmt.Appendf(nil, "%s%s\n%s\n", block, block, z.text))
}
