package agenttest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// patience bounds every wait. It is generous because agents start slowly on a busy machine.
const patience = 90 * time.Second

// Refusal is what Deny tells the agent.
const Refusal = "The user refused this."

// A Responder plays the user. ctx ends when the request is withdrawn or the host is closed.
type Responder func(ctx context.Context, request turn.Request) turn.Answer

// Allow allows everything.
func Allow(context.Context, turn.Request) turn.Answer { return turn.Answer{Verdict: turn.Allowed} }

// Deny refuses everything.
func Deny(context.Context, turn.Request) turn.Answer {
	return turn.Answer{Verdict: turn.Denied, Text: Refusal}
}

// Ignore leaves every request open until it is withdrawn.
func Ignore(ctx context.Context, _ turn.Request) turn.Answer {
	<-ctx.Done()
	return turn.Answer{Verdict: turn.Withdrawn, Text: "The request was withdrawn."}
}

// Choose answers every question with the labels, and refuses everything else.
func Choose(labels ...string) Responder {
	return func(ctx context.Context, request turn.Request) turn.Answer {
		if request.Kind != turn.CardQuestion {
			return Deny(ctx, request)
		}
		return turn.Answer{Verdict: turn.Answered, Selections: slices.Repeat([][]string{labels}, len(request.Questions))}
	}
}

// A Host is an agent.Host that records. It allows reading in the workspace, as every mode does,
// and puts every other request to its responder, which is Deny at first.
type Host struct {
	// Patience is how long a wait lasts before it fails the test. Raise it on a virtual clock.
	Patience time.Duration

	t      testing.TB
	open   context.Context
	finish context.CancelFunc

	mu         sync.Mutex
	changed    chan struct{} // closed and replaced by each change
	events     Events
	requests   []turn.Request
	handle     string
	responder  Responder
	background time.Duration
}

// NewHost returns a host that closes when the test ends.
func NewHost(tb testing.TB) *Host {
	tb.Helper()
	h := &Host{Patience: patience, t: tb, changed: make(chan struct{}), responder: Deny}
	h.open, h.finish = context.WithCancel(tb.Context())
	return h
}

// Close withdraws the open requests, as a worker does before it closes an agent.
func (h *Host) Close() { h.finish() }

func (h *Host) change(apply func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	apply()
	close(h.changed)
	h.changed = make(chan struct{})
}

func locked[T any](h *Host, field *T) T {
	h.mu.Lock()
	defer h.mu.Unlock()
	return *field
}

// Emit implements agent.Host.
func (h *Host) Emit(event agent.Event) { h.change(func() { h.events = append(h.events, event) }) }

// Ask implements agent.Host.
func (h *Host) Ask(ctx context.Context, request turn.Request) turn.Answer {
	if request.Permission != nil && request.Permission.Effect == turn.EffectRead {
		return Allow(ctx, request)
	}
	respond := locked(h, &h.responder)
	h.change(func() { h.requests = append(h.requests, request) })
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	defer context.AfterFunc(h.open, withdraw)()
	return respond(ctx, request)
}

// Remember implements agent.Host.
func (h *Host) Remember(_ context.Context, handle string) error {
	h.change(func() { h.handle = handle })
	return nil
}

// BackgroundTimeout implements agent.Host.
func (h *Host) BackgroundTimeout() time.Duration { return locked(h, &h.background) }

// SetBackgroundTimeout changes the setting, which is 0 at first.
func (h *Host) SetBackgroundTimeout(timeout time.Duration) {
	h.change(func() { h.background = timeout })
}

// Respond sets who answers from now on.
func (h *Host) Respond(responder Responder) { h.change(func() { h.responder = responder }) }

// Events lists what was emitted so far.
func (h *Host) Events() Events { return slices.Clone(locked(h, &h.events)) }

// Requests lists what was put to the responder so far.
func (h *Host) Requests() []turn.Request { return slices.Clone(locked(h, &h.requests)) }

// Handle is what was remembered last.
func (h *Host) Handle() string { return locked(h, &h.handle) }

// Until waits until a condition on the host holds, and fails the test if it never does.
func (h *Host) Until(what string, holds func() bool) {
	h.t.Helper()
	deadline := time.After(h.Patience)
	for {
		changed := locked(h, &h.changed)
		if holds() {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			h.t.Fatalf("waited in vain for %s, after these events:%v", what, h.Events())
		}
	}
}

// Await returns the first event of its type that matches. A nil match takes any.
func Await[E agent.Event](h *Host, match func(E) bool) (found E) {
	h.t.Helper()
	h.Until(strings.TrimSpace(Events{found}.String()), func() bool {
		for _, found = range All[E](h.Events()) {
			if match == nil || match(found) {
				return true
			}
		}
		return false
	})
	return found
}

// AwaitText waits until the replies so far contain the text.
func (h *Host) AwaitText(text string) {
	h.t.Helper()
	h.Until("the text "+text, func() bool { return strings.Contains(h.Events().Text(), text) })
}

// AwaitRequest returns the first request that was put to the responder.
func (h *Host) AwaitRequest() turn.Request {
	h.t.Helper()
	h.Until("a request", func() bool { return len(h.Requests()) > 0 })
	return h.Requests()[0]
}

// An Outcome is a finished turn, with the events since the turn before it ended.
type Outcome struct {
	agent.Ended
	Events Events
	Usage  turn.Usage
}

// Text is the turn's reply.
func (o Outcome) Text() string { return o.Events.Text() }

// AwaitEnd waits for the named turn to end. It fails the test if the agent dies first.
func (h *Host) AwaitEnd(turnID string) (outcome Outcome) {
	h.t.Helper()
	h.Until("the end of turn "+turnID, func() bool {
		h.t.Helper()
		events, start := h.Events(), 0
		for i, event := range events {
			switch e := event.(type) {
			case agent.Died:
				h.t.Fatalf("the agent died during turn %s:%v", turnID, events)
			case agent.Ended:
				if e.TurnID == turnID {
					outcome = Outcome{Ended: e, Events: events[start:i], Usage: events[start:i].Usage()}
					return true
				}
				start = i + 1
			}
		}
		return false
	})
	return outcome
}
