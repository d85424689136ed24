package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/store"
)

// A single commit for a bulk change would block the store's only writer and delay fires. Its steps are therefore
// stored first, as journal pages. The commit that sets Ready is the commit point of the change. Each later commit
// applies a page and deletes it.
const (
	journalKey        = "journal"
	pagesPerCommit    = 8
	journalRetryDelay = 2 * time.Second
)

// journal is the header of the journal. The pages [Next, End) are stored.
type journal struct {
	Next  int  `cbor:"1,keyasint"`
	End   int  `cbor:"2,keyasint"`
	Ready bool `cbor:"3,keyasint"`
}

func pageKey(n int) string { return journalKey + "/" + strconv.Itoa(n) }

// readBlob returns nil if nothing is stored under the key.
func readBlob[T any](ctx context.Context, from store.Store, key string) (*T, error) {
	data, err := from.Blob(ctx, key)
	if data == nil || err != nil {
		return nil, err
	}
	value := new(T)
	return value, codec.Unmarshal(data, value)
}

// changeMany atomically commits the changes of first and the steps that plan returns. It holds s.writeMu from the
// plan to the last commit.
func (s *Service) changeMany(ctx context.Context, plan func(*txn) ([]step, error), first func(*txn) error) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	// Ignore ErrFull, so that a purge can free space on a full disk.
	if err := s.finishJournal(ctx); err != nil && !errors.Is(err, store.ErrFull) {
		return err
	}
	dryRun, err := s.begin(ctx)
	if err != nil {
		return err
	}
	steps, err := plan(dryRun)
	if err != nil {
		return err
	}
	return s.commitSteps(ctx, first, steps)
}

// commitSteps atomically commits the changes of first and steps. The caller must hold s.writeMu.
func (s *Service) commitSteps(ctx context.Context, first func(*txn) error, steps []step) error {
	if len(steps) <= jobsPerCommit {
		return s.commit(ctx, func(t *txn) error {
			if err := first(t); err != nil {
				return err
			}
			skipped, err := t.applySteps(steps)
			return errors.Join(skipped, err)
		})
	}
	err := s.writeJournal(ctx, first, slices.Collect(slices.Chunk(steps, jobsPerCommit)))
	// A client disconnect must not interrupt the change from here on.
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		_, _ = s.rollForward(ctx) // Delete the incomplete pages. If that fails, Recover does it.
		return err
	}
	skipped, err := s.rollForward(ctx)
	switch {
	case err != nil:
		s.retryJournal()
		return fmt.Errorf("the change is committed but only partly applied; sched will retry the rest: %w", err)
	case skipped != nil:
		return fmt.Errorf("the change skipped jobs that were modified concurrently; run the command again: %s", skipped.Error())
	}
	return nil
}

func (s *Service) writeJournal(ctx context.Context, first func(*txn) error, pages [][]step) error {
	batch := pagesPerCommit
	if s.isShared() {
		// Write all pages in one commit: another node would delete an incomplete journal as left by a crash.
		batch = len(pages)
	}
	for from := 0; from < len(pages); from += batch {
		head := journal{End: min(from+batch, len(pages)), Ready: from+batch >= len(pages)}
		err := s.commit(ctx, func(t *txn) error {
			other, err := readBlob[journal](ctx, s.Store, journalKey)
			switch {
			case err != nil:
				return err
			case other != nil && from == 0:
				return errors.New("another bulk change is in progress; try again after it has finished")
			case head.Ready:
				if err := first(t); err != nil {
					return err
				}
			}
			for n := from; n < head.End; n++ {
				if t.blobs[pageKey(n)], err = codec.Marshal(&pages[n]); err != nil {
					return err
				}
			}
			return t.setJournal(head)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *txn) setJournal(head journal) (err error) {
	// Blobs have no versions. Writing the catalog makes concurrent journal updates from other nodes conflict.
	if t.s.isShared() && !t.catalogSet {
		t.catalog, t.catalogSet = t.catalog.Clone(), true
	}
	t.blobs[journalKey] = nil
	if head.Next < head.End {
		t.blobs[journalKey], err = codec.Marshal(&head)
	}
	return err
}

// rollForward applies and deletes the journal's pages. If the journal is not Ready, it only deletes them.
func (s *Service) rollForward(ctx context.Context) (skipped, err error) {
	batch := 1
	if s.Runner == nil && !s.isShared() {
		batch = pagesPerCommit // Without a runner, large commits delay no fire.
	}
	for more := true; more && err == nil; {
		err = s.commit(ctx, func(t *txn) error {
			head, err := readBlob[journal](ctx, s.Store, journalKey)
			if more = head != nil; !more || err != nil {
				return err
			}
			for end := min(head.Next+batch, head.End); head.Next < end; head.Next++ {
				steps, err := readBlob[[]step](ctx, s.Store, pageKey(head.Next))
				if err != nil {
					return err
				}
				if head.Ready && steps != nil {
					rejection, err := t.applySteps(*steps)
					if err != nil {
						return err
					}
					skipped = errors.Join(skipped, rejection)
				}
				t.blobs[pageKey(head.Next)] = nil
			}
			return t.setJournal(*head)
		})
	}
	return skipped, err
}

// finishJournal is Recover for a caller that holds s.writeMu.
func (s *Service) finishJournal(ctx context.Context) error {
	if data, err := s.Store.Blob(ctx, journalKey); data == nil || err != nil {
		return err
	}
	_, err := s.rollForward(ctx)
	return err
}

// Recover completes a bulk change that a crash interrupted. Call it first after opening the store.
func (s *Service) Recover(ctx context.Context) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.finishJournal(ctx)
}

// retryJournal retries Recover until it succeeds. It does so only in a runner, where no command reopens the store.
func (s *Service) retryJournal() {
	if s.Runner != nil {
		time.AfterFunc(journalRetryDelay, s.recoverOrRetry)
	}
}

func (s *Service) recoverOrRetry() {
	select {
	case <-s.closed:
	default:
		if s.Recover(context.Background()) != nil {
			s.retryJournal()
		}
	}
}

// watchJournal makes a node complete a bulk change whose process crashed on another machine. Each journal commit
// writes the catalog, which resets the timer.
func (s *Service) watchJournal() (stop func()) {
	if s.Runner == nil || !s.isShared() {
		return func() {}
	}
	timer := time.AfterFunc(journalRetryDelay, s.recoverOrRetry)
	unwatch := s.Store.Watch(func(notice store.ChangeNotification) {
		if notice.Catalog || notice.Lost {
			timer.Reset(journalRetryDelay)
		}
	})
	return func() {
		unwatch()
		timer.Stop()
	}
}

// ApplyProgress is the progress of a bulk change, in jobs. Total is zero if none is in progress.
type ApplyProgress struct{ Done, Total int }

// GetApplyProgress may be called concurrently with Apply.
var GetApplyProgress = Declare("apply-progress", func(s *Service, ctx context.Context, _ None) (ApplyProgress, error) {
	head, err := readBlob[journal](ctx, s.Store, journalKey)
	if head == nil || !head.Ready {
		return ApplyProgress{}, err
	}
	return ApplyProgress{head.Next * jobsPerCommit, head.End * jobsPerCommit}, err
})
