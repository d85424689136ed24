//go:build linux

package main

import "testing"

func TestRowResults(t *testing.T) {
	for _, tt := range []struct {
		row           row
		ratio, result string
	}{
		{newSpeedupRow("", nanos(10), "", 20, 2), "2.00x better", "met"},
		{newSpeedupRow("", nanos(10), "", 19, 2), "1.90x better", "**missed**"},
		{newSpeedupRow("", nanos(20), "", 10, 1), "2.00x worse", "**missed**"},
		{newSpeedupRow("", nanos(20), "", 10, 0), "2.00x worse", ""},
		{newRatioRow("", size(15), "", 10, 1.5), "1.50x", "met"},
		{newRatioRow("", size(16), "", 10, 1.5), "1.60x", "**missed**"},
		{newLimitRow("", nanos(1), 1), "", "**missed**"},
	} {
		if tt.row.ratio != tt.ratio || tt.row.result() != tt.result {
			t.Errorf("%+v is %q, expected %q and %q", tt.row, tt.row.result(), tt.ratio, tt.result)
		}
	}
}

func TestNumberFormatting(t *testing.T) {
	for got, expected := range map[string]string{
		nanos(999.7).String():                "1.00 µs",
		nanos(12_345_678).String():           "12.3 ms",
		size(300 << 20).String():             "300 MiB",
		median([]nanos{9, 1, 2}).String():    "2.00 ns",
		median([]nanos{9, 1, 2, 4}).String(): "3.00 ns",
		formatCount(1_000_050):               "1,000,050",
	} {
		if got != expected {
			t.Errorf("got %q, expected %q", got, expected)
		}
	}
}
