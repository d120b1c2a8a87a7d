package acp

import (
	"context"
	"encoding/json"

	sdk "github.com/coder/acp-go-sdk"
)

// request implements listener.
func (s *session) request(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if !s.enlist() {
		return nil, sdk.NewRequestCancelled(nil)
	}
	defer s.workers.Done()
	s.stream.Lock()
	answer, who := s.dialect.requests[method], s.asker(params)
	s.stream.Unlock()

	if method == sdk.ClientMethodSessionRequestPermission {
		answer = decoding(requestPermission)
	}
	if answer == nil {
		return nil, sdk.NewMethodNotFound(method)
	}
	result, err := answer(ctx, who, params)
	if err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	return result, nil
}

// A notification is a message that needs no answer.
type notification struct {
	method string
	params json.RawMessage
}

// notification implements listener.
func (s *session) notification(method string, params json.RawMessage) {
	s.locked(func() { s.take(notification{method, params}) })
}

func (s *session) take(n notification) {
	var note struct {
		SessionID string
		Update    update
	}
	switch {
	case s.answerDue:
		s.early = append(s.early, n)
	case n.method != sdk.ClientMethodSessionUpdate && s.dialect.notified != nil:
		s.dialect.notified(s, n.method, n.params)
	case n.method == sdk.ClientMethodSessionUpdate && json.Unmarshal(n.params, &note) == nil:
		s.update(note.SessionID, note.Update)
	}
}

// answered implements listener.
func (s *session) answered(result json.RawMessage, refusal *sdk.RequestError) {
	var end ending
	if refusal != nil {
		end.err = refusal
	} else {
		end.err = json.Unmarshal(result, &end)
	}
	s.locked(func() {
		r := s.awaiting
		if r == nil {
			return
		}
		if ahead := s.running(); ahead != r { // the agent has skipped the end of its own turn
			ahead.finish(nil)
		}
		if end.Usage != nil {
			s.settleUsage(s.meter.tokensSince(*end.Usage))
		}
		r.conclude(end)
		early := s.early
		s.early, s.answerDue = nil, false
		for _, n := range early {
			s.take(n)
		}
	})
}

// skipped implements listener.
func (s *session) skipped() {
	s.locked(func() { s.notice("The agent sent a line that was too long to read. It was skipped.") })
}
