package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These tests use plain directories. The virtual-machine suite covers the kernel and systemd.

func createFiles(t *testing.T, files map[string]string) Group {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Group(root)
}

func TestSetLimitsWithoutSwapAccounting(t *testing.T) {
	group := createFiles(t, map[string]string{"memory.max": "", "memory.oom.group": "", "cpu.max": "", "cpu.weight.nice": ""})
	if err := group.SetLimits(Limits{MemoryBytes: 1 << 30, CPUCores: 0.29, Nice: 5}); err != nil {
		t.Fatal(err)
	}
	for name, expected := range map[string]string{
		"memory.max": "1073741824", "memory.oom.group": "1", "cpu.max": "29000 100000", "cpu.weight.nice": "5", "memory.swap.max": "",
	} {
		if actual := group.read(name); actual != expected {
			t.Errorf("%s is %q, expected %q", name, actual, expected)
		}
	}
	if createFiles(t, nil).SetLimits(Limits{CPUCores: 1}) == nil {
		t.Error("a limit without its controller gave no error")
	}
}

func TestReadUsageAndNestedProcesses(t *testing.T) {
	group := createFiles(t, map[string]string{
		"memory.peak": "4096\n", "memory.max": "max\n", "memory.events": "low 0\nmax 0\noom 0\noom_kill 2\noom_group_kill 1\n",
		"cgroup.procs": "5\n6\n", "nested/cgroup.procs": "7\n",
	})
	if usage := group.ReadUsage(); usage != (Usage{PeakBytes: 4096, OOMKills: 2}) {
		t.Errorf("%+v", usage)
	}
	if pids := group.ListProcesses(); !slices.Equal(pids, []int{5, 6, 7}) {
		t.Error(pids)
	}
}

func TestFindManager(t *testing.T) {
	const userManager = "/user.slice/user-1000.slice/user@1000.service"
	mount := createFiles(t, map[string]string{userManager + "/cgroup.procs": "", "run/systemd/system/unit": ""})
	for _, tt := range []struct {
		uid                int
		run, own, expected string
	}{
		{0, "run", "/system.slice/sched.service", "--system"},
		{1000, "run", userManager + "/app.slice/sched.service", "--user"},
		{1000, "run", "/user.slice/user-1000.slice/session-3.scope", "--user"},
		{1000, "run", "/system.slice/sched.service", "outside the sessions"},
		{100, "run", "/user.slice/user-1000.slice/session-3.scope", "outside the sessions"},
		{1001, "run", "/user.slice/user-1001.slice/session-4.scope", "no systemd instance"},
		{0, "empty", "/", "systemd is not running"},
	} {
		m, err := host{mount: mount, runDir: string(mount.Child(tt.run)), uid: tt.uid, ownPath: tt.own}.findManager()
		if m.flag != tt.expected && (err == nil || !strings.Contains(err.Error(), tt.expected)) {
			t.Errorf("%+v: got %q, %v", tt, m.flag, err)
		}
	}
}

func TestWritableCgroupIsNotDelegated(t *testing.T) {
	mount := createFiles(t, map[string]string{"own/cgroup.procs": "", "own/cgroup.controllers": "cpu memory"})
	if group, ok := (host{mount: mount, ownPath: "/own"}).findDelegatedGroup(); ok {
		t.Errorf("%s counts as delegated", group)
	}
}
