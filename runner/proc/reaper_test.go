package proc

import (
	"slices"
	"testing"

	"github.com/sched/sched/runner/runtable"
)

func TestResolveForks(t *testing.T) {
	const notStarted, untracked = -1, -2
	zombie := func(pid int, started, tag uint64) candidate {
		return candidate{id: Identity{PID: pid}, startTime: started, tag: tag}
	}
	writer := func(pid int, inode uint64) candidate {
		return candidate{id: Identity{PID: pid}, startTime: 10, fifos: []fileID{{ino: inode}}}
	}
	tagged := []runtable.Fork{{Time: 10, Tag: 1}, {Time: 10, Tag: 2}}
	untagged := []runtable.Fork{{Time: 10, FIFOInode: 1}, {Time: 10, FIFOInode: 2}}
	for name, test := range map[string]struct {
		forks         []runtable.Fork
		candidates    []candidate
		otherForkTime uint64
		expected      []int
	}{
		"zombies by tag":            {tagged, []candidate{zombie(7, 10, 2), zombie(8, 10, 1)}, 0, []int{8, 7}},
		"leader before descendant":  {tagged[:1], []candidate{zombie(7, 10, 1), zombie(8, 11, 1)}, 0, []int{7}},
		"other tags prove no start": {tagged, []candidate{zombie(7, 10, 2), zombie(8, 10, 3)}, 0, []int{notStarted, 7}},
		"lost tag proves nothing":   {tagged[:1], []candidate{zombie(7, 10, 0)}, 0, []int{untracked}},
		"older process":             {tagged[:1], []candidate{zombie(7, 9, 1)}, 0, []int{notStarted}},
		"by FIFO and elimination":   {untagged, []candidate{writer(7, 2), zombie(8, 10, 0)}, 0, []int{8, 7}},
		"another run's daemon":      {untagged[:1], []candidate{writer(7, 9)}, 0, []int{notStarted}},
		"zombie may be a hook":      {untagged[:1], []candidate{zombie(7, 10, 0)}, 10, []int{untracked}},
		"one zombie for two forks":  {untagged, []candidate{zombie(7, 10, 0)}, 0, []int{untracked, untracked}},
	} {
		table := must(runtable.Create())
		var slots []*runtable.Slot
		for _, fork := range test.forks {
			slot := table.Allocate(runtable.Key{}, runtable.Forking)
			slot.Fork = fork
			slots = append(slots, slot)
		}
		resolveForks(slots, test.candidates, test.otherForkTime)
		var actual []int
		for _, slot := range slots {
			byState := map[runtable.State]int{runtable.Running: slot.PID(), runtable.NotStarted: notStarted, runtable.Untracked: untracked}
			actual = append(actual, byState[slot.State()])
		}
		if !slices.Equal(actual, test.expected) {
			t.Errorf("%s: got %v, expected %v", name, actual, test.expected)
		}
	}
}
