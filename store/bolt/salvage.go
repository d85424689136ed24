package bolt

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
)

// This file finds the records of a corrupt file. Any field of a page may be wrong, so a record is accepted only if
// its checksum is valid.

const (
	// unknownBucket marks a page whose bucket is not known, and directoryBucket a page of bbolt's own tree of buckets.
	unknownBucket = bucketCount + iota
	directoryBucket

	metaSize         = 64
	bucketHeaderSize = 16
	elementsPerPage  = (pageSize - pageHeaderSize) / elementSize
)

// salvage holds the readable records of a database file.
type salvage struct {
	content []byte
	// visited has, for each page, a bit for each bucket that refers to it.
	visited []uint32
	// free is nil if the list of free pages is corrupt.
	free map[uint64]bool

	// records have an intact header. Their bucket is the one that referred to their page.
	records []record
	// badRecords counts unreadable records, and badPages the pages that may have held more.
	badRecords, badPages [directoryBucket + 1]int
	// skippedFreePage is true if a reference pointed to a page in the freelist.
	skippedFreePage bool
	// lastCommitUncertain is true if the corrupt meta page may be that of the last commit.
	lastCommitUncertain bool
}

// readPaddedContent returns the content of file in whole pages.
func readPaddedContent(file *os.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	content := make([]byte, (info.Size()+pageSize-1)/pageSize*pageSize)
	if _, err := file.ReadAt(content, 0); err != nil && !errors.Is(err, io.EOF) {
		for offset := 0; offset < len(content); offset += pageSize {
			_, _ = file.ReadAt(content[offset:][:pageSize], int64(offset)) // a bad sector stays zero
		}
	}
	return content, nil
}

// salvageRecords collects the records in content. Without useFreelist it follows every page reference, and no other page.
func salvageRecords(content []byte, useFreelist bool) (*salvage, error) {
	s := &salvage{content: content, visited: make([]uint32, len(content)/pageSize)}
	header := s.selectMeta()
	if header == nil {
		return nil, errNoHeader
	}
	s.readFreelist(nativeEndian.Uint64(header[32:]))
	root := nativeEndian.Uint64(header[16:])
	if !useFreelist || s.free[root] {
		s.free = nil
	}
	s.visitPage(root, directoryBucket)
	s.visitOrphans(nativeEndian.Uint64(header[40:]))
	return s, nil
}

var errNoHeader = errors.New("neither copy of its header is readable")

// page returns the content from the start of page id to the end of the file, or nil.
func (s *salvage) page(id uint64) []byte {
	if id < 2 || id >= uint64(len(s.visited)) {
		return nil
	}
	return s.content[id*pageSize:]
}

// selectMeta returns the meta page of the latest commit that can be identified, or nil.
func (s *salvage) selectMeta() []byte {
	if len(s.content) < 2*pageSize {
		return nil
	}
	transaction := func(m []byte) uint64 { return nativeEndian.Uint64(m[48:]) }
	newest := correctMeta(s.content[pageHeaderSize:][:metaSize])
	other := correctMeta(s.content[pageSize+pageHeaderSize:][:metaSize])
	if !isValidMeta(newest) || isValidMeta(other) && transaction(other) > transaction(newest) {
		newest, other = other, newest
	}
	if !isValidMeta(newest) {
		return nil
	}
	// The two pages alternate, so the corrupt one is either one commit ahead or one behind.
	s.lastCommitUncertain = !isValidMeta(other) && transaction(other) != transaction(newest)-1
	return newest
}

// correctMeta returns a copy of stored, with one byte changed if that makes its checksum valid.
func correctMeta(stored []byte) []byte {
	corrected := bytes.Clone(stored)
	for index := range corrected {
		for range 256 { // the last increment restores the byte
			if isValidMeta(corrected) {
				return corrected
			}
			corrected[index]++
		}
	}
	return corrected
}

func (s *salvage) isIntactPage(id uint64) bool {
	page := s.page(id)
	return page != nil && nativeEndian.Uint64(page) == id
}

// readFreelist sets s.free if page id is a sorted list that is followed by zeros.
func (s *salvage) readFreelist(id uint64) {
	s.free = nil
	page := s.page(id)
	if !s.isIntactPage(id) || nativeEndian.Uint16(page[8:]) != freelistPage {
		return
	}
	end := min(uint64(len(page)), (uint64(nativeEndian.Uint32(page[12:]))+1)*pageSize)
	count, list := uint64(nativeEndian.Uint16(page[10:])), page[pageHeaderSize:end]
	if count == 0xFFFF {
		count, list = nativeEndian.Uint64(list), list[8:]
	}
	slots := uint64(len(list) / 8)
	if count > slots || count < slots && nativeEndian.Uint64(list[8*count:]) != 0 {
		return
	}
	free, previous := map[uint64]bool{}, uint64(1)
	for i := range count {
		next := nativeEndian.Uint64(list[8*i:])
		if next <= previous || next >= uint64(len(s.visited)) || next == id {
			return
		}
		free[next], previous = true, next
	}
	s.free = free
}

// visitPage collects the records under page id, which b refers to.
func (s *salvage) visitPage(id uint64, b bucket) {
	page := s.page(id)
	if page == nil || s.visited[id]&(1<<b) != 0 {
		s.badPages[b]++
		return
	}
	s.visited[id] |= 1 << b
	kind, count := nativeEndian.Uint16(page[8:]), uint64(nativeEndian.Uint16(page[10:]))
	switch {
	case b == directoryBucket && s.visitDirectory(page):
	case b != directoryBucket && s.visitLeaf(page, b, elementsPerPage):
	case kind == leafPage && count == 0 && s.isIntactPage(id):
	case kind == branchPage:
		s.visitBranch(page, b)
	default:
		s.badPages[b]++
	}
}

// readElement returns the four fields of element index, and the content from the element on.
func readElement(page []byte, index uint64) (fields [4]uint64, rest []byte) {
	rest = sliceOrNil(page, pageHeaderSize+index*elementSize, elementSize)
	if rest == nil {
		return fields, nil
	}
	for i := range fields {
		fields[i] = uint64(nativeEndian.Uint32(rest[4*i:]))
	}
	return fields, page[pageHeaderSize+index*elementSize:]
}

func sliceOrNil(content []byte, start, length uint64) []byte {
	if start+length > uint64(len(content)) {
		return nil
	}
	return content[start : start+length]
}

func (s *salvage) visitBranch(page []byte, b bucket) {
	count := uint64(nativeEndian.Uint16(page[10:]))
	// The keys begin where the elements end.
	if first, _ := readElement(page, 0); first[0] != count*elementSize {
		s.badPages[b]++
		count = min(count, first[0]/elementSize, elementsPerPage)
	}
	for index := range count {
		_, rest := readElement(page, index)
		if rest == nil {
			return
		}
		child := nativeEndian.Uint64(rest[8:])
		if s.free[child] {
			s.badPages[b]++ // a free page holds obsolete records
			s.skippedFreePage = true
			continue
		}
		s.visitPage(child, b)
	}
}

// visitLeaf collects the records of page, if one of its first probeCount elements is a record.
func (s *salvage) visitLeaf(page []byte, b bucket, probeCount uint64) bool {
	parse := func(index uint64) (found record, dataOffset uint64, ok bool) {
		fields, rest := readElement(page, index)
		dataOffset = index*elementSize + fields[1]
		// An offset beyond the page may hit an obsolete copy of the record, unless it is where the previous record ends.
		if pageHeaderSize+dataOffset >= pageSize {
			previous, _ := readElement(page, max(index, 1)-1)
			if index == 0 || previous[1]+previous[2]+previous[3] != elementSize+fields[1] && !isWithinOverflow(page, dataOffset) {
				return found, 0, false
			}
		}
		found, ok = parseRecord(b, sliceOrNil(rest, fields[1], fields[2]), sliceOrNil(rest, fields[1]+fields[2], fields[3]))
		return found, dataOffset, ok && len(found.key) > 0
	}
	for first := range probeCount {
		_, dataOffset, ok := parse(first)
		if !ok {
			continue
		}
		// The data begins where the elements end, which gives a bound on their number.
		count, exact := dataOffset/elementSize, first == 0
		if stored := uint64(nativeEndian.Uint16(page[10:])); !exact && first < stored && stored <= count {
			count, exact = stored, true
		}
		if !exact {
			s.badPages[b]++
		}
		for index := range count {
			if found, _, ok := parse(index); ok {
				s.records = append(s.records, found)
			} else if exact {
				s.badRecords[b]++
			}
		}
		return true
	}
	return false
}

func isWithinOverflow(page []byte, dataOffset uint64) bool {
	return (pageHeaderSize+dataOffset)/pageSize <= uint64(nativeEndian.Uint32(page[12:]))
}

// visitDirectory visits the buckets that page lists, if it is a leaf of the directory.
func (s *salvage) visitDirectory(page []byte) bool {
	var owners []bucket
	for index := range uint64(bucketCount) {
		fields, rest := readElement(page, index)
		name, owner := sliceOrNil(rest, fields[1], fields[2]), unknownBucket
		for b := range bucketCount {
			if buckets[b].name == string(name) {
				owner = b
			}
		}
		owners = append(owners, owner)
	}
	count := uint64(0)
	for index, owner := range owners {
		if owner != unknownBucket {
			count = uint64(index) + 1
		}
	}
	if count == 0 {
		return false
	}
	if uint64(nativeEndian.Uint16(page[10:])) == count+1 && count < uint64(bucketCount) {
		count++ // the name of the last bucket is corrupt
	}
	for index, owner := range owners[:count] {
		fields, rest := readElement(page, uint64(index))
		start, size := fields[1]+fields[2], fields[3]
		if next, _ := readElement(page, uint64(index)+1); owner == unknownBucket && uint64(index)+1 < count && elementSize+next[1] > size {
			start = elementSize + next[1] - size // a value ends where the next key begins
		}
		if sliceOrNil(rest, start, bucketHeaderSize+pageHeaderSize) == nil {
			s.badPages[owner]++
			continue
		}
		s.visitBucket(rest[start:], size, owner)
	}
	if slices.Contains(owners[:count], unknownBucket) {
		s.badPages[directoryBucket]++
	}
	return true
}

// visitBucket follows a directory entry of the given size: a root page, or zero and an inline page.
func (s *salvage) visitBucket(entry []byte, size uint64, b bucket) {
	root, inline := nativeEndian.Uint64(entry), entry[bucketHeaderSize:]
	const emptySize = bucketHeaderSize + pageHeaderSize
	probeCount := min((max(size, emptySize)-emptySize)/elementSize, elementsPerPage)
	switch {
	case root == 0 && size == emptySize && nativeEndian.Uint16(inline[10:]) == 0:
	case root != 0 && size == bucketHeaderSize && !s.free[root]:
		s.visitPage(root, b)
	case s.visitLeaf(inline, b, max(probeCount, 1)):
	default:
		s.badPages[b]++
		if s.free[root] {
			s.skippedFreePage = true
		} else {
			s.visitPage(root, b)
		}
	}
}

// visitOrphans collects the records of leaves that are in use, but that no readable page refers to.
func (s *salvage) visitOrphans(pageCount uint64) {
	if s.free == nil {
		return // obsolete and current pages are indistinguishable
	}
	for id := range s.free {
		if s.visited[id] != 0 {
			return
		}
	}
	for id := uint64(2); id < min(pageCount, uint64(len(s.visited))); id++ {
		if s.visited[id] != 0 || s.free[id] || !s.isIntactPage(id) || nativeEndian.Uint16(s.page(id)[8:]) != leafPage {
			continue
		}
		s.visited[id] = 1 << unknownBucket
		s.badPages[unknownBucket]++
		if !s.visitLeaf(s.page(id), unknownBucket, elementsPerPage) {
			s.visitDirectory(s.page(id))
		}
	}
}
