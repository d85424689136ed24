package postgres

import (
	"context"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sched/sched/internal/codec"
	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/store"
	"github.com/sched/sched/store/internal/watch"
)

const (
	// serialCheckInterval is how often the listener checks for missed notifications.
	serialCheckInterval = time.Second
	reconnectDelay      = 200 * time.Millisecond
)

// subscriber relays the server's notifications to the watchers. It connects at the first Watch or WatchNodes.
type subscriber struct {
	senderID    uint64
	commitCount atomic.Uint64
	// lastInDoubt is the number of this store's last commit with an unknown outcome.
	lastInDoubt atomic.Uint64

	watchers, nodeWatchers watch.List

	startOnce sync.Once
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// Watch implements store.Store.
func (s *Store) Watch(notify func(store.ChangeNotification)) (stop func()) {
	s.startListener()
	return s.subscriber.watchers.Add(notify)
}

// WatchNodes implements store.Shared.
func (s *Store) WatchNodes(notify func()) (stop func()) {
	s.startListener()
	return s.subscriber.nodeWatchers.Add(func(store.ChangeNotification) { notify() })
}

// startListener starts the listener once, and waits for its first connection attempt.
func (s *Store) startListener() {
	sub := &s.subscriber
	sub.startOnce.Do(func() {
		var ctx context.Context
		ctx, sub.stop = context.WithCancel(context.Background())
		config := s.pool.Config().ConnConfig
		l, err := connectListener(ctx, config)
		sub.running.Go(func() {
			for {
				if err == nil {
					l.relay(ctx, sub)
				}
				select {
				case <-ctx.Done():
					return
				case <-time.After(reconnectDelay):
				}
				if l, err = connectListener(ctx, config); err == nil {
					sub.notifyLost()
				}
			}
		})
	})
}

func (sub *subscriber) close() {
	sub.startOnce.Do(func() { sub.stop = func() {} })
	sub.stop()
	sub.running.Wait()
}

func (sub *subscriber) notifyLost() {
	sub.watchers.Notify(store.ChangeNotification{Lost: true})
	sub.nodeWatchers.Notify(store.ChangeNotification{})
}

// markInDoubt notifies the watchers of a commit with an unknown outcome. If the server applies it later, the
// server's notification is relayed too.
func (sub *subscriber) markInDoubt(commit uint64, notification store.ChangeNotification) {
	for old := sub.lastInDoubt.Load(); old < commit && !sub.lastInDoubt.CompareAndSwap(old, commit); {
		old = sub.lastInDoubt.Load()
	}
	notification.Origin = ""
	sub.watchers.Notify(notification)
}

// listener is a connection that has executed LISTEN.
type listener struct {
	conn *pgx.Conn
	// lastSerial is the serial number of the last notification received or reported as lost. expectedSerial is the
	// server's serial number at the last readSerial.
	lastSerial, expectedSerial int64
}

func connectListener(ctx context.Context, config *pgx.ConnConfig) (*listener, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	l := &listener{conn: conn}
	if _, err = conn.Exec(ctx, `listen sched_commits; listen sched_nodes`); err == nil {
		err = l.readSerial(ctx)
	}
	if err != nil {
		conn.Close(ctx)
		return nil, err
	}
	l.lastSerial = l.expectedSerial
	return l, nil
}

func (l *listener) readSerial(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return l.conn.QueryRow(ctx, `select serial from sched.tally`).Scan(&l.expectedSerial)
}

// relay delivers notifications until the connection fails.
func (l *listener) relay(ctx context.Context, sub *subscriber) {
	defer l.conn.Close(ctx)
	for ctx.Err() == nil {
		intervalCtx, cancel := context.WithTimeout(ctx, serialCheckInterval)
		idle := true
		for {
			n, err := l.conn.WaitForNotification(intervalCtx)
			if err != nil {
				break
			}
			idle = idle && n.Channel != "sched_commits"
			l.deliver(n, sub)
		}
		cancel()
		if idle && l.lastSerial < l.expectedSerial {
			l.lastSerial = l.expectedSerial
			sub.notifyLost()
		}
		if l.readSerial(ctx) != nil {
			return
		}
	}
}

func (l *listener) deliver(n *pgconn.Notification, sub *subscriber) {
	if n.Channel != "sched_commits" {
		sub.nodeWatchers.Notify(store.ChangeNotification{})
		return
	}
	serial, m, err := decodeMessage(n.Payload)
	if err != nil || serial > l.lastSerial+1 {
		sub.notifyLost()
	}
	l.lastSerial = max(l.lastSerial, serial)
	if m.Sender == sub.senderID {
		if m.Commit > sub.lastInDoubt.Load() {
			return // Commit notifies the watchers
		}
		m.Origin = ""
	}
	if err == nil {
		sub.watchers.Notify(store.ChangeNotification{Origin: m.Origin, Jobs: m.Jobs, Catalog: m.Catalog})
	}
}

// jobsPerMessage keeps a message within NOTIFY's 8000 bytes.
const jobsPerMessage = 500

// message is the NOTIFY payload for a notification, or for a part of one.
type message struct {
	_ struct{} `cbor:",toarray"`
	// Sender identifies the Store that committed, and Commit is its commit number.
	Sender, Commit uint64
	Origin         string
	Jobs           []job.ID
	Catalog        bool
}

func encodeNotification(sender, commit uint64, notification store.ChangeNotification) (payloads []string, err error) {
	parts := slices.Collect(slices.Chunk(notification.Jobs, jobsPerMessage))
	if len(parts) == 0 {
		parts = append(parts, nil)
	}
	for i, jobs := range parts {
		encoded, err := codec.Marshal(&message{Sender: sender, Commit: commit, Origin: notification.Origin, Jobs: jobs, Catalog: notification.Catalog && i == 0})
		if err != nil {
			return nil, err
		}
		payloads = append(payloads, base64.StdEncoding.EncodeToString(encoded))
	}
	return payloads, nil
}

// decodeMessage parses payload: a serial number, a space and a base64-encoded message.
func decodeMessage(payload string) (serial int64, m message, err error) {
	number, text, _ := strings.Cut(payload, " ")
	if serial, err = strconv.ParseInt(number, 10, 64); err != nil {
		return 0, m, err
	}
	encoded, err := base64.StdEncoding.DecodeString(text)
	if err == nil {
		err = codec.Unmarshal(encoded, &m)
	}
	return serial, m, err
}
