package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Variable turns the use of cgroups off if its value is "off".
const Variable = "SCHED_CGROUP"

// runnerLeaf holds the runner if it is inside the Root: a cgroup with controllers for its children may hold no process.
const runnerLeaf = "runner"

// Root is the delegated cgroup below which each run gets a Group.
type Root struct {
	Group
	Support
	// anchor is the standard input of the process that keeps the scope alive, or nil.
	anchor *os.File
}

// Support lists the available optional features. The memory controller is required.
type Support struct {
	CPU bool
	// MemoryPeak is true if memory.peak exists.
	MemoryPeak bool
}

// host holds the system paths and IDs that determine the cgroup to use. Tests substitute a temporary directory.
type host struct {
	mount Group
	// runDir is /run.
	runDir string
	uid    int
	// ownPath is the path of the caller's cgroup, relative to mount.
	ownPath string
}

func detectHost() (host, error) {
	h := host{mount: "/sys/fs/cgroup", runDir: "/run", uid: os.Geteuid()}
	switch {
	case runtime.GOOS != "linux":
		return h, errors.New("cgroups exist only on Linux")
	case os.Getenv(Variable) == "off":
		return h, errors.New(Variable + " is off")
	case h.mount.read("cgroup.controllers") == "":
		return h, fmt.Errorf("%s is not a cgroup v2 file system", h.mount)
	}
	data, err := os.ReadFile("/proc/self/cgroup")
	for line := range strings.SplitSeq(string(data), "\n") {
		if own, found := strings.CutPrefix(line, "0::"); found {
			h.ownPath = own
		}
	}
	return h, err
}

// Probe predicts the result of Acquire without side effects.
func Probe() (Support, error) {
	h, err := detectHost()
	if err != nil {
		return Support{}, err
	}
	manager, err := h.findManager()
	if err == nil {
		return readSupport(manager.group)
	}
	if own, ok := h.findDelegatedGroup(); ok {
		return readSupport(own)
	}
	return Support{}, err
}

// Acquire returns the Root for key, which identifies the home: a transient systemd scope or, failing that, the
// caller's own cgroup if it is delegated.
func Acquire(ctx context.Context, key string) (*Root, error) {
	h, err := detectHost()
	if err != nil {
		return nil, err
	}
	root, err := h.acquireScope(ctx, key)
	if err == nil {
		return root, nil
	}
	own, ok := h.findDelegatedGroup()
	if !ok {
		return nil, err
	}
	root = &Root{Group: own}
	if err := root.moveProcessesTo(runnerLeaf); err != nil {
		return nil, err
	}
	if err := root.enableControllers(); err != nil {
		return nil, err
	}
	return root, nil
}

// Close lets systemd remove the scope once its last process has exited.
func (r *Root) Close() {
	if r.anchor != nil {
		_, _ = r.anchor.WriteString("\n") // The anchor may have been killed.
		r.anchor.Close()
	}
}

// findDelegatedGroup returns the caller's cgroup if systemd has marked it as
// delegated and it holds only the caller and its parent. With other processes
// in it, it was delegated to another program.
func (h host) findDelegatedGroup() (Group, bool) {
	own := h.mount.Child(h.ownPath)
	if path.Base(h.ownPath) == runnerLeaf {
		own = h.mount.Child(path.Dir(h.ownPath))
	}
	isForeign := func(pid int) bool { return pid != os.Getpid() && pid != os.Getppid() }
	return own, own.isDelegated() && unix.Access(string(own), unix.W_OK) == nil && !slices.ContainsFunc(own.listOwnProcesses(), isForeign)
}

func (g Group) isDelegated() bool {
	return slices.ContainsFunc([]string{"user.delegate", "trusted.delegate"}, func(name string) bool {
		var value [1]byte
		size, err := unix.Getxattr(string(g), name, value[:])
		return err == nil && size == 1 && value[0] == '1'
	})
}

func readSupport(g Group) (Support, error) {
	controllers := strings.Fields(g.read("cgroup.controllers"))
	if !slices.Contains(controllers, "memory") {
		return Support{}, fmt.Errorf("the memory controller is not available in %s", g)
	}
	return Support{CPU: slices.Contains(controllers, "cpu"), MemoryPeak: g.read("memory.peak") != ""}, nil
}

func (r *Root) moveProcessesTo(leafName string) error {
	leaf := r.Child(leafName)
	if err := leaf.Create(); err != nil {
		return err
	}
	for _, pid := range r.listOwnProcesses() {
		if err := leaf.AddProcess(pid); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}

func (r *Root) enableControllers() (err error) {
	if r.Support, err = readSupport(r.Group); err != nil {
		return err
	}
	// With realtime processes in the subtree the kernel refuses cpu, but not memory.
	r.CPU = r.CPU && r.write("cgroup.subtree_control", "+cpu") == nil
	return r.write("cgroup.subtree_control", "+memory")
}
