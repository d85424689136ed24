package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/format/crontab"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
	"github.com/sched/sched/store"
)

// linePlan is the part of a plan that pairs a crontab's lines with jobs.
type linePlan struct {
	// previous lists the lines of earlier versions. jobs has the job of each line, or nil.
	previous []crontab.Previous
	jobs     []*storedJob
	// bases has for each job the key of the line that its spec corresponds to.
	bases map[job.ID]crontab.Key
	// wasPaused has crontab.IndexEntry.WasPaused by job name.
	wasPaused map[string]bool
	// index is the index of the new version. matchLines sets it.
	index crontab.Index
}

// listSourceJobs returns the jobs of the request's source, oldest first.
func (p *plan) listSourceJobs() []*job.Job {
	var jobs []*job.Job
	for _, existing := range p.stored {
		if p.isFromSource(existing) {
			jobs = append(jobs, existing.record)
		}
	}
	sortByAge(jobs)
	return jobs
}

func sortByAge(jobs []*job.Job) {
	slices.SortFunc(jobs, func(a, b *job.Job) int { return cmp.Compare(a.ID, b.ID) })
}

// listRemovedJobs returns the removed jobs of source, the latest removal first.
func (s *Service) listRemovedJobs(ctx context.Context, source job.Source) ([]*job.Job, error) {
	removed, err := s.listRestorableJobs(ctx, store.RemovedJobQuery{})
	return slices.DeleteFunc(removed, func(j *job.Job) bool { return j.Source != source }), err
}

// readImportedLines reads the earlier versions of a file that is imported.
func (p *plan) readImportedLines() error {
	index, err := readBlob[crontab.Index](p.ctx, p.s.Store, crontab.IndexBlobKey(p.request.Source))
	switch {
	case err != nil:
		return err
	case index != nil:
		return p.readPreviousLines(*index, crontab.Orphaned, false)
	}
	// Storage format 1 has no index, so any removed job may belong to a commented-out line.
	return p.readPreviousLines(nil, crontab.Unordered, p.request.Match == ByLine)
}

// readPreviousLines fills p.lines with the lines in index, then the source's
// other jobs as unlisted, then, if includeRemoved is set, its other removed jobs.
func (p *plan) readPreviousLines(index crontab.Index, unlisted crontab.Presence, includeRemoved bool) error {
	if len(p.request.Jobs) > 0 && crontab.ParseKey(p.request.Jobs[0].Key).IsLegacy() {
		// No line would match, so every job would be replaced.
		return errors.New("this sched command is older than the runner; use the runner's version to change a crontab")
	}
	commentedJobs, err := p.loadCommentedJobs(index)
	if err != nil {
		return err
	}
	p.lines.bases, p.lines.wasPaused = map[job.ID]crontab.Key{}, map[string]bool{}
	for _, entry := range index {
		existing := p.storedByName[entry.Job]
		if existing == nil || !p.isFromSource(existing) || entry.ID != 0 && entry.ID != existing.record.ID {
			existing = commentedJobs[entry.ID]
		}
		if existing != nil && entry.WasPaused {
			p.lines.wasPaused[existing.name] = true
		}
		if existing != nil || entry.Commented {
			p.addPreviousLine(entry, existing, crontab.Listed)
		}
	}
	for _, j := range p.listSourceJobs() {
		if _, listed := p.lines.bases[j.ID]; !listed {
			p.addPreviousLine(crontab.IndexEntry{}, p.storedByName[j.Spec.Name], unlisted)
		}
	}
	if !includeRemoved {
		return nil
	}
	removed, err := p.s.listRemovedJobs(p.ctx, p.request.Source)
	for _, j := range removed {
		if _, listed := p.lines.bases[j.ID]; !listed && j.Spec.Resolve(p.catalog) == nil {
			p.addPreviousLine(crontab.IndexEntry{}, &storedJob{name: j.Spec.Name, record: j}, crontab.Removed)
		}
	}
	return err
}

// loadCommentedJobs returns the removed jobs of the commented-out lines in index that can be restored.
func (p *plan) loadCommentedJobs(index crontab.Index) (map[job.ID]*storedJob, error) {
	jobs, err := p.s.Store.Load(p.ctx, index.ListCommentedJobs())
	byID := map[job.ID]*storedJob{}
	for _, j := range jobs {
		if j != nil && j.Removed != 0 && j.Source == p.request.Source && j.Spec.Resolve(p.catalog) == nil {
			byID[j.ID] = &storedJob{name: j.Spec.Name, record: j}
		}
	}
	return byID, err
}

// addPreviousLine appends entry and its job, which is nil for a comment that has none.
func (p *plan) addPreviousLine(entry crontab.IndexEntry, existing *storedJob, presence crontab.Presence) {
	previous := crontab.Previous{Key: crontab.ParseKey(entry.Key), Command: entry.Command, Commented: entry.Commented, Presence: presence}
	if existing != nil {
		j := existing.record
		previous.Job, previous.Original = existing.name, crontab.JobKey(j)
		if entry.Key == "" {
			previous.Key = previous.Original
		}
		previous.Command = cmp.Or(entry.Command, j.Spec.Command.String())
		p.lines.bases[j.ID] = selectMergeBase(j, &previous)
	}
	p.lines.previous = append(p.lines.previous, previous)
	p.lines.jobs = append(p.lines.jobs, existing)
}

// selectMergeBase returns the key that a new line is compared with, to find what it changes in j.
func selectMergeBase(j *job.Job, previous *crontab.Previous) crontab.Key {
	base := previous.Original
	switch {
	case !j.Source.IsTable():
	case j.Removed != 0:
		// The job may have been edited before its removal, so the line's command and schedule take precedence.
		base.Text, base.Schedule = "", ""
	default:
		// The line as "crontab -l" shows it has the job's current schedule and command.
		base = previous.Key
		base.Zone = previous.Original.Zone
		if base.Text == "" {
			stored := previous.Original // a placeholder has none of these
			base.Context, base.Description, base.Variables = stored.Context, stored.Description, stored.Variables
		}
	}
	return base
}

// matchLines returns the stored job, or nil, for each active line. It fills p.lines.index, except for the job
// names of active lines.
func (p *plan) matchLines() (matches []*storedJob, keepsJob bool) {
	index := slices.Clone(p.request.Commented)
	for _, d := range p.request.Jobs {
		index = append(index, crontab.IndexEntry{Line: d.Line, Key: d.Key, Command: d.Spec.Command.Line})
	}
	index.Sort()
	lines := make([]crontab.Line, len(index))
	for i, entry := range index {
		key := crontab.ParseKey(entry.Key)
		lines[i] = crontab.Line{Key: key, Command: entry.Command, Commented: entry.Commented, Placeholder: entry.Job}
	}
	match := crontab.Match
	if p.request.Match == BySchedule {
		match = crontab.MatchStrictly
	}
	for i, previous := range match(p.lines.previous, lines) {
		var existing *storedJob
		if previous != crontab.NoMatch {
			existing = p.lines.jobs[previous]
		}
		entry := &index[i]
		if !entry.Commented {
			entry.Job, entry.Key, entry.Command = "", "", ""
		}
		switch {
		case !entry.Commented && !entry.Placeholder:
			if existing != nil {
				existing.matched = true
			}
			matches = append(matches, existing)
		case existing == nil:
		case entry.Placeholder:
			entry.Job, existing.matched = existing.name, true
			p.Unchanged++
		default:
			// The job stays unmatched, so pruning removes it. The index keeps it restorable.
			entry.Job, entry.ID = existing.name, existing.record.ID
		}
		keepsJob = keepsJob || existing != nil && existing.record.Removed == 0
	}
	p.lines.index = index
	return matches, keepsJob
}

// encodeIndex adds the new index to blobs, unless that is stored already.
func (p *plan) encodeIndex(blobs map[string][]byte) error {
	if p.lines.index == nil && p.lines.previous == nil {
		return nil
	}
	key := crontab.IndexBlobKey(p.request.Source)
	stored, err := p.s.Store.Blob(p.ctx, key)
	if err != nil {
		return err
	}
	names := p.Names
	index := append(crontab.Index{}, p.lines.index...)
	for i := range index {
		if !index[i].Commented && !index[i].Placeholder {
			index[i].Job, names = names[0], names[1:]
		}
		index[i].WasPaused = p.lines.wasPaused[index[i].Job]
	}
	encoded, err := codec.Marshal(&index)
	if !slices.Equal(encoded, stored) {
		blobs[key] = encoded
	}
	return err
}

// mergeLine sets d.Spec to the spec of old plus the changes made to its line.
func (p *plan) mergeLine(d *DeclaredJob, old *job.Job) {
	line, base := d.Spec, p.lines.bases[old.ID]
	key := crontab.ParseKey(d.Key)
	if key == base && old.Removed == 0 {
		d.Spec = old.Spec
		return
	}
	d.Spec = crontab.Merge(old.Spec, base, &line, key)
	d.Spec.Name = line.Name
	if old.Spec.Paused {
		p.preservePause(&old.Spec, &d.Spec)
	}
	if old.Removed != 0 && d.Spec.Paused {
		p.warn(d, "the job is restored with its pause; to run it: sched resume "+d.Spec.Name)
	}
	if !crontab.IsSameProgram(old.Spec.Command.String(), d.Spec.Command.String()) {
		p.warn(d, fmt.Sprintf("the line runs another program now, and keeps the options, pause and history of its job; "+
			"see: sched show %s", d.Spec.Name))
	}
	if base.IsLegacy() && !crontab.IsSameZone(d.Spec.TZ, line.TZ) {
		p.warn(d, fmt.Sprintf("the job keeps its zone %s, but cron would use %s; to change it: sched edit %s --tz %[2]s",
			d.Spec.TZ, line.TZ, d.Spec.Name))
	}
}

// preservePause keeps a manual pause of old across a change to a schedule that never fires and back.
func (p *plan) preservePause(old, spec *job.Spec) {
	switch neverFired, neverFires := crontab.NeverFires(old), crontab.NeverFires(spec); {
	case neverFires && !neverFired:
		p.lines.wasPaused[spec.Name] = true
	case neverFired && !neverFires:
		spec.Paused = spec.Paused || p.lines.wasPaused[old.Name]
		delete(p.lines.wasPaused, old.Name)
	}
}

// restoreAs restores the removed job j with spec. spec.Name must be unused.
func (t *txn) restoreAs(j *job.Job, spec *job.Spec, source job.Source, key string) error {
	j.Spec.Name = spec.Name
	if err := t.restore(j); err != nil {
		return err
	}
	t.SetSource(j, source, key)
	if len(job.JobOptions.ListDiffering(&j.Spec, spec)) == 0 {
		return nil
	}
	return t.edit(j, *spec)
}

// warnAboutReplacedJobs reports a version that both removes jobs and adds new ones, since that may have been an edit.
func (p *plan) warnAboutReplacedJobs(matches []*storedJob) {
	commented := map[job.ID]bool{}
	for _, id := range p.lines.index.ListCommentedJobs() {
		commented[id] = true
	}
	var removed, added []string
	for i, existing := range p.lines.jobs {
		if existing == nil || existing.matched || existing.record.Removed != 0 || p.lines.previous[i].Presence == crontab.Orphaned {
			continue
		}
		if !commented[existing.record.ID] || !p.lines.previous[i].Commented {
			removed = append(removed, existing.name)
		}
	}
	firstLine := 0
	for i, d := range p.request.Jobs {
		if matches[i] == nil {
			added, firstLine = append(added, d.Spec.Name), cmp.Or(firstLine, d.Line)
		}
	}
	if len(removed) > 0 && len(added) > 0 && p.request.Match == ByLine {
		p.Warnings.Add(firstLine, fmt.Errorf("the line of %s is replaced by that of %s; "+
			"a new job starts without the options, pause and history of an old one",
			text.Summarize(removed), text.Summarize(added)))
	}
}
