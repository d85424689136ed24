//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"time"
)

func measureIdle(l *harness) (rows []row, err error) {
	few, err := l.newFilledHome(10, 0)
	if err != nil {
		return nil, err
	}
	many, err := l.newFilledHome(l.largeJobCount(), 0)
	if err != nil {
		return nil, err
	}
	// These two start first, so that they are idle by the time their wake-ups are counted.
	schedSide, err := few.schedule(nil)
	if err != nil {
		return nil, err
	}
	peerSide, err := l.peer().start(newIdleTasks("job", 10))
	if err != nil {
		return nil, err
	}
	if rows, err = measureLoading(l, many); err != nil {
		return nil, err
	}
	var memory [2]size
	for i, in := range []*instance{schedSide, peerSide} {
		if memory[i], err = readAnonymousMemory(in.pids); err != nil {
			return rows, err
		}
	}
	rows = append(rows, newSpeedupRow("anonymous memory, 10 jobs", memory[0], "robfig", memory[1], 0))

	seconds := l.selectByMode(20, 5)
	awake, err := countActiveSeconds(l, schedSide.pids, seconds)
	if err != nil {
		return rows, err
	}
	// The Go runtime's monitor thread wakes once a minute in each process.
	return append(rows, row{
		name: fmt.Sprintf("seconds of %d in which any thread woke", seconds), value: fmt.Sprint(awake),
		target: "at most 1 per process", met: awake <= len(schedSide.pids),
	}), nil
}

// measureLoading starts sched and the peer alternately with the same large job set.
func measureLoading(l *harness, h *home) ([]row, error) {
	var ready [2][]nanos
	var memory [2][]size
	tasks := newIdleTasks("job", l.largeJobCount())
	for range l.selectByMode(5, 2) {
		for i, start := range []func() (*instance, error){
			func() (*instance, error) { return h.schedule(nil) },
			func() (*instance, error) { return l.peer().start(tasks) },
		} {
			in, err := start()
			if err == nil {
				err = l.sleep(time.Second)
			}
			if err != nil {
				return nil, err
			}
			used, err := readAnonymousMemory(in.pids)
			if err != nil {
				return nil, err
			}
			ready[i], memory[i] = append(ready[i], in.ready), append(memory[i], used)
			if _, err := in.finish(); err != nil {
				return nil, err
			}
		}
	}
	jobs := formatCount(len(tasks)) + " jobs"
	return []row{
		newSpeedupRow("time until ready, "+jobs, median(ready[0]), "robfig", median(ready[1]), 2),
		newSpeedupRow("anonymous memory, "+jobs, median(memory[0]), "robfig", median(memory[1]), 2),
	}, nil
}

func readAnonymousMemory(pids []int) (total size, err error) {
	for _, pid := range pids {
		kib, err := readProcNumber(fmt.Sprintf("/proc/%d/status", pid), "RssAnon")
		if err != nil {
			return 0, err
		}
		total += size(kib << 10)
	}
	return total, nil
}

// countActiveSeconds samples pids for seconds seconds, and counts the seconds in which any thread ran.
func countActiveSeconds(l *harness, pids []int, seconds int) (awake int, err error) {
	last, err := countContextSwitches(pids)
	for ; seconds > 0 && err == nil; seconds-- {
		if err = l.sleep(time.Second); err != nil {
			break
		}
		var now int
		if now, err = countContextSwitches(pids); now != last {
			awake, last = awake+1, now
		}
	}
	return awake, err
}

func countContextSwitches(pids []int) (total int, err error) {
	var threads []string
	for _, pid := range pids {
		found, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
		if len(found) == 0 {
			return 0, fmt.Errorf("process %d has exited", pid)
		}
		threads = append(threads, found...)
	}
	for _, status := range threads {
		n, err := readProcNumber(status, "voluntary_ctxt_switches")
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}
