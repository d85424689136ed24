package job

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sched/sched/cronexpr"
)

// Calendar is a set of times at which jobs do not fire. Its lists hold values in the canonical form of
// CalendarOptions; Catalog.Rules compiles them.
type Calendar struct {
	Name          string   `cbor:"1,keyasint"`
	Dates         []string `cbor:"2,keyasint,omitempty"`
	Annual        []string `cbor:"3,keyasint,omitempty"`
	Monthly       []string `cbor:"4,keyasint,omitempty"`
	Weekdays      []string `cbor:"5,keyasint,omitempty"`
	Between       []string `cbor:"6,keyasint,omitempty"`
	Cron          []string `cbor:"7,keyasint,omitempty"`
	Base          string   `cbor:"8,keyasint,omitempty"`
	Include       []string `cbor:"9,keyasint,omitempty"`
	Titles        []string `cbor:"10,keyasint,omitempty"`
	OmittedEvents []string `cbor:"11,keyasint,omitempty"`
}

func (c Calendar) clone() Calendar {
	for _, list := range []*[]string{&c.Dates, &c.Annual, &c.Monthly, &c.Weekdays, &c.Between, &c.Cron, &c.Include, &c.Titles, &c.OmittedEvents} {
		*list = slices.Clone(*list)
	}
	return c
}

// CalendarOptions declares every option of a calendar.
var CalendarOptions = &Options[Calendar]{
	defaults: func(c *Calendar) Calendar { return Calendar{Name: c.Name} },
	apply:    applyCalendarOptions,
	All: []*Option[Calendar]{
		listOption("date", "DATE", "exclude 2027-12-24, 2027-12-24..2027-12-26, or 2027-12-24T09:00..2027-12-24T18:00",
			func(c *Calendar) *[]string { return &c.Dates }, newListParser(parseDateRange)),
		listOption("annual", "MM-DD", "exclude this day every year", func(c *Calendar) *[]string { return &c.Annual }, newListParser(parseAnnual)),
		listOption("monthly", "N", "exclude this day of every month", func(c *Calendar) *[]string { return &c.Monthly }, newListParser(parseMonthly)),
		listOption("weekday", "DAY", "exclude SAT, SAT,SUN or MON-THU", func(c *Calendar) *[]string { return &c.Weekdays }, parseWeekdays),
		listOption("between", "HH:MM-HH:MM", "exclude these hours of every day, up to but not including the second",
			func(c *Calendar) *[]string { return &c.Between }, newListParser(parseClockRange)),
		listOption("cron", "EXPR", "exclude the times that the expression matches", func(c *Calendar) *[]string { return &c.Cron },
			func(expr string) ([]string, error) {
				if _, err := parseExclusion(expr); err != nil {
					return nil, err
				}
				return []string{strings.Join(strings.Fields(expr), " ")}, nil
			}),
		nameOption("base", "calendar", "inherit the exclusions of CALENDAR", func(c *Calendar) *string { return &c.Base }),
		listOption("include", "DATE", "a make-up working day, on which only excluded hours still apply", func(c *Calendar) *[]string { return &c.Include }, newListParser(parseDays)),
		listOption(TitleOption, "'ENTRY TEXT'", "name an entry, as in '2027-12-24 Christmas Eve'",
			func(c *Calendar) *[]string { return &c.Titles }, parseTitle),
		listOption(OmittedEventOption, "'DATE TEXT'", "record an event that is not excluded, as --ics does",
			func(c *Calendar) *[]string { return &c.OmittedEvents }, parseTitle),
	},
}

const removalPrefix = "remove-"

// NewRemoval returns the assignment that removes from a calendar the entries that a adds.
func NewRemoval(a Assignment) Assignment { return Assignment{removalPrefix + a.Name, a.Value} }

func applyCalendarOptions(o *Options[Calendar], c *Calendar, assignments []Assignment, ctx Context) error {
	var removed Calendar
	var titles []string
	for i, a := range assignments {
		name, removes := strings.CutPrefix(a.Name, removalPrefix)
		target := c
		if removes {
			target = &removed
		}
		if err := o.assign(target, []Assignment{{name, a.Value}}, ctx); err != nil {
			return err
		}
		switch {
		case removes && (i+1 == len(assignments) || assignments[i+1].Name != a.Name):
			// Consecutive removals take one pass over the list.
			if err := removeEntries(o, c, &removed, name, ctx); err != nil {
				return err
			}
			removed = Calendar{}
		case removes:
		case a.Value == "":
			if name == "date" {
				c.OmittedEvents = nil
			}
			c.pruneTitles()
		case name == TitleOption:
			titles = append(titles, strings.Join(strings.Fields(a.Value), " "))
		}
	}
	for _, line := range titles {
		if entry, _, _ := strings.Cut(line, " "); !c.hasTitledEntry(line) {
			return newOptionError(TitleOption, "the calendar has no entry %q for the title %q", entry, line)
		}
	}
	c.pruneTitles()
	return nil
}

// removeEntries deletes from c the values that the option called name has in removed.
func removeEntries(o *Options[Calendar], c, removed *Calendar, name string, ctx Context) error {
	option, err := o.Find(name)
	if err != nil {
		return err
	}
	entries := option.get(c)
	if absent := subtractValues(option.get(removed), entries); len(absent) > 0 && name != OmittedEventOption {
		return newOptionError(name, "the calendar %s has no entry --%s %s; see its entries with: sched calendar list %[1]s", c.Name, name, absent[0])
	}
	kept := []Assignment{{name, ""}}
	for _, entry := range subtractValues(entries, option.get(removed)) {
		kept = append(kept, Assignment{name, entry})
	}
	return o.assign(c, kept, ctx)
}

func newListParser[V fmt.Stringer](parse func(string) (V, error)) func(string) ([]string, error) {
	return func(text string) ([]string, error) {
		var members []string
		for part := range strings.SplitSeq(text, ",") {
			value, err := parse(strings.TrimSpace(part))
			if err != nil {
				return nil, err
			}
			members = append(members, value.String())
		}
		return members, nil
	}
}

// dateRange is an inclusive range of days, stored as midnights in UTC, or a half-open range of instants if timed
// is set.
type dateRange struct {
	from, to time.Time
	timed    bool
	// floating is set if from and to are wall times, stored as UTC and resolved in each job's zone.
	floating bool
}

// FloatingLayout is the layout of a calendar's time that has no zone.
const FloatingLayout = "2006-01-02T15:04:05"

var floatingLayouts = []string{FloatingLayout, "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04"}

func (s dateRange) String() string {
	switch {
	case s.floating:
		return s.from.Format(FloatingLayout) + ".." + s.to.Format(FloatingLayout)
	case s.timed:
		return s.from.UTC().Format(time.RFC3339) + ".." + s.to.UTC().Format(time.RFC3339)
	case s.from.Equal(s.to):
		return s.from.Format(time.DateOnly)
	}
	return s.from.Format(time.DateOnly) + ".." + s.to.Format(time.DateOnly)
}

func parseDateRange(text string) (dateRange, error) {
	first, last, isRange := strings.Cut(text, "..")
	if !isRange {
		last = first
	}
	timed := isRange && len(first) > len(time.DateOnly)
	_, floating := parseLayouts(first, floatingLayouts)
	layouts := []string{time.DateOnly}
	switch {
	case timed && floating:
		layouts = floatingLayouts
	case timed:
		layouts = zonedLayouts
	}
	from, fromOK := parseLayouts(first, layouts)
	to, toOK := parseLayouts(last, layouts)
	switch {
	case !fromOK || !toOK:
		return dateRange{}, Invalidf("%q is not a date; write 2027-12-24 or 2027-12-24..2027-12-26", text)
	case to.Before(from):
		return dateRange{}, Invalidf("%q ends before it starts", text)
	}
	return dateRange{from, to, timed, floating}, nil
}

func parseDays(text string) (dateRange, error) {
	days, err := parseDateRange(text)
	if days.timed {
		return days, Invalidf("%q is not a whole day; write 2027-12-24", text)
	}
	return days, err
}

type annualDay struct {
	month time.Month
	day   int
}

func (a annualDay) String() string { return fmt.Sprintf("%02d-%02d", a.month, a.day) }

func parseAnnual(text string) (annualDay, error) {
	date, err := time.Parse("2006-1-2", "2000-"+text) // a leap year, for 02-29
	if err != nil {
		return annualDay{}, Invalidf("%q is not a day of the year; write MM-DD, as in 12-25", text)
	}
	return annualDay{date.Month(), date.Day()}, nil
}

type monthlyDay int

func (m monthlyDay) String() string { return strconv.Itoa(int(m)) }

func parseMonthly(text string) (monthlyDay, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > 31 {
		return 0, Invalidf("%q is not a day of the month, 1 to 31", text)
	}
	return monthlyDay(n), nil
}

func parseWeekday(text string) (time.Weekday, error) {
	text = strings.TrimSpace(text)
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		if name := weekday.String(); strings.EqualFold(text, name) || strings.EqualFold(text, name[:3]) {
			return weekday, nil
		}
	}
	return 0, Invalidf("%q is not a weekday; write a name such as SAT, since cron dialects number them differently", text)
}

func parseWeekdays(text string) ([]string, error) {
	var names []string
	for part := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(part, "-")
		if !isRange {
			last = first
		}
		from, err := parseWeekday(first)
		if err != nil {
			return nil, err
		}
		to, err := parseWeekday(last)
		if err != nil {
			return nil, err
		}
		for step := range (to-from+7)%7 + 1 {
			names = append(names, strings.ToUpper(((from + step) % 7).String()[:3]))
		}
	}
	return names, nil
}

// clockRange is the half-open range [from, to) of times of day. It wraps at midnight if to is before from.
type clockRange struct{ from, to time.Duration }

func (h clockRange) String() string {
	clock := func(d time.Duration) string {
		return strings.TrimSuffix(time.Time{}.Add(d).Format(time.TimeOnly), ":00")
	}
	return clock(h.from) + "-" + clock(h.to)
}

func parseClockRange(text string) (clockRange, error) {
	first, last, _ := strings.Cut(text, "-")
	first, last = strings.TrimSpace(first), strings.TrimSpace(last)
	if last == "24:00" {
		last = "00:00"
	}
	from, fromOK := parseLayouts(first, clockLayouts)
	to, toOK := parseLayouts(last, clockLayouts)
	if !fromOK || !toOK || from.Equal(to) {
		return clockRange{}, Invalidf("%q is not a time range; write 22:00-06:00", text)
	}
	return clockRange{sinceMidnight(from), sinceMidnight(to)}, nil
}

func parseExclusion(expr string) (*cronexpr.Schedule, error) {
	parsed, err := cronexpr.Parse(expr, cronexpr.Auto)
	switch {
	case err != nil:
		return nil, CronError(err)
	case parsed.NeedsCalendar():
		return nil, Invalidf("%q uses C, which a calendar's own expression cannot", expr)
	}
	return parsed, nil
}
