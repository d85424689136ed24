package service

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/present/text"
)

// Orphans lists the jobs left in another source after a file adopted some of that source's jobs, such as when each
// release has its own directory. The file cannot prune them.
type Orphans struct {
	Source job.Source `json:"source"`
	Jobs   []string   `json:"jobs"`
}

func (o Orphans) String() string {
	return fmt.Sprintf("the earlier source %s still has %s that this file does not declare: %s; if obsolete, use sched rm",
		o.Source, text.Plural(len(o.Jobs), "job"), text.Summarize(o.Jobs))
}

// predecessorsKey names the blob that lists the earlier paths of a file, while those have jobs.
func predecessorsKey(source job.Source) string { return "predecessors:" + string(source) }

// findOrphans fills p.Orphans, and adds to blobs what a later apply needs to report them again.
func (p *plan) findOrphans(blobs map[string][]byte) error {
	own := p.request.Source
	// isPredecessor is false for a file with another name, from which a job was merely moved.
	isPredecessor := map[job.Source]bool{}
	for _, name := range p.Adopted {
		if source := p.storedByName[name].source; source != job.SourceAdd {
			isPredecessor[source] = filepath.Base(string(source)) == filepath.Base(string(own)) || !filepath.IsAbs(string(own))
		}
	}
	for _, source := range append(slices.Collect(maps.Keys(isPredecessor)), own) {
		earlier, err := readBlob[[]job.Source](p.ctx, p.s.Store, predecessorsKey(source))
		if err != nil {
			return err
		}
		if earlier == nil || source != own && !isPredecessor[source] {
			continue
		}
		blobs[predecessorsKey(source)] = nil
		for _, predecessor := range *earlier {
			isPredecessor[predecessor] = true
		}
	}
	remaining := map[job.Source][]string{}
	for _, existing := range p.stored {
		predecessor, found := isPredecessor[existing.source]
		if found && !existing.matched && existing.source != own && (predecessor || p.request.Prune) {
			remaining[existing.source] = append(remaining[existing.source], existing.name)
		}
	}
	var predecessors []job.Source
	for _, source := range slices.Sorted(maps.Keys(remaining)) {
		p.Orphans = append(p.Orphans, Orphans{Source: source, Jobs: remaining[source]})
		if isPredecessor[source] && filepath.IsAbs(string(source)) {
			predecessors = append(predecessors, source)
		}
	}
	if len(predecessors) == 0 {
		return nil
	}
	encoded, err := codec.Marshal(&predecessors)
	blobs[predecessorsKey(own)] = encoded
	return err
}
