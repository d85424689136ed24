package cgroup

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Runs live in a scope of their own, not in the runner's service: Delegate=yes
// on a unit with KillMode=process makes its restart fail while runs survive.

const (
	anchorLeaf = "anchor"
	// anchorScript keeps the scope alive, since systemd removes an empty one with
	// its statistics. It exits on a line from Root.Close. After a crash or an exec
	// of the runner it reads EOF, and stays until the next runner has an anchor.
	anchorScript = `exec 3<&0; (read -r line <&3 || sleep 15) >/dev/null 2>&1 &`
	anchorName   = "sched-cgroup-anchor"
)

// manager is a systemd instance that the caller may ask for a scope.
type manager struct {
	group Group
	slice string
	// flag selects the instance for systemd-run and busctl.
	flag string
	env  []string
}

func (h host) findManager() (manager, error) {
	if _, err := os.Stat(h.runDir + "/systemd/system"); err != nil {
		return manager{}, errors.New("systemd is not running, and no cgroup is delegated to sched")
	}
	env := []string{"PATH=/usr/bin:/bin"}
	if h.uid == 0 {
		return manager{group: h.mount, slice: "system.slice", flag: "--system", env: env}, nil
	}
	userSlice := fmt.Sprintf("/user.slice/user-%d.slice/", h.uid)
	if !strings.HasPrefix(h.ownPath, userSlice) {
		return manager{}, fmt.Errorf("the runner is in the cgroup %s, outside the sessions and user services of uid %d; "+
			"run it with `sched service install --user`", h.ownPath, h.uid)
	}
	group := h.mount.Child(fmt.Sprintf("%suser@%d.service", userSlice, h.uid))
	if !group.Exists() {
		return manager{}, fmt.Errorf("uid %d has no systemd instance; start one with `loginctl enable-linger`", h.uid)
	}
	env = append(env, fmt.Sprintf("XDG_RUNTIME_DIR=%s/user/%d", h.runDir, h.uid))
	return manager{group: group, slice: "app.slice", flag: "--user", env: env}, nil
}

// serviceName returns the service that the caller runs in, or "".
func (h host) serviceName() string {
	if name := path.Base(h.ownPath); strings.HasSuffix(name, ".service") {
		return name
	}
	return ""
}

// scopeName depends on the service too, since a scope is ordered against it only when it is created.
func (h host) scopeName(key string) string {
	hash := fnv.New64a()
	hash.Write([]byte(key + "\x00" + h.serviceName()))
	return fmt.Sprintf("sched-runs-%016x.scope", hash.Sum64())
}

func (h host) acquireScope(ctx context.Context, key string) (*Root, error) {
	m, err := h.findManager()
	if err != nil {
		return nil, err
	}
	if _, err := readSupport(m.group); err != nil {
		return nil, err
	}
	// An attempt fails if systemd is removing the scope of the previous runner at that moment.
	for attempt := 1; ; attempt++ {
		root := &Root{Group: m.group.Child(m.slice).Child(h.scopeName(key))}
		err := h.setUpScope(ctx, m, root)
		if err == nil {
			return root, nil
		}
		root.Close()
		if attempt == 3 || ctx.Err() != nil {
			return nil, fmt.Errorf("cannot set up the scope %s: %w", h.scopeName(key), err)
		}
		time.Sleep(time.Duration(attempt) * 100 * time.Millisecond)
	}
}

// setUpScope creates the scope or joins the one that a previous runner left.
func (h host) setUpScope(ctx context.Context, m manager, root *Root) error {
	stdin, anchor, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	root.anchor = anchor
	name := path.Base(string(root.Group))

	existed := root.Exists()
	if !existed {
		args := []string{
			"systemd-run", m.flag, "--scope", "--quiet", "--collect", "--no-ask-password", "--unit=" + name, "--slice=" + m.slice,
			"--description=Runs of sched", "--property=Delegate=memory cpu", "--property=TasksMax=infinity",
		}
		if service := h.serviceName(); service != "" {
			// Units stop in reverse order, so at shutdown the runner can wait for its runs.
			args = append(args, "--property=Before="+service)
		}
		if _, err := m.runProgram(ctx, stdin, append(args, "/bin/sh", "-c", anchorScript, anchorName)...); err != nil {
			return err
		}
	}
	if err := root.moveProcessesTo(anchorLeaf); err != nil {
		return err
	}
	// Moving a process requires write access to the common ancestor of both cgroups. For a login session, root
	// owns that ancestor, so systemd moves the runner.
	if !strings.HasPrefix(string(h.mount.Child(h.ownPath))+"/", string(m.group)+"/") {
		if err := root.Child(runnerLeaf).Create(); err != nil {
			return err
		}
		_, err := m.runProgram(ctx, nil, "busctl", m.flag, "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
			"org.freedesktop.systemd1.Manager", "AttachProcessesToUnit", "ssau", name, "/"+runnerLeaf, "1", strconv.Itoa(os.Getpid()))
		if err != nil {
			return err
		}
	}
	if existed {
		if err := m.startAnchor(ctx, stdin, root.Child(anchorLeaf)); err != nil {
			return err
		}
	}
	return root.enableControllers()
}

func (m manager) startAnchor(ctx context.Context, stdin *os.File, leaf Group) error {
	output, err := m.runProgram(ctx, stdin, "/bin/sh", "-c", anchorScript+" echo $!", anchorName)
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(output)
	if err != nil {
		return fmt.Errorf("read the pid of %s: %w", anchorName, err)
	}
	return leaf.AddProcess(pid)
}

// runProgram returns the program's standard output. The error includes its standard error.
func (m manager) runProgram(ctx context.Context, stdin *os.File, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", m.env, &syscall.SysProcAttr{Setsid: true}
	if stdin != nil {
		cmd.Stdin = stdin
	}
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s: %w: %s", args[0], err, strings.Join(strings.Fields(string(exit.Stderr)), " "))
	}
	return strings.TrimSpace(string(output)), err
}
