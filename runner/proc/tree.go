package proc

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/runner/cgroup"
)

const (
	// sessionTTL is how long a session ID from an earlier scan is assumed not to have been reused.
	sessionTTL = time.Second
	// cacheTTL limits how long a cached row can be wrong after pid reuse.
	cacheTTL = time.Minute
)

// processTree holds the attributes that identify the processes of one run.
type processTree struct {
	run    Run
	leader Identity
	// isUnreapedChild is true if the leader is an unreaped child of this process, so its pid cannot be reused.
	isUnreapedChild bool
	// underSubreaper is true if the run's orphans are reparented only to this process's parent.
	underSubreaper bool
	fifo           fileID
	group          cgroup.Group // "" if it has none

	// startTime is the leader's start time, or 0 while that is unknown.
	startTime atomic.Uint64
	// last is the result of the latest scan. It retains members whose parent has since exited.
	last atomic.Pointer[membership]
}

// initTree is called once p's leader and FIFO are known.
func (p *Process) initTree() {
	p.tree.leader, p.tree.isUnreapedChild = p.id, p.isChild
	var st unix.Stat_t
	if p.fifo != noFD && unix.Fstat(p.fifo, &st) == nil {
		p.tree.fifo = newFileID(&st)
	}
}

// membership is the result of one scan for one tree. It is immutable once published.
type membership struct {
	scannedAt time.Time
	// members are the live processes.
	members []processRow
	// sessions are the IDs of the sessions that contain only members.
	sessions map[int]bool
	// inGroup are the pids in the tree's cgroup.
	inGroup []int
	// groupHasNonMember is true if the cgroup contains a process that is not a member.
	groupHasNonMember bool
	// complete is false if a process may have been missed.
	complete bool
}

// processRow is one process in a scan.
type processRow struct {
	processStatus
	pid, session int
}

// processKey identifies a process within one boot.
type processKey struct {
	pid       int
	startTime uint64
}

func (r processRow) key() processKey { return processKey{r.pid, r.startTime} }

// runVariables are the SCHED_ variables in a process's initial environment that determine its membership.
type runVariables struct {
	home            string
	runID           uint64
	alert, detached bool
}

func parseVariables(environ string) (v runVariables) {
	for entry := range strings.SplitSeq(environ, "\x00") {
		switch name, value, _ := strings.Cut(entry, "="); name {
		case HomeVariable:
			v.home = strings.Clone(value)
		case RunVariable:
			v.runID, _ = strconv.ParseUint(value, 10, 64)
		case AlertVariable:
			v.alert = true
		case DetachedVariable:
			v.detached = true
		}
	}
	return v
}

// orphanAttributes are the attributes that link an orphan to a run.
type orphanAttributes struct {
	runVariables
	fifos []fileID
	// confirmed is true after a second read: during an exec, the environment reads as empty.
	confirmed bool
}

// scanner finds the members of process trees. One scan reads the process table
// once, however many trees there are. It is not safe for concurrent use.
//
// A member is a process in the run's cgroup or the leader's session, a child of a
// member, a process in a session that a member created, or an orphan that writes to
// the run's FIFO or has its variables. A background runner and its descendants are not.
type scanner struct {
	created    time.Time
	rows       map[int]processRow
	attributes map[processKey]orphanAttributes
	// reapers are the processes that may have inherited an orphan: init, and every ancestor of a leader.
	reapers map[int]bool

	children, sessions map[int][]int
	// sessionStart is the start time of the oldest process of each session.
	sessionStart map[int]uint64
	claimed      map[int]bool
}

// scan returns the membership of each tree, in order.
func (s *scanner) scan(trees []*processTree) []*membership {
	now := time.Now()
	results := make([]*membership, len(trees))
	ownsSession := make([]bool, len(trees))
	oldest := ^uint64(0)
	for i, tree := range trees {
		results[i] = &membership{scannedAt: now, sessions: map[int]bool{}}
		ownsSession[i], results[i].complete = tree.checkLeader()
		oldest = min(oldest, tree.startTime.Load())
		if tree.group != "" {
			results[i].inGroup = tree.group.ListProcesses()
		}
	}
	complete := s.readTable(oldest, now)
	s.addReapers(os.Getpid())
	for i, tree := range trees {
		if ownsSession[i] {
			s.addReapers(tree.leader.PID)
			s.addSession(tree, results[i], tree.leader.PID)
		}
		s.addPreviousMembers(tree, results[i])
		s.addGroupMembers(tree, results[i])
	}
	s.addOrphans(trees, results, oldest)
	for i, tree := range trees {
		results[i].complete = results[i].complete && complete
		if results[i].complete {
			tree.last.Store(results[i])
		}
	}
	return results
}

// checkLeader reports whether the session with the leader's pid is the run's, and whether that could be determined.
func (t *processTree) checkLeader() (ownsSession, determined bool) {
	if t.isUnreapedChild && t.startTime.Load() != 0 {
		return true, true
	}
	st, err := t.leader.lookup()
	if err == nil {
		t.startTime.Store(st.startTime)
	}
	// A pid is not reused while a session has it as its ID.
	ownsSession = t.leader.PID > 1 && (t.isUnreapedChild || err == nil || errors.Is(err, errNoProcess))
	return ownsSession, ownsSession || isProcessGone(err)
}

// readTable reads the process table. Rows older than oldest cannot be members, and are reused from the last scan.
func (s *scanner) readTable(oldest uint64, now time.Time) (complete bool) {
	if now.Sub(s.created) > cacheTTL {
		s.created, s.rows, s.reapers = now, nil, map[int]bool{1: true}
	}
	pids, err := listProcesses()
	complete = err == nil || errors.Is(err, fs.ErrNotExist) // A missing /proc is not a transient error.
	previousRows, previousAttributes := s.rows, s.attributes
	s.rows, s.attributes = make(map[int]processRow, len(pids)), map[processKey]orphanAttributes{}
	s.children, s.sessions, s.sessionStart, s.claimed = map[int][]int{}, map[int][]int{}, map[int]uint64{}, map[int]bool{}
	for _, pid := range pids {
		row, cached := previousRows[pid]
		if !cached || row.startTime >= oldest {
			row = processRow{pid: pid}
			if row.processStatus, err = readStatus(pid); err != nil {
				complete = complete && (isProcessGone(err) || errors.Is(err, fs.ErrPermission))
				continue
			}
			row.session, _ = unix.Getsid(pid)
		}
		s.rows[pid] = row
		s.children[row.parentPID] = append(s.children[row.parentPID], pid)
		s.sessions[row.session] = append(s.sessions[row.session], pid)
		if start, seen := s.sessionStart[row.session]; !seen || row.startTime < start {
			s.sessionStart[row.session] = row.startTime
		}
		if known, ok := previousAttributes[row.key()]; ok {
			s.attributes[row.key()] = known
		}
	}
	return complete
}

func (s *scanner) addReapers(pid int) {
	for parent := s.rows[pid].parentPID; parent > 1 && !s.reapers[parent]; parent = s.rows[parent].parentPID {
		s.reapers[parent] = true
	}
}

func (s *scanner) addSession(tree *processTree, m *membership, session int) {
	m.sessions[session] = true
	s.addProcesses(tree, m, s.sessions[session]...)
}

// addProcesses adds the processes, their descendants, and the sessions that those have created.
func (s *scanner) addProcesses(tree *processTree, m *membership, pids ...int) {
	for pending := slices.Clone(pids); len(pending) > 0; pending = pending[1:] {
		row, listed := s.rows[pending[0]]
		if !listed || s.claimed[row.pid] || row.pid == os.Getpid() || s.isBackgroundRunner(tree, row) {
			continue
		}
		s.claimed[row.pid] = true
		if !row.isZombie {
			m.members = append(m.members, row)
		}
		for _, child := range s.children[row.pid] {
			if s.rows[child].startTime >= row.startTime { // Otherwise the parent's pid was reused during the scan.
				pending = append(pending, child)
			}
		}
		// Skip a session whose live leader is not a member, such as a terminal's.
		_, hasLeader := s.rows[row.session]
		if !m.sessions[row.session] && s.isNewSession(tree, row.session) && (!hasLeader || row.session == row.pid) {
			m.sessions[row.session] = true
			pending = append(pending, s.sessions[row.session]...)
		}
	}
}

// isNewSession reports whether a process of the run can have created the session.
func (s *scanner) isNewSession(tree *processTree, session int) bool {
	return session > 1 && session != s.rows[os.Getpid()].session && s.sessionStart[session] >= tree.startTime.Load()
}

func (s *scanner) isBackgroundRunner(tree *processTree, row processRow) bool {
	return row.session == row.pid && row.pid != tree.leader.PID && !row.isZombie && parseVariables(readEnvironment(row.pid)).detached
}

func (s *scanner) addPreviousMembers(tree *processTree, m *membership) {
	last := tree.last.Load()
	if last == nil {
		return
	}
	for _, member := range last.members {
		if row := s.rows[member.pid]; row.startTime == member.startTime && !s.descendsFromRunner(tree, row) {
			s.addProcesses(tree, m, member.pid)
		}
	}
	if m.scannedAt.Sub(last.scannedAt) > sessionTTL {
		return
	}
	for session := range last.sessions {
		// If the session's leader is alive and still a member, the session is already added.
		if _, hasLeader := s.rows[session]; !hasLeader && len(s.sessions[session]) > 0 {
			s.addSession(tree, m, session)
		}
	}
}

func (s *scanner) addGroupMembers(tree *processTree, m *membership) {
	for _, pid := range m.inGroup {
		row, listed := s.rows[pid]
		switch {
		case !listed:
			m.complete = false // It has just exited, or /proc hides it.
		case pid == os.Getpid() || s.descendsFromRunner(tree, row):
			m.groupHasNonMember = true
		default:
			s.addProcesses(tree, m, pid)
		}
	}
}

// descendsFromRunner reports whether row is, or descends from, a background runner that the run started.
func (s *scanner) descendsFromRunner(tree *processTree, row processRow) bool {
	for range len(s.rows) {
		if row.pid <= 1 || s.claimed[row.pid] || row.startTime < tree.startTime.Load() {
			break
		}
		if s.isBackgroundRunner(tree, row) {
			return true
		}
		if row = s.rows[row.parentPID]; s.reapers[row.pid] {
			break
		}
	}
	return false
}

// addOrphans adds the processes that have left both the session and the ancestry of their run.
func (s *scanner) addOrphans(trees []*processTree, results []*membership, oldest uint64) {
	byRunID, byFIFO := map[uint64]int{}, map[fileID]int{}
	for i, tree := range trees {
		if tree.run.ID != 0 {
			byRunID[tree.run.ID] = i
		}
		byFIFO[tree.fifo] = i
	}
	for _, row := range s.rows {
		if s.claimed[row.pid] || row.isZombie || row.startTime < oldest || row.session <= 1 || !s.isOrphan(row) {
			continue
		}
		found, cached := s.attributes[row.key()]
		if !cached || found.runID == 0 && !found.confirmed {
			found = orphanAttributes{parseVariables(readEnvironment(row.pid)), listWrittenFIFOs(row.pid), cached}
			s.attributes[row.key()] = found
		}
		index, matched := byRunID[found.runID]
		matched = matched && !found.alert && trees[index].run.hasHome(found.home)
		for _, fifo := range found.fifos {
			// Another run's process may have been sent the descriptor, as an SSH control master is.
			if owner, ok := byFIFO[fifo]; ok && !matched && (found.runID == 0 || found.runID == trees[owner].run.ID) {
				index, matched = owner, true
			}
		}
		if !matched {
			continue
		}
		tree := trees[index]
		if s.isNewSession(tree, row.session) && (!tree.underSubreaper || row.parentPID == os.Getppid()) {
			s.addProcesses(tree, results[index], row.pid)
		}
	}
}

// isOrphan reports whether row may have been reparented. That excludes the children of services such as atd.
func (s *scanner) isOrphan(row processRow) bool {
	return row.parentPID != os.Getpid() && s.reapers[row.parentPID] && !s.reapers[row.pid]
}
