package notify

import (
	"io"
	"mime"
	"net/mail"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sched/sched/internal/job"
)

// installSendmailStub writes a sendmail stub, and returns a function that adds it to a spec's PATH.
func installSendmailStub(t *testing.T, body string) func(*job.Spec) {
	bin := t.TempDir()
	if err := os.WriteFile(bin+"/sendmail", []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return func(s *job.Spec) { s.Path, s.MailTo = bin, "ops@example.com, root" }
}

func TestOutputIsMailedAndNeverBecomesAHeader(t *testing.T) {
	h := newHost(t)
	output := "Bcc: thief@example.com\n.\n" + strings.Repeat("more than a pipe holds\n", 10_000)
	event := newRunEvent(1, job.OK, output, installSendmailStub(t, `echo "$@" >args; cat >mail`))
	event.Spec.Name, event.Spec.Command.Line = "备份", "echo\nBcc: thief@example.com"
	event.Spec.Env = map[string]string{"MAILFROM": "cron@example.com"}
	h.HandleEvent(event)
	h.waitForAlerts()

	h.expectFile("args", "-i -f cron@example.com ops@example.com root\n")
	message, err := mail.ReadMessage(strings.NewReader(h.readFile("mail")))
	if err != nil {
		t.Fatal(err)
	}
	subject, _ := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	if subject != "sched <me@"+hostname()+"> 备份: ok" || message.Header.Get("To") != "ops@example.com, root" || message.Header.Get("Bcc") != "" {
		t.Errorf("subject %q in %v", subject, message.Header)
	}
	if body, _ := io.ReadAll(message.Body); string(body) != output {
		t.Errorf("the body has %d bytes, expected %d", len(body), len(output))
	}
}

func TestEmptyOutputIsNotMailed(t *testing.T) {
	h, configure := newHost(t), installSendmailStub(t, "tail -n 1 >>log")
	h.HandleEvent(newRunEvent(1, job.OK, "", configure))
	h.HandleEvent(newRunEvent(1, job.Failed, "", configure))
	h.HandleEvent(newRunEvent(1, job.Failed, "backup: not found\n", configure))
	h.waitForAlerts()
	h.expectFile("log", "backup: not found\n")
}

func TestFailedMailIsRecorded(t *testing.T) {
	h := newHost(t)
	h.HandleEvent(newRunEvent(1, job.OK, "hi", installSendmailStub(t, "echo the queue is full; exit 75")))
	h.expectEvent("mail for run 7 failed: exit code 75: the queue is full")

	event := newRunEvent(1, job.OK, "hi", installSendmailStub(t, ""))
	event.Spec.Env = map[string]string{"MAILFROM": "me\nBcc: thief@example.com"}
	h.HandleEvent(event)
	h.expectEvent("contains a control character")

	h = newHost(t, func(l *Limits) { l.Process = 50 * time.Millisecond })
	h.HandleEvent(newRunEvent(1, job.OK, "hi", installSendmailStub(t, "sleep 300")))
	h.expectEvent("mail for run 7 failed: timed out")
}
