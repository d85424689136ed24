// Package watch delivers commit notifications to the watchers of a store.
package watch

import (
	"sync"

	"github.com/sched/sched/store"
)

// List is a set of watchers. The zero value is empty.
type List struct {
	mu       sync.Mutex
	watchers map[*func(store.ChangeNotification)]struct{}
}

// Add registers notify, which is not called once stop has returned.
func (l *List) Add(notify func(store.ChangeNotification)) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watchers == nil {
		l.watchers = map[*func(store.ChangeNotification)]struct{}{}
	}
	l.watchers[&notify] = struct{}{}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.watchers, &notify)
	}
}

// Notify calls every watcher. Calls are serialized.
func (l *List) Notify(notification store.ChangeNotification) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for notify := range l.watchers {
		(*notify)(notification)
	}
}
