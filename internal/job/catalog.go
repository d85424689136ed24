package job

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sched/sched/cronexpr"
)

// Catalog holds the settings, pools and calendars that jobs share. A catalog read from a store is immutable:
// modify a Clone.
type Catalog struct {
	// Version counts commits.
	Version   uint64              `cbor:"1,keyasint"`
	Settings  Settings            `cbor:"2,keyasint"`
	Pools     map[string]Pool     `cbor:"3,keyasint"`
	Calendars map[string]Calendar `cbor:"4,keyasint"`
	// AllPausedUntil and GroupPausedUntil are the expiry times of "pause --all" and "pause --group". They also
	// apply to jobs that are added during the pause.
	AllPausedUntil   Instant            `cbor:"5,keyasint,omitempty"`
	GroupPausedUntil map[string]Instant `cbor:"6,keyasint"`

	rules sync.Map // calendar name to *Rules
}

// NewCatalog returns the catalog of an empty home.
func NewCatalog() *Catalog {
	return &Catalog{
		Settings:         defaultSettings(),
		Pools:            map[string]Pool{DefaultPool: NewDefaultPool()},
		Calendars:        map[string]Calendar{},
		GroupPausedUntil: map[string]Instant{},
	}
}

// NewDefaultPool returns the default pool with its initial options.
func NewDefaultPool() Pool {
	pool := NewPool(DefaultPool)
	pool.Mode = Async
	return pool
}

// Clone returns a copy whose maps and settings may be changed.
func (c *Catalog) Clone() *Catalog {
	return &Catalog{
		Version: c.Version, Settings: c.Settings, AllPausedUntil: c.AllPausedUntil,
		Pools: maps.Clone(c.Pools), Calendars: maps.Clone(c.Calendars), GroupPausedUntil: maps.Clone(c.GroupPausedUntil),
	}
}

// PoolNames lists the pools in order.
func (c *Catalog) PoolNames() []string { return slices.Sorted(maps.Keys(c.Pools)) }

// CalendarNames lists the calendars in order.
func (c *Catalog) CalendarNames() []string { return slices.Sorted(maps.Keys(c.Calendars)) }

// Pool returns the pool with that name.
func (c *Catalog) Pool(name string) (Pool, error) {
	pool, ok := c.Pools[name]
	if !ok {
		return pool, NewNotFoundError("pool", name, c.PoolNames(), "make one with: sched pool add NAME --mode fixed")
	}
	return pool, nil
}

// Calendar returns a copy of the calendar with that name.
func (c *Catalog) Calendar(name string) (Calendar, error) {
	calendar, ok := c.Calendars[name]
	if !ok {
		return calendar, NewNotFoundError("calendar", name, c.CalendarNames(), "make one with: sched calendar add NAME --weekday SAT,SUN")
	}
	return calendar.clone(), nil
}

// Validate checks each pool and calendar, worker name conflicts and calendar bases.
func (c *Catalog) Validate() error {
	names := c.PoolNames()
	for i, name := range names {
		pool := c.Pools[name]
		if err := pool.Validate(); err != nil {
			return err
		}
		for _, otherName := range names[:i] {
			if other := c.Pools[otherName]; pool.HasWorkerNameConflict(&other) {
				return newOptionError("prefix", "workers of the pools %s and %s would share names; choose another --prefix", otherName, name)
			}
		}
	}
	for _, name := range c.CalendarNames() {
		if err := CheckName("calendar", name); err != nil {
			return err
		}
		if _, err := c.Rules(name); err != nil {
			return WrapInput("calendar "+name, err)
		}
	}
	return nil
}

// Settings are the global defaults. SettingOptions documents each field.
type Settings struct {
	Dialect      cronexpr.Dialect `cbor:"1,keyasint"`
	OnFailure    string           `cbor:"2,keyasint"`
	Keep         int              `cbor:"3,keyasint"`
	OutputBudget Size             `cbor:"4,keyasint"`
	Await        time.Duration    `cbor:"5,keyasint"`
	Metrics      string           `cbor:"6,keyasint"`
}

func defaultSettings() Settings {
	return Settings{Keep: 100, OutputBudget: 1 << 30, Await: time.Minute}
}

// SettingOptions declares every setting.
var SettingOptions = &Options[Settings]{
	defaults: func(*Settings) Settings { return defaultSettings() },
	All: []*Option[Settings]{
		dialectOption("how to read six fields when no dialect is named", func(s *Settings) *cronexpr.Dialect { return &s.Dialect }, "auto", "spring", "quartz"),
		textOption("on-failure", "CMD", "the alert of jobs that have no --on-failure", func(s *Settings) *string { return &s.OnFailure }),
		intOption("keep", "runs to keep of jobs that have no --keep", 1, maxIntOption, func(s *Settings) *int { return &s.Keep }),
		sizeOption("output-budget", "maximum total size of stored output", func(s *Settings) *Size { return &s.OutputBudget }),
		durationOption("await", "how long stop waits for running work", func(s *Settings) *time.Duration { return &s.Await }),
		scalarOption("metrics", KindText, "HOST:PORT", "serve Prometheus metrics on this address", func(s *Settings) *string { return &s.Metrics },
			func(address string, _ Context) (string, error) {
				_, port, err := net.SplitHostPort(address)
				if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
					return "", Invalidf("%q is not an address; write 127.0.0.1:9477, or '' for none", address)
				}
				return address, nil
			}, formatText),
	},
}

// DialectFor returns the dialect in which to parse expr: named, or the dialect setting if named is Auto and expr
// has six fields.
func (s Settings) DialectFor(expr string, named cronexpr.Dialect) cronexpr.Dialect {
	if named == cronexpr.Auto && s.Dialect != cronexpr.Auto && cronexpr.FieldCount(expr) == 6 {
		return s.Dialect
	}
	return named
}

// KeepFor returns how many runs of the job are kept.
func (s Settings) KeepFor(spec *Spec) int {
	if spec.Keep > 0 {
		return spec.Keep
	}
	return s.Keep
}
