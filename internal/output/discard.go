package output

import (
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// DiscardedMessage is appended to the output of a run whose background process wrote after the run ended.
const DiscardedMessage = "\n[sched: a background process printed more after the run had ended; that output was discarded]\n"

// discardDirectory holds an empty file for each run that had output discarded after its result was stored.
const discardDirectory = "discarded"

// DiscardMarker returns the path of the marker file of run. The process that discards the output creates it.
func (d *Dir) DiscardMarker(run uint64) string {
	return d.path + "/" + discardDirectory + "/" + strconv.FormatUint(run, 10)
}

// HasDiscardMarker reports whether run has a marker file. A marker older than started belongs to an earlier
// database and is ignored.
func (d *Dir) HasDiscardMarker(run uint64, started time.Time) bool {
	const timestampPrecision = 2 * time.Second
	info, err := os.Stat(d.DiscardMarker(run))
	return err == nil && info.ModTime().After(started.Add(-timestampPrecision))
}

// RemoveDiscardMarkers deletes the markers of the runs for which isGone returns true.
func (d *Dir) RemoveDiscardMarkers(isGone func(run uint64) bool) {
	entries, _ := os.ReadDir(filepath.Join(d.path, discardDirectory))
	for _, entry := range entries {
		if run, err := strconv.ParseUint(entry.Name(), 10, 64); err == nil && isGone(run) {
			os.Remove(d.DiscardMarker(run))
		}
	}
}
