package job

// EventKind is the type of an Event.
type EventKind string

// The events of a job.
const (
	EventAdded    EventKind = "added"
	EventEdited   EventKind = "edited"
	EventPaused   EventKind = "paused"
	EventResumed  EventKind = "resumed"
	EventRemoved  EventKind = "removed"
	EventRestored EventKind = "restored"
	// EventRescheduled is an edit that changed when the job fires.
	EventRescheduled EventKind = "rescheduled"
	// EventAlert is an alert that was slow or failed.
	EventAlert EventKind = "alert"
)

// The events of a runner.
const (
	EventStarted   EventKind = "started"
	EventStopped   EventKind = "stopped"
	EventClockStep EventKind = "clock-step"
)

// Event records a change to a job or a runner. "sched why" uses events to explain why a job did or did not run.
type Event struct {
	// Job is zero for an event of a runner.
	Job  ID        `cbor:"1,keyasint,omitempty" json:"-"`
	At   Instant   `cbor:"2,keyasint" json:"at"`
	Kind EventKind `cbor:"3,keyasint" json:"kind"`
	// Until is the expiry time of a pause.
	Until  Instant `cbor:"4,keyasint,omitempty" json:"until,omitempty"`
	Detail string  `cbor:"5,keyasint,omitempty" json:"detail,omitempty"`
	Node   string  `cbor:"6,keyasint,omitempty" json:"node,omitempty"`
	// Options names the options that an edit changed. Storage format 1 has none.
	Options []string `cbor:"7,keyasint,omitempty" json:"-"`
	// Calendar names the calendar whose edit rescheduled the job.
	Calendar string `cbor:"8,keyasint,omitempty" json:"calendar,omitempty"`
}

// EditEffects returns the effects of the options that the event's edit changed.
func (e *Event) EditEffects() (effects Effect) {
	for _, name := range e.Options {
		if option, err := JobOptions.Find(name); err == nil {
			effects |= option.Effects
		}
	}
	return effects
}
