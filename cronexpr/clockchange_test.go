package cronexpr

import (
	"testing"
	"time"
)

const (
	springForward = "On Sunday 14 March 2027 clocks go forward from 02:00 to 03:00, so "
	fallBack      = "On Sunday 7 November 2027 clocks go back from 02:00 to 01:00, so "
)

func TestNextClockChange(t *testing.T) {
	for _, c := range []struct {
		expr, zone, from, at string
		shift                time.Duration
		note                 string
	}{
		{"30 2 * * *", "America/New_York", "2027-01-04", "2027-03-14T07:00:00Z", time.Hour, springForward + "the fire at 02:30 happens at 03:00 instead"},
		{"0,30 2 * * *", "America/New_York", "2027-01-04", "2027-03-14T07:00:00Z", time.Hour, springForward + "the 2 fires from 02:00 to 02:30 become a single fire at 03:00"},
		{"0 2,3 * * *", "America/New_York", "2027-01-04", "2027-03-14T07:00:00Z", time.Hour, springForward + "the fire at 02:00 is merged into the one at 03:00"},
		{"*/15 * * * *", "America/New_York", "2027-01-04", "2027-03-14T07:00:00Z", time.Hour, springForward + "the 4 fires from 02:00 to 02:45 are skipped"},
		{"30 1 * * *", "America/New_York", "2027-01-04", "2027-11-07T06:00:00Z", -time.Hour, fallBack + "the fire at 01:30 happens only before the change, not again after it"},
		{"@hourly", "America/New_York", "2027-06-01", "2027-11-07T06:00:00Z", -time.Hour, fallBack + "the fire at 01:00 happens twice, before and after the change"},
		{
			"15 2 * * *", "Australia/Lord_Howe", "2040-12-31", "2041-10-05T15:30:00Z", 30 * time.Minute,
			"On Sunday 6 October 2041 clocks go forward from 02:00 to 02:30, so the fire at 02:15 happens at 02:30 instead",
		},
		{
			"0 9 * * *", "Pacific/Apia", "2011-01-01", "2011-12-30T10:00:00Z", 24 * time.Hour,
			"On Friday 30 December 2011 clocks go forward from 00:00 to 00:00 on Saturday 31 December 2011, so the fire at 09:00 happens at 00:00 instead",
		},
		{"0 9 * * *", "America/New_York", "2027-01-04", "", 0, ""},
		{"30 2 * * MON-FRI", "America/New_York", "2027-01-04", "", 0, ""},
		{"* * * * *", "UTC", "2027-01-04", "", 0, ""},
	} {
		got, ok := mustParse(t, c.expr, Auto).NextClockChange(parseInstant(t, c.from+"T00:00:00Z", c.zone))
		if ok != (c.at != "") || formatUTC(got.At) != c.at || got.Shift != c.shift || got.Note != c.note {
			t.Errorf("%q in %s: got %v, %v; expected %s %v %q", c.expr, c.zone, got, ok, c.at, c.shift, c.note)
		}
	}
}

func TestClockChangeAt(t *testing.T) {
	s := mustParse(t, "30 1,2 * * *", Auto)
	for wall, expected := range map[string]string{
		"2027-03-14T01:59:59": "",
		"2027-03-14T02:00:00": springForward + "02:00 does not exist; the schedule is not due then anyway",
		"2027-03-14T02:30:00": springForward + "the fire at 02:30 happens at 03:00 instead",
		"2027-03-14T03:00:00": "",
		"2027-11-07T01:30:00": fallBack + "the fire at 01:30 happens only before the change, not again after it",
		"2027-11-07T01:45:00": fallBack + "01:45 comes twice; the schedule is not due either time",
		"2027-11-07T02:00:00": "",
	} {
		if got, ok := s.ClockChangeAt(parseInstant(t, wall+"Z", "UTC"), loadZone(t, "America/New_York")); got.Note != expected || ok != (expected != "") {
			t.Errorf("%s: got %q, %v; expected %q", wall, got.Note, ok, expected)
		}
	}
}
