package cloud

import (
	"context"
	"time"

	"github.com/oar-relay/oar/internal/turn"
)

// answerCalls sees to each call that is due, and withdraws the cards of those that no longer are.
func (a *attempt) answerCalls(ctx context.Context, t *remoteTurn) {
	for id, withdraw := range a.answering {
		if c := t.calls[id]; c == nil || !c.due {
			withdraw()
			delete(a.answering, id)
		}
	}
	for id, open := range t.calls {
		if open.due && a.answering[id] == nil {
			ctx, withdraw := context.WithCancel(ctx)
			a.answering[id] = withdraw
			c := *open
			task := t.taskOf(c)
			a.helpers.Go(func() { a.deliver(ctx, a.answer(ctx, c, task)) })
		}
	}
}

func (a *attempt) answer(ctx context.Context, c call, task string) object {
	switch {
	case !c.custom():
		answer := a.host.Ask(ctx, turn.Request{Kind: turn.CardPermission, Permission: c.permission(), Subagent: task})
		if answer.Verdict != turn.Allowed {
			return c.refusal(answer.Text)
		}
		return toolAllowed(c.ID)
	case c.Name == planTool:
		return a.reviewPlan(ctx, c)
	case a.inherited[c.ID] != nil && c.Name != "ask_user":
		// Running it again could send another conversation the same prompt twice.
		return c.refusal("The relay was cut off, so this call may or may not have been carried out. Check before you repeat it.")
	}
	text, failed := a.relay.call(ctx, c.Name, c.Input)
	return customToolResult(c.ID, text, failed)
}

func (a *attempt) reviewPlan(ctx context.Context, c call) object {
	if !a.planning() {
		return customToolResult(c.ID, "You are not in plan mode. Go ahead.", false)
	}
	answer := a.host.Ask(ctx, turn.Request{Kind: turn.CardPlan, Plan: parseInput(c.Input).Plan})
	if answer.Verdict != turn.Allowed {
		return c.refusal("The plan is not approved, and you are still in plan mode. " + answer.Text)
	}
	a.setMode(turn.ModeAgent)
	return customToolResult(c.ID, "The user approved the plan, and plan mode is over. Carry it out.", false)
}

func (c call) refusal(reason string) object {
	if c.custom() {
		return customToolResult(c.ID, reason, true)
	}
	return toolDenied(c.ID, reason)
}

// deliver sends an answer until the service takes it, or until the events show that it has and ctx
// therefore ends. An answer names its call, so a second copy does nothing.
func (a *attempt) deliver(ctx context.Context, answer object) {
	deadline := time.Now().Add(outageLimit)
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		err := a.api.send(ctx, a.id, answer)
		if err == nil {
			return
		}
		if wait(ctx, pause) && time.Now().After(deadline) {
			a.stop(turn.Faultf(turn.CodeAgentError, "Claude Cloud did not take the answer to a tool call: %v.", err))
		}
	}
}
