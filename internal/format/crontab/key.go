package crontab

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sched/sched/internal/job"
)

// digestLength is the length of each digest in a Key.
const digestLength = 12

// unknownVariables is the Variables of a key in storage format 1. It contains no field.
const unknownVariables = " "

// Key holds digests of the parts of a line. It is stored with the line's job, to
// recognize the line after an edit and to find the parts that the edit changed.
type Key struct {
	// Text covers the command as written, the input and the user. Context covers the variables and the description.
	Text, Schedule, Context string
	// Command covers the command without its trailing comment, and the input.
	Command string
	// Marker covers the Ansible or Puppet name, or else the trailing comment. It and Description are empty if the line has none.
	Marker, Description string
	// Zone covers the zone for lines without CRON_TZ.
	Zone string
	// Variables is a list of NAME=digest, separated by spaces.
	Variables string
}

// Key returns the key of a line. zone is as for Spec.
func (e *Entry) Key(zone string) Key {
	if e.placeholder {
		return Key{Marker: digestIfSet(e.marker), Zone: digest(zone)}
	}
	code, comment := cutTrailingComment(e.Command)
	variables := slices.Sorted(maps.Keys(e.Env))
	for i, name := range variables {
		variables[i] = name + "=" + digest(e.getVariable(name))
	}
	return Key{
		Text: digest(e.Command, e.Stdin, e.User), Schedule: digest(e.Schedule), Context: digestContext(e.Env, e.Description),
		Command: digest(code, e.Stdin), Marker: digestIfSet(cmp.Or(e.marker, comment)), Description: digestIfSet(e.Description),
		Zone: digest(zone), Variables: strings.Join(variables, " "),
	}
}

// String returns the stored form of k.
func (k Key) String() string {
	return strings.Join([]string{k.Text, k.Schedule, k.Context, k.Command, k.Marker, k.Description, k.Zone, k.Variables}, ",")
}

// ParseKey reads the result of Key.String. It returns the zero Key for other text.
func ParseKey(text string) Key {
	parts := strings.SplitN(text, ",", 8)
	if len(parts) < 8 {
		return Key{}
	}
	return Key{parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], parts[6], parts[7]}
}

// JobKey returns the key of the line that j came from. Storage format 1 has only
// Text, Schedule and Context; the other parts are then derived from the job's spec.
func JobKey(j *job.Job) Key {
	if len(j.Key) != 3*digestLength {
		return ParseKey(j.Key)
	}
	code, comment := cutTrailingComment(j.Spec.Command.String())
	return Key{
		Text: j.Key[:digestLength], Schedule: j.Key[digestLength : 2*digestLength], Context: j.Key[2*digestLength:],
		Command: digest(code, j.Spec.Stdin), Marker: digestIfSet(cmp.Or(findMarker(j.Spec.Description), comment)),
		Description: digestIfSet(j.Spec.Description), Variables: unknownVariables,
	}
}

// IsLegacy reports whether k was read from storage format 1.
func (k Key) IsLegacy() bool { return k.Zone == "" }

func (k Key) variableDigests() map[string]string {
	digests := map[string]string{}
	for variable := range strings.FieldsSeq(k.Variables) {
		name, value, _ := strings.Cut(variable, "=")
		digests[name] = value
	}
	return digests
}

func digestContext(env map[string]string, description string) string {
	return digest(fmt.Sprintf("%q", env), description)
}

func digestIfSet(text string) string {
	if text == "" {
		return ""
	}
	return digest(text)
}

func digest(parts ...string) string {
	var joined []byte
	for _, part := range parts {
		joined = append(append(joined, part...), 0)
	}
	sum := sha256.Sum256(joined)
	return base64.RawURLEncoding.EncodeToString(sum[:digestLength*3/4])
}
