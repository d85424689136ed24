package job

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const day = 24 * time.Hour

// ParseDuration reads 500ms, 90s, 1h30m, 2d or 1w. A space may precede or follow a
// unit, but never splits a number or a unit.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.TrimSpace(text)
	if rest == "0" {
		return 0, nil
	}
	if _, err := strconv.ParseFloat(rest, 64); err == nil && strings.Trim(rest, "0123456789.") == "" {
		return 0, Invalidf("%q has no unit; write %sms for milliseconds (as Spring reads it) or %ss for seconds", text, rest, rest)
	}
	if strings.HasPrefix(rest, "-") {
		return 0, Invalidf("%q is negative; a duration is 0s or more", text)
	}
	var total time.Duration
	for first := true; first || rest != ""; first = false {
		var number, unit string
		number, rest = cutPrefixFunc(rest, func(r rune) bool { return !unicode.IsLetter(r) })
		unit, rest = cutPrefixFunc(rest, unicode.IsLetter)
		hours := 1
		switch unit {
		case "d":
			unit, hours = "h", 24
		case "w":
			unit, hours = "h", 7*24
		}
		part, err := time.ParseDuration(strings.TrimSpace(number) + unit)
		if err != nil || part < 0 || unit == "" {
			return 0, Invalidf("%q is not a duration; write 500ms, 90s, 1h30m, 2d or 1w, up to 100 years", text)
		}
		if part > (MaxDuration-total)/time.Duration(hours) {
			return 0, Invalidf("%q is too long; the limit is 100 years", text)
		}
		total += part * time.Duration(hours)
	}
	return total, nil
}

func cutPrefixFunc(text string, keep func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(text, keep)
	return text[:len(text)-len(rest)], rest
}

// FormatDuration writes d exactly, in the form ParseDuration reads.
func FormatDuration(d time.Duration) string {
	var text string
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			text += strconv.Itoa(int(d/unit.size)) + unit.name
			d %= unit.size
		}
	}
	if d != 0 || text == "" {
		text += d.String()
	}
	return text
}

// Size is a number of bytes.
type Size int64

var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"k": 1 << 10, "kib": 1 << 10, "kb": 1e3,
	"m": 1 << 20, "mib": 1 << 20, "mb": 1e6,
	"g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
	"t": 1 << 40, "tib": 1 << 40, "tb": 1e12,
}

// ParseSize reads 4096, 64K, 1MiB or 2GB.
func ParseSize(text string) (Size, error) {
	number, unit := cutPrefixFunc(strings.TrimSpace(text), func(r rune) bool { return r == '.' || unicode.IsDigit(r) })
	value, err := strconv.ParseFloat(number, 64)
	scale, known := sizeUnits[strings.ToLower(strings.TrimSpace(unit))]
	if err != nil || !known || value*scale > math.MaxInt64/4 {
		return 0, Invalidf("%q is not a size; write 4096, 64KiB, 1MiB or 2GiB", text)
	}
	// 1.000 may mean a thousand, and a size of zero has a meaning of its own.
	if scale == 1 && strings.Contains(number, ".") || value > 0 && value*scale < 1 {
		return 0, Invalidf("%q is not a whole number of bytes; write 4096, 64KiB, 1MiB or 2GiB", text)
	}
	return Size(value * scale), nil
}

// String writes s exactly, in the form ParseSize reads.
func (s Size) String() string {
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if s == 0 || s%1024 != 0 {
			break
		}
		s, unit = s/1024, larger
	}
	return strconv.FormatInt(int64(s), 10) + unit
}

// Seconds is a duration that JSON shows as a number of seconds.
type Seconds time.Duration

// MarshalJSON writes a decimal number.
func (s Seconds) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, time.Duration(s).Seconds(), 'f', -1, 64), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (s *Seconds) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseFloat(string(data), 64)
	*s = Seconds(math.Round(value * float64(time.Second)))
	return err
}
