package cronexpr

import (
	"fmt"
	"strings"
)

// Dialect is a family of cron expressions. Dialects differ in their fields, in
// how they number weekdays and in what two restricted day fields mean.
type Dialect uint8

const (
	// Auto selects the dialect from the number and content of the fields; see [Parse].
	Auto Dialect = iota
	// Unix is crontab's five fields. Sunday is 0 or 7. Of two restricted day
	// fields either may match, unless one of them starts with *.
	Unix
	// Spring puts seconds before the five fields. Sunday is 0 or 7, and both day
	// fields must match.
	Spring
	// Quartz puts seconds before the five fields and an optional year after them.
	// Sunday is 1, and only one day field may be restricted.
	Quartz
)

var dialectNames = [...]string{"auto", "unix", "spring", "quartz"}

// String returns the name that [ParseDialect] reads.
func (d Dialect) String() string {
	if d > Quartz {
		return fmt.Sprintf("Dialect(%d)", uint8(d))
	}
	return dialectNames[d]
}

// ParseDialect returns the dialect with the given name, in any case. The empty
// name is Auto.
func ParseDialect(name string) (Dialect, error) {
	if name == "" {
		return Auto, nil
	}
	for d, known := range dialectNames {
		if strings.EqualFold(name, known) {
			return Dialect(d), nil
		}
	}
	return Auto, fmt.Errorf("unknown dialect %q; use unix, spring, quartz or auto", truncate(name))
}

// MarshalText implements [encoding.TextMarshaler].
func (d Dialect) MarshalText() ([]byte, error) {
	if err := d.check(); err != nil {
		return nil, err
	}
	return []byte(d.String()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Dialect) UnmarshalText(text []byte) error {
	parsed, err := ParseDialect(string(text))
	if err == nil {
		*d = parsed
	}
	return err
}

func (d Dialect) check() error {
	if d > Quartz {
		return fmt.Errorf("unknown dialect number %d", uint8(d))
	}
	return nil
}
