//go:build linux

// Bench measures the sched binary and other schedulers, interleaved in one run, and prints the medians as Markdown
// tables.
//
//	cd bench && go run . [-quick] [GROUP...]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// group is a set of rows that are measured together.
type group struct {
	name, title string
	measure     func(*harness) ([]row, error)
}

var groups = []group{
	{"expressions", "Expressions", measureExpressions},
	{"sleep", "Lateness after a long sleep", measureSleep},
	{"period", "Lateness on a short period", measurePeriod},
	{"burst", "Many jobs due together", measureBurst},
	{"idle", "An idle runner", measureIdle},
	{"load", "Lateness of one job every 2 s, under load", measureLoad},
	{"commands", "Daily commands", measureCommands},
	{"others", "Every other command", measureOthers},
}

func main() {
	log.SetFlags(0)
	quick := flag.Bool("quick", false, "take fewer samples, on homes a tenth the size")
	flag.Usage = usage
	flag.Parse()
	chosen, err := selectGroups(flag.Args())
	if err != nil {
		log.Print(err)
		usage()
		os.Exit(2)
	}
	if err := run(chosen, *quick); err != nil {
		log.Fatal(err)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "usage: go run . [-quick] [GROUP...]\n\nGroups (all by default):")
	for _, g := range groups {
		fmt.Fprintf(os.Stderr, "  %-12s %s\n", g.name, g.title)
	}
	fmt.Fprintln(os.Stderr)
	flag.PrintDefaults()
}

func selectGroups(names []string) (chosen []group, err error) {
	if len(names) == 0 {
		return groups, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(groups, func(g group) bool { return g.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no group %q", name)
		}
		chosen = append(chosen, groups[i])
	}
	return chosen, nil
}

// run measures the chosen groups. It continues after a group fails, and returns all errors.
func run(chosen []group, quick bool) (failed error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := newHarness(ctx, quick)
	if err != nil {
		return err
	}
	defer l.close()

	fmt.Println(describeMachine())
	for _, g := range chosen {
		startTime := time.Now()
		rows, err := g.measure(l)
		l.runCleanups()
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		printTable(os.Stdout, g.title, rows)
		if err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", g.name, err))
		}
		log.Printf("(%s took %v)", g.name, time.Since(startTime).Round(time.Second))
	}
	return failed
}
