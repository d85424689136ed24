package ics

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	ical "github.com/arran4/golang-ical"

	"github.com/sched/sched/internal/job"
)

const day = 24 * time.Hour

// dateTime is an iCalendar DATE or DATE-TIME value.
type dateTime struct {
	// wall is the wall-clock time, stored as UTC.
	wall     time.Time
	zone     *zone
	dateOnly bool
}

func (m dateTime) instant() time.Time { return m.zone.resolve(m.wall) }

// eventDuration is the duration of an event. days counts calendar days, and exact is elapsed time.
type eventDuration struct {
	days  int
	exact time.Duration
}

type occurrence struct {
	start    dateTime
	duration eventDuration
}

type event struct {
	occurrence
	summary   string
	kind      eventKind
	cancelled bool
	// hasTimes is set if occurrence is valid.
	hasTimes bool
	// err is the event's parse error. It is reported only if the event is selected.
	err error
	// displayZone is the file's X-WR-TIMEZONE, or UTC.
	displayZone      *time.Location
	rules            []rule
	extraOccurrences []occurrence
	exceptions       []dateTime
	// replaces is the RECURRENCE-ID: the occurrence of a series that this event overrides.
	replaces *dateTime
}

func (e *event) String() string { return fmt.Sprintf("%.60q", e.summary) }

func getProperty(component *ical.ComponentBase, name ical.ComponentProperty) string {
	if property := component.GetProperty(name); property != nil {
		return strings.TrimSpace(property.Value)
	}
	return ""
}

// title returns the summary as a calendar stores it.
func (e *event) title() string {
	return strings.TrimSpace(fmt.Sprintf("%.*s", maxTitleLength, e.summary))
}

func readEvent(vevent *ical.VEvent, zones *zoneResolver) *event {
	component := &vevent.ComponentBase
	summary := cmp.Or(getProperty(component, ical.ComponentPropertySummary), strings.TrimSpace(vevent.Id()), "untitled")
	// TOML and CBOR hold only UTF-8.
	e := &event{summary: strings.Join(strings.Fields(strings.ToValidUTF8(summary, "\ufffd")), " "), displayZone: zones.display}
	e.kind = classifyEvent(component, e.summary)
	e.cancelled = strings.EqualFold(getProperty(component, ical.ComponentPropertyStatus), "CANCELLED")
	e.err = e.readTimes(component, zones)
	e.hasTimes = e.err == nil
	if e.hasTimes {
		e.err = e.readRecurrence(component, zones)
	}
	if err := e.readRecurrenceID(component, zones); err != nil {
		// The series would be wrong without this change, even if it only cancels.
		e.err, e.cancelled = err, false
	}
	return e
}

func (e *event) readRecurrenceID(component *ical.ComponentBase, zones *zoneResolver) error {
	id := component.GetProperty(ical.ComponentPropertyRecurrenceId)
	if id == nil {
		return nil
	}
	if len(id.ICalParameters["RANGE"]) > 0 {
		return errors.New("a change to this and all future occurrences (RANGE) cannot be read; make it a new event")
	}
	replaces, err := zones.parseDateTime(id, id.Value, zones.floating)
	if err == nil {
		e.replaces = &replaces
	}
	return err
}

func (e *event) readTimes(component *ical.ComponentBase, zones *zoneResolver) (err error) {
	start := component.GetProperty(ical.ComponentPropertyDtStart)
	if start == nil {
		return errors.New("the event has no DTSTART")
	}
	if e.start, err = zones.parseDateTime(start, start.Value, zones.floating); err != nil {
		return err
	}
	// Outlook writes a whole day as a time from midnight to midnight.
	if strings.EqualFold(getProperty(component, "X-MICROSOFT-CDO-ALLDAYEVENT"), "TRUE") && e.start.wall.Equal(e.start.wall.Truncate(day)) {
		e.start.dateOnly = true
	}
	if end := component.GetProperty(ical.ComponentPropertyDtEnd); end != nil {
		e.duration, err = computeDuration(e.start, end, end.Value, zones)
	} else if duration := getProperty(component, ical.ComponentPropertyDuration); duration != "" {
		e.duration, err = parseDuration(duration)
	}
	return err
}

func computeDuration(start dateTime, property *ical.IANAProperty, text string, zones *zoneResolver) (eventDuration, error) {
	end, err := zones.parseDateTime(property, text, start.zone)
	switch {
	case err != nil:
		return eventDuration{}, err
	// A start in a daylight-saving gap can move past the end.
	case end.instant().Before(start.instant()) && (end.zone != start.zone || end.wall.Before(start.wall)):
		return eventDuration{}, errors.New("the event ends before it starts")
	case start.dateOnly:
		return eventDuration{exact: end.wall.Sub(start.wall)}, nil
	}
	return eventDuration{exact: max(end.instant().Sub(start.instant()), 0)}, nil
}

// parseDuration reads a DURATION, such as P2D or PT1H30M.
func parseDuration(text string) (eventDuration, error) {
	rest, marked := strings.CutPrefix(strings.ToLower(strings.TrimPrefix(text, "+")), "p")
	datePart, timePart, _ := strings.Cut(rest, "t")
	days, daysErr := job.ParseDuration("0s" + datePart)
	exact, exactErr := job.ParseDuration("0s" + timePart)
	if !marked || daysErr != nil || exactErr != nil || days%day != 0 {
		return eventDuration{}, fmt.Errorf("%.40q is not a DURATION", text)
	}
	return eventDuration{int(days / day), exact}, nil
}

func (e *event) readRecurrence(component *ical.ComponentBase, zones *zoneResolver) error {
	for i := range component.Properties {
		switch property := &component.Properties[i]; property.IANAToken {
		case "RRULE":
			parsed, err := parseRule(property.Value, e.start)
			if err != nil {
				return err
			}
			e.rules = append(e.rules, parsed)
		case "EXRULE":
			return errors.New("EXRULE cannot be read; list the dates with EXDATE")
		case "RDATE", "EXDATE":
			for text := range strings.FieldsFuncSeq(strings.ToUpper(property.Value), func(r rune) bool { return r == ',' || r == ' ' }) {
				listed, err := e.parseListedDate(property, text, zones)
				switch {
				case err != nil:
					return err
				case property.IANAToken == "RDATE":
					e.extraOccurrences = append(e.extraOccurrences, listed)
				default:
					e.exceptions = append(e.exceptions, listed.start)
				}
			}
		}
	}
	return nil
}

// parseListedDate reads a member of RDATE or EXDATE: a start, or start/end, or start/duration.
func (e *event) parseListedDate(property *ical.IANAProperty, text string, zones *zoneResolver) (occurrence, error) {
	from, to, isPeriod := strings.Cut(text, "/")
	start, err := zones.parseDateTime(property, from, e.start.zone)
	listed := occurrence{start, e.duration}
	switch {
	case err != nil || !isPeriod:
	case strings.Contains(to, "P"):
		listed.duration, err = parseDuration(to)
	default:
		listed.duration, err = computeDuration(start, property, to, zones)
	}
	return listed, err
}

// wholeDays is the number of days that an all-day occurrence covers.
func (o occurrence) wholeDays() int {
	return max(1, o.duration.days+int((o.duration.exact+day-1)/day))
}

// toWholeDays returns the days that the occurrence touches. A time in UTC is read in displayZone.
func (o occurrence) toWholeDays(displayZone *time.Location) occurrence {
	if o.start.dateOnly {
		return o
	}
	wall := o.start.wall
	if o.start.zone == utcZone {
		_, offset := wall.In(displayZone).Zone()
		wall = wall.Add(time.Duration(offset) * time.Second)
	}
	o.start.wall, o.start.dateOnly = wall.Truncate(day), true
	o.duration.exact += wall.Sub(o.start.wall)
	return o
}

// String writes the occurrence as the date option of a calendar reads it.
func (o occurrence) String() string {
	wall := o.start.wall
	switch {
	case !o.start.dateOnly:
		from := o.start.instant()
		to := o.start.zone.resolve(wall.AddDate(0, 0, o.duration.days)).Add(o.duration.exact)
		if !to.After(from) {
			to = from.Add(time.Second) // an event with no length still covers its start
		}
		layout := time.RFC3339
		if o.start.zone == floatingZone {
			layout = job.FloatingLayout
		}
		return from.UTC().Format(layout) + ".." + to.UTC().Format(layout)
	case o.wholeDays() == 1:
		return wall.Format(time.DateOnly)
	}
	return wall.Format(time.DateOnly) + ".." + wall.AddDate(0, 0, o.wholeDays()-1).Format(time.DateOnly)
}
