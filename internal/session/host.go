package session

import (
	"context"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// A host is the worker as one agent, and that agent's relay tools, see it.
type host struct{ live *liveAgent }

// largeEvent is the size from which an agent waits for the session to take an event. So what an
// agent has said takes little memory while the store is away, however much it says.
const largeEvent = 64 << 10

func (h host) Emit(event agent.Event) {
	if launching, ok := event.(agent.Launching); ok {
		h.live.send(h.live.waitingFor(launching.WaitsFor))
		return
	}
	if !h.live.send(event) || sizeOf(event) < largeEvent {
		return
	}
	if taken := make(barrier); h.live.send(taken) {
		select {
		case <-taken:
		case <-h.live.ctx.Done():
		}
	}
}

func sizeOf(event agent.Event) int {
	switch event := event.(type) {
	case agent.Text:
		return len(event.Text)
	case agent.Notice:
		return len(event.Text)
	case agent.Thinking:
		return len(event.Text)
	case agent.ToolStarted:
		return len(event.Summary) + len(event.Input)
	case agent.ToolEnded:
		return len(event.Output)
	}
	return 0
}

func (h host) Ask(ctx context.Context, request turn.Request) turn.Answer {
	pending := &ask{request: request, answer: make(chan turn.Answer, 1), withdrawn: ctx.Done()}
	if h.live.send(pending) {
		select {
		case answer := <-pending.answer:
			return answer
		case <-ctx.Done():
			h.live.send(withdrawal{pending})
		case <-h.live.ctx.Done():
		}
	}
	return turn.Answer{Verdict: turn.Withdrawn, Text: "The request was withdrawn."}
}

func (h host) Remember(ctx context.Context, handle string) error {
	h.live.send(storing(true))
	defer h.live.send(storing(false))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.live.ctx, cancel)()
	return h.live.record(ctx, turn.Record{Handle: handle})
}

func (h host) BackgroundTimeout() time.Duration {
	store := h.live.m.Store
	var settings turn.Settings
	if relay, err := persist(h.live.ctx, h.live.log, func() (*turn.Relay, error) { return store.Relay(h.live.ctx) }); err == nil {
		settings = relay.Settings
	}
	_, timeout := settings.Limits(store.Rules())
	return timeout
}

func (h host) Hold() (release func()) { return h.hold("") }

func (h host) Await(conversation string) (release func(), err error) {
	capacity := h.live.m.Capacity
	if !capacity.beginWait(h.live) {
		return nil, turn.Refuse(turn.Conflict, "This worker's other agents are all waiting too, and it has no room for more (OAR_MAX_AGENTS), "+
			"so this wait could never end. End your turn to make room; the other conversation goes on without you.")
	}
	endHold := h.hold(conversation)
	return func() {
		endHold()
		capacity.endWait(h.live)
	}, nil
}

func (h host) hold(awaits string) (release func()) {
	call := &relayCall{awaits: awaits, begun: make(chan struct{})}
	if h.live.send(call) {
		select {
		case <-call.begun:
		case <-h.live.ctx.Done():
			return func() {}
		}
	}
	return func() { h.live.send(call) }
}
