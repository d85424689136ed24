package sendmail

import (
	"os"
	"testing"

	"github.com/sched/sched/internal/job"
)

func TestFindPrefersTheJobsPathToOurs(t *testing.T) {
	install := func(mode os.FileMode) string {
		dir := t.TempDir()
		if err := os.WriteFile(dir+"/sendmail", nil, mode); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	ours, theirs, inert := install(0o700), install(0o700), install(0o600)
	t.Setenv("PATH", ours)
	t.Chdir(theirs)
	for _, c := range []struct {
		spec     job.Spec
		expected string
	}{
		{job.Spec{}, ours},
		{job.Spec{Path: theirs}, theirs},
		{job.Spec{Path: ours, Env: map[string]string{"PATH": theirs}}, theirs},
		{job.Spec{Path: inert + ":.:"}, ours},
	} {
		if got, err := Find(&c.spec); err != nil || got != c.expected+"/sendmail" {
			t.Errorf("%q %v: got %s, %v; expected the one in %s", c.spec.Path, c.spec.Env, got, err, c.expected)
		}
	}
}
