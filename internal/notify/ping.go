package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/sched/sched/internal/job"
)

// pingSignal is the suffix of a ping URL's path.
type pingSignal string

const (
	pingStart   pingSignal = "start"
	pingFail    pingSignal = "fail"
	pingSuccess pingSignal = ""
)

func (s pingSignal) String() string {
	if s == pingSuccess {
		return "ping"
	}
	return "ping /" + string(s)
}

// selectResultSignal returns the ping that reports the result in event, and whether to send it.
func selectResultSignal(event job.RunEvent) (signal pingSignal, due bool) {
	switch run := event.Run; {
	case event.Alert == job.AlertFailure:
		return pingFail, !event.Superseded
	case !event.Final:
		return "", false
	case run.Status == job.OK:
		// A successful shard must not clear the failure of another.
		return pingSuccess, !run.SiblingFailed
	default:
		return pingFail, run.Failure() || run.Status == job.Killed && run.Started != 0
	}
}

// maxPingAttempts is the maximum number of attempts after transient errors.
const maxPingAttempts = 3

type pinger struct {
	client *http.Client
	retry  time.Duration
}

func newPinger(retry time.Duration) *pinger {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second, MaxIdleConns: 16}
	return &pinger{client: &http.Client{Transport: transport}, retry: retry}
}

// send requests address with signal appended. The URL is a credential, so errors contain only its host.
func (p *pinger) send(ctx context.Context, address string, signal pingSignal) error {
	target, err := url.Parse(address)
	if err != nil {
		return errors.New("the URL is not valid")
	}
	if signal != pingSuccess {
		target = target.JoinPath(string(signal))
	}
	for try := 1; ; try++ {
		retryable, err := p.request(ctx, target)
		if err == nil {
			return nil
		}
		if retryable && try < maxPingAttempts {
			select {
			case <-time.After(p.retry):
				continue
			case <-ctx.Done():
			}
		}
		return fmt.Errorf("%s: %w", target.Host, err)
	}
}

func (p *pinger) request(ctx context.Context, target *url.URL) (retryable bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return false, stripURL(err)
	}
	request.Header.Set("User-Agent", "sched")
	response, err := p.client.Do(request)
	if err != nil {
		return true, stripURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // Draining the body allows connection reuse.
	if code := response.StatusCode; code >= http.StatusMultipleChoices {
		return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests,
			fmt.Errorf("answered %d %s", code, http.StatusText(code))
	}
	return false, nil
}

func stripURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
