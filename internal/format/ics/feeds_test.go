package ics

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
)

func TestSampleFiles(t *testing.T) {
	// lowerNames writes the names of properties, parameters and components in lower case.
	namePattern := regexp.MustCompile(`(?m)^(BEGIN|END):.*|^[A-Z-]+(;[A-Z]+=)?`)
	lowerNames := func(content string) string { return namePattern.ReplaceAllStringFunc(content, strings.ToLower) }
	for name, expected := range map[string]string{
		"makeup-day":            "2027-06-07 include=2027-06-05",
		"makeup-day-title-only": "2027-06-07 include=2027-06-05",
		"observance":            "2027-06-07",
		"floating-time":         "2027-06-07T09:00:00..2027-06-07T18:00:00",
		"expired":               "2019-06-07",
		"empty-rrule":           "2027-06-07",
		"line-after-end":        "2027-06-07",
		"two-calendars":         "2027-06-07 2027-06-08",
		"spaces-in-byday":       "2027-06-07 2027-06-10 2027-06-14 2027-06-17",
		"tzid-with-slash":       "2027-06-07T07:00:00Z..2027-06-07T16:00:00Z",
		"past-repeats":          "2024-06-07 2025-06-07 2026-06-07 2027-06-07 2028-06-07",
	} {
		content, err := os.ReadFile("testdata/" + name + ".ics")
		if err != nil {
			t.Fatal(err)
		}
		for _, variant := range []string{string(content), lowerNames(string(content))} {
			entries, warnings := readEntries(t, variant)
			if actual := strings.Join(entries, " "); actual != expected {
				t.Errorf("%s: got %s; expected %s", name, actual, expected)
			}
			if hasExpired := strings.Contains(strings.Join(warnings, ""), "excludes nothing after 2019"); hasExpired != (name == "expired") {
				t.Errorf("%s: got the warnings %q", name, warnings)
			}
		}
	}
}

func TestGapsAndFoldsFollowRFC5545(t *testing.T) {
	for _, c := range []struct{ zone, wall, expected string }{
		{"Europe/Berlin", "20270328T023000", "2027-03-28T01:30:00Z"},
		{"Europe/Berlin", "20271031T023000", "2027-10-31T00:30:00Z"},
		{"Our Office", "20270328T023000", "2027-03-28T01:30:00Z"},
		{"Our Office", "20270328T030000", "2027-03-28T01:00:00Z"},
		{"Our Office", "20271031T023000", "2027-10-31T00:30:00Z"},
		{"Our Office", "20271031T030000", "2027-10-31T02:00:00Z"},
		{"America/New_York", "20270314T023000", "2027-03-14T07:30:00Z"},
		{"America/New_York", "20271107T013000", "2027-11-07T05:30:00Z"},
	} {
		entries, _ := readEntries(t, buildFile("DTSTART;TZID="+c.zone+":"+c.wall))
		if !strings.HasPrefix(entries[0], c.expected) {
			t.Errorf("%s in %s: got %s; expected %s", c.wall, c.zone, entries[0], c.expected)
		}
	}
	// The start moves past the end, but the file is valid.
	readEntries(t, buildFile("DTSTART;TZID=Europe/Berlin:20270328T023000|DTEND;TZID=Europe/Berlin:20270328T031500"))
}

func TestFloatingTimesFollowEachZone(t *testing.T) {
	exclusions, err := ReadFile("testdata/floating-time.ics", nil, Selection{}, now)
	calendar := job.Calendar{Name: "c"}
	if err != nil || job.CalendarOptions.Apply(&calendar, exclusions.Assignments, job.Context{}) != nil {
		t.Fatal(exclusions, err)
	}
	catalog := job.NewCatalog()
	catalog.Calendars["c"] = calendar
	rules, err := catalog.Rules("c")
	if err != nil {
		t.Fatal(err)
	}
	for _, offsetHours := range []int{-8, 0, 9} {
		for hour, expected := range map[int]bool{8: true, 9: false, 17: false, 18: true} {
			if at := time.Date(2027, 6, 7, hour, 0, 0, 0, time.FixedZone("", offsetHours*3600)); rules.Allows(at) != expected {
				t.Errorf("Allows(%v) is not %t", at, expected)
			}
		}
	}
}

func TestSelection(t *testing.T) {
	const (
		holiday  = "SUMMARY:Harbour Day|DTSTART:20270607"
		kiteDay  = "SUMMARY:Kite Day|DTSTART:20270608|CATEGORIES:Sport,Observances"
		makeUp   = "SUMMARY:上班(补厂庆假期)|DTSTART:20270605"
		standUp  = "SUMMARY:Stand-up|DTSTART:20270601T090000|RRULE:FREQ=HOURLY"
		googleDE = `UID:1@google.com|SUMMARY:Drachentag|DTSTART:20270608|DESCRIPTION:Gedenktag\nAusblenden: Google Kalender > Feiertage`
	)
	for _, c := range []struct {
		events    []string
		selection Selection
		expected  string
	}{
		{[]string{holiday, kiteDay, makeUp}, Selection{}, "date=2027-06-07|include=2027-06-05|left-out=2027-06-08 Kite Day (observance)"},
		{[]string{holiday, kiteDay, makeUp}, Selection{All: true}, "date=2027-06-05|date=2027-06-07|date=2027-06-08"},
		{[]string{kiteDay, standUp}, Selection{Match: regexp.MustCompile("Day$")},
			"date=2027-06-08|left-out=2027-06-01T09:00:00..2027-06-01T09:00:01 Stand-up (no match)"},
		{[]string{holiday, googleDE}, Selection{}, "date=2027-06-07|left-out=2027-06-08 Drachentag (observance)"},
		{[]string{holiday + "|DESCRIPTION:A public holiday in observance of the harbour"}, Selection{}, "date=2027-06-07"},
		{[]string{holiday + "|X-APPLE-SPECIAL-DAY:WORK-HOLIDAY", "SUMMARY:芒种|DTSTART:20270606"}, Selection{},
			"date=2027-06-07|left-out=2027-06-06 芒种 (observance)"},
		{[]string{"SUMMARY:补班|DTSTART:20270605T090000|DTEND:20270605T180000"}, Selection{}, "include=2027-06-05"},
		{[]string{"SUMMARY:颱風 停止上班|DTSTART:20270607", "SUMMARY:放假，9日上班|DTSTART:20270608"}, Selection{}, "date=2027-06-07|date=2027-06-08"},
		{[]string{holiday + "|STATUS:cancelled"}, Selection{All: true}, "left-out=2027-06-07 Harbour Day (cancelled)"},
	} {
		content := "BEGIN:VCALENDAR|BEGIN:VEVENT|" + strings.Join(c.events, "|END:VEVENT|BEGIN:VEVENT|") + "|END:VEVENT|END:VCALENDAR"
		exclusions, err := parse(strings.ReplaceAll(content, "|", "\n"), c.selection, now)
		var actual []string
		for _, a := range exclusions.Assignments {
			if a.Name != job.TitleOption {
				actual = append(actual, a.Name+"="+a.Value)
			}
		}
		if strings.Join(actual, "|") != c.expected || err != nil {
			t.Errorf("%q: got %q, %v; expected %s", c.events, actual, err, c.expected)
		}
	}
}

func TestEventsOutsideACalendarAreRejected(t *testing.T) {
	validFile := buildFile("DTSTART:20270301")
	for content, expected := range map[string]string{
		validFile + "BEGIN:VEVENT\nDTSTART:20270302\nEND:VEVENT\n":   "event after END:VCALENDAR",
		validFile + validFile[:len(validFile)-20]:                    "truncated",
		strings.TrimSuffix(validFile, "END:VCALENDAR\n") + validFile: "truncated",
	} {
		if _, err := parse(content, Selection{}, now); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v; expected %s", err, expected)
		}
	}
}
