package copilot

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// alwaysAsk is a policy that outranks whatever would allow a tool without the relay: a hook, a
// saved approval, or the CLI's list of harmless commands. What refuses a tool still does.
var alwaysAsk = &sdk.ManagedSettings{Permissions: &sdk.ManagedSettingsPermissions{
	Ask: []string{"Shell", "PowerShell", "Read", "Edit", "Write", "Domain", "Mcp(*)", "CustomTool(*)"},
}}

// noReason stands in for a refusal's words, as a refusal without any ends the CLI's turn.
const noReason = "The user refused this."

// cards lets the session withdraw its open requests. The SDK never does: after an abort its
// handlers go on waiting.
type cards struct {
	ctx         context.Context
	cancel      context.CancelFunc
	permissions map[string]openPermission
}

type openPermission struct {
	by     actor
	cancel context.CancelFunc
}

func newCards(life context.Context) cards {
	ctx, cancel := context.WithCancel(life)
	return cards{ctx, cancel, map[string]openPermission{}}
}

func (c *cards) withdraw(requestID string) {
	if open, ok := c.permissions[requestID]; ok {
		open.cancel()
		delete(c.permissions, requestID)
	}
}

func (c *cards) withdrawFrom(by actor) {
	for requestID, open := range c.permissions {
		if open.by.id == by.id {
			c.withdraw(requestID)
		}
	}
}

func (c *cards) withdrawAll(life context.Context) {
	c.cancel()
	*c = newCards(life)
}

func (s *session) askPermission(by actor, data *sdk.PermissionRequestedData) {
	if value(data.ResolvedByHook) {
		return
	}
	if _, fromHook := data.PermissionRequest.(*sdk.PermissionRequestHook); fromHook {
		s.endWaits(by) // the hook stays open, but it is the user who takes the time
	}
	ctx, cancel := context.WithCancel(s.cards.ctx)
	s.cards.permissions[data.RequestID] = openPermission{by, cancel}
	s.workers.Go(func() {
		decision := s.decide(ctx, by, data.PermissionRequest)
		if ctx.Err() == nil {
			_, err := s.remote.RPC.Permissions.HandlePendingPermissionRequest(s.life, &rpc.PermissionDecisionRequest{RequestID: data.RequestID, Result: decision})
			s.must(err)
		}
	})
}

func (s *session) decide(ctx context.Context, by actor, request sdk.PermissionRequest) rpc.PermissionDecision {
	permission, callID := describe(s.workspace, request)
	asking, granted := &call{}, s.needsNoAnswer(request, permission)
	s.catchUp(ctx, func() bool { // a subagent's request may come before its call
		if known := s.calls[callID]; known != nil {
			asking, permission.Tool = known, known.tool
			granted = granted || known.covers(permission)
			return true
		}
		return granted || callID == ""
	})
	if granted {
		return &rpc.PermissionDecisionApproveOnce{}
	}

	answer := s.host.Ask(ctx, turn.Request{Kind: turn.CardPermission, Permission: &permission, Subagent: by.task})
	if answer.Verdict != turn.Allowed {
		return &rpc.PermissionDecisionReject{Feedback: new(cmp.Or(answer.Text, noReason))}
	}
	_ = s.locked(ctx, func() error { // fails only for a request that was withdrawn
		_, fromHook := request.(*sdk.PermissionRequestHook)
		asking.allowed, asking.allowedWhole = &permission, asking.allowedWhole || fromHook
		return nil
	})
	return &rpc.PermissionDecisionApproveOnce{}
}

// needsNoAnswer spots the relay's own tools, which ask for themselves, and the CLI's use of the
// session's folder, where it writes its plan.
func (s *session) needsNoAnswer(request sdk.PermissionRequest, permission turn.Permission) bool {
	if mcp, ok := request.(*sdk.PermissionRequestMCP); ok {
		return mcp.ServerName == agent.ToolServer
	}
	return len(permission.Paths) > 0 && !leavesSandbox(permission) && agent.ReadEffect(s.folder, permission.Paths...) == turn.EffectRead
}

// covers says whether an earlier answer holds for the permission too. The CLI asks twice about a
// command that names an outside path, and about a call for which a hook wants an answer.
func (c *call) covers(permission turn.Permission) bool {
	return reflect.DeepEqual(c.allowed, &permission) || c.allowedWhole && !leavesSandbox(permission)
}

const sandboxBypass = "requestSandboxBypass"

func leavesSandbox(permission turn.Permission) bool {
	return strings.Contains(permission.Input, sandboxBypass)
}

// describe says what a request would allow, and for which tool call.
func describe(workspace string, request sdk.PermissionRequest) (_ turn.Permission, callID string) {
	var fields map[string]any
	_ = json.Unmarshal([]byte(encode(request)), &fields) // every kind of request is an object
	callID, _ = fields["toolCallId"].(string)
	kind, _ := fields["kind"].(string)

	p := turn.Permission{Tool: kind, Effect: turn.EffectOther}
	switch r := request.(type) {
	case *sdk.PermissionRequestShell:
		p.Command = r.FullCommandText
	case *sdk.PermissionRequestRead:
		p.Paths = []string{r.Path}
		p.Effect = agent.ReadEffect(workspace, p.Paths...)
	case *sdk.PermissionRequestWrite:
		p.Paths, p.Diff = writtenPaths(r), strings.TrimLeft(r.Diff, "\n")
		p.Effect = agent.EditEffect(workspace, p.Paths...)
	case *sdk.PermissionRequestURL:
		p.Effect, p.Input = turn.EffectLookup, encode(map[string]string{"url": r.URL})
	case *sdk.PermissionRequestMCP: // a server's word that its tool only reads is not taken
		p.Tool, p.Input = r.ToolName, encode(r.Args)
	default:
		delete(fields, "toolCallId")
		p.Input = encode(fields)
	}
	if fields[sandboxBypass] == true {
		input := map[string]any{}
		_ = json.Unmarshal([]byte(p.Input), &input) // most kinds have none
		input[sandboxBypass] = true
		p.Effect, p.Input = turn.EffectOther, encode(input)
	}
	return p, callID
}

// writtenPaths includes both ends of a move.
func writtenPaths(request *sdk.PermissionRequestWrite) []string {
	paths := []string{request.FileName}
	for _, edit := range request.FileEdits {
		for _, path := range []string{value(edit.Before).Path, value(edit.After).Path} {
			if path != "" && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
