//go:build linux

package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// sampler takes one sample.
type sampler func() (nanos, error)

// interleave calls timings round-robin, rounds times, and returns the median of each.
func interleave(rounds int, timings ...sampler) ([]nanos, error) {
	samples := make([][]nanos, len(timings))
	for range rounds {
		for i, sample := range timings {
			elapsed, err := sample()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], elapsed)
		}
	}
	return medians(samples), nil
}

// commandCase is a command line to time, with untimed setup and teardown commands.
type commandCase struct{ before, timed, after string }

// targetJob is the job that the timed commands operate on.
const targetJob = "job-000007"

// name is the words of the timed command, up to its first argument.
func (t commandCase) name() string {
	var words []string
	for word := range strings.FieldsSeq(t.timed) {
		if strings.Trim(word, "abcdefghijklmnopqrstuvwxyz-") != "" && word != "0" {
			break
		}
		words = append(words, word)
	}
	return "`" + strings.Join(words, " ") + "`"
}

func (t commandCase) newSampler(h *home) sampler {
	return func() (elapsed nanos, err error) {
		if t.before != "" {
			if _, err := h.runSched(strings.Fields(t.before)...); err != nil {
				return 0, err
			}
		}
		if elapsed, err = h.timeSched(strings.Fields(t.timed)...); err == nil && t.after != "" {
			_, err = h.runSched(strings.Fields(t.after)...)
		}
		return elapsed, err
	}
}

func measureCommands(l *harness) (rows []row, failed error) {
	small, err := l.newFilledHome(10, 10)
	if err != nil {
		return nil, err
	}
	large, err := l.copyLargeHome()
	if err != nil {
		return nil, err
	}
	add := func(r row, err error) {
		if failed = errors.Join(failed, err); err == nil {
			rows = append(rows, r)
		}
	}
	add(l.compareWithEmptyProgram("`explain`", func() (nanos, error) { return small.timeSched("explain", "*/5 9-17 * * MON-FRI") }))
	for _, runner := range []string{"down", "up"} {
		if runner == "up" {
			if err := errors.Join(small.start(), large.start()); err != nil {
				return rows, err
			}
		}
		add(l.compareWithEmptyProgram("`list` of 10 jobs, runner "+runner, commandCase{timed: "list"}.newSampler(small)))
		for _, t := range []commandCase{
			{timed: "add new1 @yearly -- date", after: "rm --purge new1"},
			{timed: "show " + targetJob}, {timed: "history " + targetJob}, {timed: "logs " + targetJob}, {timed: "why " + targetJob},
		} {
			add(l.compareWithSmallHome(fmt.Sprintf("%s on the large home, runner %s", t.name(), runner), t.newSampler(large), t.newSampler(small)))
		}
		elapsed, err := interleave(l.selectByMode(5, 3), commandCase{timed: "list --json"}.newSampler(large))
		if failed = errors.Join(failed, err); err == nil {
			rows = append(rows, newLimitRow(fmt.Sprintf("`list --json` of %s jobs, runner %s", formatCount(l.largeJobCount()), runner), elapsed[0], nanos(time.Second)))
		}
	}
	return rows, failed
}

func (l *harness) compareWithEmptyProgram(work string, schedSide sampler) (row, error) {
	elapsed, err := interleave(l.selectByMode(101, 21), schedSide, func() (nanos, error) {
		cmd := exec.Command(l.empty)
		cmd.Env = l.environment()
		return timeCommand(cmd)
	})
	if err != nil {
		return row{}, err
	}
	return newRatioRow(work, elapsed[0], "empty Go program", elapsed[1], 3), nil
}

func (l *harness) compareWithSmallHome(work string, large, small sampler) (row, error) {
	elapsed, err := interleave(l.selectByMode(41, 11), large, small)
	if err != nil {
		return row{}, err
	}
	return newRatioRow(work, elapsed[0], "small home", elapsed[1], 1.5), nil
}
