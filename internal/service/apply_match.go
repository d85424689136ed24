package service

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

// matchJobs returns the stored job, or nil, for each job in the file. done is true if no steps are needed.
func (p *plan) matchJobs() (matches []*storedJob, done bool) {
	keepsJob := false
	if p.request.Match == ByName {
		matches = p.matchNames()
	} else {
		matches, keepsJob = p.matchLines()
	}
	p.keepReservedJobs(matches)
	isPruned := func(existing *storedJob) bool {
		return p.request.Prune && p.isFromSource(existing) && !existing.matched
	}
	switch {
	case len(p.request.Jobs) == 0 && !keepsJob && !p.request.Source.IsTable() && slices.ContainsFunc(p.stored, isPruned):
		p.Problems.Add(0, errors.New("the file has no jobs in it, and an empty file never removes any; use sched rm instead"))
		return nil, true
	case p.request.Match == ByName:
		return matches, false
	case !p.request.Prune && !keepsJob && p.matchDuplicates():
		p.lines = linePlan{}
		return nil, true
	}
	p.nameLines(matches)
	p.warnAboutReplacedJobs(matches)
	return matches, false
}

func (p *plan) matchNames() []*storedJob {
	matches := make([]*storedJob, len(p.request.Jobs))
	for i, d := range p.request.Jobs {
		matches[i] = p.storedByName[d.Spec.Name]
		if matches[i] != nil {
			matches[i].matched = true
		}
	}
	return matches
}

// keepReservedJobs exempts the jobs that another file is about to take over from pruning.
func (p *plan) keepReservedJobs(matches []*storedJob) {
	for i, existing := range matches {
		if existing != nil && existing.record.Removed == 0 && p.request.Reserved[existing.name] != "" {
			p.reject(p.request.Jobs[i], job.Invalidf("%s declares a job %q too; rename it there",
				p.request.Reserved[existing.name], existing.name))
		}
	}
	for name := range p.request.Reserved {
		if existing := p.storedByName[name]; existing != nil && p.isFromSource(existing) {
			existing.matched = true
		}
	}
}

// nameLines assigns each line the name of its job, or else an unused one: backup, backup-2.
func (p *plan) nameLines(matches []*storedJob) {
	taken := map[string]bool{}
	isFree := func(name string) bool {
		return !taken[name] && p.storedByName[name] == nil && p.request.Reserved[name] == ""
	}
	p.Names = make([]string, len(matches))
	for i, match := range matches {
		// Another job may have taken the name of a removed job.
		if match != nil && (match.record.Removed == 0 || isFree(match.name)) {
			p.Names[i], taken[match.name] = match.name, true
		}
	}
	for _, entry := range p.lines.index {
		taken[entry.Job] = true // a commented-out line keeps its name
	}
	suffixes := map[string]int{}
	for i, d := range p.request.Jobs {
		if p.Names[i] != "" {
			d.Spec.Name = p.Names[i]
			continue
		}
		for program := d.Spec.Name; !isFree(d.Spec.Name); {
			suffixes[program]++
			d.Spec.Name = program + "-" + strconv.Itoa(suffixes[program]+1)
		}
		p.Names[i], taken[d.Spec.Name] = d.Spec.Name, true
		if duplicates := p.duplicates[newDuplicateKey(&d.Spec)]; len(duplicates) > 0 {
			p.warn(d, "the job "+duplicates[0].name+" has the same schedule and command, so the command will run twice")
		}
	}
}

// duplicateKey is equal for cron jobs that run the same command at the same times.
type duplicateKey struct{ schedule, tz, command, stdin, user, env string }

func newDuplicateKey(spec *job.Spec) duplicateKey {
	schedule, zone := spec.Cron+" "+spec.FixedDelay.String(), strings.TrimPrefix(spec.TZ, "Etc/")
	return duplicateKey{schedule, zone, spec.Command.Line, spec.Stdin, spec.User, strings.Join(job.EnvOption.Values(spec), "\x00")}
}

func (p *plan) initDuplicates() {
	p.duplicates = map[duplicateKey][]*storedJob{}
	for _, d := range p.request.Jobs {
		p.duplicates[newDuplicateKey(&d.Spec)] = nil
	}
}

func (p *plan) recordDuplicate(existing *storedJob, spec *job.Spec) {
	if p.duplicates == nil || spec.Cron == "" && spec.FixedDelay == 0 || p.isFromSource(existing) {
		return
	}
	key := newDuplicateKey(spec)
	if others, expected := p.duplicates[key]; expected {
		p.duplicates[key] = append(others, existing)
	}
}

// matchDuplicates reports whether every line duplicates a job of another source, such as when a table is imported
// from both a pipe and a file. Adding those lines would run each command twice.
func (p *plan) matchDuplicates() bool {
	var names []string
	used := map[duplicateKey]int{}
	for _, d := range p.request.Jobs {
		key := newDuplicateKey(&d.Spec)
		if used[key] == len(p.duplicates[key]) {
			return false
		}
		names = append(names, p.duplicates[key][used[key]].name)
		used[key]++
	}
	if len(names) == 0 {
		return false
	}
	p.Names, p.Unchanged = names, len(names)
	p.Warnings.Add(0, fmt.Errorf("every line duplicates a job from another source: %s", text.Summarize(names)))
	return true
}
