package mockmodel

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// A Reply is what the model answers. It plays in the order of its fields.
type Reply struct {
	// Wait, if set, delays the response's headers until it closes or the request is cancelled.
	Wait   <-chan struct{}
	Header http.Header
	// Status, if set, refuses the request with Body.
	Status int
	Body   string

	// Thinking is the reasoning that comes before the text.
	Thinking string
	// Text is streamed chunk by chunk.
	Text []string
	// Hold, if set, keeps the stream open and silent until it closes or the request is cancelled.
	Hold <-chan struct{}
	// Cut drops the connection at this point.
	Cut bool
	// Rest is more text.
	Rest  []string
	Calls []Call
	// Truncated ends the reply as a model does at its limit of output tokens.
	Truncated bool
	// Usage is DefaultUsage unless set.
	Usage Usage
}

// A Call is a tool call.
type Call struct {
	// ID is made up unless set.
	ID   string
	Name string
	// Input is encoded as JSON.
	Input any
}

// Usage counts the tokens of one request. Input leaves out the cached ones.
type Usage struct{ Input, Output, CacheRead, CacheWrite int64 }

// DefaultUsage is what a reply reports unless it says otherwise.
var DefaultUsage = Usage{Input: 100, Output: 10}

// Forever is a Wait or Hold that lasts until the request is cancelled.
var Forever <-chan struct{} = make(chan struct{})

// Say replies with text.
func Say(chunks ...string) Reply { return Reply{Text: chunks} }

// Use replies with one tool call.
func Use(tool string, input any) Reply { return Do(Call{Name: tool, Input: input}) }

// Do replies with tool calls.
func Do(calls ...Call) Reply { return Reply{Calls: calls} }

// Fail refuses the request, with a body that the clients of both dialects understand.
func Fail(status int, message string) Reply {
	kind := cmp.Or(errorTypes[status], "api_error")
	return Reply{Status: status, Body: encode(object{"type": "error", "error": object{"type": kind, "message": message}})}
}

var errorTypes = map[int]string{
	400: "invalid_request_error",
	401: "authentication_error",
	403: "permission_error",
	404: "not_found_error",
	429: "rate_limit_error",
	529: "overloaded_error",
}

func (r Reply) withDefaults() Reply {
	r.Usage = cmp.Or(r.Usage, DefaultUsage)
	if r.Status != 0 {
		r.Body = cmp.Or(r.Body, Fail(r.Status, http.StatusText(r.Status)).Body)
	}
	r.Calls = slices.Clone(r.Calls)
	for i := range r.Calls {
		call := &r.Calls[i]
		call.ID = cmp.Or(call.ID, newID("toolu"))
		if call.Input == nil {
			call.Input = object{}
		}
	}
	return r
}

func (r Reply) wholeText() string { return strings.Join(slices.Concat(r.Text, r.Rest), "") }
