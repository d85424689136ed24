package notify

import (
	"sync/atomic"

	"github.com/sched/sched/internal/job"
)

// delivery counts the unfinished hook and ping of a stored alert. A nil delivery does nothing.
type delivery struct {
	pending     atomic.Int32
	acknowledge func()
}

// newDelivery returns a delivery with a reference count of 1, or nil if event has no stored alert.
func (n *Notifier) newDelivery(event *job.RunEvent) *delivery {
	if !event.Stored {
		return nil
	}
	key := event.Key()
	d := &delivery{acknowledge: func() { n.host.Acknowledge(key) }}
	d.retain()
	return d
}

func (d *delivery) retain() {
	if d != nil {
		d.pending.Add(1)
	}
}

func (d *delivery) release() {
	if d != nil && d.pending.Add(-1) == 0 {
		d.acknowledge()
	}
}
