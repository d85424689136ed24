package notify

import (
	"context"
	"fmt"
	"time"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/notify/sendmail"
	"github.com/sched/sched/runner/proc"
)

// mailOutputLimit is the maximum number of output bytes in one mail.
const mailOutputLimit = 4 << 20

func (n *Notifier) sendMail(ctx context.Context, worker string, spec *job.Spec, run *job.Run) error {
	program, err := sendmail.Find(spec)
	if err != nil {
		return err
	}
	message := sendmail.Message{From: spec.Env["MAILFROM"], To: spec.Recipients(), Date: time.Now()}
	if err := message.Check(); err != nil {
		return err
	}
	message.Body = n.readOutputTail(ctx, run, mailOutputLimit)
	return n.runProcess(ctx, spec, run, func(c *proc.Command) {
		message.Subject = fmt.Sprintf("sched <%s@%s> %s: %s", lookupEnv(c.Env, "LOGNAME"), hostname(), spec.Name, run.Status)
		c.Line, c.Args, c.Stdin, c.Worker = "", append([]string{program}, message.Args()...), message.String(), worker
	})
}
