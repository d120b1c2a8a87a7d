package copilot

import (
	"cmp"
	"context"
	"slices"
	"time"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/oar-relay/oar/internal/agent"
)

// catchUpTime bounds how long a hook waits for the events before it, which travel apart from it.
const catchUpTime = 5 * time.Second

// An offer is a steer that the CLI has been given.
type offer struct{ promptID, messageID string }

// Steer holds the prompt until a step's last tool returns, which is when the CLI reads steers
// anyway. Were it given the prompt sooner, it would push the step's shell commands into the
// background, even those that start later. A prompt that is still held at the end never runs.
func (h headless) Steer(ctx context.Context, turnID string, prompt agent.Prompt) error {
	return h.locked(ctx, func() error {
		for _, t := range []*turnState{h.running, h.next} {
			if t != nil && t.id == turnID {
				t.held = append(t.held, prompt)
			}
		}
		return nil
	})
}

func (s *session) steeringHooks() *sdk.SessionHooks {
	return &sdk.SessionHooks{
		OnPostToolUse: func(input sdk.PostToolUseHookInput, _ sdk.HookInvocation) (*sdk.PostToolUseHookOutput, error) {
			s.toolReturned(input.ToolName, encode(input.ToolArgs))
			return nil, nil
		},
		OnPostToolUseFailure: func(input sdk.PostToolUseFailureHookInput, _ sdk.HookInvocation) (*sdk.PostToolUseFailureHookOutput, error) {
			s.toolReturned(input.ToolName, encode(input.ToolArgs))
			return nil, nil
		},
	}
}

// toolReturned runs while the CLI waits, between a tool's result and the next model request.
func (s *session) toolReturned(tool, input string) {
	ctx, cancel := context.WithTimeout(s.life, catchUpTime)
	defer cancel()
	for {
		var behind chan struct{}
		_ = s.locked(ctx, func() error { // if it fails, the steers stay held
			if returned := s.openCall(tool, input); returned != nil {
				returned.returned = true
				s.offerSteers(returned)
			} else if t := cmp.Or(s.running, s.next); t != nil && len(t.held) > 0 {
				behind = s.callsChanged
			}
			return nil
		})
		if behind == nil {
			return
		}
		select {
		case <-behind:
		case <-ctx.Done():
			return
		}
	}
}

// openCall finds a call by what it does, since the CLI does not tell a hook the call's id.
func (s *session) openCall(tool, input string) *call {
	for _, open := range s.calls {
		if open.tool == tool && open.input == input && !open.returned {
			return open
		}
	}
	return nil
}

func (s *session) offerSteers(returned *call) {
	t := s.running
	if t == nil || t.discarded || returned.subagent {
		return
	}
	for _, other := range s.calls {
		if !other.subagent && !other.returned {
			return
		}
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
