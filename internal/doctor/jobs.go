package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/internal/service"
	"github.com/sched/sched/store"
)

// recentAlertWindow is how long a failed notification is reported after the job has run again.
const recentAlertWindow = time.Hour

func (in *inspector) checkJobs(ctx context.Context) error {
	name := func(j *job.Job) string { return j.Spec.Name }
	in.checker = in.newSpecChecker(ctx)
	for jobs, err := range service.Pages(ctx, in.Conn, service.Jobs, store.JobQuery{}, name) {
		if err != nil {
			return err
		}
		for _, j := range jobs {
			in.checkJob(j)
		}
		if err := in.checkAlerts(ctx, jobs); err != nil {
			return err
		}
	}
	failures, err := service.FailedNotifications.Call(ctx, in.Conn, []job.ID{0})
	if event, found := failures[0]; found && in.Now.Sub(event.At) < recentAlertWindow {
		in.addFinding(diagnostic{Warning, CheckAlert, in.describeEvent(event), "see the runner's log in " + in.Home})
	}
	return err
}

func (in *inspector) checkJob(j *job.Job) {
	phase := j.Phase(in.Now)
	if phase == job.Done {
		return
	}
	in.checkSpec(&j.Spec)
	if j.Stuck() {
		in.addFinding(diagnostic{Problem, CheckStuck, "a stuck run makes the job skip its fires",
			"sched kill JOB, and give it a --timeout"}, j.Spec.Name)
	}
	if j.PausedUntil() == job.Forever {
		in.addFinding(diagnostic{Warning, CheckPaused, "paused indefinitely", "sched resume JOB"}, j.Spec.Name)
	}
	in.addFinding(in.checkOverrun(j), j.Spec.Name)
}

// checkOverrun reports j if its median duration, or that of an active run, exceeds its period.
func (in *inspector) checkOverrun(j *job.Job) diagnostic {
	duration := medianDuration(j.State.Recent)
	for _, run := range j.Live {
		duration = max(duration, run.Duration(in.Now))
	}
	period := j.Spec.Every
	if j.Spec.Trigger() == job.OnCron && duration > time.Second {
		schedule, err := j.Spec.Schedule(j.State.Anchor, in.catalog)
		if err != nil {
			return diagnostic{Problem, CheckPeriod, "the schedule cannot be used: " + err.Error(), "sched edit JOB"}
		}
		period = minInterval(schedule.NextN(in.Now, 10))
	}
	if period == 0 || duration <= period {
		return diagnostic{}
	}
	effect := map[job.Overlap]string{
		job.OverlapSkip: "fires are skipped", job.OverlapQueue: "it runs continuously",
		job.OverlapAllow: "its runs overlap", job.OverlapReplace: "its runs are terminated early",
	}[j.Spec.OverlapPolicy()]
	return diagnostic{Warning, CheckPeriod, fmt.Sprintf("a run takes %s, longer than the period of %s, so %s",
		text.FormatDuration(duration), text.FormatDuration(period), effect),
		"increase the period, or: sched edit JOB --fixed-delay " + job.FormatDuration(period)}
}

// medianDuration returns the median duration of the completed runs in recent, or 0.
func medianDuration(recent []job.Outcome) time.Duration {
	var durations []time.Duration
	for _, outcome := range recent {
		if outcome.Duration > 0 && outcome.Status != job.Interrupted {
			durations = append(durations, outcome.Duration)
		}
	}
	if len(durations) == 0 {
		return 0
	}
	slices.Sort(durations)
	return durations[len(durations)/2]
}

func minInterval(fires []job.Instant) (interval time.Duration) {
	for i := 1; i < len(fires); i++ {
		if next := fires[i].Sub(fires[i-1]); interval == 0 || next < interval {
			interval = next
		}
	}
	return interval
}

func (in *inspector) checkAlerts(ctx context.Context, jobs []*job.Job) error {
	var ids []job.ID
	for _, j := range jobs {
		spec := &j.Spec
		if len(j.State.Recent)+len(j.Live) > 0 && cmp.Or(spec.OnFailure, spec.OnRecovery, spec.Ping, spec.MailTo,
			in.catalog.Settings.OnFailure) != "" {
			ids = append(ids, j.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	failures, err := service.FailedNotifications.Call(ctx, in.Conn, ids)
	for _, j := range jobs {
		event, found := failures[j.ID]
		if found && (in.Now.Sub(event.At) < recentAlertWindow || j.State.Last == nil || event.At >= j.State.Last.Started) {
			in.addFinding(diagnostic{Warning, CheckAlert, in.describeEvent(event),
				"fix the alert or its destination, then test it: sched run JOB"}, j.Spec.Name)
		}
	}
	return err
}

func (in *inspector) describeEvent(event job.Event) string {
	return fmt.Sprintf("%s (%s)", event.Detail, text.FormatRelative(event.At.Time(), in.Now.Time()))
}

func (in *inspector) checkCalendars() {
	for _, name := range in.catalog.CalendarNames() {
		calendar := in.catalog.Calendars[name]
		if expiry := calendar.DescribeExpiry(in.Now.Time()); expiry != "" {
			in.addFinding(diagnostic{Warning, CheckCalendar, "the calendar " + name + " " + expiry,
				"replace or clear its dates: sched calendar edit " + name + " --date '' [--ics FILE]"})
		}
	}
}
