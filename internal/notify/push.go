package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
	"unicode"

	"code.dny.dev/ssrf"
	webpush "github.com/SherClockHolmes/webpush-go"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// PushOptions configure Web Push.
type PushOptions struct {
	Store *store.Store
	// Token is the relay's. All keys come from it, so that none has to be stored.
	Token     string
	PublicURL string
	// SignedIn reports whether a subscription's session is still open.
	SignedIn func(ctx context.Context, session string) (bool, error)
	// Transport is nil for the public internet.
	Transport http.RoundTripper
}

// Push is the Channel to browsers.
type Push struct {
	PushOptions
	identity *ecdh.PrivateKey
	// vault seals subscriptions, since whoever knows an endpoint and its keys is half way to the device.
	vault  cipher.AEAD
	client *tokenReuser
}

// publicOnly refuses loopback, private and all other special addresses: a client chooses the endpoint.
var publicOnly = ssrf.New(ssrf.WithAnyPort())

// NewPush returns the channel. The same token gives the same keys in every process.
func NewPush(options PushOptions) (*Push, error) {
	if options.Transport == nil { // with no proxy, which would dial in our place
		options.Transport = &http.Transport{DialContext: (&net.Dialer{Control: publicOnly.Safe}).DialContext, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
	}
	scalar := derive(options.Token, "oar push identity")
	scalar[0] >>= 1 // keeps it below the curve's order
	identity, err := ecdh.P256().NewPrivateKey(scalar)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derive(options.Token, "oar push subscriptions"))
	if err != nil {
		return nil, err
	}
	vault, err := cipher.NewGCMWithRandomNonce(block)
	return &Push{PushOptions: options, identity: identity, vault: vault, client: newTokenReuser(newClient(options.Transport))}, err
}

// PublicKey is the applicationServerKey that a browser subscribes with.
func (p *Push) PublicKey() string {
	return base64.RawURLEncoding.EncodeToString(p.identity.PublicKey().Bytes())
}

// Name implements Channel.
func (*Push) Name() string { return "push" }

// Patience implements Channel. A push service keeps a message for an offline device as long again.
func (*Push) Patience() time.Duration { return 8 * time.Hour }

// Send implements Channel.
func (p *Push) Send(ctx context.Context, notification turn.Notification) error {
	id := notification.Recipient
	recipients, err := p.Store.Recipients(ctx)
	if err != nil || recipients[id] == "" {
		return err
	}
	subscription, err := p.open(ctx, id, recipients[id])
	if errors.Is(err, errSignedOut) {
		return p.Store.DeleteRecipient(ctx, id)
	} else if err != nil {
		return err
	}
	payload, err := p.compose(ctx, notification)
	if err != nil || payload == nil {
		return err
	}
	status, err := statusOf(webpush.SendNotificationWithContext(ctx, payload,
		&webpush.Subscription{Endpoint: subscription.Endpoint, Keys: webpush.Keys{Auth: subscription.Auth, P256dh: subscription.P256dh}},
		&webpush.Options{
			HTTPClient: p.client, RecordSize: pushBytes,
			Subscriber: p.contact(), TTL: int(p.Patience().Seconds()), Urgency: webpush.UrgencyHigh,
			VAPIDPublicKey: p.PublicKey(), VAPIDPrivateKey: base64.RawURLEncoding.EncodeToString(p.identity.Bytes()),
		}))
	switch {
	case status == http.StatusNotFound || status == http.StatusGone:
		return p.Store.DeleteRecipient(ctx, id)
	case errors.Is(err, ssrf.ErrProhibitedIP), status >= 300 && status < 500 && status != http.StatusTooManyRequests:
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err
}

// contact is whom a push service may turn to. Some refuse a sender that names nobody.
func (p *Push) contact() string {
	if strings.HasPrefix(p.PublicURL, "https:") {
		return p.PublicURL
	}
	return "oar@example.com"
}

// An alert is what the service worker shows.
type alert struct {
	Title string `json:"title"`
	Body  string `json:"body"`
	URL   string `json:"url"`
	// Tag makes a repeat replace the first.
	Tag string `json:"tag"`
}

const (
	// pushBytes is what every push is padded to. The standard's 4,096 are too many for Firefox on
	// Android: Mozilla passes a push on in base64, within a message of that size.
	pushBytes = 2048
	// These fit even if JSON doubles them.
	maxTitleBytes, maxBodyBytes = 120, 400
)

// excerpt replaces control characters, which show as nothing and take six bytes in JSON.
func excerpt(text string, limit int) string {
	return turn.Clip(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, text), limit)
}

// compose returns nil if the news is out of date: its card was closed, or its conversation deleted.
func (p *Push) compose(ctx context.Context, notification turn.Notification) ([]byte, error) {
	var message *turn.Message
	state, err := p.Store.State(ctx, notification.Conversation)
	if err == nil {
		message, _, err = p.Store.Message(ctx, notification.Conversation, notification.Message)
	}
	if _, gone := errors.AsType[*turn.Refusal](err); gone {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	body := summary(notification, message)
	if body == "" {
		return nil, nil
	}
	var payload bytes.Buffer
	encoder := json.NewEncoder(&payload)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(alert{
		Title: excerpt(cmp.Or(state.Title, "OAR"), maxTitleBytes), Body: excerpt(body, maxBodyBytes),
		URL: pathOf(state.ID), Tag: notification.ID,
	})
	return payload.Bytes(), err
}

func summary(notification turn.Notification, message *turn.Message) string {
	switch {
	case notification.State == turn.Done:
		return cmp.Or(strings.TrimSpace(message.Reply), "Done.")
	case notification.State == turn.Failed && message.Failure != nil:
		return "Failed: " + message.Failure.Note
	}
	for _, card := range message.Cards {
		switch {
		case card.ID != notification.Card || card.Answer != nil:
		case card.Permission != nil:
			return "Needs your permission: " + cmp.Or(card.Permission.Command, strings.TrimSpace(card.Permission.Tool+" "+strings.Join(card.Permission.Paths, ", ")))
		case len(card.Questions) > 0:
			return "Needs your answer: " + card.Questions[0].Text
		default:
			return "Needs your approval of a plan."
		}
	}
	return ""
}
