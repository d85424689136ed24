package ics

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
)

var now = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

const customZone = `BEGIN:VTIMEZONE
TZID:Our Office
BEGIN:STANDARD
DTSTART:16010101T030000
TZOFFSETFROM:+0200
TZOFFSETTO:+0100
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10
END:STANDARD
BEGIN:DAYLIGHT
DTSTART:16010101T020000
TZOFFSETFROM:+0100
TZOFFSETTO:+0200
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3
END:DAYLIGHT
END:VTIMEZONE
`

// buildFile wraps events, which are separated by || and have | between properties.
func buildFile(events string) string {
	content := "BEGIN:VCALENDAR\nVERSION:2.0\nX-WR-TIMEZONE:Asia/Tokyo\n" + customZone
	for event := range strings.SplitSeq(events, "||") {
		content += "BEGIN:VEVENT\nUID:1\nSUMMARY:Works\n  closed\n" + strings.ReplaceAll(event, "|", "\n") + "\nEND:VEVENT\n"
	}
	return content + "END:VCALENDAR\n"
}

func readEntries(t *testing.T, content string) (values, warnings []string) {
	t.Helper()
	exclusions, err := ReadFile("-", strings.NewReader(content), Selection{}, now)
	if err == nil {
		err = job.CalendarOptions.Apply(&job.Calendar{}, exclusions.Assignments, job.Context{})
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range exclusions.Assignments {
		if a.Name != job.TitleOption && a.Name != job.OmittedEventOption {
			values = append(values, strings.TrimPrefix(a.Name+"="+a.Value, "date="))
		}
	}
	return values, exclusions.Warnings
}

func TestEvents(t *testing.T) {
	for name, c := range map[string]struct{ events, expected string }{
		"one day":          {"DTSTART;VALUE=DATE:20271224|DTEND;VALUE=DATE:20271225", "2027-12-24"},
		"no end":           {"DTSTART;VALUE=DATE:20271224", "2027-12-24"},
		"end equals start": {"DTSTART:20271224|DTEND:20271224", "2027-12-24"},
		"several days":     {"DTSTART;VALUE=DATE:20271224|DTEND;VALUE=DATE:20271227", "2027-12-24..2027-12-26"},
		"a week":           {"DTSTART;VALUE=DATE:20271224|DURATION:P1W", "2027-12-24..2027-12-30"},
		"folded":           {"DTSTART;VALUE=DA\n\tTE:2027\n 1224", "2027-12-24"},
		"with an alarm":    {"DTSTART:20271224|BEGIN:VALARM|DURATION:P5D|END:VALARM", "2027-12-24"},
		"Outlook's day":    {"DTSTART;TZID=Our Office:20271224T000000|DTEND;TZID=Our Office:20271225T000000|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE", "2027-12-24"},
		"UTC":              {"DTSTART:20270301T090000Z|DURATION:PT1H30M", "2027-03-01T09:00:00Z..2027-03-01T10:30:00Z"},
		"floating":         {"DTSTART:20270301T090000|DTEND:20270301T100000", "2027-03-01T00:00:00Z..2027-03-01T01:00:00Z"},
		"no length":        {"DTSTART:20270301T090000Z", "2027-03-01T09:00:00Z..2027-03-01T09:00:01Z"},
		"Windows zone":     {`DTSTART;TZID="Eastern Standard Time":20270701T090000|DURATION:PT1H`, "2027-07-01T13:00:00Z..2027-07-01T14:00:00Z"},
		"defined zone": {"DTSTART;TZID=Our Office:20270322T090000|DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=2",
			"2027-03-22T08:00:00Z..2027-03-22T09:00:00Z 2027-03-29T07:00:00Z..2027-03-29T08:00:00Z"},
		"until, across a clock change": {"DTSTART;TZID=Europe/Berlin:20270327T090000|DURATION:PT1H|RRULE:FREQ=DAILY;UNTIL=20270328T070000Z",
			"2027-03-27T08:00:00Z..2027-03-27T09:00:00Z 2027-03-28T07:00:00Z..2027-03-28T08:00:00Z"},
		"yearly":           {"DTSTART;VALUE=DATE:19701225|RRULE:FREQ=YEARLY", "annual=12-25"},
		"yearly, in full":  {"DTSTART;VALUE=DATE:20271225|RRULE:FREQ=YEARLY;INTERVAL=1;BYMONTH=12;BYMONTHDAY=25;", "annual=12-25"},
		"monthly":          {"DTSTART;VALUE=DATE:20260115|RRULE:FREQ=MONTHLY", "monthly=15"},
		"weekends":         {"DTSTART;VALUE=DATE:20260103|RRULE:FREQ=WEEKLY;BYDAY=SA,SU", "weekday=SAT weekday=SUN"},
		"fourth Thursday":  {"DTSTART;VALUE=DATE:20271125|RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;UNTIL=20291122", "2027-11-25 2028-11-23 2029-11-22"},
		"exceptions":       {"DTSTART:20270301|RRULE:FREQ=DAILY;COUNT=4|EXDATE;VALUE=DATE:20270301,20270303|RDATE;VALUE=DATE:20270401", "2027-03-02 2027-03-04 2027-04-01"},
		"exception in UTC": {"DTSTART;TZID=Europe/Berlin:20270301T090000|DURATION:PT1H|RRULE:FREQ=DAILY;COUNT=2|EXDATE:20270301T080000Z", "2027-03-02T08:00:00Z..2027-03-02T09:00:00Z"},
		"period":           {"DTSTART:20270301|RDATE;VALUE=PERIOD:20270401T090000Z/PT2H", "2027-03-01 2027-04-01T09:00:00Z..2027-04-01T11:00:00Z"},
		"cancelled":        {"DTSTART:20270301|STATUS:CANCELLED||DTSTART:20270302", "2027-03-02"},
		"moved and cancelled repeats": {"RECURRENCE-ID;VALUE=DATE:20270302|DTSTART:20270310||DTSTART:20270301|RRULE:FREQ=DAILY;COUNT=3||" +
			"RECURRENCE-ID;VALUE=DATE:20270303|STATUS:CANCELLED", "2027-03-01 2027-03-10"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, saved := range []string{buildFile(c.events), "\ufeff" + strings.ReplaceAll(buildFile(c.events), "\n", "\r\n") + "\r\n"} {
				if got, warnings := readEntries(t, saved); strings.Join(got, " ") != c.expected || warnings != nil {
					t.Errorf("got %v, %v; expected %s", got, warnings, c.expected)
				}
			}
		})
	}
}

func TestUnboundedRecurrence(t *testing.T) {
	got, warnings := readEntries(t, buildFile("DTSTART:20301224|DTEND:20301227|RRULE:FREQ=YEARLY"))
	if got[0] != "2030-12-24..2030-12-26" || got[len(got)-1] != "2199-12-24..2199-12-26" || warnings != nil {
		t.Errorf("a yearly event gives %v, %v", got, warnings)
	}
	got, warnings = readEntries(t, buildFile("DTSTART:20270129|RRULE:FREQ=MONTHLY;BYDAY=-1FR"))
	if !slices.Contains(got, "2047-12-27") || len(warnings) != 1 || !strings.Contains(warnings[0], "through 2047") {
		t.Errorf("a monthly event gives %v, %v", got, warnings)
	}
}

func TestInvalidFilesAreRejected(t *testing.T) {
	validFile := buildFile("DTSTART:20270301")
	for content, expected := range map[string]string{
		"":                                 "not an iCalendar file",
		validFile[:len(validFile)-20]:      "truncated",
		"BEGIN:VCALENDAR\nEND:VCALENDAR\n": "no events",
		buildFile("DTEND:20270301"):        `"Works closed": the event has no DTSTART`,
		buildFile("DTSTART:20270230"):      `DTSTART "20270230"`,
		buildFile("DTSTART:20270302|DTEND:20270301"):                "ends before it starts",
		buildFile("DTSTART:20270302|DURATION:P1M"):                  "not a DURATION",
		buildFile("DTSTART;TZID=Mars:20270302T090000"):              `zone "Mars"`,
		buildFile("DTSTART:20270302|RRULE:FREQ=SECONDLY"):           "--cron",
		buildFile("DTSTART:20270302|RRULE:FREQ=OFTEN"):              "RRULE",
		buildFile("DTSTART:20270302|RRULE:FREQ=MONTHLY;BYDAY=53MO"): "does not exist",
	} {
		if _, err := ReadFile("-", strings.NewReader(content), Selection{}, now); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v; expected %s", err, expected)
		}
	}
}

func TestTrailingWhitespaceIsIgnored(t *testing.T) {
	clean := buildFile("DTSTART;TZID=Our Office:20270701T090000|DTEND;TZID=Our Office:20270701T100000")
	expected, _ := readEntries(t, clean)
	padded := strings.ReplaceAll(strings.ReplaceAll(clean, "\n", " \t\r\n"), "=Our Office", "=Our \r\n Office")
	if got, _ := readEntries(t, padded); len(expected) != 1 || !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}
