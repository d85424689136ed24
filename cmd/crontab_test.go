package cmd

import (
	"os"
	"os/exec"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sched/sched/internal/test/clitest"
)

func TestCrontabWithPythonClient(t *testing.T) {
	// The script overrides CRON_COMMAND, so that the module never runs the system's crontab.
	if out, err := exec.Command("/usr/bin/python3", "-c", "from crontab import CRON_COMMAND").CombinedOutput(); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("python3-crontab is not installed: %v\n%s", err, out)
		}
		t.Skip("python3-crontab is not installed")
	}
	clitest.Scripts{Dir: "testdata/client"}.Run(t)
}

func TestCrontabUpgradeFromPreviousRelease(t *testing.T) {
	binary := clitest.PreviousReleaseBinary(t)
	runPrevious := func(ts *testscript.TestScript, _ bool, args []string) { ts.Check(ts.Exec(binary, args...)) }
	clitest.Scripts{Dir: "testdata/crontab_upgrade", Commands: map[string]clitest.Command{"previous": runPrevious}}.Run(t)
}
