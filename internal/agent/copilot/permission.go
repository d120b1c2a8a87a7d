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

// cards lets the session withdraw its open requests. The SDK never does: after an abort its
// handlers go on waiting.
type cards struct {
	ctx         context.Context
	cancel      context.CancelFunc
	permissions map[string]context.CancelFunc
}

func newCards(life context.Context) cards {
	ctx, cancel := context.WithCancel(life)
	return cards{ctx, cancel, map[string]context.CancelFunc{}}
}

func (c *cards) withdraw(requestID string) {
	if cancel := c.permissions[requestID]; cancel != nil {
		cancel()
		delete(c.permissions, requestID)
	}
}

func (c *cards) withdrawAll(life context.Context) {
	c.cancel()
	*c = newCards(life)
}

func (s *session) askPermission(data *sdk.PermissionRequestedData) {
	if value(data.ResolvedByHook) {
		return
	}
	permission, callID := describe(s.workspace, data.PermissionRequest)
	asking := cmp.Or(s.calls[callID], &call{})
	permission.Tool = cmp.Or(asking.tool, permission.Tool)
	mcp, _ := data.PermissionRequest.(*sdk.PermissionRequestMCP)
	granted := value(mcp).ServerName == agent.ToolServer || reflect.DeepEqual(asking.allowed, &permission)

	ctx, cancel := context.WithCancel(s.cards.ctx)
	s.cards.permissions[data.RequestID] = cancel
	s.workers.Go(func() {
		answer := turn.Answer{Verdict: turn.Allowed}
		if !granted {
			answer = s.host.Ask(ctx, turn.Request{Kind: turn.CardPermission, Permission: &permission})
		}
		var decision rpc.PermissionDecision = &rpc.PermissionDecisionReject{Feedback: &answer.Text} // with feedback, the turn goes on
		if answer.Verdict == turn.Allowed {
			decision = &rpc.PermissionDecisionApproveOnce{}
		}
		_ = s.locked(ctx, func() error { // fails only for a request that was withdrawn
			if answer.Verdict == turn.Allowed {
				asking.allowed = &permission
			}
			return nil
		})
		if ctx.Err() == nil {
			_, err := s.remote.RPC.Permissions.HandlePendingPermissionRequest(s.life, &rpc.PermissionDecisionRequest{RequestID: data.RequestID, Result: decision})
			s.must(err)
		}
	})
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
	if fields["requestSandboxBypass"] == true {
		input := map[string]any{}
		_ = json.Unmarshal([]byte(p.Input), &input) // most kinds have none
		input["requestSandboxBypass"] = true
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
