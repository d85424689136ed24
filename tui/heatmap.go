package tui

import (
	"fmt"
	"slices"
	"time"

	"github.com/sched/sched/internal/present/text"
)

// heatMargin is the width of a heat map's border, row labels and totals.
const heatMargin = 4 + 4 + 6

// heatMapWidth returns the width of the heat maps for screenWidth, or zero if they do not fit.
func heatMapWidth(screenWidth int) int {
	if screenWidth < 70 {
		return 0
	}
	return heatMargin + 24*clamp((screenWidth-50)/26, 1, 4)
}

// shadePalette is ordered from low to high counts. The shades are distinguishable without color.
type shadePalette [4]span

// newShadePalette returns the shades for cellHeight. Single-row cells use partial blocks to keep rows separate.
func newShadePalette(cellHeight int) shadePalette {
	if cellHeight == 1 {
		return shadePalette{focus.span("▁"), focus.span("▃"), accent.span("▅"), accent.span("▇")}
	}
	return shadePalette{accent.span("░"), accent.span("▒"), accent.span("▓"), accent.span("█")}
}

// heatScale maps counts between minCount and maxCount to shades.
type heatScale struct {
	shades             shadePalette
	minCount, maxCount int
}

// newHeatScale returns the scale for counts. counts[0] is the current, partial period and does not affect
// minCount.
func newHeatScale(counts []int, cellHeight int) heatScale {
	h := heatScale{shades: newShadePalette(cellHeight), maxCount: slices.Max(counts)}
	h.minCount = h.maxCount
	for _, count := range counts[1:] {
		if count > 0 {
			h.minCount = min(h.minCount, count)
		}
	}
	return h
}

func (h heatScale) shade(count int) span {
	switch {
	case count <= 0:
		return border.span("·")
	case count <= h.minCount:
		return h.shades[0]
	}
	steps := len(h.shades) - 1
	return h.shades[min(1+(count-h.minCount)*steps/(h.maxCount-h.minCount+1), steps)]
}

func (h heatScale) legend(unit string) line {
	if h.maxCount == 0 {
		return line{muted.span("no fires")}
	}
	l := line{muted.span(formatCount(h.minCount) + " "), h.shades[0]}
	if h.minCount < h.maxCount {
		l = append(append(l, h.shades[1:]...), muted.span(" "+formatCount(h.maxCount)))
	}
	return append(l, muted.span(unit))
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

// formatHour returns the weekday and wall-clock time of an hour index.
func (g *agenda) formatHour(hour int) string {
	return fmt.Sprintf("%s %02d:00", g.dateAt(hour/24).Format("Mon"), hour%24)
}

func (g *agenda) dateAt(day int) time.Time {
	year, month, today := g.state().localTime().Date()
	return time.Date(year, month, today+day, 0, 0, 0, 0, time.UTC)
}

func (g *agenda) drawHeatMaps(a area) {
	cellHeight := clamp((a.h-10)/(agendaDays+slotsPerHour+1), 1, 3)
	week, day := a.splitY(agendaDays*cellHeight + 4)
	if g.fireCounts == nil {
		week.drawPanel(plain.span("Week"))
		day.drawPanel(plain.span("Day"))
		return
	}
	hours := make([]int, agendaDays*24)
	for hour := range hours {
		hours[hour] = sum(g.fireCounts[hour*slotsPerHour:][:slotsPerHour])
	}
	g.drawWeek(week, hours, cellHeight)
	g.drawDay(day, hours, cellHeight)
}

// grid is the cell layout of a heat map, with one column per hour.
type grid struct {
	area
	cellWidth, cellHeight int
}

func newGrid(a area, cellHeight int) grid {
	g := grid{a, max(1, (a.w-heatMargin+4)/24), cellHeight}
	for hour := 0; hour < 24; hour += max(1, 6/g.cellWidth) + boolToInt(g.cellWidth == 4) {
		a.drawText(g.column(hour), 0, muted.spanf("%02d", hour))
	}
	return g
}

func (g grid) column(hour int) int { return 4 + hour*g.cellWidth }

// cell returns the area of one cell, excluding the gap between large cells.
func (g grid) cell(row, hour int) area {
	return g.subarea(g.column(hour), 1+row*g.cellHeight, g.cellWidth-boolToInt(g.cellWidth > 2), g.cellHeight-boolToInt(g.cellHeight > 1))
}

func (g grid) fillCell(row, hour int, s span) {
	cell := g.cell(row, hour)
	if s.style == border {
		cell = cell.center(1, 1)
	}
	cell.fill(s)
}

func (g *agenda) drawWeek(frame area, hours []int, cellHeight int) {
	now, cursor := g.state().localTime().Hour(), g.cursorHour()
	heat := newHeatScale(hours[now:], cellHeight)
	grid := newGrid(frame.drawPanel(plain.span("Week"), heat.legend(" an hour")...), cellHeight)
	for day := range agendaDays {
		name := muted.span(g.dateAt(day).Format("Mon"))
		if day == cursor/24 {
			name.style = accent | bold
		}
		grid.drawText(0, 1+day*cellHeight, name)
		grid.drawTextRight(1+day*cellHeight, muted.span(formatCount(sum(hours[day*24:][:24]))))
	}
	for hour := range hours {
		grid.fillCell(hour/24, hour%24, heat.shade(hours[hour]))
	}
	if cell := grid.cell(cursor/24, cursor%24); cell.h > 1 {
		cell.fill((warn | inverse).span(" "))
		cell.center(1, 1).fill((warn | inverse).span("◆"))
	} else {
		cell.center(1, 1).fill((warn | bold).span("◆"))
	}
	grid.drawText(0, grid.h-1, (warn | bold).span("◆ "), plain.span(g.formatHour(cursor)), muted.span(" · "+text.Plural(hours[cursor], "fire")))
}

func (g *agenda) drawDay(frame area, hours []int, cellHeight int) {
	day := g.cursorHour() / 24
	slots := g.fireCounts[day*24*slotsPerHour:][:24*slotsPerHour]
	heat := newHeatScale(g.fireCounts[g.state().localTime().Hour()*slotsPerHour+g.state().localTime().Minute()*slotsPerHour/60:], cellHeight)
	grid := newGrid(frame.drawPanel(plain.span(g.dateAt(day).Format("Mon Jan 2")), heat.legend(" in 15m")...), cellHeight)
	for quarter := range slotsPerHour {
		grid.drawText(0, 1+quarter*cellHeight, muted.spanf(":%02d", quarter*60/slotsPerHour))
	}
	for slot := range slots {
		grid.fillCell(slot%slotsPerHour, slot/slotsPerHour, heat.shade(slots[slot]))
	}
	y := 1 + slotsPerHour*cellHeight
	grid.drawText(grid.column(g.cursorHour()%24), y, (warn | bold).span("▲"))
	if busiest := slices.Index(hours, slices.Max(hours)); hours[busiest] > 0 && y < grid.h-1 {
		grid.drawText(0, grid.h-1, muted.span("Busiest: "), plain.span(g.formatHour(busiest)), muted.span(" · "+text.Plural(hours[busiest], "fire")))
	}
}
