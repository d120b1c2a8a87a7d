package notify_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/relaytest"
)

// A receiver stands in for the network, and records every request.
type receiver struct {
	mu       sync.Mutex
	requests []request
	statuses map[string]int // by URL; 200 for any other
	header   http.Header    // of every answer
}

type request struct {
	url    string
	header http.Header
	body   []byte
	at     time.Time
}

// hang is the status of a receiver that never answers.
const hang = -1

func listen(world *relaytest.World) *receiver {
	r := &receiver{statuses: map[string]int{}, header: http.Header{"Location": {"https://elsewhere.test/"}}}
	world.Outbound = r
	return r
}

func (r *receiver) RoundTrip(sent *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(sent.Body)
	r.mu.Lock()
	r.requests = append(r.requests, request{url: sent.URL.String(), header: sent.Header, body: body, at: time.Now()})
	status, set := r.statuses[sent.URL.String()]
	r.mu.Unlock()
	switch {
	case !set:
		status = http.StatusOK
	case status == hang:
		<-sent.Context().Done()
		return nil, sent.Context().Err()
	}
	return &http.Response{StatusCode: status, Header: r.header, Body: http.NoBody}, err
}

func (r *receiver) answer(url string, status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.statuses[url] = status
}

// after lets virtual time pass, and returns the requests since the last call.
func (r *receiver) after(wait time.Duration) []request {
	time.Sleep(wait)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	requests := r.requests
	r.requests = nil
	return requests
}

// settled is long enough for a repeat to show, be it from a resend or a check of the outbox.
const settled = 2 * time.Minute

func urlsOf(requests []request) (urls []string) {
	for _, request := range requests {
		urls = append(urls, request.url)
	}
	slices.Sort(urls)
	return urls
}

func owed(t *testing.T, node *relaytest.Node) int {
	t.Helper()
	outbox, err := node.Store.Outbox().All(t.Context())
	require.NoError(t, err)
	return len(outbox)
}

// everything returns all the hashes in Redis, which include Asynq's tasks and their errors.
func everything(ctx context.Context, world *relaytest.World) (dump string) {
	for _, key := range world.Redis.Keys(ctx, "*").Val() {
		dump += key + "\n"
		for field, value := range world.Redis.HGetAll(ctx, key).Val() {
			dump += field + " " + value + "\n"
		}
	}
	return dump
}
