package job

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sched/sched/internal/codec"
)

// Storage format 1 has reasons as English text. Decoding converts them, so that
// a store can be read before its migration, and the migration only encodes again.

// format1Codes has the texts without details, exactly as format 1 stored them.
var format1Codes = map[string]ReasonCode{
	"overlap: the previous run had not finished":                          ReasonOverlap,
	"overlap: the previous run had not finished and the backlog was full": ReasonBacklogFull,
	"overlap: replaced by a newer fire":                                   ReasonReplaced,
	"count: the runs already waiting use up --count":                      ReasonCountReached,
	"retries: an edit left the fire no further attempt":                   ReasonRetriesLowered,
	"until-success: the job had already succeeded":                        ReasonAlreadySucceeded,
	"calendar: the time is excluded":                                      ReasonCalendar,
	"the job was paused":                                                  ReasonPaused,
	"the job was removed":                                                 ReasonRemoved,
	"the schedule was edited":                                             ReasonRescheduled,
	"the job was run by hand":                                             ReasonManualRun,
	"killed with sched kill":                                              ReasonKilled,
	"the runner was stopped":                                              ReasonRunnerStopped,
	"the runner was down":                                                 ReasonRunnerDown,
	"the runner was suspended or could not keep up":                       ReasonRunnerStalled,
	"the clock stepped forward, or the machine was suspended":             ReasonClockStep,
	"the runner could not write to its store":                             ReasonStoreError,
	"no live node suits the job":                                          ReasonNoNode,
	"the runner died during the run; outcome unknown":                     ReasonRunnerDied,
	"waiting for the previous run":                                        ReasonWaitPreviousRun,
	"waiting for a worker":                                                ReasonWaitWorker,
	"waiting to retry":                                                    ReasonWaitRetry,
	"rerun of an interrupted run":                                         ReasonRecovering,
	"a command could not be executed":                                     ReasonNotExecutable,
	"a command was not found":                                             ReasonNotFound,
}

// parseFormat1Reason converts a stored text. The only free text that format 1
// has is the error of a process that could not start.
func parseFormat1Reason(stored string) Reason {
	text, overdue := strings.CutSuffix(stored, " before it could run")
	text, path, _ := strings.Cut(text, "; PATH=")
	if code, found := format1Codes[text]; found {
		return Reason{Code: code, Path: path, Overdue: overdue}
	}
	var r Reason
	var word string
	scan := func(format string, values ...any) bool {
		_, err := fmt.Sscanf(stored, format, values...)
		return err == nil
	}
	const poolFull = "the pool %s was full (max %d, queue %d)"
	switch {
	case stored == "":
	case scan(poolFull, &r.Pool, &r.MaxWorkers, &r.QueueSize):
		r.Code = ReasonPoolFull
	case scan("discarded: "+poolFull, &r.Pool, &r.MaxWorkers, &r.QueueSize):
		r.Code = ReasonDiscarded
	case scan("discarded for a newer run: "+poolFull, &r.Pool, &r.MaxWorkers, &r.QueueSize):
		r.Code = ReasonDiscardedOldest
	case scan("waiting for the run on %s", &word):
		r = Reason{Code: ReasonWaitCaller, Pool: strings.TrimSuffix(word, "-caller")}
	case scan("the node %s went silent", &word):
		r = Reason{Code: ReasonNodeLost, Node: word, OutcomeUnknown: strings.HasSuffix(stored, "; outcome unknown")}
	case scan("stopped at its timeout of %s", &word):
		r = Reason{Code: ReasonTimeout}
		r.Timeout, _ = ParseDuration(word) // FormatDuration wrote it
	case scan("died of %s", &word) && unix.SignalNum(word) != 0:
		r = Reason{Code: ReasonSignal, Signal: unix.SignalNum(word)}
	case strings.HasPrefix(stored, "died of "):
		r = Reason{Code: ReasonSignal, Message: stored} // a real-time signal has no name
	default:
		r = Reason{Code: ReasonStartFailed, Message: stored}
	}
	return r
}

// UnmarshalCBOR reads a reason of either format.
func (r *Reason) UnmarshalCBOR(data []byte) error {
	const majorTypeText = 3
	if data[0]>>5 != majorTypeText {
		type fields Reason
		return codec.Unmarshal(data, (*fields)(r))
	}
	var text string
	err := codec.Unmarshal(data, &text)
	*r = parseFormat1Reason(text)
	return err
}

// UnmarshalCBOR reads a code, or the text that format 1 has in Run.Stop.
func (c *ReasonCode) UnmarshalCBOR(data []byte) error {
	err := codec.Unmarshal(data, (*string)(c))
	if code, found := format1Codes[string(*c)]; found {
		*c = code
	}
	return err
}

// UnmarshalCBOR reads an event. Format 1 names an edited calendar in the text of Detail.
func (e *Event) UnmarshalCBOR(data []byte) error {
	type fields Event
	err := codec.Unmarshal(data, (*fields)(e))
	if name, found := strings.CutPrefix(e.Detail, "the calendar "); found && e.Kind == EventRescheduled {
		e.Calendar, e.Detail = name, ""
	}
	return err
}
