package notify

import (
	"context"
	"crypto/ecdh"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/netip"
	"net/url"
	"strings"

	"github.com/oar-relay/oar/internal/turn"
)

// maxSubscriptions bounds what one commit can owe.
const maxSubscriptions = 50

// A Subscription is one browser's address at its push service.
type Subscription struct {
	Endpoint string `json:"endpoint"`
	P256dh   string `json:"p256dh"`
	Auth     string `json:"auth"`
	// Session names the sign-in that the subscription ends with. It is empty for a client that has the token.
	Session string `json:"session,omitempty"`
}

func (s Subscription) check() error {
	endpoint, err := url.Parse(s.Endpoint)
	if err != nil || endpoint.Scheme != "https" || endpoint.Hostname() == "" || endpoint.User != nil {
		return turn.Refuse(turn.Invalid, "The endpoint must be an https URL without a user name.")
	}
	// Only a courtesy: the check that counts is at each dial, where names have become addresses.
	if ip, err := netip.ParseAddr(endpoint.Hostname()); err == nil && publicOnly.SafeAddr(ip) != nil {
		return turn.Refuse(turn.Invalid, "The endpoint must be on the public internet.")
	}
	if _, err := ecdh.P256().NewPublicKey(decodeKey(s.P256dh)); err != nil {
		return turn.Refuse(turn.Invalid, "keys.p256dh must be an uncompressed P-256 point in base64url.")
	}
	if len(decodeKey(s.Auth)) != 16 {
		return turn.Refuse(turn.Invalid, "keys.auth must be 16 bytes in base64url.")
	}
	return nil
}

func decodeKey(text string) []byte {
	key, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return nil
	}
	return key
}

// Subscribe adds a subscription, or replaces the one with the same endpoint.
func (p *Push) Subscribe(ctx context.Context, subscription Subscription) error {
	if err := subscription.check(); err != nil {
		return err
	}
	id := recipientID(p.Name(), subscription.Endpoint)
	live, err := p.prune(ctx)
	switch old, known := live[id]; {
	case err != nil || old == subscription:
		return err
	case !known && len(live) >= maxSubscriptions:
		return turn.Refuse(turn.Conflict, "%d devices are subscribed already. Turn notifications off on one of them, or sign it out.", len(live))
	}
	plain, _ := json.Marshal(subscription) // strings always encode

	sealed := p.vault.Seal(nil, nil, plain, []byte(id)) //nolint:gosec // the vault draws a nonce of its own
	return p.Store.PutRecipient(ctx, id, base64.StdEncoding.EncodeToString(sealed))
}

// Unsubscribe removes the subscription with an endpoint, if there is one.
func (p *Push) Unsubscribe(ctx context.Context, endpoint string) error {
	return p.Store.DeleteRecipient(ctx, recipientID(p.Name(), endpoint))
}

// Prepare removes the subscriptions that have ended.
func (p *Push) Prepare(ctx context.Context) error {
	_, err := p.prune(ctx)
	return err
}

// prune removes the subscriptions of another token or an ended session, and returns the rest.
func (p *Push) prune(ctx context.Context) (map[string]Subscription, error) {
	recipients, err := p.Store.Recipients(ctx)
	if err != nil {
		return nil, err
	}
	live := map[string]Subscription{}
	for id, sealed := range recipients {
		if ChannelOf(id) != p.Name() {
			continue
		}
		subscription, err := p.open(ctx, id, sealed)
		if err == nil {
			live[id] = subscription
		} else if errors.Is(err, errOtherToken) || errors.Is(err, errSignedOut) {
			err = p.Store.DeleteRecipient(ctx, id)
		}
		if err != nil {
			return nil, err
		}
	}
	return live, nil
}

var (
	errOtherToken = errors.New("the subscription was made under another OAR_TOKEN than this process has")
	errSignedOut  = errors.New("the browser has signed out")
)

func (p *Push) open(ctx context.Context, id, sealed string) (subscription Subscription, err error) {
	box, _ := base64.StdEncoding.DecodeString(sealed) // what is damaged does not open
	plain, err := p.vault.Open(nil, nil, box, []byte(id))
	if err != nil {
		return subscription, errOtherToken
	}
	if err := json.Unmarshal(plain, &subscription); err != nil || subscription.Session == "" {
		return subscription, err
	}
	signedIn, err := p.SignedIn(ctx, subscription.Session)
	if err == nil && !signedIn {
		err = errSignedOut
	}
	return subscription, err
}
