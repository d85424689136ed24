package cronexpr

import (
	"sync/atomic"
	"time"
	"unsafe"
)

// span is a range of instants [start, end) with one offset from UTC. Its bounds are not always transitions: after
// a zone's last listed transition, the time package also ends a span at each new year.
type span struct {
	start, end     int64
	offset         int64
	previousOffset int64 // the offset just before start
}

const (
	unboundedInstant = 1 << 60 // the bound of an unbounded span

	// maxShift exceeds the largest historical offset change, which is one day.
	maxShift = 2 * secondsPerDay
)

// loadSpan computes the span of loc that contains instant.
func loadSpan(loc *time.Location, instant int64) span {
	t := time.Unix(instant, 0).In(loc)
	_, offset := t.Zone()
	sp := span{start: -unboundedInstant, end: unboundedInstant, offset: int64(offset), previousOffset: int64(offset)}
	start, end := t.ZoneBounds()
	if !end.IsZero() {
		sp.end = end.Unix()
		if sp.end <= instant {
			// ZoneBounds ends a leap year a day early when it works from the zone's rule.
			sp.end += secondsPerDay
		}
	}
	if start.IsZero() {
		return sp
	}
	// In the first year of a zone's rule, ZoneBounds can report a start before the last listed transition.
	for {
		_, next := start.ZoneBounds()
		if next.Equal(end) || !next.After(start) || next.After(t) {
			break
		}
		start = next
	}
	_, before := start.Add(-time.Second).Zone()
	sp.start, sp.previousOffset = start.Unix(), int64(before)
	return sp
}

// spanCache avoids calls to the time package, which parses the zone's rule again for most future instants. Its
// fixed size avoids allocations and bounds the number of retained locations.
var spanCache [spanSlots]spanSlot

const (
	spanSlots   = 2048
	quarterBits = 23 // 97 days, which seldom hold more than two spans
)

// spanSlot is guarded by a sequence lock: version is odd while it is written.
type spanSlot struct {
	version                atomic.Uint64
	loc                    atomic.Pointer[time.Location]
	start, end             atomic.Int64
	offset, previousOffset atomic.Int32
}

// spanAt returns the span of a location that holds an instant.
func spanAt(loc *time.Location, instant int64) span {
	// Each quarter of each location has two slots: one for the quarter's first span and one for a later span. The
	// address of loc is used only as a hash.
	quarter := instant >> quarterBits
	pair := (uint64(uintptr(unsafe.Pointer(loc)))*0x9E3779B97F4A7C15>>40 + uint64(quarter)) * 2
	for way := range uint64(2) {
		slot := &spanCache[(pair+way)%spanSlots]
		version := slot.version.Load()
		sp := span{slot.start.Load(), slot.end.Load(), int64(slot.offset.Load()), int64(slot.previousOffset.Load())}
		if instant < sp.end && instant >= sp.start && slot.loc.Load() == loc &&
			version%2 == 0 && slot.version.Load() == version {
			return sp
		}
	}
	sp := loadSpan(loc, instant)
	if sp.start > quarter<<quarterBits {
		pair++
	}
	spanCache[pair%spanSlots].store(loc, sp)
	return sp
}

// store writes sp to the slot. It does nothing if another goroutine is writing.
func (slot *spanSlot) store(loc *time.Location, sp span) {
	version := slot.version.Load()
	if version%2 != 0 || !slot.version.CompareAndSwap(version, version+1) {
		return
	}
	slot.loc.Store(loc)
	slot.start.Store(sp.start)
	slot.end.Store(sp.end)
	slot.offset.Store(int32(sp.offset))
	slot.previousOffset.Store(int32(sp.previousOffset))
	slot.version.Store(version + 2)
}
