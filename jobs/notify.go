package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hibiken/asynq"

	"github.com/oar-relay/oar/internal/notify"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	// prefixNotify and a channel's name make both a task type and a queue.
	prefixNotify = "notify:"
	// sendsAtOnce is for each channel.
	sendsAtOnce = 16
	// The wait before another try doubles from the first to the last, unless the receiver asks for more.
	firstResend, lastResend = 10 * time.Second, time.Hour
	// maxResends is out of the way: the channel's patience ends first.
	maxResends = 200
	// outboxCheck is how long a notification whose task was lost can be late.
	outboxCheck = time.Minute
)

func notifyQueue(notification turn.Notification) string {
	return prefixNotify + notify.ChannelOf(notification.Recipient)
}

func (d *Dispatcher) notify(ctx context.Context, notification turn.Notification) error {
	queue := notifyQueue(notification)
	return d.enqueue(ctx, queue, notification, asynq.Queue(queue), asynq.TaskID(notification.Key()), asynq.MaxRetry(maxResends))
}

// A Notifier sends what the outbox owes. Each channel has an Asynq server of its own, so that a
// receiver that hangs holds up no turn, no janitor and no other channel.
type Notifier struct {
	Services
	servers []*server
	cancel  context.CancelFunc
	mending sync.WaitGroup
}

// StartNotifier starts sending on the channels whose secrets this process has. The caller must Close it.
func StartNotifier(ctx context.Context, services Services, channels ...notify.Channel) (*Notifier, error) {
	n := &Notifier{Services: services}
	ctx, n.cancel = context.WithCancel(context.WithoutCancel(ctx))
	for _, channel := range channels {
		server, err := startServer(services.Backend, services.Log, serverOptions{
			queues: []string{prefixNotify + channel.Name()}, concurrency: sendsAtOnce, scheduleCheck: firstResend, retryDelay: resendDelay,
			handler: asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error { return n.send(ctx, channel, task) }),
		})
		if err != nil {
			n.Close()
			return nil, fmt.Errorf("cannot start sending notifications: %w", err)
		}
		n.servers = append(n.servers, server)
	}
	n.mending.Go(func() { n.keepMending(ctx) })
	return n, nil
}

// Close stops the notifier. What is not sent stays owed.
func (n *Notifier) Close() {
	n.cancel()
	n.mending.Wait()
	for _, server := range n.servers {
		server.stopTaking()
		server.close()
	}
}

func resendDelay(resent int, err error, _ *asynq.Task) time.Duration {
	asked := notify.RetryAfter(err) + time.Second // Asynq rounds down to the second
	wait := max(min(firstResend<<min(resent, 16), lastResend), asked)
	return wait + rand.N(wait/10) //nolint:gosec // it only spreads the tries
}

func (n *Notifier) send(ctx context.Context, channel notify.Channel, task *asynq.Task) error {
	var notification turn.Notification
	if err := json.Unmarshal(task.Payload(), &notification); err != nil {
		return fmt.Errorf("%w: %w", asynq.SkipRetry, err)
	}
	outbox := n.Store.Outbox()
	if _, owed, err := outbox.Get(ctx, notification.Key()); err != nil || !owed {
		return err
	}
	err := channel.Send(ctx, notification)
	if err == nil {
		return outbox.Delete(context.WithoutCancel(ctx), notification.Key())
	}
	log := n.Log.With("conversation", notification.Conversation, "message", notification.Message, "recipient", notification.Recipient, "error", err)
	if !errors.Is(err, notify.ErrRefused) && n.Store.Now().Sub(notification.At) < channel.Patience() {
		if resent, _ := asynq.GetRetryCount(ctx); resent == 0 {
			log.Warn("cannot send a notification; trying again")
		}
		return err
	}
	if err := outbox.Delete(ctx, notification.Key()); err != nil {
		return err
	}
	log.Warn("gave up on a notification")
	return fmt.Errorf("%w: %w", asynq.SkipRetry, err) // archived, for the monitor
}

func (n *Notifier) keepMending(ctx context.Context) {
	for {
		if err := n.mend(ctx); err != nil && ctx.Err() == nil {
			n.Log.Debug("cannot check the outbox", "error", err) // the janitor reports an outage
		}
		select {
		case <-time.After(outboxCheck):
		case <-ctx.Done():
			return
		}
	}
}

// mend gives a task to each notification that has none: its process died after the commit, or the
// embedded store, which keeps no tasks, was restarted. It drops those whose recipient has left.
func (n *Notifier) mend(ctx context.Context) error {
	owed, err := n.Store.Outbox().All(ctx) // before the recipients: a notification comes after its recipient
	if err != nil || len(owed) == 0 {
		return err
	}
	recipients, err := n.Store.Recipients(ctx)
	for key, notification := range owed {
		if err != nil {
			return err
		}
		if _, listens := recipients[notification.Recipient]; listens {
			err = n.Dispatcher.notify(ctx, notification)
			continue
		}
		err = n.Store.Outbox().Delete(ctx, key)
		_ = n.Dispatcher.inspector.DeleteTask(notifyQueue(notification), key) // only tidies the monitor: the task would do nothing
	}
	return err
}
