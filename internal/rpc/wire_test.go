package rpc

import (
	"errors"
	"strings"
	"testing"

	"github.com/sched/sched/internal/codec"
)

// WithAddress is exported for the external tests.
var WithAddress = withAddress

func TestSentinelErrorsAreEncodedAsCodes(t *testing.T) {
	for code, sentinel := range sentinels {
		sent := newWireError(errors.Join(errors.New("context"), sentinel))
		sent.Message = "reworded by another version"
		data, err := codec.Marshal(sent)
		var received wireError
		if err := errors.Join(err, codec.Unmarshal(data, &received)); err != nil {
			t.Fatal(err)
		}
		if !errors.Is(&received, sentinel) || strings.Contains(string(data), sentinel.Error()) {
			t.Errorf("code %d arrived as %#v", code, received)
		}
	}
}
