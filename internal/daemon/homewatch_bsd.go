//go:build darwin || freebsd

package daemon

import (
	"time"

	"github.com/sched/sched/internal/home"
)

const homeCheckInterval = 5 * time.Second

// watchHome calls onChange periodically, until stop is called.
func watchHome(_ home.Dir, onChange func()) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		for ticks := time.Tick(homeCheckInterval); ; {
			select {
			case <-ticks:
				onChange()
			case <-stopped:
				return
			}
		}
	}()
	return func() { close(stopped) }
}
