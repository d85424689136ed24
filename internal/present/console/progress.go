package console

import (
	"fmt"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/sched/sched/internal/present/text"
)

// redrawInterval is also the delay before the first draw, so fast operations show nothing.
const redrawInterval = 200 * time.Millisecond

// Progress is a progress line. It is drawn only on a terminal, and is safe for concurrent use.
type Progress struct {
	stream *Stream
	label  string

	mu          sync.Mutex
	done, total int
	frame       int
	timer       *time.Timer // nil once stopped
}

// Progress starts a progress line. Call Stop before any other write to s.
func (s *Stream) Progress(label string) *Progress {
	p := &Progress{stream: s, label: text.SanitizeLine(label)}
	if s.Terminal {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.timer = time.AfterFunc(redrawInterval, p.draw)
	}
	return p
}

// Set updates the counts. A total of zero means unknown.
func (p *Progress) Set(done, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done, p.total = done, total
}

// Stop erases the line. It may be called more than once.
func (p *Progress) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	p.timer.Stop()
	p.timer = nil
	if p.frame > 0 {
		p.stream.Printf("\r%s", ansi.EraseLineRight)
	}
}

func (p *Progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	line := fmt.Sprintf("%c %s", spinner[p.frame%len(spinner)], p.label)
	switch {
	case p.total > 0:
		line += fmt.Sprintf(" %d%%", int(100*float64(p.done)/float64(p.total)))
	case p.done > 0:
		line += fmt.Sprintf(" %d", p.done)
	}
	p.stream.Printf("\r%s%s", ansi.Truncate(line, p.stream.Width-1, "…"), ansi.EraseLineRight)
	p.frame++
	p.timer.Reset(redrawInterval)
}
