//go:build linux

package main

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
)

// otherCommands are timed in order with a running runner. Each restores the home's state, except for the history.
var otherCommands = []commandCase{
	{timed: "list"},
	{timed: "status"},
	{timed: "history"},
	{timed: "history --failed"},
	{timed: "history --limit 0"},
	{timed: "explain " + targetJob},
	{timed: "edit " + targetJob + " --timeout 1h", after: "edit " + targetJob + " --timeout 2h"},
	{timed: "rm " + targetJob, after: "restore " + targetJob},
	{before: "rm " + targetJob, timed: "restore " + targetJob},
	{timed: "pause " + targetJob, after: "resume " + targetJob},
	{before: "pause " + targetJob, timed: "resume " + targetJob},
	{timed: "pause --all", after: "resume --all"},
	{before: "pause --all", timed: "resume --all"},
	{timed: "run --wait " + targetJob},
	{before: "add long1 --in 0s -- sleep 60", timed: "kill long1", after: "rm --purge long1"},
	{timed: "forecast"},
	{timed: "pool list"},
	{timed: "pool add io1 --mode fixed", after: "pool rm io1"},
	{before: "pool add io1 --mode fixed", timed: "pool rm io1"},
	{timed: "calendar list"},
	{timed: "calendar add off1 --annual 12-25", after: "calendar rm off1"},
	{before: "calendar add off1 --annual 12-25", timed: "calendar rm off1"},
	{timed: "config list"},
	{timed: "config set await 30s", after: "config set await 60s"},
	{timed: "export"},
	{timed: "apply jobs.toml"},
	{timed: "import table.crontab"},
	{timed: "crontab table.crontab"},
	{timed: "crontab -l"},
	{timed: "service print"},
	{timed: "version"},
	{timed: "completion bash"},
	{timed: "db backup backup.db"},
	{timed: "restart"},
	{timed: "stop", after: "start"},
	{before: "stop", timed: "start"},
	{before: "stop", timed: "db check", after: "start"},
	{before: "stop", timed: "db compact", after: "start"},
}

// measureOthers lists the commands slowest first. A usual home has about 100 jobs, each with the 100 runs that are kept.
func measureOthers(l *harness) (rows []row, failed error) {
	small, err := l.newFilledHome(10, 10)
	if err != nil {
		return nil, err
	}
	big, err := l.newFilledHome(1000, l.selectByMode(100, 10))
	if err != nil {
		return nil, err
	}
	table := strings.Repeat("0 0 1 1 * /bin/echo a new year\n", 10)
	if err := errors.Join(
		writeJobFile(l.dir+"/jobs.toml", newIdleTasks("applied", 10), 0), os.WriteFile(l.dir+"/table.crontab", []byte(table), 0o600),
		small.start(), big.start(),
	); err != nil {
		return nil, err
	}
	slowness := map[string]nanos{}
	for _, t := range otherCommands {
		elapsed, err := interleave(l.selectByMode(5, 3), t.newSampler(big), t.newSampler(small))
		if failed = errors.Join(failed, err); err == nil {
			rows = append(rows, newRatioRow(t.name(), elapsed[0], "small home", elapsed[1], 0))
			slowness[t.name()] = elapsed[0]
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(slowness[b.name], slowness[a.name]) })
	return rows, failed
}
