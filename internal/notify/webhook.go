package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// WebhookOptions configure webhooks.
type WebhookOptions struct {
	Store *store.Store
	// URLs are the operator's, so they may be private. Secret is only needed if there are any.
	URLs      []string
	Secret    string
	PublicURL string
	// Transport is nil for the default.
	Transport http.RoundTripper
}

// Webhooks is the Channel to the operator's URLs, signed as Standard Webhooks specifies.
type Webhooks struct {
	WebhookOptions
	urls   map[string]string // by recipient
	signer *standardwebhooks.Webhook
	client *http.Client
}

// NewWebhooks returns the channel.
func NewWebhooks(options WebhookOptions) (w *Webhooks, err error) {
	w = &Webhooks{WebhookOptions: options, urls: map[string]string{}, client: newClient(options.Transport)}
	for _, url := range options.URLs {
		w.urls[recipientID(w.Name(), url)] = url
	}
	if len(w.urls) > 0 {
		w.signer, err = standardwebhooks.NewWebhook(options.Secret)
	}
	return w, err
}

// Name implements Channel.
func (*Webhooks) Name() string { return "webhook" }

// Patience implements Channel. It outlasts a weekend.
func (*Webhooks) Patience() time.Duration { return 72 * time.Hour }

// Prepare makes these URLs the only webhook recipients. It stores their ids, never the URLs.
func (w *Webhooks) Prepare(ctx context.Context) error {
	stored, err := w.Store.Recipients(ctx)
	for id := range stored {
		if err == nil && ChannelOf(id) == w.Name() && w.urls[id] == "" {
			err = w.Store.DeleteRecipient(ctx, id)
		}
	}
	for id := range w.urls {
		if _, known := stored[id]; err == nil && !known {
			err = w.Store.PutRecipient(ctx, id, "")
		}
	}
	return err
}

// An event is a webhook's body. It is made from the notification alone, so every try sends the same.
type event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      eventData `json:"data"`
}

type eventData struct {
	ConversationID string    `json:"conversation_id"`
	MessageID      string    `json:"message_id"`
	CardID         string    `json:"card_id,omitempty"`
	Code           turn.Code `json:"code,omitempty"`
	URL            string    `json:"url,omitempty"`
}

// Send implements Channel.
func (w *Webhooks) Send(ctx context.Context, notification turn.Notification) error {
	url := w.urls[notification.Recipient]
	if url == "" {
		return errors.New("this process does not have the receiver in its OAR_WEBHOOK_URLS")
	}
	data := eventData{ConversationID: notification.Conversation, MessageID: notification.Message, CardID: notification.Card, Code: notification.Code}
	if w.PublicURL != "" {
		data.URL = w.PublicURL + pathOf(notification.Conversation)
	}
	body, err := json.Marshal(event{Type: "message." + string(notification.State), Timestamp: notification.At, Data: data})
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := w.signer.Sign(notification.ID, now, body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("%w: the URL is not valid", ErrRefused)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, notification.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	status, err := statusOf(w.client.Do(request))
	if status == http.StatusGone {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err
}
