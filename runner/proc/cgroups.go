package proc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/sched/sched/runner/cgroup"
)

const (
	// rootLinkPrefix is the name prefix of symlinks in the FIFO directory to the cgroup roots that this home has
	// used.
	rootLinkPrefix = "cgroup-"
	runGroupPrefix = "run-"
	acquireTimeout = time.Minute
	// acquireRetryInterval is how long an Acquire error is cached. systemd may have been busy or not yet started.
	acquireRetryInterval = 2 * acquireTimeout
	// acquireStartupWait is the timeout of UseCgroups. Runs without limits do not wait longer for systemd.
	acquireStartupWait = 500 * time.Millisecond
	// sweepInterval is the minimum interval between two calls of sweepGroups.
	sweepInterval = time.Minute
)

var errCgroupsUnused = errors.New("this process does not use cgroups")

// acquisition is one call of cgroup.Acquire. root and err are set when done is closed.
type acquisition struct {
	done      chan struct{}
	root      *cgroup.Root
	err       error
	startedAt time.Time
}

// cgroupState is the Manager's cgroup state.
type cgroupState struct {
	mu      sync.Mutex
	current *acquisition // nil before UseCgroups
	sweptAt time.Time
	// unused are the groups that belonged to no run at the last sweep.
	unused map[cgroup.Group]bool
}

// UseCgroups makes each subsequent run start in its own cgroup, if a cgroup is delegated to sched.
func (m *Manager) UseCgroups() {
	select {
	case <-m.acquireRoot(nil).done:
	case <-time.After(acquireStartupWait):
	}
}

// CgroupSupport returns the limits that cgroups can enforce, or an error if cgroups are unavailable.
func (m *Manager) CgroupSupport() (cgroup.Support, error) {
	root, _, err := m.getRoot(true)
	if err != nil {
		return cgroup.Support{}, err
	}
	return root.Support, nil
}

// acquireRoot starts an acquisition that replaces stale, unless another caller has already replaced it.
func (m *Manager) acquireRoot(stale *acquisition) *acquisition {
	m.cgroups.mu.Lock()
	defer m.cgroups.mu.Unlock()
	if m.cgroups.current != stale {
		return m.cgroups.current
	}
	next := &acquisition{done: make(chan struct{}), startedAt: time.Now()}
	m.cgroups.current = next
	go func() {
		defer close(next.done)
		if stale != nil && stale.root != nil {
			stale.root.Close()
		}
		ctx, cancel := context.WithTimeout(context.Background(), acquireTimeout)
		defer cancel()
		if next.root, next.err = cgroup.Acquire(ctx, m.dir); next.err == nil {
			linkRoot(m.dir, next.root.Group)
		}
	}()
	return next
}

// getRoot returns the delegated cgroup. Without wait, an unfinished acquisition is an error.
func (m *Manager) getRoot(wait bool) (*cgroup.Root, *acquisition, error) {
	m.cgroups.mu.Lock()
	current := m.cgroups.current
	m.cgroups.mu.Unlock()
	if current == nil {
		return nil, nil, errCgroupsUnused
	}
	if wait {
		<-current.done
		if current.err != nil && time.Since(current.startedAt) > acquireRetryInterval {
			current = m.acquireRoot(current)
			<-current.done
		}
	}
	select {
	case <-current.done:
		return current.root, current, current.err
	default:
		return nil, nil, errCgroupsUnused
	}
}

// createGroup returns the run's cgroup. If the scope was stopped, it acquires a new one.
func (m *Manager) createGroup(run *Run, wait bool) (cgroup.Group, *cgroup.Root, error) {
	if run.ID == 0 {
		return "", nil, errCgroupsUnused
	}
	for retried := false; ; retried = true {
		root, current, err := m.getRoot(wait)
		if err != nil {
			return "", nil, err
		}
		group := root.Child(runGroupPrefix + run.key())
		if err = group.Create(); err == nil {
			return group, root, nil
		}
		if retried || !errors.Is(err, fs.ErrNotExist) {
			return "", nil, err
		}
		m.acquireRoot(current)
	}
}

// setUpGroup creates p's cgroup with c's limits. If cgroups are unavailable, it fails only for a CPU limit.
func (m *Manager) setUpGroup(c *Command, p *Process) *StartError {
	limits := cgroup.Limits{MemoryBytes: c.MemoryLimit, CPUCores: c.Settings.CPULimit}
	group, root, err := m.createGroup(&c.Run, limits != cgroup.Limits{})
	if err == nil && limits.CPUCores > 0 {
		err = CheckCPULimit(root.Support, nil)
	} else if limits.CPUCores > 0 {
		err = CheckCPULimit(cgroup.Support{}, err)
	}
	switch {
	case err != nil && limits.CPUCores > 0:
		return newStartError("%v", err)
	case err != nil:
		return nil
	}
	if c.Settings.Nice != nil {
		limits.Nice = *c.Settings.Nice
	}
	if err := group.SetLimits(limits); err != nil {
		return newStartError("cannot set the limits of the run's cgroup: %v", err)
	}
	p.tree.group, p.memory.kernelTracksPeak = group, root.MemoryPeak
	return nil
}

// CheckCPULimit returns an error if CPU limits cannot be enforced, given the result of CgroupSupport or
// cgroup.Probe.
func CheckCPULimit(support cgroup.Support, unavailable error) error {
	switch {
	case unavailable != nil:
		return fmt.Errorf("--cpu-limit needs a delegated cgroup v2, but %w", unavailable)
	case !support.CPU:
		return errors.New("--cpu-limit needs the cgroup cpu controller, which systemd has not delegated; " +
			"for a user, add Delegate=cpu to user@.service")
	}
	return nil
}

// linkRoot creates a symlink to root for findGroup, and removes dangling symlinks.
func linkRoot(fifoDir string, root cgroup.Group) {
	for _, link := range listRootLinks(fifoDir) {
		if !link.Exists() {
			os.Remove(string(link))
		}
	}
	_ = os.Symlink(string(root), filepath.Join(fifoDir, rootLinkPrefix+filepath.Base(string(root)))) // It may exist.
}

func listRootLinks(fifoDir string) (links []cgroup.Group) {
	entries, _ := os.ReadDir(fifoDir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), rootLinkPrefix) {
			links = append(links, cgroup.Group(filepath.Join(fifoDir, entry.Name())))
		}
	}
	return links
}

// findGroup returns the cgroup in which an earlier runner started the run, or "".
func findGroup(rootLinks []cgroup.Group, run *Run) cgroup.Group {
	for _, link := range rootLinks {
		target, err := os.Readlink(string(link))
		if group := cgroup.Group(target).Child(runGroupPrefix + run.key()); err == nil && group.Exists() {
			return group
		}
	}
	return ""
}

// removeGroup removes the cgroup of a finished run. sweepGroups later removes one that still contains a daemon.
func (m *Manager) removeGroup(group cgroup.Group) {
	if group == "" {
		return
	}
	_ = group.Remove()
	m.cgroups.mu.Lock()
	defer m.cgroups.mu.Unlock()
	if time.Since(m.cgroups.sweptAt) > sweepInterval {
		m.cgroups.sweptAt = time.Now()
		go m.sweepGroups()
	}
}

// sweepGroups removes the empty groups that were unused at two consecutive sweeps. A group that was unused only
// once may belong to a run that is about to start.
func (m *Manager) sweepGroups() {
	root, _, err := m.getRoot(false)
	if err != nil {
		return
	}
	unused := map[cgroup.Group]bool{}
	for _, group := range root.Children() {
		unused[group] = strings.HasPrefix(filepath.Base(string(group)), runGroupPrefix)
	}
	m.mu.Lock()
	for p := range m.procs {
		delete(unused, p.tree.group)
	}
	m.mu.Unlock()
	m.cgroups.mu.Lock()
	previous := m.cgroups.unused
	m.cgroups.unused = unused
	m.cgroups.mu.Unlock()
	for group, isUnused := range unused {
		if isUnused && previous[group] {
			_ = group.Remove()
		}
	}
}
