//go:build vm

package vm

import (
	"strings"
	"testing"
)

// lateMount bind-mounts /srv/disk on /srv/late some seconds after the local file systems.
const lateMount = `
mkdir -p /srv/disk /srv/late
cat >/etc/systemd/system/slow-disk.service <<END
[Unit]
DefaultDependencies=no
After=basic.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sleep 15
END
echo '/srv/disk /srv/late none bind,nofail,x-systemd.requires=slow-disk.service' >>/etc/fstab
mount --bind /srv/disk /srv/late
`

// directoryUser adds a user and a group that only the name service switch knows, as LDAP would.
const directoryUser = `
mkdir -p /var/lib/extrausers /home/carol
echo 'carol:x:5001:5001::/home/carol:/bin/sh' >/var/lib/extrausers/passwd
printf 'carol:x:5001:\nanalysts:x:5002:carol,bob\n' >/var/lib/extrausers/group
sed -i -E 's/^(passwd|group):.*/& extrausers/' /etc/nsswitch.conf
`

func TestPlatform(t *testing.T) {
	g := startGuest(t)

	t.Run("name service users", func(t *testing.T) {
		root := g.root(t).withHome("/root/users")
		root.run(directoryUser + `
			sched add carol @yearly --user carol --dir / -- 'echo $(id -u) $(id -G) $HOME'
			sched add bob @yearly --user bob --dir / -- 'id -G'`)
		root.expectOutput("sched run carol --wait 2>/dev/null", "5001 5001 5002 /home/carol")
		root.expectOutput("sched run bob --wait 2>/dev/null", "1001 5002")
		root.run("sched stop")
	})

	t.Run("session variables", func(t *testing.T) {
		root := g.root(t).withHome("/root/sessions")
		root.run(`sched add variables @yearly --user alice --dir / -- 'echo "[$XDG_RUNTIME_DIR $DBUS_SESSION_BUS_ADDRESS]"'
			sched add bus @yearly --user alice --dir / -- 'systemctl --user is-active default.target && busctl --user status >/dev/null'`)
		root.expectOutput("sched run variables --wait 2>/dev/null", "[ ]")
		root.run("loginctl enable-linger alice")
		root.waitUntil("systemctl is-active user@1000.service")
		root.expectOutput("sched run variables --wait 2>/dev/null", "[/run/user/1000 unix:path=/run/user/1000/bus]")
		root.run("sched run bus --wait; sched stop")
	})

	t.Run("root resets hard limits and niceness", func(t *testing.T) {
		root := g.root(t).withHome("/root/reset")
		root.run(`(umask 0; ulimit -n 64; ulimit -t 500; LANG=tr_TR HOME=/tmp nice -n 10 sched start)
			sched add attributes @yearly -- 'echo $(umask) $(nice) $(ulimit -n) $(ulimit -Hn) $(ulimit -t) $LANG $HOME'`)
		root.expectOutput("sched run attributes --wait 2>/dev/null", "0022 0 1024 524288 unlimited C.UTF-8 /root")
		root.run("sched stop")
	})

	t.Run("polkit refusal", func(t *testing.T) {
		unit := g.login(t, "bob").run("sched service print --system")
		g.root(t).run("cat >/etc/systemd/system/sched.service <<'END'\n" + unit + "\nEND\nsystemctl daemon-reload")
		g.login(t, "bob").expectFailure("sched start", "sudo systemctl start sched.service")
		g.root(t).run("systemctl start sched")
		g.login(t, "bob").waitUntil("sched status")
		g.root(t).run("systemctl stop sched; rm /etc/systemd/system/sched.service")
	})

	t.Run("mount path with special characters", func(t *testing.T) {
		const home = `/srv/it's "100%" \$x`
		root := g.root(t).withHome("'" + strings.ReplaceAll(home, "'", `'\''`) + "'")
		root.run("sched service install")
		root.run(`busctl get-property --json=short org.freedesktop.systemd1 /org/freedesktop/systemd1/unit/sched_2eservice \
			org.freedesktop.systemd1.Unit RequiresMountsFor | tee /dev/stderr | grep -F 's \"100%\" \\$x"'`)
		root.run("sched service uninstall")
	})

	t.Run("mount over the home", func(t *testing.T) {
		root := g.root(t).withHome("/srv/covered/home")
		root.run(`mkdir -p /srv/covered /srv/real
			SCHED_AUTOSTART=0 sched add real @yearly --home /srv/real/home -- true
			sched service install
			mount --bind /srv/real /srv/covered`)
		root.waitUntil("sched status")
		root.run("sched show real; journalctl --unit sched | grep 'Failed with result'; sched service uninstall")
	})

	t.Run("late mount", func(t *testing.T) {
		root := g.root(t).withHome("/srv/late/home")
		root.run(lateMount + "sched service install; sched add late @reboot -- true")
		g.shutDown(t)
		g.boot(t)
		root.waitUntil("mountpoint /srv/late && sched status")
		root.expectResult("late", "ok", 0, "")
		root.expectOutput("systemctl show --property NRestarts --value sched", "0")
		root.expectOutput("mkdir /mnt/root; mount --bind / /mnt/root; ls -A /mnt/root/srv/late", "")
	})
}
