package functions

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/notify"
	"github.com/oar-relay/oar/internal/store"
)

// PushKey is what a browser needs to subscribe.
type PushKey struct {
	PublicKey string `json:"public_key" doc:"The applicationServerKey, in base64url. It changes with the relay's token." example:"BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4"`
}

// A PushSubscription is what the browser's PushSubscription.toJSON returns.
type PushSubscription struct {
	Endpoint       string               `json:"endpoint" maxLength:"4096" doc:"An https URL on the public internet." example:"https://push.example.com/send/f1LsxkKphfQ"`
	ExpirationTime *float64             `json:"expirationTime,omitempty" nullable:"true" doc:"Ignored: the push service says when a subscription has ended."`
	Keys           PushSubscriptionKeys `json:"keys"`
}

// PushSubscriptionKeys are the browser's, in base64url.
type PushSubscriptionKeys struct {
	P256dh string `json:"p256dh" maxLength:"100" example:"BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4"`
	Auth   string `json:"auth" maxLength:"100" example:"BTBZMqHH6r4Tts7J_aSIgg"`
}

type subscribeInput struct {
	Authorization string `header:"Authorization" hidden:"true"`
	Cookie        string `cookie:"oar_session" hidden:"true"`
	Body          PushSubscription
}

type unsubscribeInput struct {
	Endpoint string `query:"endpoint" required:"true" maxLength:"4096" doc:"The subscription's endpoint." example:"https://push.example.com/send/f1LsxkKphfQ"`
}

// SignedIn returns a check of a subscription's session, which also works in a process with no API.
func SignedIn(s *store.Store) func(ctx context.Context, session string) (bool, error) {
	sessions := newGuard(Options{Store: s}).sessions
	return func(ctx context.Context, session string) (bool, error) {
		expiry, _, err := sessions.Get(ctx, session)
		return time.Now().Before(expiry), err
	}
}

func (a *API) addPush() {
	handle(a, operation{
		id: "getPushKey", route: "GET /v1/push", tag: "Push", summary: "Get the key for Web Push",
		description: "A browser whose subscription was made with another key has to subscribe again.",
	}, func(context.Context, *struct{}) (*body[PushKey], error) {
		return respond(PushKey{PublicKey: a.Push.PublicKey()}, nil)
	})

	handle(a, operation{
		id: "subscribeToPush", route: "POST /v1/push/subscriptions", tag: "Push", summary: "Subscribe to notifications",
		description: "The browser then gets one push, the JSON `{title, body, url, tag}`, for each finished turn, failed turn and card. " +
			"The subscription ends with the browser's session or a change of the token. Repeating the call is harmless.",
		errors: []int{http.StatusConflict},
	}, func(ctx context.Context, in *subscribeInput) (*struct{}, error) {
		subscription := notify.Subscription{Endpoint: in.Body.Endpoint, P256dh: in.Body.Keys.P256dh, Auth: in.Body.Keys.Auth}
		if !strings.HasPrefix(strings.ToLower(in.Authorization), "bearer") {
			subscription.Session = a.guard.sessionName(in.Cookie)
		}
		return nil, a.Push.Subscribe(ctx, subscription)
	})

	handle(a, operation{
		id: "unsubscribeFromPush", route: "DELETE /v1/push/subscriptions", tag: "Push", summary: "End a subscription",
		description: "An endpoint that is not subscribed is no error.",
	}, func(ctx context.Context, in *unsubscribeInput) (*struct{}, error) {
		return nil, a.Push.Unsubscribe(ctx, in.Endpoint)
	})
}
