package job

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// runFields is Run without its JSON methods.
type runFields Run

// runJSON adds the keys that are derived from a run's fields.
type runJSON struct {
	*runFields
	Reason     string     `json:"reason"`
	ReasonCode ReasonCode `json:"reason_code"`
	Duration   *Seconds   `json:"duration_seconds"`
	PeakMemory *Size      `json:"peak_memory_bytes"`
}

// MarshalJSONTo writes the run with its reason as text and as a code. A
// duration or peak memory that is not known is null.
func (r *Run) MarshalJSONTo(encoder *jsontext.Encoder) error {
	view := runJSON{runFields: (*runFields)(r), Reason: r.Reason.String(), ReasonCode: r.Reason.Code}
	if r.Finished != 0 && r.HasDuration() {
		view.Duration = new(Seconds(r.Duration(r.Finished)))
	}
	if r.PeakMemory != 0 {
		view.PeakMemory = &r.PeakMemory
	}
	return json.MarshalEncode(encoder, &view)
}

// UnmarshalJSONFrom reads what MarshalJSONTo writes. JSON has the details of a reason only as text.
func (r *Run) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	view := runJSON{runFields: (*runFields)(r), PeakMemory: &r.PeakMemory}
	err := json.UnmarshalDecode(decoder, &view)
	r.Reason = Reason{Code: view.ReasonCode, Message: view.Reason}
	return err
}
