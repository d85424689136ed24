package job

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Outcome is the status and duration of a finished run, for sparklines and forecasts.
type Outcome struct {
	Status   Status
	Duration time.Duration
}

// Outcomes has a compact binary encoding, because every read and write of a job includes it.
type Outcomes []Outcome

// MarshalBinary encodes each status as its index in Statuses, and each duration as a varint.
func (o Outcomes) MarshalBinary() ([]byte, error) {
	data := make([]byte, 0, 7*len(o))
	for _, outcome := range o {
		position := slices.Index(Statuses, outcome.Status)
		if position < 0 {
			return nil, fmt.Errorf("unknown status %q", outcome.Status)
		}
		data = binary.AppendVarint(append(data, byte(position)), int64(outcome.Duration))
	}
	return data, nil
}

// UnmarshalBinary reads what MarshalBinary writes.
func (o *Outcomes) UnmarshalBinary(data []byte) error {
	outcomes := slices.Grow(Outcomes(nil), len(data)/5)
	for len(data) > 0 {
		duration, size := binary.Varint(data[1:])
		if size <= 0 || int(data[0]) >= len(Statuses) {
			return errors.New("malformed outcome")
		}
		outcomes = append(outcomes, Outcome{Status: Statuses[data[0]], Duration: time.Duration(duration)})
		data = data[1+size:]
	}
	*o = outcomes
	return nil
}
