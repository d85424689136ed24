//go:build vm

package vm

import (
	"bufio"
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/test/vm/protocol"
)

// timeout bounds a boot, a shutdown, a script and a wait. It allows for emulation on a loaded machine.
const timeout = 5 * time.Minute

// The packages, as the guest sees them.
const (
	currentPackage  = "/opt/current.deb"
	previousPackage = "/opt/previous.deb"
)

// maskedUnits would only slow the boot down.
var maskedUnits = []string{
	"getty.target", "timers.target", "e2scrub_reap.service", "ldconfig.service", "modprobe@.service",
	"systemd-binfmt.service", "systemd-firstboot.service", "systemd-journal-catalog-update.service",
	"systemd-modules-load.service", "systemd-pstore.service", "systemd-random-seed.service", "systemd-sysusers.service",
	"systemd-update-utmp.service", "systemd-update-utmp-runlevel.service", "dev-hugepages.mount", "dev-mqueue.mount",
	"sys-kernel-debug.mount", "sys-kernel-tracing.mount",
}

// guest is a virtual machine with a disk of its own, 1 core and 768 MiB of memory.
// Its users are root, alice (uid 1000) and bob (uid 1001).
type guest struct {
	kernel, disk, consoleLog string

	qemu   *exec.Cmd
	exited chan struct{}
	agent  *rpc.Client
}

// startGuest boots a new guest and installs the current package.
func startGuest(t *testing.T) *guest {
	g := createGuest(t)
	g.boot(t)
	g.root(t).run("dpkg --install " + currentPackage + " && sync")
	return g
}

// createGuest prepares a disk that has the agent and currentPackage on it.
func createGuest(t *testing.T) *guest {
	deb, err := buildCurrentPackage()
	requireNoError(t, err)
	agent, err := buildAgent()
	requireNoError(t, err)
	lockCache(t)
	image, err := buildImage()
	requireNoError(t, err)

	directory := t.TempDir()
	g := &guest{kernel: image + "/vmlinuz", disk: directory + "/root.img", consoleLog: directory + "/console.log"}
	requireNoError(t, runOnHost(".", "cp", "--sparse=always", image+"/root.img", g.disk))
	g.copyFile(t, agent, "/usr/local/bin/vm-agent")
	g.copyFile(t, "testdata/vm-agent.service", "/etc/systemd/system/vm-agent.service")
	g.copyFile(t, deb, currentPackage)
	t.Cleanup(func() {
		if t.Failed() {
			g.logDiagnostics(t)
		}
		g.cutPower()
	})
	return g
}

// copyFile writes a file of the host to the disk of a guest that has not booted yet.
func (g *guest) copyFile(t *testing.T, source, destination string) {
	commands := fmt.Sprintf("cd %s\nwrite %q %s\n", filepath.Dir(destination), source, filepath.Base(destination))
	cmd := exec.Command("debugfs", "-w", "-f", "-", g.disk)
	cmd.Stdin = strings.NewReader(commands)
	// debugfs exits with 0 after a failed command.
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "Allocated inode") {
		t.Fatalf("copy %s to the guest: %v\n%s", source, err, output)
	}
}

// boot starts QEMU and returns once multi-user.target is reached.
func (g *guest) boot(t *testing.T) {
	t.Helper()
	started := time.Now()
	kernelArgs := "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1 mitigations=off no_timer_check tsc=reliable " +
		"cryptomgr.notests apparmor=0 selinux=0 audit=0 SYSTEMD_SECCOMP=0 " +
		"systemd.default_timeout_start_sec=600 systemd.unit=multi-user.target systemd.wants=vm-agent.service " +
		"systemd.mask=" + strings.Join(maskedUnits, " systemd.mask=")
	g.qemu = exec.Command("qemu-system-x86_64",
		"-machine", "accel=kvm:tcg", "-m", "768", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
		"-kernel", g.kernel, "-append", kernelArgs,
		// Killing QEMU keeps what the guest has written to the disk, so the host need not sync.
		"-drive", "if=none,id=disk,format=raw,cache=unsafe,file="+g.disk, "-device", "nvme,drive=disk,serial=root",
		"-serial", "file:"+g.consoleLog, "-chardev", "stdio,id=agent,signal=off", "-serial", "chardev:agent")
	stdin, err := g.qemu.StdinPipe()
	requireNoError(t, err)
	stdout, err := g.qemu.StdoutPipe()
	requireNoError(t, err)
	var stderr strings.Builder
	g.qemu.Stderr = &stderr
	requireNoError(t, g.qemu.Start())
	qemu, exited := g.qemu, make(chan struct{})
	g.exited = exited
	go func() {
		_ = qemu.Wait() // A power cut is an expected failure.
		close(exited)
	}()

	defer time.AfterFunc(timeout, func() { _ = qemu.Process.Kill() }).Stop()
	reader := bufio.NewReader(stdout)
	if _, err := reader.ReadBytes(protocol.Ready); err != nil {
		<-exited
		t.Fatalf("the agent did not start within %s: %v\n%s", timeout, err, &stderr)
	}
	g.agent = rpc.NewClient(struct {
		io.Reader
		io.WriteCloser
	}{reader, stdin})
	t.Logf("booted in %s", time.Since(started).Round(time.Second))
}

// cutPower kills QEMU, which loses all that the guest has not written to its disk.
func (g *guest) cutPower() {
	if g.exited != nil {
		_ = g.qemu.Process.Kill() // It may have exited.
		<-g.exited
	}
}

// shutDown powers the guest off through systemd.
func (g *guest) shutDown(t *testing.T) {
	t.Helper()
	g.beginShutdown(t)
	select {
	case <-g.exited:
	case <-time.After(timeout):
		t.Fatalf("the guest did not power off within %s", timeout)
	}
}

func (g *guest) beginShutdown(t *testing.T) {
	_, _ = g.root(t).call("systemctl --no-block poweroff") // The agent may be stopped before it answers.
}

// readConsole returns what the guest has written to /dev/ttyS0 in this boot.
func (g *guest) readConsole() string {
	console, _ := os.ReadFile(g.consoleLog) // QEMU may not have started.
	return string(console)
}

func (g *guest) logDiagnostics(t *testing.T) {
	t.Logf("console:\n%s", g.readConsole())
	if g.agent == nil {
		return
	}
	if result, err := g.root(t).call("journalctl --no-pager --no-hostname --lines=80; ps -eo pid,ppid,user,cgroup:70,args | grep -v ']$'"); err == nil {
		t.Logf("journal and processes:\n%s", result.Output)
	}
}
