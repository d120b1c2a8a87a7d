package copilot

import (
	"cmp"
	"context"
	"maps"
	"slices"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/oar-relay/oar/internal/agent"
)

// An offer is a steer that the CLI has been given.
type offer struct{ promptID, messageID string }

// Steer holds the prompt until a step's last tool returns, which is when the CLI reads steers
// anyway. Were it given the prompt sooner, it would push the step's shell commands into the
// background, even those that start later. A prompt that is still held at the end never runs.
func (h headless) Steer(ctx context.Context, turnID string, prompt agent.Prompt) error {
	return h.locked(ctx, func() error {
		for _, t := range h.turns() {
			if t.id == turnID {
				t.held = append(t.held, prompt)
			}
		}
		return nil
	})
}

func (s *session) steeringHooks() *sdk.SessionHooks {
	return &sdk.SessionHooks{
		OnPostToolUse: func(input sdk.PostToolUseHookInput, _ sdk.HookInvocation) (*sdk.PostToolUseHookOutput, error) {
			s.toolReturned(input.AgentID, input.ToolName, encode(input.ToolArgs))
			return nil, nil
		},
		OnPostToolUseFailure: func(input sdk.PostToolUseFailureHookInput, _ sdk.HookInvocation) (*sdk.PostToolUseFailureHookOutput, error) {
			s.toolReturned(input.AgentID, input.ToolName, encode(input.ToolArgs))
			return nil, nil
		},
	}
}

// toolReturned runs while the CLI waits, between a tool's result and the next model request.
func (s *session) toolReturned(subagentID, tool, input string) {
	if subagentID != "" {
		return
	}
	s.catchUp(s.life, func() bool { // if it never does, the steers stay held
		if returned := s.openCall(tool, input); returned != nil {
			returned.returned = true
			s.offerSteers()
			return true
		}
		return len(value(cmp.Or(s.running, s.next)).held) == 0
	})
}

// openCall finds a call of the main agent by what it does, since the CLI does not tell a hook the
// call's id. A hook of the user's may have rewritten the input, so the tool's only call fits too.
func (s *session) openCall(tool, input string) *call {
	candidates := slices.DeleteFunc(s.unreturnedCalls(), func(c *call) bool { return c.tool != tool })
	for _, candidate := range candidates {
		if candidate.input == input || len(candidates) == 1 {
			return candidate
		}
	}
	return nil
}

func (s *session) unreturnedCalls() []*call {
	return slices.DeleteFunc(slices.Collect(maps.Values(s.calls)), func(c *call) bool { return c.returned || c.by.isSubagent() })
}

func (s *session) offerSteers() {
	t := s.running
	if t == nil || t.discarded || len(s.unreturnedCalls()) > 0 {
		return
	}
	for _, prompt := range t.held {
		messageID, err := s.remote.Send(s.life, sdk.MessageOptions{Prompt: prompt.Full(), Mode: "immediate"})
		s.must(err)
		t.offered = append(t.offered, offer{prompt.ID, messageID})
	}
	t.held = nil
}

func (s *session) steerTaken(data *sdk.UserMessageData) {
	t := s.running
	if t == nil {
		return
	}
	at := slices.IndexFunc(t.offered, func(o offer) bool { return o.messageID == value(data.MessageID) })
	switch {
	case at < 0:
	case value(data.Delivery) == sdk.UserMessageDeliverySteering:
		s.emit(agent.SteerTaken{ID: t.offered[at].promptID})
		t.offered = slices.Delete(t.offered, at, at+1)
	default: // the tool ended the turn, so the steers run after it
		s.endTurn(t.offered)
	}
}
