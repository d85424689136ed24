//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// load is a background workload during which a runner fires jobs.
type load struct {
	name string
	// prepare returns the home and the workload, which is nil if the binary itself contains the load.
	prepare func(*harness) (*home, workload, error)
}

// measureLoad measures the peer during the same load, so that both compete with it for CPU.
func measureLoad(l *harness) (rows []row, failed error) {
	jobs := formatCount(l.largeJobCount())
	for _, load := range []load{
		{"during `apply` of " + jobs + " jobs", prepareApply},
		{"during `db backup` of " + formatCount(10*l.largeJobCount()) + " runs", prepareBackup},
		{"during pruning of " + formatCount(prunedRuns) + " runs", preparePrune},
		{"during `list --json` of " + jobs + " jobs", prepareList},
		{"with 10 ms added to every commit", prepareSlowCommits},
	} {
		late, err := load.measure(l)
		l.runCleanups()
		if err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", load.name, err))
			continue
		}
		rows = append(rows,
			newSpeedupRow(load.name, median(late[0]), "robfig", median(late[1]), 2),
			newSpeedupRow("the worst of those fires", slices.Max(late[0]), "robfig", slices.Max(late[1]), 0))
	}
	return rows, failed
}

func (ld load) measure(l *harness) ([][]nanos, error) {
	h, backgroundLoad, err := ld.prepare(l)
	if err != nil {
		return nil, err
	}
	c := l.newPairComparison(h.scheduler(), l.peer(), l.selectByMode(25, 3)) // CPU contention increases the variance, so take more samples.
	c.backgroundLoad = backgroundLoad
	return c.sample(l)
}

// repeat returns a workload that runs command(round) in a loop until it is stopped.
func (h *home) repeat(command func(round int) []string) workload {
	return func(stop <-chan struct{}) error {
		for round := 0; ; round++ {
			select {
			case <-stop:
				return nil
			default:
			}
			if _, err := h.timeSched(command(round)...); err != nil {
				return err
			}
		}
	}
}

// prepareApply alternates between two job files that differ in every job.
func prepareApply(l *harness) (*home, workload, error) {
	h, err := l.newHome()
	if err != nil {
		return nil, nil, err
	}
	file := func(round int) string { return fmt.Sprintf("%s/jobs-%d.toml", l.dir, round%2) }
	for round := range 2 {
		if err := writeJobFile(file(round), newIdleTasks("applied", l.largeJobCount()), round); err != nil {
			return nil, nil, err
		}
	}
	return h, h.repeat(func(round int) []string {
		_ = os.Remove(l.dir + "/jobs.toml")
		_ = os.Link(file(round), l.dir+"/jobs.toml") // A constant path keeps the jobs' source unchanged.
		return []string{"apply", l.dir + "/jobs.toml"}
	}), nil
}

func writeJobFile(path string, tasks []task, revision int) error {
	var text bytes.Buffer
	for _, t := range tasks {
		fmt.Fprintf(&text, "[jobs.%s]\ncron = %q\ncommand = \"%s %d\"\n\n", t.name, t.expr, t.command, revision)
	}
	return os.WriteFile(path, text.Bytes(), 0o600)
}

func prepareBackup(l *harness) (*home, workload, error) {
	h, err := l.copyLargeHome()
	if err != nil {
		return nil, nil, err
	}
	return h, h.repeat(func(int) []string {
		_ = os.Remove(h.dir + "/backup.db")
		return []string{"db", "backup", h.dir + "/backup.db"}
	}), nil
}

func prepareList(l *harness) (*home, workload, error) {
	h, err := l.copyLargeHome()
	if err != nil {
		return nil, nil, err
	}
	return h, h.repeat(func(int) []string { return []string{"list", "--json"} }), nil
}

// prunedRuns is not reduced by -quick, because pruning would then finish before the first slot.
const prunedRuns = 1_000_000

// preparePrune runs jobs whose history far exceeds the retention limit. The workload ends when 95% of it is pruned.
func preparePrune(l *harness) (*home, workload, error) {
	const jobs = 100
	h, err := l.newFilledHome(jobs, prunedRuns/jobs)
	if err != nil {
		return nil, nil, err
	}
	return h, func(stop <-chan struct{}) error {
		for _, t := range newIdleTasks("job", jobs) {
			if _, err := h.runSched("run", t.name); err != nil {
				return err
			}
		}
		for {
			left, err := h.countStoredRuns()
			if err != nil || left < prunedRuns/20 {
				return err
			}
			select {
			case <-time.After(250 * time.Millisecond):
			case <-stop:
				if left >= prunedRuns {
					return errors.New("nothing was pruned")
				}
				return nil
			}
		}
	}, nil
}

// prepareSlowCommits builds sched against a copy of bbolt in which each of a commit's
// two syncs takes 5 ms longer.
func prepareSlowCommits(l *harness) (*home, workload, error) {
	h, err := l.newHome()
	if err != nil {
		return nil, nil, err
	}
	source, err := l.runTool("go", "list", "-C", "..", "-m", "-f", "{{.Dir}}", "go.etcd.io/bbolt")
	if err != nil {
		return nil, nil, err
	}
	slow := l.dir + "/slow"
	l.addCleanup(func() { os.RemoveAll(slow) })
	if err := os.CopyFS(slow+"/bbolt", os.DirFS(source)); err != nil {
		return nil, nil, err
	}
	if err := delaySyncs(slow+"/bbolt/bolt_linux.go", 5*time.Millisecond); err != nil {
		return nil, nil, err
	}
	h.binary = slow + "/sched"
	l.addCleanup(h.discard) // Runs before the binary is removed.
	for _, args := range [][]string{
		{"cp", "../go.mod", "../go.sum", slow},
		{"go", "mod", "edit", "-replace", "go.etcd.io/bbolt=" + slow + "/bbolt", slow + "/go.mod"},
		{"go", "build", "-C", "..", "-modfile", slow + "/go.mod", "-o", h.binary, "."},
	} {
		if _, err := l.runTool(args...); err != nil {
			return nil, nil, err
		}
	}
	return h, nil, nil
}

func delaySyncs(file string, delay time.Duration) error {
	source, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	before, after, found := bytes.Cut(source, []byte("return syscall.Fdatasync("))
	if !found {
		return fmt.Errorf("%s no longer calls Fdatasync", file)
	}
	const patch = "%sfor left := syscall.NsecToTimespec(%d); syscall.Nanosleep(&left, &left) != nil; {}\nreturn syscall.Fdatasync(%s"
	return os.WriteFile(file, fmt.Appendf(nil, patch, before, delay.Nanoseconds(), after), 0o600)
}
