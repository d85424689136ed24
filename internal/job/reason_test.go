package job

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sched/sched/internal/codec"
)

func TestFormat1ReasonsDecodeToCodes(t *testing.T) {
	cases := map[string]Reason{
		"":                                       {},
		"the job was paused before it could run": {Code: ReasonPaused, Overdue: true},
		"a command was not found; PATH=/a b:/c":  {Code: ReasonNotFound, Path: "/a b:/c"},
		"the pool 备份 was full (max 4, queue 2)":   {Code: ReasonPoolFull, Pool: "备份", MaxWorkers: 4, QueueSize: 2},
		"waiting for the run on p-caller-caller":  {Code: ReasonWaitCaller, Pool: "p-caller"},
		"the node a went silent":                  {Code: ReasonNodeLost, Node: "a"},
		"the node a went silent; outcome unknown": {Code: ReasonNodeLost, Node: "a", OutcomeUnknown: true},
		"stopped at its timeout of 1h30m":         {Code: ReasonTimeout, Timeout: 90 * time.Minute},
		"died of SIGKILL (killed)":                {Code: ReasonSignal, Signal: syscall.SIGKILL},
		"died of  (signal 40)":                    {Code: ReasonSignal, Message: "died of  (signal 40)"},
		"cannot enter /x: no such directory":      {Code: ReasonStartFailed, Message: "cannot enter /x: no such directory"},

		"discarded: the pool p was full (max 1, queue 0)":                 {Code: ReasonDiscarded, Pool: "p", MaxWorkers: 1},
		"discarded for a newer run: the pool p was full (max 1, queue 3)": {Code: ReasonDiscardedOldest, Pool: "p", MaxWorkers: 1, QueueSize: 3},
	}
	for text, code := range format1Codes {
		cases[text] = code.Reason()
	}
	for text, expected := range cases {
		stored, err := codec.Marshal(&map[int]string{5: text, 32: "killed with sched kill"})
		if err != nil {
			t.Fatal(err)
		}
		for _, format := range []string{"1", "2"} {
			var run Run
			if err := codec.Unmarshal(stored, &run); err != nil || run.Reason != expected || run.Stop != ReasonKilled {
				t.Errorf("format %s of %q: got %#v and stop %q (%v)", format, text, run.Reason, run.Stop, err)
			}
			if text != "" && run.Reason.String() == "" {
				t.Errorf("%q has no text", run.Reason.Code)
			}
			if stored, err = codec.Marshal(&run); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestRunJSONHasDerivedKeys(t *testing.T) {
	timedOut := Run{Status: TimedOut, Started: 1, Finished: 1 + 15e8, PeakMemory: 4096, Reason: Reason{Code: ReasonTimeout, Timeout: time.Second}}
	interrupted := Run{Status: Interrupted, Started: 1, Finished: 2, Reason: ReasonRunnerDied.Reason()}
	for run, expected := range map[*Run]string{
		&timedOut:    `"reason":"stopped at its timeout of 1s","reason_code":"timeout","duration_seconds":1.5,"peak_memory_bytes":4096}`,
		&interrupted: `"reason_code":"runner-died","duration_seconds":null,"peak_memory_bytes":null}`,
	} {
		if data, err := json.Marshal(run); err != nil || !strings.HasSuffix(string(data), expected) {
			t.Errorf("got %s (%v), expected the suffix %s", data, err, expected)
		}
	}
}
