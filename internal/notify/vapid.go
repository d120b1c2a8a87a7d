package notify

import (
	"maps"
	"net/http"
	"sync"
	"time"
)

// tokenReuse is half the life that webpush-go gives a VAPID token.
const tokenReuse = 6 * time.Hour

// A tokenReuser sends each push service the same VAPID token for a while. webpush-go signs a new one
// for every push, and Apple asks for at most one an hour.
type tokenReuser struct {
	client *http.Client
	mu     sync.Mutex
	tokens map[string]token // by host, which a token names as its audience
}

type token struct {
	authorization string
	signed        time.Time
}

func newTokenReuser(client *http.Client) *tokenReuser {
	return &tokenReuser{client: client, tokens: map[string]token{}}
}

// Do implements webpush.HTTPClient.
func (r *tokenReuser) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", r.reuse(request.URL.Host, request.Header.Get("Authorization")))
	return r.client.Do(request) //nolint:gosec // the transport dials only public addresses
}

func (r *tokenReuser) reuse(host, fresh string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now().Round(0) // the wall clock, as a token also ages while the machine sleeps
	maps.DeleteFunc(r.tokens, func(_ string, t token) bool { return now.Sub(t.signed).Abs() >= tokenReuse })
	if _, ok := r.tokens[host]; !ok {
		r.tokens[host] = token{authorization: fresh, signed: now}
	}
	return r.tokens[host].authorization
}
