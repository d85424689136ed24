// Package proptest runs property tests with a fixed seed, unless -rapid.seed or RAPID_SEED is set.
package proptest

import (
	"flag"

	"pgregory.net/rapid"
)

// Check is rapid.Check with the fixed seed.
var Check = rapid.Check

func init() {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
}
