//go:build linux

package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// comparison runs several schedulers concurrently. They fire the same jobs in alternating time slots.
type comparison struct {
	schedulers   []scheduler
	jobs         int
	command      string
	rounds       int
	slotDuration time.Duration // whole seconds
	// backgroundLoad, if set, starts just before the first slot. Slots after it finishes are discarded.
	backgroundLoad workload
}

// workload returns when it is done or stop is closed.
type workload func(stop <-chan struct{}) error

// startupDelay is the time allowed for the schedulers to start.
const startupDelay = 3 * time.Second

// run returns the median of each scheduler's samples.
func (c comparison) run(l *harness) ([]nanos, error) {
	samples, err := c.sample(l)
	return medians(samples), err
}

// sample returns, for each scheduler, the lateness of the last job in each valid slot.
func (c comparison) sample(l *harness) ([][]nanos, error) {
	first, slotCount := time.Now().Add(startupDelay).Truncate(time.Second), c.rounds*len(c.schedulers)
	end := first.Add(time.Duration(slotCount) * c.slotDuration)
	if time.Until(end) >= time.Minute {
		return nil, errors.New("all slots must fit in one minute, because the cron expression lists them as seconds")
	}
	dueTimes := make([][]time.Time, len(c.schedulers))
	for slot := range slotCount {
		i := slot % len(dueTimes)
		dueTimes[i] = append(dueTimes[i], first.Add(time.Duration(slot)*c.slotDuration))
	}
	instances := make([]*instance, len(c.schedulers))
	for i, s := range c.schedulers {
		var err error
		if instances[i], err = s.start(newTimedTasks(c.jobs, c.command, dueTimes[i])); err != nil {
			return nil, fmt.Errorf("start %s: %w", s.name, err)
		}
	}
	counted, err := c.waitForSlots(l, first, end)
	if err != nil {
		return nil, err
	}
	samples := make([][]nanos, len(c.schedulers))
	for i, in := range instances {
		late, err := in.collectLateness(c.jobs, dueTimes[i])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.schedulers[i].name, err)
		}
		n, _ := slices.BinarySearchFunc(dueTimes[i], counted, time.Time.Compare)
		if n == 0 {
			return nil, errors.New("the background load finished before the first slot")
		}
		samples[i] = late[:n]
	}
	return samples, nil
}

// waitForSlots waits until end, and returns the time until which slots are valid.
func (c comparison) waitForSlots(l *harness, first, end time.Time) (counted time.Time, err error) {
	const leadTime = 200 * time.Millisecond
	if time.Until(first) < leadTime {
		return end, errors.New("the schedulers were not ready for the first slot")
	}
	if c.backgroundLoad == nil {
		return end, l.sleepUntil(end)
	}
	stop, done := make(chan struct{}), make(chan error)
	time.AfterFunc(time.Until(first)-leadTime, func() {
		err := c.backgroundLoad(stop)
		counted = time.Now()
		done <- err
	})
	err = l.sleepUntil(end)
	close(stop)
	err = errors.Join(err, <-done)
	return counted, err
}

// newTimedTasks returns jobs that are due at the given times, which lie within a minute from now.
func newTimedTasks(n int, command string, dueTimes []time.Time) []task {
	var seconds []string
	for _, due := range dueTimes {
		seconds = append(seconds, strconv.Itoa(due.Second()))
	}
	tasks := make([]task, n)
	for i := range tasks {
		tasks[i] = task{fmt.Sprintf("timed-%d-%d", dueTimes[0].Unix(), i), strings.Join(seconds, ",") + " * * * * *", command}
	}
	return tasks
}

// collectLateness stops the scheduler, and returns the lateness of its last job at each due time.
func (in *instance) collectLateness(jobs int, dueTimes []time.Time) ([]nanos, error) {
	output, err := in.finish()
	if err != nil {
		return nil, err
	}
	return parseLastStarts(output, jobs, dueTimes)
}

// parseLastStarts parses the jobs' timestamps. A missing, duplicate or early timestamp is an error.
func parseLastStarts(output string, jobs int, dueTimes []time.Time) ([]nanos, error) {
	var stamps []int64
	for text := range strings.FieldsSeq(output) {
		stamp, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("a job printed %q, which is not a timestamp", text)
		}
		stamps = append(stamps, stamp)
	}
	if len(stamps) != jobs*len(dueTimes) {
		return nil, fmt.Errorf("%d runs started, not %d", len(stamps), jobs*len(dueTimes))
	}
	slices.Sort(stamps)
	late := make([]nanos, len(dueTimes))
	for i, due := range dueTimes {
		slot := stamps[i*jobs : (i+1)*jobs]
		if early := due.UnixNano() - slot[0]; early > 0 {
			return nil, fmt.Errorf("a run started %v early", nanos(early))
		}
		late[i] = nanos(slot[jobs-1] - due.UnixNano())
	}
	return late, nil
}
