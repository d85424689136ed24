//go:build linux

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestLastStarts(t *testing.T) {
	dueTimes := []time.Time{time.Unix(0, 100), time.Unix(0, 200)}
	for output, expected := range map[string]string{
		"205\n101\n130\n200\n": "[30.0 ns 5.00 ns]",
		"101 130 205":          "3 runs started, not 4",
		"101 130 200 205 206":  "5 runs started, not 4",
		"101 130 199 205":      "1.00 ns early",
		"101 130 200 oops":     "not a timestamp",
	} {
		if late, err := parseLastStarts(output, 2, dueTimes); !strings.Contains(fmt.Sprint(late, err), expected) {
			t.Errorf("%q: got %v, %v; expected %s", output, late, err, expected)
		}
	}
}
