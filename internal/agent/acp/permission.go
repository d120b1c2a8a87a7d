package acp

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/oar-relay/oar/internal/turn"
)

// relayTools are the tools of the relay's own server, which asks for permission itself.
var relayTools = []string{"ask_user", "relay_tool"}

type permissionRequest struct {
	ToolCall callPatch
	Options  []struct {
		OptionID string
		Kind     sdk.PermissionOptionKind
	}
}

// choose answers with the option of a kind, since ids differ between agents. It never picks one
// that lasts, after which the agent would no longer ask.
func (p permissionRequest) choose(kind sdk.PermissionOptionKind) object {
	for _, option := range p.Options {
		if option.Kind == kind {
			return object{"outcome": object{"outcome": "selected", "optionId": option.OptionID}}
		}
	}
	return cancelled()
}

func cancelled() object { return object{"outcome": object{"outcome": "cancelled"}} }

func requestPermission(ctx context.Context, r *run, request permissionRequest) any {
	answer := r.permit(ctx, request.ToolCall)
	switch {
	case r.ctx.Err() != nil:
		return cancelled()
	case answer.Verdict == turn.Allowed:
		return request.choose(sdk.PermissionOptionKindAllowOnce)
	}
	response := request.choose(sdk.PermissionOptionKindRejectOnce)
	if r.dialect.refusal != nil {
		response["_meta"] = r.dialect.refusal(answer.Text)
	}
	// The protocol has no room for a reason, and some agents end their turn at a refusal.
	r.locked(func() { r.sequel = "Your last tool call did not run. " + answer.Text })
	return response
}

// permit decides on a tool call. It asks the host at most once about the same thing.
func (r *run) permit(ctx context.Context, patch callPatch) turn.Answer {
	var (
		c       = &call{}
		request turn.Request
		settled bool
	)
	r.locked(func() {
		c = cmp.Or(r.calls[patch.ToolCallID], c)
		if patch.ToolCallID != "" {
			r.calls[patch.ToolCallID] = c // a request can overtake the call's announcement
		}
		c.apply(patch)
		if c.kind == "switch_mode" && c.argument("plan") != "" {
			request = turn.Request{Kind: turn.CardPlan, Plan: c.argument("plan")}
			return
		}
		permission := c.describe(r.spec.Workspace)
		request = turn.Request{Kind: turn.CardPermission, Permission: &permission}
		settled = r.isForRelay(c) || c.cleared || reflect.DeepEqual(c.allowed, &permission)
	})
	if settled {
		return turn.Answer{Verdict: turn.Allowed}
	}
	answer := r.ask(ctx, request)
	r.locked(func() {
		if c.refused = answer.Verdict != turn.Allowed; !c.refused {
			c.allowed = request.Permission
		}
	})
	return answer
}

func (r *run) isForRelay(c *call) bool {
	if !r.hasRelayTools() || c.kind != "" && c.kind != "other" || c.command() != "" {
		return false
	}
	if r.dialect.relayTool != nil {
		return slices.Contains(relayTools, r.dialect.relayTool(c))
	}
	return slices.Contains(relayTools, relayToolByName(c))
}
