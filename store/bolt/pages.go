package bolt

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"os"
)

// This file reads bbolt's pages directly, with bounds checks. bbolt does not validate them: it initializes an empty
// file, silently drops the last commit if its meta page is corrupt, and faults in a separate goroutine in Check.

const (
	pageSize       = 4096
	pageHeaderSize = 16
	elementSize    = 16
	boltMagic      = 0xED0CDAED

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
)

var nativeEndian = binary.NativeEndian

// pages is the state of a file according to its newest meta page.
type pages struct {
	file     *os.File
	fileSize int64
	root     uint64
	// usedBitmap has a bit for each page found in a tree or in the freelist.
	usedBitmap []uint64
	count      uint64
	usedCount  uint64
}

// readPages verifies what bbolt reads when it opens a file. It panics on corruption.
func readPages(file *os.File) (*pages, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	switch {
	case !info.Mode().IsRegular():
		panic(corruption("it is not a regular file"))
	case info.Size() == 0:
		panic(corruption("it is empty"))
	}
	start := make([]byte, 2*pageSize)
	if _, err := file.ReadAt(start[:min(int64(len(start)), info.Size())], 0); err != nil {
		return nil, err
	}
	first, second := start[pageHeaderSize:], start[pageSize+pageHeaderSize:]
	switch {
	case !hasBoltMagic(file):
		panic(corruption("it does not start like a database"))
	case info.Size() < int64(len(start)):
		panic(corruption("it is truncated"))
	case !isValidMeta(first) || !isValidMeta(second):
		panic(corruption("its header fails its checksum"))
	}
	newest := first
	if nativeEndian.Uint64(second[48:]) > nativeEndian.Uint64(first[48:]) {
		newest = second
	}
	p := &pages{file: file, fileSize: info.Size(), root: nativeEndian.Uint64(newest[16:]), count: nativeEndian.Uint64(newest[40:])}
	if p.count > uint64(p.fileSize/pageSize) {
		panic(truncatedFile(p.fileSize, int64(p.count*pageSize)))
	}
	p.usedBitmap = make([]uint64, p.count/64+1)
	p.markUsed(0)
	p.markUsed(1)
	p.markFreelist(nativeEndian.Uint64(newest[32:]))
	return p, nil
}

// hasBoltMagic reports whether either meta page has bbolt's magic number.
func hasBoltMagic(file *os.File) bool {
	var first, second [4]byte
	_, _ = file.ReadAt(first[:], pageHeaderSize)
	_, _ = file.ReadAt(second[:], pageSize+pageHeaderSize)
	return nativeEndian.Uint32(first[:]) == boltMagic || nativeEndian.Uint32(second[:]) == boltMagic
}

func isValidMeta(m []byte) bool {
	sum := fnv.New64a()
	sum.Write(m[:56])
	return nativeEndian.Uint64(m[56:]) == sum.Sum64() && nativeEndian.Uint32(m[8:]) == pageSize
}

func (p *pages) isUsed(id uint64) bool { return p.usedBitmap[id/64]&(1<<(id%64)) != 0 }

func (p *pages) markUsed(id uint64) {
	if id >= p.count || p.isUsed(id) {
		panic(corruptionf("page %d is used twice or lies outside the file", id))
	}
	p.usedBitmap[id/64] |= 1 << (id % 64)
	p.usedCount++
}

func truncatedFile(size, expected int64) corruption {
	return corruptionf("it is truncated, at %d of %d bytes", size, expected)
}

func corruptPage(id uint64) corruption { return corruptionf("page %d is corrupt", id) }

// read returns page id with its overflow pages, and marks them as used.
func (p *pages) read(id uint64) []byte {
	p.markUsed(id)
	page := make([]byte, pageSize)
	p.readInto(page, id)
	if nativeEndian.Uint64(page) != id {
		panic(corruptPage(id))
	}
	overflow := uint64(nativeEndian.Uint32(page[12:]))
	for i := range overflow {
		p.markUsed(id + 1 + i)
	}
	page = append(page, make([]byte, overflow*pageSize)...)
	p.readInto(page[pageSize:], id+1)
	return page
}

func (p *pages) readInto(buffer []byte, id uint64) {
	if _, err := p.file.ReadAt(buffer, int64(id)*pageSize); err != nil {
		panic(corruptionf("page %d cannot be read: %v", id, err))
	}
}

func (p *pages) markFreelist(id uint64) {
	page := p.read(id)
	count, list := uint64(nativeEndian.Uint16(page[10:])), page[pageHeaderSize:]
	if count == 0xFFFF {
		count, list = nativeEndian.Uint64(list), list[8:]
	}
	if nativeEndian.Uint16(page[8:]) != freelistPage || count > uint64(len(list)/8) {
		panic(corruptPage(id))
	}
	for i := range count {
		p.markUsed(nativeEndian.Uint64(list[8*i:]))
	}
}

// checkHeaders verifies that each page in use starts with its own ID, which detects overwritten ranges. It reads
// sequentially and decodes no records.
func (p *pages) checkHeaders() {
	var header [pageHeaderSize]byte
	for id := uint64(0); id < p.count; id++ {
		if p.isUsed(id) {
			continue
		}
		p.readInto(header[:], id)
		if nativeEndian.Uint64(header[:]) != id {
			panic(corruptPage(id))
		}
		id += uint64(nativeEndian.Uint32(header[12:])) // skip the overflow pages
	}
}

// checkAll verifies that the trees are in order, and that each page is either in one of them or free.
func (p *pages) checkAll() {
	p.checkTree(p.root, p.read(p.root), nil, nil)
	if p.usedCount != p.count {
		panic(corruptionf("%d pages are lost", p.count-p.usedCount))
	}
}

// checkTree verifies a page whose keys must be at least low and below high.
func (p *pages) checkTree(id uint64, page, low, high []byte) {
	part := func(start, length uint64) []byte {
		if start+length > uint64(len(page)) {
			panic(corruptPage(id))
		}
		return page[start : start+length]
	}
	entry := part(0, pageHeaderSize)
	kind, count := nativeEndian.Uint16(entry[8:]), uint64(nativeEndian.Uint16(entry[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) {
		panic(corruptPage(id))
	}
	// Iterate backward, so that each key is the upper bound of the previous one.
	for i := count; i > 0; i-- {
		at := pageHeaderSize + (i-1)*elementSize
		element := part(at, elementSize)
		field := func(n int) uint64 { return uint64(nativeEndian.Uint32(element[4*n:])) }
		var key []byte
		if kind == branchPage {
			key = part(at+field(0), field(1))
			child := nativeEndian.Uint64(element[8:])
			p.checkTree(child, p.read(child), key, high)
		} else {
			key = part(at+field(1), field(2))
			value := part(at+field(1)+field(2), field(3))
			if field(0) != 0 {
				p.checkBucket(id, value)
			}
		}
		if bytes.Compare(key, low) < 0 || high != nil && bytes.Compare(key, high) >= 0 {
			panic(corruptionf("page %d is out of order", id))
		}
		high = key
	}
}

// checkBucket verifies the tree of a bucket entry, which holds a root page ID, or zero and an inline page.
func (p *pages) checkBucket(parent uint64, entry []byte) {
	if len(entry) < 16 {
		panic(corruptPage(parent))
	}
	if root := nativeEndian.Uint64(entry); root != 0 {
		p.checkTree(root, p.read(root), nil, nil)
	} else {
		p.checkTree(parent, entry[16:], nil, nil)
	}
}
