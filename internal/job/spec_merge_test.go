package job

import (
	"strings"
	"testing"
)

// applyWords returns a copy of spec with the NAME=value words applied. A word -NAME removes a variable.
func applyWords(t *testing.T, spec Spec, words string) *Spec {
	t.Helper()
	spec = spec.Clone()
	for word := range strings.FieldsSeq(words) {
		if variable, found := strings.CutPrefix(word, "-"); found {
			delete(spec.Env, variable)
			continue
		}
		name, value, _ := strings.Cut(word, "=")
		if err := JobOptions.Apply(&spec, []Assignment{{name, value}}, Context{}); err != nil {
			t.Fatal(err)
		}
	}
	return &spec
}

func TestMergeSpecs(t *testing.T) {
	base := applyWords(t, NewSpec("job"), "every=1h command=true env=TOKEN=secret0 env=DEBUG=1 ping=https://a.example/secret0")
	for _, c := range []struct{ edited, current, conflict string }{
		{"retries=3", "timeout=1m", ""},
		{"retries=3", "retries=3", ""},
		{"env=NEW=1", "env=TOKEN=secret1", ""},
		{"-DEBUG", "env=TOKEN=secret1 env=OTHER=1", ""},
		{"env=NEW=1", "-TOKEN -DEBUG", ""},
		{"-DEBUG", "-DEBUG", ""},
		{"retries=3", "cron=@daily", ""},
		{"retries=3", "retries=4 timeout=1m", "retries is now 4"},
		{"env=TOKEN=secret2", "env=TOKEN=secret1", "the variable TOKEN"},
		{"-TOKEN", "env=TOKEN=secret1", "the variable TOKEN"},
		{"env=TOKEN=secret2", "-TOKEN", "the variable TOKEN"},
		{"env=NEW=secret1", "env=NEW=secret2", "the variable NEW"},
		{"ping=https://a.example/secret2", "ping=https://a.example/secret1", "ping was changed"},
		{"cron=@daily", "fixed-delay=1m", "the schedule is now fixed-delay 1m"},
	} {
		edited, current := applyWords(t, *base, c.edited), applyWords(t, *base, c.current)
		merge := MergeSpecs(base, edited, current)
		if err := merge.Err(); c.conflict == "" && err != nil ||
			c.conflict != "" && (err == nil || !strings.Contains(err.Error(), c.conflict) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%+v: got the error %v", c, err)
		}
		// From the updated base, the edit wins its conflicts and nothing else.
		again := MergeSpecs(&merge.Base, edited, current)
		expected := applyWords(t, *current, c.edited)
		if diff := JobOptions.DiffRevealing(expected, &again.Spec, true); again.Err() != nil || len(diff) > 0 {
			t.Errorf("%+v: the second merge gave %v, and differs by %v", c, again.Err(), diff)
		}
	}
}
