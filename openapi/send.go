package openapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// A Key is an idempotency key. Pass your own to repeat a call safely after a crash.
type Key string

// Create creates a conversation exactly once, however often the request has to be repeated.
func (r *Relay) Create(ctx context.Context, conversation NewConversation, key ...Key) (*Conversation, error) {
	return once(ctx, r, key, func(ctx context.Context, key *string) (*Conversation, error) {
		return r.CreateConversation(ctx, &CreateConversationParams{IdempotencyKey: key}, conversation)
	})
}

// Send sends a message exactly once. Unless it names a delivery it is queued, so that it gets a
// reply of its own.
func (r *Relay) Send(ctx context.Context, conversation string, message NewMessage, key ...Key) (*Message, error) {
	message.Delivery = cmp.Or(message.Delivery, DeliveryQueue)
	return once(ctx, r, key, func(ctx context.Context, key *string) (*Message, error) {
		return r.SendMessage(ctx, conversation, &SendMessageParams{IdempotencyKey: key}, message)
	})
}

// Wait returns the message once it is final or waits for an answer to its card; its State says which.
// For a steered message it returns the one whose turn took it in. It outlasts any outage, so bound it
// with ctx.
func (r *Relay) Wait(ctx context.Context, sent *Message) (*Message, error) {
	for id := sent.ID; ; {
		message, err := retry(ctx, 0, time.Minute, func(ctx context.Context) (*Message, error) {
			return r.GetMessage(ctx, sent.ConversationID, id, &GetMessageParams{Wait: new("30s")})
		})
		switch {
		case err != nil:
			return nil, err
		case message.SteeredInto != "":
			id = message.SteeredInto
		case message.Final() || message.State == MessageStateWaiting:
			return message, nil
		}
	}
}

// Final reports whether the message has reached its last state.
func (m *Message) Final() bool { return !m.FinishedAt.IsZero() }

func once[T any](ctx context.Context, r *Relay, keys []Key, request func(context.Context, *string) (*T, error)) (*T, error) {
	key := cmp.Or(string(cmp.Or(keys...)), rand.Text())
	if !printable(key) {
		return nil, errors.New("the idempotency key must be printable ASCII")
	}
	const timeout = 2 * time.Minute // as long as the relay waits for a body
	return retry(ctx, r.Retries+1, timeout, func(ctx context.Context) (*T, error) { return request(ctx, &key) })
}

// retry makes a request that is safe to repeat until it gets a definite answer. 0 tries is no limit.
func retry[T any](ctx context.Context, tries uint, timeout time.Duration, request func(context.Context) (*T, error)) (*T, error) {
	var last error
	value, err := backoff.Retry(ctx, func() (value *T, _ error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if value, last = request(ctx); transient(last) {
			return nil, last
		}
		return value, nil
	}, backoff.WithBackOff(newBackOff()), backoff.WithMaxTries(tries), backoff.WithMaxElapsedTime(0))
	return value, cmp.Or(err, last)
}

func newBackOff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 250 * time.Millisecond, Multiplier: 2, MaxInterval: 5 * time.Second, RandomizationFactor: 0.2}
}

var transientStatuses = []int64{
	http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// transient reports whether the same request may fare better later.
func transient(err error) bool {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return slices.Contains(transientStatuses, problem.Status)
	}
	_, network := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return network && !untrusted && !errors.Is(err, http.ErrSchemeMismatch)
}
