package acp

import (
	"context"
	"encoding/json"

	"github.com/oar-relay/oar/internal/turn"
)

// backgroundWork stands for a subagent's task where an agent does not say who asks.
const backgroundWork = "Background work"

var tooLate = turn.Answer{Verdict: turn.Withdrawn, Text: "The turn is over."}

// An asker is whoever makes a request: the agent in a turn, or work in the background.
type asker struct {
	*session
	// ctx ends once no answer is wanted.
	ctx context.Context
	// run is set if the agent itself asks, and sub if one of its subagents does.
	run *run
	sub *subagent
	// task is empty for the agent itself.
	task string
}

// asker finds out who made a request.
func (s *session) asker(params json.RawMessage) asker {
	var from struct {
		SessionID string
		ToolCall  struct{ ToolCallID string }
	}
	_ = json.Unmarshal(params, &from) // the handler refuses what it cannot read
	sub := s.subagentIn(from.SessionID)
	if c := s.calls[from.ToolCall.ToolCallID]; c != nil && sub == nil {
		sub = c.subagent
	}
	switch r := s.running(); {
	case sub != nil && s.launched:
		return asker{session: s, ctx: sub.ctx, sub: sub, task: sub.task}
	case r != nil:
		return asker{session: s, ctx: r.ctx, run: r}
	case s.last != nil && s.last.completed() && !s.dialect.marksTurns:
		return asker{session: s, ctx: s.life, task: backgroundWork}
	}
	over, end := context.WithCancel(s.life)
	end()
	return asker{session: s, ctx: over}
}

// ask puts a request to the host, and withdraws it if the agent does or the asker is stopped.
func (a asker) ask(ctx context.Context, request turn.Request) turn.Answer {
	if a.ctx.Err() != nil {
		return tooLate
	}
	if request.Kind == turn.CardQuestion && len(request.Questions) == 0 {
		return turn.Answer{Verdict: turn.Unanswered, Text: "The request held no question."}
	}
	open, withdraw := context.WithCancel(ctx)
	defer withdraw()
	defer context.AfterFunc(a.ctx, withdraw)()
	request.Subagent = a.task
	during := a.running()
	answer := a.host.Ask(open, request)
	switch {
	case answer.Verdict == turn.Withdrawn && ctx.Err() == nil && during != nil && during.completed():
		if a.run != nil { // the agent finished without the answer, so it was not the one that asked
			a = asker{session: a.session, ctx: a.life, task: backgroundWork}
		}
		return a.ask(ctx, request) // the request outlasts the turn
	case answer.Verdict == turn.Allowed && request.Kind == turn.CardPlan:
		a.planApproved()
	}
	return answer
}

// setSequel has the agent told more if it stops without another word.
func (a asker) setSequel(text string) {
	if a.run != nil {
		a.locked(func() { a.run.sequel = text })
	}
}
