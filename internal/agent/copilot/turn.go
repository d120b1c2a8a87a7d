package copilot

import (
	"context"
	"slices"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// turnState is a turn of the relay's, which spans many of what the CLI calls turns.
type turnState struct {
	id string
	// prompt is empty in a turn that began without Prompt.
	prompt string
	// messageID names the prompt once it is sent, and eventID once it is in the history.
	messageID, eventID string
	// interrupted is set if this turn was asked to end, and discarded by any abort that reaches it.
	interrupted, discarded bool
	// held are the steers that wait for a gap between tools, and offered those that the CLI has.
	held    []agent.Prompt
	offered []offer

	request
	// answered is set once any model request has succeeded.
	answered bool
	// lastError is why the last model request failed.
	lastError string
	fault     *turn.Fault
	// tooLong is set if the fault is that the conversation does not fit the model.
	tooLong bool
}

// A request is what is known of a turn's latest model request.
type request struct {
	// draft counts the bytes of text that no finished message has confirmed.
	draft        int
	thought      bool
	finishReason string
	// replied is set if it gave the turn's final reply. overtaken is set if news of a background
	// task came after that, or after a fault: the CLI goes straight on to it, with no idle event.
	replied, overtaken bool
}

func (s *session) Prompt(ctx context.Context, prompt agent.Prompt) error {
	return s.locked(ctx, func() error {
		s.next = &turnState{id: prompt.ID, prompt: prompt.Full()}
		if s.running != nil { // a continuation, whose end sends the prompt
			return nil
		}
		return s.send(ctx)
	})
}

// send gives the CLI the next prompt. An enqueued one would wait for every background task.
func (s *session) send(ctx context.Context) (err error) {
	// The SDK's write ignores its context, and a frozen CLI reads nothing.
	defer context.AfterFunc(ctx, func() { s.link.drop(context.Cause(ctx)) })()
	if err := s.switchModel(ctx); err != nil {
		return err
	}
	s.next.discarded = false
	if s.next.messageID, err = s.remote.Send(ctx, sdk.MessageOptions{Prompt: s.next.prompt, Mode: "immediate"}); err != nil {
		return s.link.explain(err)
	}
	return nil
}

// Withdraw gives back what the CLI has not been sent. The CLI's own way to withdraw a message also
// interrupts the turn that it may just have begun.
func (s *session) Withdraw(ctx context.Context, promptID string) error {
	return s.locked(ctx, func() error {
		if s.next != nil && s.next.id == promptID && s.next.messageID == "" {
			s.next = nil
			s.emitSoon(agent.Withdrawn{ID: promptID})
		}
		for _, t := range s.turns() {
			if at := slices.IndexFunc(t.held, func(steer agent.Prompt) bool { return steer.ID == promptID }); at >= 0 {
				t.held = slices.Delete(t.held, at, at+1)
				s.emitSoon(agent.Withdrawn{ID: promptID})
			}
		}
		return nil
	})
}

func (s *session) Interrupt(ctx context.Context, turnID string) error {
	return s.locked(ctx, func() error {
		for _, t := range s.turns() {
			if t.id == turnID {
				t.interrupted = true
				return s.abort(ctx)
			}
		}
		return nil
	})
}

// abort ends all that the CLI does or has queued. It says nothing of what it discards.
func (s *session) abort(ctx context.Context) error {
	for _, t := range s.turns() {
		t.discarded = true
	}
	return s.remote.Abort(ctx)
}

// turns lists the running turn and the next, as far as there are any.
func (s *session) turns() []*turnState {
	return slices.DeleteFunc([]*turnState{s.running, s.next}, func(t *turnState) bool { return t == nil })
}

func (s *session) inTurn() bool { return s.running != nil || s.next != nil }

// current returns the turn to which the main agent's next step belongs. A step outside of any
// turn, or after a turn's final reply was overtaken, begins a continuation.
func (s *session) current() *turnState {
	if t := s.running; t != nil && t.overtaken && !t.discarded {
		s.endTurn(nil)
	}
	if s.running == nil {
		s.running = &turnState{id: uuid.NewString()}
		s.emit(agent.Continued{TurnID: s.running.id})
	}
	return s.running
}

func (s *session) isNext(messageID *string) bool {
	return s.next != nil && s.next.messageID != "" && s.next.messageID == value(messageID)
}

// beginNext follows the CLI to the next prompt.
func (s *session) beginNext() *turnState {
	if s.running != nil { // a continuation slipped in first, and no idle event parts the two
		s.endTurn(nil)
	}
	s.running, s.next = s.next, nil
	return s.running
}

func (s *session) messageTaken(eventID string, data *sdk.UserMessageData) {
	delete(s.waits, unnamedServers)
	switch {
	case !s.isNext(data.MessageID):
		s.steerTaken(data)
	case s.running != nil && value(data.Delivery) == sdk.UserMessageDeliverySteering && !s.next.interrupted:
		// The prompt was on its way when the continuation began.
		s.emit(agent.SteerTaken{ID: s.next.id})
		s.next = nil
	default:
		t := s.beginNext()
		t.eventID = eventID
		if len(s.cards.permissions) > 0 {
			s.waits[openRequest] = &wait{what: "the answer to a subagent's request"}
		}
		if t.interrupted { // the abort may have come too early to catch it
			s.must(s.abort(s.life))
		}
		s.alive()
	}
}

func (s *session) idle(aborted bool) {
	s.listTasks(true)
	if aborted {
		s.cards.withdrawAll(s.life)
		s.allSubagentsEnded()
	}
	if t := s.running; t != nil {
		if aborted || t.discarded {
			t.offered = nil
		}
		if aborted && !t.discarded && t.fault == nil {
			t.fault = turn.Faultf(turn.CodeCutShort, "Copilot broke the turn off, though the relay had not asked it to.")
		}
		s.endTurn(t.offered)
	}
	switch {
	case s.next == nil:
	case s.next.messageID != "" && (!aborted || !s.next.discarded): // the CLI has it
	case s.next.interrupted:
		s.emit(agent.Ended{TurnID: s.next.id})
		s.next = nil
	default: // it waited for a continuation, or was discarded when that was stopped
		s.must(s.send(s.life))
	}
}

// endTurn ends the running turn. If the CLI goes on with steers, they make the next.
func (s *session) endTurn(begun []offer) {
	t := s.running
	ended := agent.Ended{TurnID: t.id}
	if !t.interrupted {
		ended.Fault = s.finalFault(t)
	}
	s.hasHistory = s.hasHistory || t.eventID != ""
	for _, steer := range begun {
		ended.Begun = append(ended.Begun, steer.promptID)
	}
	s.emit(ended)
	s.running = nil
	if len(begun) > 0 {
		s.running = &turnState{id: ended.Begun[0]}
	}
	s.dropCalls(actor{})
	s.endWaits(actor{})
}
