package proc

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/runner/runtable"
)

// execTimeout limits the wait for a child that was between fork and exec when the scheduling process crashed.
const execTimeout = 300 * time.Millisecond

// Reaper is the parent's side of Parent. It reaps every child of this process,
// and records the exits of runs in the table. It is not safe for concurrent use.
type Reaper struct {
	table *runtable.Table
	// inheritsOrphans is true if the children of the scheduling process are reparented to this process when it
	// exits.
	inheritsOrphans bool
}

// NewReaper makes this process a subreaper, if the platform supports that.
func NewReaper(table *runtable.Table) *Reaper {
	return &Reaper{table: table, inheritsOrphans: becomeSubreaper() == nil || os.Getpid() == 1}
}

// TrackChildren allocates a slot for each child, after an exec from a release without a run table.
func (r *Reaper) TrackChildren() {
	for _, child := range listChildren() {
		r.table.Allocate(runtable.Key{}, runtable.Untracked).SetProcess(child.pid, readIdentity(child.pid, noFD).StartToken)
	}
}

// Reap reaps the exited children. scheduler is the pid of the scheduling process, or 0; if it has exited, Reap
// returns its status immediately.
func (r *Reaper) Reap(scheduler int) (schedulerStatus *syscall.WaitStatus) {
	recorded := false
	for {
		pid, exit, _ := peekExit(-1)
		if pid <= 0 {
			break
		}
		slot := r.findSlot(pid)
		switch {
		case pid == scheduler:
			reapPeeked(pid)
			r.recoverFromExit()
			return &exit.Status
		case slot == nil && scheduler != 0 && isExiting(scheduler):
			// Children are reparented before the scheduler becomes waitable, and pid may belong to a Forking slot.
			var status syscall.WaitStatus
			if reaped, _ := syscall.Wait4(scheduler, &status, syscall.WNOHANG, nil); reaped == scheduler {
				r.recoverFromExit()
				return &status
			}
			time.Sleep(time.Millisecond)
			continue
		case slot != nil:
			slot.SetExit(exit)
			recorded = true
		}
		reapPeeked(pid)
	}
	if recorded && scheduler != 0 {
		_ = syscall.Kill(scheduler, syscall.SIGCHLD)
	}
	return nil
}

func (r *Reaper) findSlot(pid int) *runtable.Slot {
	for slot := range r.table.SlotsIn(runtable.Running) {
		if slot.PID() == pid {
			return slot
		}
	}
	return nil
}

func listChildren() (children []processRow) {
	pids, _ := listProcesses()
	for _, pid := range pids {
		if st, err := readStatus(pid); err == nil && st.parentPID == os.Getpid() {
			session, _ := unix.Getsid(pid)
			children = append(children, processRow{processStatus: st, pid: pid, session: session})
		}
	}
	return children
}

// recoverFromExit saves the interrupted spool read and resolves the Forking slots of the exited scheduler.
func (r *Reaper) recoverFromExit() {
	r.table.SaveSpool()
	slots := slices.Collect(r.table.SlotsIn(runtable.Forking))
	if len(slots) == 0 {
		return
	}
	earliest := slices.MinFunc(slots, func(a, b *runtable.Slot) int { return cmp.Compare(a.Fork.Time, b.Fork.Time) }).Fork.Time
	candidates, err := r.listCandidates(earliest)
	// Without a complete list, a missing process does not prove NotStarted.
	if err != nil {
		for _, slot := range slots {
			slot.SetState(runtable.Untracked)
		}
		return
	}
	resolveForks(slots, candidates, r.table.OtherForkTime())
}

// candidate is a child that may be the process of a Forking slot.
type candidate struct {
	id        Identity
	startTime uint64
	tag       uint64
	// fifos are the worker FIFOs that it writes to. A zombie has none.
	fifos []fileID
}

// listCandidates returns, oldest first, the children that are session leaders, have called exec and have no slot.
func (r *Reaper) listCandidates(earliest uint64) (candidates []candidate, err error) {
	if _, err := readStatus(os.Getpid()); err != nil || !r.inheritsOrphans {
		return nil, errors.ErrUnsupported
	}
	deadline := time.Now().Add(execTimeout)
	for _, child := range listChildren() {
		if child.startTime < earliest || r.findSlot(child.pid) != nil {
			continue
		}
		for !child.isZombie && !hasExecuted(child.pid) && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
			child.processStatus, _ = readStatus(child.pid)
		}
		// A child that has not called exec may not have called setsid either, so it remains a candidate.
		executed := hasExecuted(child.pid)
		if session, _ := unix.Getsid(child.pid); executed && session != child.pid || !executed && child.isZombie {
			continue
		}
		pidfd, _ := openPidfd(child.pid)
		id := readIdentity(child.pid, pidfd)
		candidates = append(candidates, candidate{id, child.startTime, readTag(child.pid), listWrittenFIFOs(child.pid)})
		closeFD(&pidfd)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.startTime, b.startTime) })
	return candidates, nil
}

// resolveForks moves each Forking slot to Running, to NotStarted if all candidates are excluded, or to Untracked
// if the match is ambiguous.
func resolveForks(slots []*runtable.Slot, candidates []candidate, otherForkTime uint64) {
	var unresolved []*runtable.Slot
	for _, slot := range slots {
		// Descendants inherit both the tag and the FIFO, so the oldest match is the leader.
		index := slices.IndexFunc(candidates, func(c candidate) bool { return c.matches(&slot.Fork) })
		if index < 0 {
			unresolved = append(unresolved, slot)
			continue
		}
		slot.SetProcess(candidates[index].id.PID, candidates[index].id.StartToken)
		candidates = slices.Delete(candidates, index, index+1)
	}
	for _, slot := range unresolved {
		possible := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return c.excludes(&slot.Fork) })
		switch {
		case len(possible) == 0:
			slot.SetState(runtable.NotStarted)
		case len(possible) == 1 && len(unresolved) == 1 && slot.Fork.Tag == 0 && otherForkTime < slot.Fork.Time:
			slot.SetProcess(possible[0].id.PID, possible[0].id.StartToken)
		default:
			slot.SetState(runtable.Untracked)
		}
	}
}

func (c *candidate) matches(fork *runtable.Fork) bool {
	if c.startTime < fork.Time {
		return false
	}
	if fork.Tag != 0 && c.tag != 0 {
		return c.tag == fork.Tag
	}
	return slices.Contains(c.fifos, fileID{fork.FIFODevice, fork.FIFOInode})
}

// excludes reports whether a candidate that does not match fork is certain to be another process.
func (c *candidate) excludes(fork *runtable.Fork) bool {
	return c.startTime < fork.Time || fork.Tag != 0 && c.tag != 0 || len(c.fifos) > 0
}

// InheritedFIFOs returns, by path, the FIFOs in dir that this process had open before
// its exec. It marks every descriptor but the standard ones close-on-exec.
func InheritedFIFOs(dir string) map[string]int { return setCloseOnExecOnInherited(dir) }
