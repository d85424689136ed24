package service_test

import (
	"fmt"
	"testing"

	"github.com/sched/sched/internal/service"
)

func TestCalendarEditRejectedIfJobWouldNeverFire(t *testing.T) {
	f := newFixture(t)
	mustCall(f, service.PutCalendar, service.PutRequest{Name: "base", New: true})
	mustCall(f, service.PutCalendar, service.PutRequest{Name: "office", New: true, Options: parseOptions("base=base")})
	f.addJob("daily", "cron=0 9 * * *", "calendar=base")
	f.addJob("evening", "cron=0 20 * * *", "calendar=office")
	f.addJob("follower", "after=evening", "calendar=office")
	f.addJob("once", "at=2027-03-05 09:30", "calendar=office")
	f.addJob("paused", "every=24h", "start=2027-03-02 10:00", "calendar=office", "paused=true")
	f.addJob("shifted", "cron=0 9 1 * *", "calendar=office", "shift=next")
	f.addJob("unrelated", "cron=0 9 * * *")
	states := f.formatStates()

	edit := func(entry string) service.PutRequest {
		return service.PutRequest{Name: "base", Options: parseOptions(entry)}
	}
	assertRejected(f, service.PutCalendar, edit("between=08:00-12:00"), "every due time of daily, once, paused, shifted, which")
	assertRejected(f, service.PutCalendar, edit("date=2027-03-05"), "every due time of once, which")
	assertRejected(f, service.PutCalendar, edit("weekday=MON-SUN"), "daily, evening, follower, once, paused and 1 more")
	f.assertStates(states)
	if calendar := mustCall(f, service.Catalog, service.None{}).Calendars["base"]; len(calendar.Between)+len(calendar.Dates) > 0 {
		t.Errorf("a refused edit was stored: %+v", calendar)
	}
	mustCall(f, service.PutCalendar, edit("weekday=SAT,SUN"))
	f.assertStates(states)
}

func TestCalendarEditIgnoresJobsThatHadNoFire(t *testing.T) {
	f := newFixture(t)
	mustCall(f, service.PutCalendar, service.PutRequest{Name: "office", New: true})
	f.addJob("ended", "cron=0 9 * * *", "end=2027-03-10", "calendar=office", "paused=true")
	f.now = f.now.AddDate(0, 1, 0)
	mustCall(f, service.PutCalendar, service.PutRequest{Name: "office", Options: parseOptions("between=08:00-12:00")})
}

func TestCalendarCheckStopsAfterEnoughSchedules(t *testing.T) {
	f := newFixture(t)
	mustCall(f, service.PutCalendar, service.PutRequest{Name: "office", New: true})
	for minute := range 55 {
		f.addJob(fmt.Sprintf("job-%02d", minute), fmt.Sprintf("cron=%d 9 * * *", minute), "calendar=office")
	}
	assertRejected(f, service.PutCalendar, service.PutRequest{Name: "office", Options: parseOptions("between=08:00-12:00")},
		"and 45 more (the other jobs were not checked)")
}
