package job

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// SectionResources is the section of JobOptions that holds the resource options.
const SectionResources = "Resources"

// The bounds of the resource options.
const (
	MinNice, MaxNice = -20, 19
	// MinMemoryLimit catches a size that was given without a unit.
	MinMemoryLimit Size = 1 << 20
	// MinCPULimit is the kernel's smallest quota, 1 ms, in a period of 100 ms.
	MinCPULimit, MaxCPULimit = 0.01, 100_000
)

// IOClass is an I/O scheduling class. The values are Linux's IOPRIO_CLASS numbers.
type IOClass uint8

// The I/O scheduling classes.
const (
	IORealtime IOClass = iota + 1
	IOBestEffort
	IOIdle
)

var ioClassNames = map[IOClass]string{IORealtime: "realtime", IOBestEffort: "best-effort", IOIdle: "idle"}

const (
	defaultIOLevel = 4
	maxIOLevel     = 7
)

// IOPriority is the value of --ionice. The zero value is unset.
type IOPriority struct {
	Class IOClass `cbor:"1,keyasint"`
	// Level is 0 (highest) to 7, and 0 for IOIdle.
	Level uint8 `cbor:"2,keyasint,omitempty"`
}

// ParseIOPriority reads CLASS or CLASS:LEVEL. CLASS is a name, or its number as in ionice(1).
func ParseIOPriority(text string) (IOPriority, error) {
	name, levelText, hasLevel := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
	var priority IOPriority
	for class, className := range ioClassNames {
		if name == className || name == strconv.Itoa(int(class)) {
			priority.Class = class
		}
	}
	switch {
	case priority.Class == 0:
		return priority, Invalidf("%q is not one of idle, best-effort, realtime", text)
	case priority.Class == IOIdle && hasLevel:
		return priority, Invalidf("%q has a level, but the class idle has none", text)
	case priority.Class == IOIdle:
		return priority, nil
	case !hasLevel:
		priority.Level = defaultIOLevel
		return priority, nil
	}
	level, err := strconv.ParseUint(levelText, 10, 8)
	if err != nil || level > maxIOLevel {
		return priority, Invalidf("the level in %q is not a whole number from 0 to %d", text, maxIOLevel)
	}
	priority.Level = uint8(level)
	return priority, nil
}

// String writes p in the form ParseIOPriority reads, or "" if p is unset.
func (p IOPriority) String() string {
	if p.Class == 0 || p.Class == IOIdle || p.Level == defaultIOLevel {
		return ioClassNames[p.Class]
	}
	return fmt.Sprintf("%s:%d", ioClassNames[p.Class], p.Level)
}

func resourceOptions() []*Option[Spec] {
	return setSection(SectionResources,
		scalarOption("nice", KindInt, "N", "CPU niceness, from -20 (highest priority) to 19 (lowest)",
			func(s *Spec) **int { return &s.Nice }, parseNice, formatOptional("%d")),
		scalarOption("ionice", KindText, "CLASS", "I/O class: idle, best-effort[:0-7] or realtime[:0-7]",
			func(s *Spec) *IOPriority { return &s.IONice },
			func(text string, _ Context) (IOPriority, error) { return ParseIOPriority(text) }, IOPriority.String),
		scalarOption("umask", KindOctal, "MODE", "file creation mask, in octal, such as 027",
			func(s *Spec) **int { return &s.Umask }, parseUmask, formatOptional("%03o")),
		scalarOption("memory-limit", KindSize, "SIZE", "kill a run whose processes together use more than SIZE",
			func(s *Spec) *Size { return &s.MemoryLimit }, parseMemoryLimit, formatUnlessZero(Size.String)),
		scalarOption("cpu-limit", KindFloat, "CORES", "throttle a run to CORES, such as 0.5; needs cgroup v2",
			func(s *Spec) *float64 { return &s.CPULimit }, parseCPULimit,
			formatUnlessZero(func(cores float64) string { return strconv.FormatFloat(cores, 'f', -1, 64) })),
	)
}

func parseNice(text string, _ Context) (*int, error) {
	nice, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || nice < MinNice || nice > MaxNice {
		return nil, Invalidf("%q is not a whole number from %d to %d", text, MinNice, MaxNice)
	}
	return &nice, nil
}

// parseUmask also reads TOML's notation, 0o27.
func parseUmask(text string, _ Context) (*int, error) {
	mask, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(text), "0o"), 8, 9)
	if err != nil {
		return nil, Invalidf("%q is not an octal mode from 000 to 777, such as 022 or 077", text)
	}
	return new(int(mask)), nil
}

func parseMemoryLimit(text string, _ Context) (Size, error) {
	limit, err := ParseSize(text)
	if err == nil && limit < MinMemoryLimit {
		return 0, Invalidf("%q is under the minimum of %s; write a unit, as in 512MiB, or an empty value for no limit", text, MinMemoryLimit)
	}
	return limit, err
}

func parseCPULimit(text string, _ Context) (float64, error) {
	cores, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(cores) || cores < MinCPULimit || cores > MaxCPULimit {
		return 0, Invalidf("%q is not a number of cores from %v to %d; 0.5 is half of one core", text, MinCPULimit, MaxCPULimit)
	}
	return cores, nil
}

func formatOptional(format string) func(*int) string {
	return func(value *int) string {
		if value == nil {
			return ""
		}
		return fmt.Sprintf(format, *value)
	}
}

func formatUnlessZero[V Size | float64](format func(V) string) func(V) string {
	return func(value V) string {
		if value == 0 {
			return ""
		}
		return format(value)
	}
}

// Survivors describes the processes of a run that were still alive after SIGKILL: their count, and the first one's
// PID and name.
type Survivors struct {
	Count int32  `cbor:"1,keyasint"`
	PID   int32  `cbor:"2,keyasint"`
	Name  string `cbor:"3,keyasint,omitempty"`
	// Denied is set if the runner lacks permission to signal the process. Otherwise the process is blocked in the
	// kernel.
	Denied bool `cbor:"4,keyasint,omitempty"`
}

// String returns a clause for a reason.
func (s Survivors) String() string {
	subject := fmt.Sprint("process ", s.PID)
	if s.Name != "" {
		subject += " (" + s.Name + ")"
	}
	if s.Count > 1 {
		subject += fmt.Sprintf(" and %d more", s.Count-1)
	}
	if s.Denied {
		return subject + " could not be killed: permission denied"
	}
	return subject + " could not be killed: blocked in the kernel"
}

func describeMemoryCause(limit Size) string {
	if limit == 0 {
		return ": killed by the kernel"
	}
	return ": exceeded its limit of " + limit.String()
}

// HasResourceOptions reports whether any option of SectionResources is set.
func (s *Spec) HasResourceOptions() bool {
	return s.Nice != nil || s.IONice.Class != 0 || s.Umask != nil || s.MemoryLimit != 0 || s.CPULimit != 0
}
