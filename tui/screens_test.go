package tui

import (
	"context"
	"fmt"
	"image/color"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
)

// keysByScreen has the keys that lead to each screen.
var keysByScreen = map[string][]string{
	"overview": nil, "workers": {"2"}, "agenda": {"3"}, "history": {"4"}, "logs": {"l"},
	"form": {"n", "report", "<enter>", "*/15 9-17 * * MON-FRI"}, "help": {"?"}, "confirm": {"d"},
}

func TestGoldenScreens(t *testing.T) {
	h := newBusyFixture(t)
	for name, keys := range keysByScreen {
		for _, size := range [][2]int{{80, 24}, {200, 50}, {20, 5}} {
			if size[0] < 200 || name != "help" && name != "confirm" {
				h.openDashboard(size[0], size[1]).press(keys...).assertGolden(fmt.Sprintf("%s-%dx%d", name, size[0], size[1]))
			}
		}
	}
	empty := newFixture(t)
	empty.Runner = nil
	empty.openDashboard(80, 24).assertGolden("empty-80x24")
}

func TestEveryScreenFillsAnySize(t *testing.T) {
	for _, h := range []*fixture{newBusyFixture(t), newFixture(t)} {
		for _, keys := range keysByScreen {
			s := h.openDashboard(200, 50).press(keys...)
			for _, columns := range []int{1, 2, 5, 9, 20, 39, 70, 72, 81, 110, 151} {
				for _, rows := range []int{1, 2, 3, 5, 6, 12, 14, 18, 20, 34} {
					s.columns, s.rows, s.frame = columns, rows, ""
					s.assertFrameSize()
				}
			}
		}
	}
}

func TestRandomKeysKeepFrameSize(t *testing.T) {
	keys := parseKeys("1234jjkkgGnetslwduyNf/+-[]?a ", "<enter>", "<enter>", "<esc>", "<esc>", "<esc>", "<tab>", "<up>", "<left>", "<right>", "<pgdn>", "<pgup>", "<backspace>")
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := newBusyFixture(t).openDashboard(80, 24)
		for range 400 {
			s.send(keys[random.IntN(len(keys))])
			if random.IntN(25) == 0 {
				s.send(tea.WindowSizeMsg{Width: 1 + random.IntN(160), Height: 1 + random.IntN(45)})
			}
			if random.IntN(3) == 0 {
				s.waitUntilIdle()
			}
			s.assertFrameSize()
		}
	}
}

func TestControlCharactersAreEscaped(t *testing.T) {
	const controlText = "a\x1b[2J\x1b]0;title\x07\u009b31m\x08\xff\u202eb"
	h := newFixture(t)
	h.addJob("job", "every=1h", "description="+controlText, "command=echo "+controlText+"\nsecond")
	h.recordRun("job", "default-1", job.Failed, -5, -5, -4, withOutput(controlText+"\r\n\ttabbed\n"), func(run *job.Run) { run.Reason = job.Reason{Code: job.ReasonStartFailed, Message: controlText} })
	styles := regexp.MustCompile("\x1b\\[[0-9;]*m")
	for _, keys := range [][]string{nil, {"l"}, {"e"}, {"4"}, {"w"}} {
		s := h.openDashboard(200, 50).press(keys...)
		s.assertContains(`a\x1b[2J`)
		s.assertFrameSize()
		if strings.ContainsFunc(styles.ReplaceAllString(s.View().Content, ""), func(r rune) bool {
			return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) || r == unicode.ReplacementChar
		}) {
			t.Errorf("after %v a control character reaches the terminal: %q", keys, s.View().Content)
		}
	}
}

func TestWideCharactersKeepColumns(t *testing.T) {
	h := newFixture(t)
	for _, name := range []string{"plain", "数据库备份", "毎日のとても長いバックアップの名前です", "नमस्ते", "e\u0301te\u0301"} {
		h.addJob(name, "cron=0 12 * * *", "description=🎉 👩‍👩‍👧 ❤️ 🇩🇪 "+strings.Repeat("宽", 60))
		h.recordRun(name, "default-1", job.OK, -20, -20, -10, withOutput(strings.Repeat("宽🎉x", 90)))
	}
	for _, graphemes := range []bool{false, true} {
		for columns := 76; columns < 84; columns++ {
			s := h.openDashboard(columns, 24)
			if graphemes {
				s.send(tea.ModeReportMsg{Mode: ansi.ModeUnicodeCore, Value: ansi.ModeReset})
			}
			startColumns := map[int]int{}
			for row := range strings.Lines(s.screen()) {
				if before, _, found := strings.Cut(row, "in 1h40m"); found {
					startColumns[s.method.StringWidth(before)]++
				}
			}
			if len(startColumns) != 1 {
				t.Fatalf("countdowns start in the columns %v:\n%s", startColumns, s.screen())
			}
			for _, key := range []string{"G", "d", "n", "l", "2", "3", "4", "e"} {
				s.press(key).assertFrameSize()
			}
		}
	}
}

func TestThemeFollowsTheBackground(t *testing.T) {
	h := newBusyFixture(t)
	plainScreen := h.openDashboard(80, 24).screen()
	frames := map[string]bool{}
	for _, background := range []color.Color{color.Black, color.White} {
		for _, profile := range []colorprofile.Profile{colorprofile.ASCII, colorprofile.ANSI, colorprofile.TrueColor} {
			s := h.openDashboard(80, 24)
			s.send(tea.BackgroundColorMsg{Color: background})
			s.send(tea.ColorProfileMsg{Profile: profile})
			frames[s.View().Content] = true
			if hasTrueColor := strings.Contains(s.View().Content, "38;2;"); hasTrueColor != (profile == colorprofile.TrueColor) || s.screen() != plainScreen {
				t.Errorf("profile %v: true color %v, screen:\n%s", profile, hasTrueColor, s.screen())
			}
		}
	}
	if len(frames) != 3 {
		t.Errorf("got %d distinct frames, expected 3: terminal palette, dark and light", len(frames))
	}
}

// clusterStore is a fake shared store with two nodes.
type clusterStore struct {
	store.Store
	sharedStub
}

type sharedStub struct{ store.Shared }

func (clusterStore) Nodes(context.Context) ([]job.Node, error) {
	return []job.Node{{Name: "east", Alive: true}, {Name: "west", Alive: true}}, nil
}

func TestWorkersAreGroupedByNode(t *testing.T) {
	h := newFixture(t)
	for i, node := range []string{"west", "east", "west", "east"} {
		name := fmt.Sprint("job-", i)
		h.addJob(name, "every=1h")
		h.recordRun(name, fmt.Sprint("default-", 1+i/2), job.Running, -20, -20, 0, func(run *job.Run) { run.Node = node })
	}
	h.Store, h.Runner = clusterStore{Store: h.Store}, nil
	s := h.openDashboard(80, 24)
	s.assertGolden("cluster-overview-80x24")
	s.press("2").assertGolden("cluster-workers-80x24")
	h.openDashboard(80, 20).assertContains("and 2 more")
}
