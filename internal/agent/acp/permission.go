package acp

import (
	"cmp"
	"context"
	"reflect"
	"regexp"
	"slices"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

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

func requestPermission(ctx context.Context, a asker, request permissionRequest) any {
	answer := a.permit(ctx, request.ToolCall)
	switch {
	case answer.Verdict == turn.Allowed:
		return request.choose(sdk.PermissionOptionKindAllowOnce)
	case a.ctx.Err() != nil:
		return cancelled()
	}
	response := request.choose(sdk.PermissionOptionKindRejectOnce)
	if a.dialect.refusal != nil {
		response["_meta"] = a.dialect.refusal(answer.Text)
	}
	// The protocol has no room for a reason, and some agents end their turn at a refusal.
	a.setSequel("Your last tool call did not run. " + answer.Text)
	return response
}

// hookAsks matches what Grok adds to a call's title when a hook of the user's wants it confirmed.
var hookAsks = regexp.MustCompile(`— hook '[^']*' asks`)

// permit decides on a tool call. It asks the host at most once about the same thing.
func (a asker) permit(ctx context.Context, patch callPatch) turn.Answer {
	if a.ctx.Err() != nil {
		return tooLate
	}
	a.stream.Lock()
	c := a.call(cmp.Or(patch.ToolCallID, uuid.NewString()), a.sub) // a request can overtake the call's announcement
	c.apply(patch)
	if a.dialect.announcesEarly {
		a.showCall(c)
	}
	request, settled := a.requestFor(c)
	a.stream.Unlock()
	if settled {
		return turn.Answer{Verdict: turn.Allowed}
	}

	answer := a.ask(ctx, request)
	a.locked(func() {
		if answer.Verdict == turn.Allowed {
			c.allowed = request.Permission
		} else if a.calls[c.id] == c {
			a.showCall(c)
			a.endCall(c, answer.Text, true)
		}
	})
	return answer
}

// requestFor returns what to ask about a call, and whether it is allowed already.
func (s *session) requestFor(c *call) (request turn.Request, settled bool) {
	if c.kind == "switch_mode" && c.argument("plan") != "" {
		return turn.Request{Kind: turn.CardPlan, Plan: c.argument("plan")}, false
	}
	permission := c.describe(s.spec.Workspace)
	request = turn.Request{Kind: turn.CardPermission, Permission: &permission}
	if hookAsks.MatchString(c.title) {
		s.notice(c.title)
		permission.Effect = turn.EffectOther // or the mode might answer for the user
		return request, c.cleared && c.allowed != nil && c.allowed.Effect == turn.EffectOther
	}
	return request, s.isForRelay(c) || c.cleared || reflect.DeepEqual(c.allowed, &permission)
}

func (s *session) isForRelay(c *call) bool {
	if !s.hasRelayTools() || c.kind != "" && c.kind != "other" || c.command() != "" {
		return false
	}
	if s.dialect.relayTool != nil {
		return slices.Contains(relayTools, s.dialect.relayTool(c))
	}
	return slices.Contains(relayTools, relayToolByName(c))
}
