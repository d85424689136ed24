package postgres

import (
	"fmt"
	"strings"
	"testing"
)

func TestRedactKeepsHostAndDatabase(t *testing.T) {
	for url, expected := range map[string]string{
		"postgres://u:hunter2@db/sched":                                          "postgres://u@db/sched",
		"postgresql://u:a:b=c&d#e@db:5433":                                       "postgresql://u@db:5433",
		"postgres://u:hunter2@[::1]:5433,db,db2:1/sched?sslmode=require":         "postgres://u@[::1]:5433,db,db2:1/sched?sslmode=require",
		"postgres:///sched?password=hunter2&host=/run/postgresql&sslpassword=hi": "postgres:///sched?host=/run/postgresql",
		"postgres://%2Frun%2Fpostgresql/sched":                                   "postgres://%2Frun%2Fpostgresql/sched",
	} {
		if got := Redact(url); got != expected {
			t.Errorf("Redact(%s) = %s, expected %s", url, got, expected)
		}
	}
}

// Each URL is tested with the correct separators and with each one mistyped.
func TestMistypedURLsShowNoPassword(t *testing.T) {
	const secret = "hunter2"
	checkURL := func(url string) {
		_, err := parseURL(url)
		if redacted := fmt.Sprint(Redact(url), " ", err); strings.Contains(redacted, secret) {
			t.Errorf("%s shows as %s", url, redacted)
		}
	}
	for _, password := range []string{secret, "%" + secret, "a " + secret, "a&" + secret, "a&" + secret + "=1", "a=" + secret, "a#" + secret, "a," + secret, "a:" + secret} {
		for _, separator := range []string{"?", "&", ";", ",", " ", "/", "#", ""} {
			checkURL("postgres://u@db/sched" + separator + "password=" + password)
			checkURL("postgres://u@db:5432" + separator + "password=" + password)
			checkURL("postgres://u@db/sched?sslmode=disable" + separator + "password=" + password)
			checkURL("postgres://u:" + password + separator + "db/sched")
			checkURL("postgres://u:" + password + separator + "x@db/sched?sslmode=wrong")
		}
		for _, key := range []string{"pwd", "pass", "passwd", "Password", "pass%77ord", "sslpassword", "%zz"} {
			checkURL("postgres://u@db/sched?" + key + "=" + password)
		}
		checkURL("postgres://u%3a" + password + "@db/sched")
	}
}

func TestWithPassword(t *testing.T) {
	const password = "a b+c&d=e@f/g?h%"
	for url, expected := range map[string]string{
		"postgres://u@db/sched":                  password,
		"postgres://u@db?sslmode=disable":        password,
		"postgres://u@db/sched?sslmode=disable&": password,
		"postgres://u:own@db/sched":              "own",
		"postgres://u@db/sched?password=own":     "own",
	} {
		t.Setenv("PGPASSWORD", password)
		withPassword := WithPassword(url)
		t.Setenv("PGPASSWORD", "")
		if config, err := parseURL(withPassword); err != nil || config.ConnConfig.Password != expected || Redact(withPassword) != Redact(url) {
			t.Errorf("WithPassword(%s) = %s: %v", url, withPassword, err)
		}
	}
}
