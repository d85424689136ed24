package cronexpr

// listMembers lists a bit set in ascending order.
func listMembers(set uint64) []int {
	var list []int
	for ; set != 0; set &= set - 1 {
		list = append(list, lowestBit(set))
	}
	return list
}

// run is a sequence of consecutive values. If it wraps, last is less than first.
type run struct{ first, last, count int }

// groupRuns groups values that follow one another. With a period, the values are a
// cycle, and a run may wrap around its end.
func groupRuns(values []int, period int) []run {
	follows := func(a, b int) bool { return b == a+1 || b == a+1-period }
	var runs []run
	for _, v := range values {
		if n := len(runs) - 1; n >= 0 && follows(runs[n].last, v) {
			runs[n].last = v
			runs[n].count++
		} else {
			runs = append(runs, run{v, v, 1})
		}
	}
	if n := len(runs) - 1; period > 0 && n > 0 && follows(runs[n].last, runs[0].first) {
		runs[n].last = runs[0].last
		runs[n].count += runs[0].count
		runs = runs[1:]
	}
	return runs
}

// formatRanges formats values with name, and joins the ends of three or more consecutive values with dash.
func formatRanges(values []int, name func(int) string, dash string) []string {
	var items []string
	for _, r := range groupRuns(values, 0) {
		switch r.count {
		case 1:
			items = append(items, name(r.first))
		case 2:
			items = append(items, name(r.first), name(r.last))
		default:
			items = append(items, name(r.first)+dash+name(r.last))
		}
	}
	return items
}

// stepOf returns the distance between evenly spaced values, or 0 if they are not
// evenly spaced or there is only one.
func stepOf(values []int) int {
	if len(values) < 2 {
		return 0
	}
	step := values[1] - values[0]
	for i := range values[1:] {
		if values[i+1]-values[i] != step {
			return 0
		}
	}
	return step
}

// cycleStep is like stepOf, but the step must also lead from the last value to
// the first of the next period.
func cycleStep(values []int, period int) int {
	if step := stepOf(values); step*len(values) == period {
		return step
	}
	return 0
}

// listFromMonday lists a set of weekdays with Sunday last.
func listFromMonday(days uint8) []int {
	list := listMembers(uint64(days &^ 1))
	if days&1 != 0 {
		list = append(list, 0)
	}
	return list
}

func (y *yearSet) members() []int {
	var years []int
	for i, word := range y {
		for _, n := range listMembers(word) {
			years = append(years, minYear+64*i+n)
		}
	}
	return years
}
