package job

import (
	"strings"
	"time"
	"unicode"
)

// The input and retention limits.
const (
	MaxName       = 128
	MaxCommand    = 64 << 10
	MaxStdin      = 1 << 20
	MaxInputFile  = 256 << 20
	MaxJobs       = 1_000_000
	MaxQueue      = 100_000
	MaxWorkers    = 100_000
	MaxShards     = 1000
	MinPeriod     = 10 * time.Millisecond
	MaxDuration   = 100 * 365 * 24 * time.Hour
	MaxCatchUp    = 1000
	KeptFailures  = 20
	RestoreWindow = 30 * 24 * time.Hour
)

// CheckName returns an InputError if name is invalid. kind, such as "job" or "pool", is used in the message.
func CheckName(kind, name string) error {
	switch {
	case name == "":
		return Invalidf("a %s needs a name", kind)
	case len(name) > MaxName:
		return Invalidf("the %s name is %d bytes long; the limit is %d", kind, len(name), MaxName)
	case name[0] == '-' || name[0] == '.':
		return Invalidf("the %s name %q may not start with %q", kind, name, name[:1])
	}
	for i, r := range name {
		if !IsNameRune(r) || i == 0 && unicode.IsMark(r) {
			return Invalidf("the %s name %q contains %q; use letters, digits and - _ .", kind, name, r)
		}
	}
	return nil
}

// IsNameRune reports whether r is allowed in a name. Combining marks are allowed because many scripts use them as
// vowels.
func IsNameRune(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || strings.ContainsRune("-_.", r)
}
