package cmd

import (
	"encoding/json"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/test/clitest"
	"github.com/sched/sched/internal/test/wait"
)

// The unit is 1/3 s: the command takes 5 units and the period is 3. Only lower bounds are checked, because a slow
// machine delays starts.
func TestStartTimesOnRealProcesses(t *testing.T) {
	t.Parallel()
	const timeUnit = time.Second / 3
	home := t.TempDir()
	sched := func(args ...string) []byte {
		cmd := exec.Command(clitest.Binary(t), args...)
		cmd.Env = []string{"HOME=" + home, "PATH=" + job.DefaultPath}
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("sched %v: %v", args, err)
		}
		return out
	}
	sched("start")
	defer sched("stop", "--now")

	cases := []struct {
		name    string
		trigger []string
		starts  []int
	}{
		{"rate", []string{"--every", "1s", "--count", "4"}, []int{0, 5, 10, 15}},
		{"delay", []string{"--fixed-delay", "1s", "--count", "3"}, []int{0, 8, 16}},
		{"cron", []string{"--cron", "* * * * * *", "--count", "3"}, []int{0, 6, 12}},
		{"allow", []string{"--every", "1s", "--overlap", "allow", "--count", "4"}, []int{0, 3, 6, 9}},
	}
	for _, c := range cases {
		sched(slices.Concat([]string{"add", c.name}, c.trigger, []string{"--", "sleep", "1.667"})...)
	}
	for _, c := range cases {
		var rows, runs []*job.Run
		wait.Until(t, "all runs of "+c.name+" to start", func() bool {
			rows = nil
			if err := json.Unmarshal(sched("history", c.name, "--limit", "0", "--json"), &rows); err != nil {
				t.Fatal(err)
			}
			runs = slices.DeleteFunc(slices.Clone(rows), func(run *job.Run) bool { return run.Started == 0 })
			return len(runs) >= len(c.starts)
		})
		slices.Reverse(runs)
		for i, run := range runs {
			if actual, earliest := run.Started.Sub(runs[0].Due), time.Duration(c.starts[i])*timeUnit; actual < earliest {
				t.Errorf("%s: run %d started after %s, before %s", c.name, i+1, actual, earliest)
			}
			if c.name == "allow" && run.BlockedBy != "" || c.name != "allow" && i > 0 && run.Started < runs[i-1].Finished {
				t.Errorf("%s: run %d violates the overlap policy", c.name, i+1)
			}
		}
		if c.name == "cron" && len(rows) < 2*len(runs)-1 {
			t.Errorf("cron has %d rows: the fires between its runs are not recorded", len(rows))
		}
	}
}
