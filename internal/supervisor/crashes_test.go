package supervisor

import (
	"slices"
	"testing"
	"time"
)

func TestBackoffDoublesAndResets(t *testing.T) {
	var crashes Crashes
	var seconds []int
	for range 100 {
		seconds = append(seconds, int(crashes.add(time.Now(), time.Second, "test").Seconds()))
	}
	if expected := []int{0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 30}; !slices.Equal(seconds[:len(expected)], expected) || seconds[99] != 30 {
		t.Errorf("the backoffs are %v seconds, expected %v and then 30", seconds, expected)
	}
	if backoff := crashes.add(time.Now(), stableUptime, "test"); backoff != 0 || crashes.Count != 101 {
		t.Errorf("after a stable period the backoff is %s and the count %d", backoff, crashes.Count)
	}
}
