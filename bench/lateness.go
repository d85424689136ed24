//go:build linux

package main

import (
	"fmt"
	"time"
)

// measureSleep gives each sample an instance of its own, so that their sleeps
// overlap. One starts in the middle of each second, and one fires at each second.
func measureSleep(l *harness) (rows []row, err error) {
	const sleep = 30 * time.Second
	schedulers := append([]scheduler{l.schedScheduler()}, l.peers()...)
	instances := make([]*instance, len(schedulers)*l.selectByMode(9, 2))
	dueTimes := make([]time.Time, len(instances))
	for i := range instances {
		second := time.Now().Truncate(time.Second).Add(time.Second)
		if err := l.sleepUntil(second.Add(time.Second / 2)); err != nil {
			return nil, err
		}
		dueTimes[i] = second.Add(time.Second + sleep)
		if instances[i], err = schedulers[i%len(schedulers)].start(newTimedTasks(1, l.stamp, dueTimes[i:i+1])); err != nil {
			return nil, err
		}
	}
	if err := l.sleepUntil(dueTimes[len(dueTimes)-1].Add(time.Second)); err != nil {
		return nil, err
	}
	samples := make([][]nanos, len(schedulers))
	for i, in := range instances {
		late, err := in.collectLateness(1, dueTimes[i:i+1])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", schedulers[i%len(schedulers)].name, err)
		}
		samples[i%len(samples)] = append(samples[i%len(samples)], late...)
	}
	for i, peer := range schedulers[1:] {
		rows = append(rows, newSpeedupRow("one job after 30 s", median(samples[0]), peer.name, median(samples[i+1]), 10))
	}
	return rows, nil
}

// newPairComparison returns a comparison of two schedulers that each fire one plain command every 2 s.
func (l *harness) newPairComparison(schedSide, peerSide scheduler, rounds int) comparison {
	return comparison{schedulers: []scheduler{schedSide, peerSide}, jobs: 1, command: l.stamp, rounds: rounds, slotDuration: time.Second}
}

func measurePeriod(l *harness) (rows []row, err error) {
	compareWith := func(peer scheduler, rounds int, target float64) error {
		late, err := l.newPairComparison(l.schedScheduler(), peer, rounds).run(l)
		if err == nil {
			rows = append(rows, newSpeedupRow("one job every 2 s", late[0], peer.name, late[1], target))
		}
		return err
	}
	for _, peer := range l.peers() {
		if err := compareWith(peer, l.selectByMode(9, 3), 2); err != nil {
			return rows, err
		}
	}
	err = compareWith(l.noShellScheduler(), l.selectByMode(5, 3), 0)
	return rows, err
}

func measureBurst(l *harness) (rows []row, err error) {
	const jobs = 1000
	peers := l.peers()
	burst := func(work, command string, target float64, references ...scheduler) error {
		c := comparison{jobs: jobs, command: command, rounds: l.selectByMode(5, 2), slotDuration: 2 * time.Second}
		c.schedulers = append(append([]scheduler{l.schedScheduler()}, peers...), references...)
		last, err := c.run(l)
		if err != nil {
			return err
		}
		for i, other := range c.schedulers[1:] {
			if i == len(peers) {
				target = 0
			}
			rows = append(rows, newSpeedupRow(work, last[0], other.name, last[i+1], target))
		}
		return nil
	}
	if err := burst("last start of 1,000 plain commands", l.stamp, 2, l.noShellScheduler()); err != nil {
		return rows, err
	}
	err = burst("last start of 1,000 with shell syntax", l.stamp+" 2>&1", 1)
	return rows, err
}
