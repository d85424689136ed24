package job

import (
	"strings"
	"testing"

	"github.com/sched/sched/internal/codec"
)

func TestResourceOptionsRoundTrip(t *testing.T) {
	for _, tt := range []struct{ name, given, expected string }{
		{"nice", "0", "0"}, {"nice", "-20", "-20"}, {"nice", "+19", "19"}, {"nice", "", ""},
		{"umask", "0", "000"}, {"umask", "0027", "027"}, {"umask", "77", "077"}, {"umask", "0o27", "027"},
		{"ionice", "IDLE", "idle"}, {"ionice", "3", "idle"}, {"ionice", "best-effort", "best-effort"},
		{"ionice", "best-effort:0", "best-effort:0"}, {"ionice", "realtime:7", "realtime:7"},
		{"memory-limit", "512M", "512MiB"}, {"memory-limit", "", ""}, {"cpu-limit", "0.50", "0.5"},
	} {
		spec := NewSpec("a")
		if err := JobOptions.Apply(&spec, []Assignment{{tt.name, tt.given}}, Context{}); err != nil {
			t.Fatal(err)
		}
		data, err := codec.Marshal(&spec)
		if err != nil {
			t.Fatal(err)
		}
		var decoded Spec
		if err := codec.Unmarshal(data, &decoded); err != nil {
			t.Fatal(err)
		}
		option, _ := JobOptions.Find(tt.name)
		if actual := option.Text(&decoded); actual != tt.expected {
			t.Errorf("--%s %s is %q, expected %q", tt.name, tt.given, actual, tt.expected)
		}
	}
}

func TestResourceOptionsRejectBadValues(t *testing.T) {
	for name, values := range map[string][]string{
		"nice": {"20", "-21", "1.5"}, "umask": {"8", "1000", "-1", "u=rwx", "0x12"},
		"ionice": {"fast", "0", "idle:3", "best-effort:8", "realtime:"}, "memory-limit": {"0", "512", "-1M", "much"},
		"cpu-limit": {"0", "0.001", "-1", "NaN", "Inf", "50%"},
	} {
		for _, value := range values {
			err := JobOptions.Apply(new(NewSpec("a")), []Assignment{{name, value}}, Context{})
			if err == nil || !strings.Contains(err.Error(), value) {
				t.Errorf("--%s %s: %v", name, value, err)
			}
		}
	}
}
