package bolt

import (
	"bytes"
	"iter"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
)

// reader reads verified records in a transaction. It panics on corruption.
type reader struct {
	tx      *bbolt.Tx
	buckets [bucketCount]*bbolt.Bucket
	cursors [bucketCount]*bbolt.Cursor
	// inCallback is set while the caller's callback runs, whose panics must propagate.
	inCallback bool
}

func (r *reader) bucket(b bucket) *bbolt.Bucket {
	if r.buckets[b] == nil {
		if r.buckets[b] = r.tx.Bucket([]byte(buckets[b].name)); r.buckets[b] == nil {
			panic(corruptionf("it has no table of %s", buckets[b].name))
		}
	}
	return r.buckets[b]
}

func (r *reader) cursor(b bucket) *bbolt.Cursor {
	if r.cursors[b] == nil {
		r.cursors[b] = r.bucket(b).Cursor()
	}
	return r.cursors[b]
}

// seek moves c to the first record at or after key. A corrupt key would hide its record, so without an exact match
// both neighbours are verified.
func seek(b bucket, c *bbolt.Cursor, key []byte) (k, v []byte) {
	if k, v = c.Seek(key); bytes.Equal(k, key) {
		return k, v
	}
	before, value := stepBack(c, k)
	if before != nil {
		decodeRecord(b, before, value)
	}
	if k != nil {
		decodeRecord(b, k, v)
	}
	if before != nil && bytes.Compare(before, key) >= 0 || k != nil && bytes.Compare(k, key) < 0 {
		panic(corruptionf("the %s are out of order", buckets[b].name))
	}
	if before == nil {
		return c.First()
	}
	return c.Next()
}

// stepBack moves to the record before at, which is nil past the end.
func stepBack(c *bbolt.Cursor, at []byte) (k, v []byte) {
	if at == nil {
		return c.Last()
	}
	return c.Prev()
}

func (r *reader) get(b bucket, key []byte) (record, bool) {
	k, v := seek(b, r.cursor(b), key)
	if k == nil || !bytes.Equal(k, key) {
		return record{}, false
	}
	return decodeRecord(b, k, v), true
}

// require returns a record that another one refers to, and panics if it is missing.
func (r *reader) require(b bucket, key []byte) record {
	found, ok := r.get(b, key)
	if !ok {
		panic(corruptionf("a record of %s is missing", buckets[b].name))
	}
	return found
}

// ascend yields the records whose keys have prefix, in ascending order from the key from.
func (r *reader) ascend(b bucket, prefix, from []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		c := r.bucket(b).Cursor()
		for k, v := seek(b, c, from); k != nil; k, v = c.Next() {
			if found := decodeRecord(b, k, v); !bytes.HasPrefix(k, prefix) || !yield(found) {
				return
			}
		}
	}
}

// descend yields the records whose keys have prefix and are less than before, in descending order. A nil before is
// unbounded.
func (r *reader) descend(b bucket, prefix, before []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		c := r.bucket(b).Cursor()
		var at []byte
		if before != nil {
			at, _ = seek(b, c, before)
		}
		for k, v := stepBack(c, at); k != nil; k, v = c.Prev() {
			if found := decodeRecord(b, k, v); !bytes.HasPrefix(k, prefix) || !yield(found) {
				return
			}
		}
	}
}

// idRange is the half-open range [start, end), and the order in which to scan it.
type idRange struct {
	start, end uint64
	ascending  bool
}

func (ids idRange) contains(id uint64) bool { return ids.start <= id && id < ids.end }

// scanRange yields the records whose key is prefix followed by an ID in ids.
func (r *reader) scanRange(b bucket, prefix []byte, ids idRange) iter.Seq[record] {
	records := r.descend(b, prefix, slices.Concat(prefix, idKey(ids.end)))
	if ids.ascending {
		records = r.ascend(b, prefix, slices.Concat(prefix, idKey(ids.start)))
	}
	return func(yield func(record) bool) {
		for found := range records {
			if !ids.contains(decodeUint64(found.key[len(prefix):], 0)) || !yield(found) {
				return
			}
		}
	}
}

// scanRaw yields keys and values from the key from, without verifying checksums.
func (r *reader) scanRaw(b bucket, from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		cursor := r.bucket(b).Cursor()
		key, value := cursor.Seek(from)
		for key != nil && yield(key, value) {
			key, value = cursor.Next()
		}
	}
}

func (r *reader) all(b bucket) iter.Seq[record] { return r.ascend(b, nil, nil) }

// scanJob yields the records whose keys start with id.
func (r *reader) scanJob(b bucket, id job.ID) iter.Seq[record] {
	key := idKey(id)
	return r.ascend(b, key, key)
}

func (r *reader) format() uint64 { return decodeUint64(r.require(meta, formatKey).header, 0) }

func (r *reader) counters() counters { return readCounters(r.require(meta, countersKey).header) }

func (r *reader) runCounts(id job.ID) runCounts {
	if found, ok := r.get(history, pairKey(id, maxRunID)); ok {
		return readRunCounts(found.header)
	}
	return runCounts{}
}

func decodeBody[T any](r record, into *T) {
	if err := codec.Unmarshal(r.body(), into); err != nil {
		panic(r.bucket.corruptRecord("cannot be decoded"))
	}
}
