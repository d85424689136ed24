package service

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sched/sched/internal/job"
)

// orderSteps validates the resulting --after graph and sorts the steps: a job after its parent, and a removal
// before its parent's removal. No step then sees a missing job or a temporary cycle.
func (p *plan) orderSteps(steps, removals []step) []step {
	before, after := map[string]string{}, make(map[string]string, len(p.stored)+len(p.request.Jobs))
	for _, existing := range p.stored {
		after[existing.name] = existing.after
		if existing.after != "" {
			before[existing.name] = existing.after
		}
	}
	declared := map[string]*DeclaredJob{}
	for _, d := range p.request.Jobs {
		after[d.Spec.Name] = d.Spec.After
		if d.Spec.After != "" {
			declared[d.Spec.Name] = d
		}
	}
	for _, removal := range removals {
		delete(after, removal.Name)
	}
	p.checkParents(after, declared)

	depths := map[string]int{}
	for _, d := range p.request.Jobs {
		if cycle := computeDepths(d.Spec.Name, after, depths); cycle != nil {
			p.reject(d, job.Invalidf("after would make a cycle: %.500s", strings.Join(cycle, " after ")))
		}
	}
	if len(depths) > 0 {
		slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(depths[a.Name], depths[b.Name]) })
	}
	clear(depths)
	for _, removal := range removals {
		computeDepths(removal.Name, before, depths)
	}
	slices.SortStableFunc(removals, func(a, b step) int { return cmp.Compare(depths[b.Name], depths[a.Name]) })
	return append(steps, removals...)
}

func (p *plan) checkParents(after map[string]string, declared map[string]*DeclaredJob) {
	const maxSuggestions = 10 // Each suggestion scans every name.
	var orphans []string
	for name, parent := range after {
		if _, exists := after[parent]; parent != "" && !exists {
			orphans = append(orphans, name)
		}
	}
	slices.Sort(orphans)
	for i, name := range orphans {
		switch d, parent := declared[name], after[name]; {
		case p.storedByName[parent] != nil:
			p.Problems.Add(0, job.Invalidf("%s would never fire again without %s, which the file no longer has; remove it too, or change its after", name, parent))
		case d != nil:
			var known []string
			if i < maxSuggestions {
				known = slices.Sorted(maps.Keys(after))
			}
			p.reject(d, job.WrapInput("after", job.NewNotFoundError("job", parent, known, "put it in the file, or add it first")))
		}
	}
}

// computeDepths stores in depths the number of ancestors of name and of each of its ancestors. It returns a cycle
// that no earlier call has visited.
func computeDepths(name string, parents map[string]string, depths map[string]int) (cycle []string) {
	const onTheWay = -1
	var path []string
	for ; parents[name] != "" && depths[name] == 0; name = parents[name] {
		path, depths[name] = append(path, name), onTheWay
	}
	if depths[name] == onTheWay {
		cycle = append(slices.Clone(path[slices.Index(path, name):]), name)
	}
	depth := max(depths[name], 0)
	for _, link := range slices.Backward(path) {
		depth++
		depths[link] = depth
	}
	return cycle
}
