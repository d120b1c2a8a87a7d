// Package relaytest starts relays for tests: in the process on a virtual clock, or as the built
// binary, on the embedded store or on a real redis-server.
package relaytest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/functions"
	"github.com/oar-relay/oar/internal/harness/process"
	"github.com/oar-relay/oar/internal/turn"
)

// Token is the access token of every relay that this package starts.
const Token = "token-for-tests-only"

// Patience is how long a test waits on the real clock before it fails.
const Patience = 90 * time.Second

// JSON is a request's body.
type JSON = map[string]any

// A Client calls one relay's API and fails the test on anything unexpected.
type Client struct {
	URL  string
	HTTP *http.Client
	tb   testing.TB
	// patience is longer on a virtual clock, where a wait may take hours.
	patience time.Duration
}

// A Response is an answer of any status.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Detail is the detail of a problem.
func (r Response) Detail() string {
	var problem functions.Problem
	_ = json.Unmarshal(r.Body, &problem) // what is no problem has no detail
	return problem.Detail
}

func (c *Client) open(method, path string, body any, headers ...string) *http.Response {
	c.tb.Helper()
	var encoded []byte
	switch body := body.(type) {
	case nil:
	case string:
		encoded = []byte(body)
	default:
		var err error
		encoded, err = json.Marshal(body)
		require.NoError(c.tb, err)
	}
	request, err := http.NewRequestWithContext(c.tb.Context(), method, c.URL+path, bytes.NewReader(encoded))
	require.NoError(c.tb, err)
	request.Header.Set("Authorization", "Bearer "+Token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.HTTP.Do(request)
	require.NoError(c.tb, err)
	return response
}

// Do sends a request with the token. A string body goes as it is; headers are names and values.
func (c *Client) Do(method, path string, body any, headers ...string) Response {
	c.tb.Helper()
	response := c.open(method, path, body, headers...)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(c.tb, err)
	return Response{Status: response.StatusCode, Header: response.Header, Body: content}
}

// Call sends a request that must succeed, and decodes the answer.
func Call[T any](c *Client, method, path string, body any, headers ...string) (result T) {
	c.tb.Helper()
	response := c.Do(method, path, body, headers...)
	require.Less(c.tb, response.Status, 300, "%s %s: %s", method, path, response.Body)
	require.NoError(c.tb, json.Unmarshal(response.Body, &result))
	return result
}

// Counts returns the relay's counts.
func (c *Client) Counts() turn.Counts {
	c.tb.Helper()
	return Call[turn.Counts](c, http.MethodGet, "/v1/queue", nil)
}

// Create creates a conversation, with the demo agent unless the options say otherwise.
func (c *Client) Create(options JSON) *Conversation {
	c.tb.Helper()
	body := JSON{"provider": "demo"}
	maps.Copy(body, options)
	return c.Conversation(Call[turn.Conversation](c, http.MethodPost, "/v1/conversations", body).ID)
}

// Conversation returns a conversation that exists, perhaps made through another process.
func (c *Client) Conversation(id string) *Conversation {
	return &Conversation{ID: id, Path: "/v1/conversations/" + id, Client: c}
}

// Eventually waits for something that no event announces.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	require.NoError(tb, process.Await(context.Background(), Patience, what, holds))
}
