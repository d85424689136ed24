package output

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// A file is a header, the head of the output, and a ring that holds its tail.
// The place of a byte follows from its offset alone. The header is, little-endian:
//
//	magic [8]byte, version uint32, number of holes uint32,
//	limit, total, floor int64, maxHoles x (from, to int64), CRC-32 of all that
const (
	magic         = "schedout"
	formatVersion = 1
	maxHoles      = 12
	headerSize    = len(magic) + 4 + 4 + 3*8 + maxHoles*16 + 4
)

var (
	errCorruptHeader = errors.New("its header is corrupt")
	errNewerFormat   = errors.New("a newer sched wrote it")
)

// span is the half-open range [from, to) of output offsets.
type span struct{ from, to int64 }

// layout maps output offsets to file positions.
type layout struct {
	limit     int64
	total     int64  // total size of the output
	tailStart int64  // the bytes in [headSize, tailStart) are truncated
	holes     []span // ranges that could not be written, in ascending order
}

func (l *layout) headSize() int64 { return l.limit / 2 }
func (l *layout) ringSize() int64 { return l.limit - l.headSize() }

func (l *layout) truncatedSpan() span { return span{l.headSize(), max(l.headSize(), l.tailStart)} }

// locate returns the file position of offset, and the number of contiguous bytes available there.
func (l *layout) locate(offset int64) (position, capacity int64) {
	if offset >= l.limit {
		offset = l.headSize() + (offset-l.headSize())%l.ringSize()
	}
	return int64(headerSize) + offset, l.limit - offset
}

// addHole records hole. Beyond maxHoles, the two closest holes are merged and the bytes between them are lost.
func (l *layout) addHole(hole span) {
	truncated := l.truncatedSpan()
	l.holes = slices.DeleteFunc(l.holes, func(h span) bool { return h.from >= truncated.from && h.to <= truncated.to })
	if n := len(l.holes); n > 0 && l.holes[n-1].to >= hole.from {
		l.holes[n-1].to = hole.to
		return
	}
	l.holes = append(l.holes, hole)
	if len(l.holes) > maxHoles {
		distance := func(i int) int64 { return l.holes[i+1].from - l.holes[i].to }
		nearest := 0
		for i := range maxHoles {
			if distance(i) < distance(nearest) {
				nearest = i
			}
		}
		l.holes[nearest].to = l.holes[nearest+1].to
		l.holes = slices.Delete(l.holes, nearest+1, nearest+2)
	}
}

// addHoleFrom records the range from offset to l.total as a hole.
func (l *layout) addHoleFrom(offset int64) {
	l.holes = slices.DeleteFunc(l.holes, func(h span) bool { return h.from >= offset })
	l.addHole(span{offset, l.total})
}

// extent is a range of output that is entirely stored, truncated or lost.
type extent struct {
	to           int64
	stored, lost bool
}

// extentAt returns the extent that begins at offset, which must be less than l.total.
func (l *layout) extentAt(offset int64) extent {
	to := l.total
	if truncated := l.truncatedSpan(); offset < truncated.from && truncated.from < truncated.to {
		to = truncated.from
	} else if offset >= truncated.from && offset < truncated.to {
		return extent{to: truncated.to}
	}
	for _, hole := range l.holes {
		if offset < hole.from {
			return extent{to: min(to, hole.from), stored: true}
		} else if offset < hole.to {
			return extent{to: min(to, hole.to), lost: true}
		}
	}
	return extent{to: to, stored: true}
}

// storedSize returns the number of readable bytes.
func (l *layout) storedSize() (n int64) {
	for offset := int64(0); offset < l.total; {
		e := l.extentAt(offset)
		if e.stored {
			n += e.to - offset
		}
		offset = e.to
	}
	return n
}

// header is the serialized layout, without the checksum.
type header struct {
	Magic                   [len(magic)]byte
	Version, HoleCount      uint32
	Limit, Total, TailStart int64
	Holes                   [maxHoles][2]int64
}

func (l *layout) writeHeader(f io.WriterAt) error {
	h := header{[len(magic)]byte([]byte(magic)), formatVersion, uint32(len(l.holes)), l.limit, l.total, l.tailStart, [maxHoles][2]int64{}}
	for i, hole := range l.holes {
		h.Holes[i] = [2]int64{hole.from, hole.to}
	}
	data, err := binary.Append(make([]byte, 0, headerSize), binary.LittleEndian, &h)
	if err == nil {
		_, err = f.WriteAt(binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0)
	}
	return err
}

// loadLayout reads the header of f. It returns io.EOF if the header has not been written yet.
func loadLayout(f io.ReaderAt) (l layout, err error) {
	var data [headerSize]byte
	// A read concurrent with a header update can be torn and fail the checksum, so retry.
	for range 100 {
		if _, err = f.ReadAt(data[:], 0); err != nil {
			break
		}
		if l, err = decodeLayout(data[:]); !errors.Is(err, errCorruptHeader) {
			break
		}
	}
	return l, err
}

func decodeLayout(data []byte) (layout, error) {
	var h header
	n, err := binary.Decode(data, binary.LittleEndian, &h)
	switch {
	case err != nil || string(h.Magic[:]) != magic:
		return layout{}, errCorruptHeader
	case h.Version > formatVersion:
		return layout{}, fmt.Errorf("%w (format %d)", errNewerFormat, h.Version)
	case binary.LittleEndian.Uint32(data[n:]) != crc32.ChecksumIEEE(data[:n]),
		h.HoleCount > maxHoles, h.Limit < 0, h.TailStart < 0, h.Total < h.TailStart:
		return layout{}, errCorruptHeader
	}
	l := layout{limit: h.Limit, total: h.Total, tailStart: h.TailStart}
	if l.total-l.truncatedSpan().to > l.ringSize() {
		return layout{}, errCorruptHeader
	}
	for _, hole := range h.Holes[:h.HoleCount] {
		l.holes = append(l.holes, span{hole[0], hole[1]})
	}
	return l, nil
}
