package account

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// refreshAge is the age from which using an entry also refreshes it in the background.
	refreshAge = 5 * time.Second
	// maxAge is the age from which an entry is not used. It is longer than a minute,
	// so that a job that fires every minute never waits for the name service.
	maxAge = 2 * time.Minute
)

// cache shares one query among concurrent callers, and keeps the accounts that were found.
type cache struct {
	query   func(name string) (*Account, error)
	now     func() time.Time
	queries singleflight.Group

	mu      sync.Mutex
	entries map[string]cacheEntry
}

type cacheEntry struct {
	account   *Account
	queriedAt time.Time
}

func newCache(query func(name string) (*Account, error)) *cache {
	// The wall clock, unlike the monotonic one, counts the time of a suspend.
	now := func() time.Time { return time.Now().Round(0) }
	return &cache{query: query, now: now, entries: map[string]cacheEntry{}}
}

// get returns an account that the caller must not modify.
func (c *cache) get(name string) (*Account, error) {
	c.mu.Lock()
	entry, found := c.entries[name]
	c.mu.Unlock()
	age := c.now().Sub(entry.queriedAt).Abs()
	if found && age < refreshAge {
		return entry.account, nil
	}
	results := c.queries.DoChan(name, func() (any, error) { return c.refresh(name) })
	if found && age < maxAge {
		return entry.account, nil
	}
	result := <-results
	return result.Val.(*Account), result.Err
}

func (c *cache) refresh(name string) (*Account, error) {
	account, err := c.query(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.entries[name] = cacheEntry{account, c.now()}
	} else if _, isUnknown := errors.AsType[UnknownUserError](err); isUnknown {
		delete(c.entries, name)
	}
	return account, err
}
