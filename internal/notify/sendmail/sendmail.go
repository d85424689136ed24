// Package sendmail locates the sendmail program and formats messages for it.
package sendmail

import (
	"cmp"
	"errors"
	"mime"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/sched/sched/internal/job"
)

// ErrMissing means that mail cannot be sent from this machine.
var ErrMissing = errors.New("there is no sendmail program")

// defaultSearchPath lists the standard sendmail directories, which are often not on a user's PATH.
const defaultSearchPath = "/usr/sbin:/usr/lib:/usr/local/sbin"

// Find returns the first sendmail on the PATH of spec, on this process's PATH, or in defaultSearchPath.
func Find(spec *job.Spec) (string, error) {
	paths := []string{cmp.Or(spec.Env["PATH"], spec.Path), os.Getenv("PATH"), defaultSearchPath}
	for _, dir := range filepath.SplitList(strings.Join(paths, ":")) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if program, err := exec.LookPath(filepath.Join(dir, "sendmail")); err == nil {
			return program, nil
		}
	}
	return "", ErrMissing
}

// Message is a plain text mail.
type Message struct {
	// From may be empty, which leaves the sender to the mail server.
	From    string
	To      []string
	Subject string
	Date    time.Time
	Body    []byte
}

// Check rejects addresses that sendmail could parse as an option or a header.
func (m *Message) Check() error {
	for _, address := range slices.Concat([]string{m.From}, m.To) {
		if strings.HasPrefix(address, "-") || strings.ContainsFunc(address, unicode.IsControl) {
			return errors.New("a mail address starts with - or contains a control character")
		}
	}
	return nil
}

// Args returns sendmail's arguments. With -i a lone dot does not end the message.
func (m *Message) Args() []string {
	args := []string{"-i"}
	if m.From != "" {
		args = append(args, "-f", m.From)
	}
	return append(args, m.To...)
}

// String returns the message as sendmail's standard input.
func (m *Message) String() string {
	var out strings.Builder
	header := func(name, value string) { out.WriteString(name + ": " + value + "\n") }
	if m.From != "" {
		header("From", m.From)
	}
	header("To", strings.Join(m.To, ", "))
	header("Subject", mime.QEncoding.Encode("utf-8", m.Subject))
	header("Date", m.Date.Format(time.RFC1123Z))
	header("MIME-Version", "1.0")
	header("Content-Type", "text/plain; charset=utf-8")
	header("Content-Transfer-Encoding", "8bit")
	header("Auto-Submitted", "auto-generated")
	out.WriteString("\n")
	out.Write(m.Body)
	return out.String()
}
