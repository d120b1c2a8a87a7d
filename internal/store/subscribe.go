package store

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	pingInterval   = 10 * time.Second
	reconnectPause = 250 * time.Millisecond
)

// subscribe passes on a channel's messages until ctx ends. Messages are lost between connections,
// so connected is called on each new one. Neither function may block.
func (s *Store) subscribe(ctx context.Context, channel string, connected func(), received func(payload string)) {
	for {
		subscription := s.redis.Subscribe(ctx, channel)
		stop := context.AfterFunc(ctx, func() { _ = subscription.Close() }) // only that ends a read
		err := receive(ctx, subscription, connected, received)
		stop()
		_ = subscription.Close() // it is broken already
		select {
		case <-ctx.Done():
			return
		case <-time.After(reconnectPause):
			s.log.Debug("subscribing again", "channel", channel, "error", err)
		}
	}
}

func receive(ctx context.Context, subscription *redis.PubSub, connected func(), received func(string)) error {
	for pinged := false; ; {
		message, err := subscription.ReceiveTimeout(ctx, pingInterval)
		if pinged = errors.Is(err, os.ErrDeadlineExceeded) && !pinged; pinged {
			err = subscription.Ping(ctx)
		}
		if err != nil {
			return err
		}
		switch message := message.(type) {
		case *redis.Subscription:
			connected()
		case *redis.Message:
			received(message.Payload)
		}
	}
}
