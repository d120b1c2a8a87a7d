package acp

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// cancelEvery is how often a cancel is repeated: one that overtakes its prompt has no effect.
const cancelEvery = 500 * time.Millisecond

// The causes with which a run's context ends.
var (
	errInterrupted = errors.New("the turn was interrupted")
	errFailed      = errors.New("the turn failed")
	errCompleted   = errors.New("the turn is complete")
)

// A run is one turn.
type run struct {
	*session
	id string
	// ctx ends when the turn is interrupted or over, and over closes once that was reported.
	ctx  context.Context
	stop context.CancelCauseFunc
	over chan struct{}
	// promptID names the latest prompt that was sent in this turn. It changes under both locks.
	promptID string

	// heard says that the turn has shown some text or step.
	heard bool
	draft draft
	// held is text that is a failure if nothing follows it.
	held string
	// sequel is what to tell the agent if it stops without another word.
	sequel string
	// flaw is what went wrong, for an agent that will say all the same that the turn ended well.
	flaw *turn.Fault
	// quiet ends a continuation of an agent that does not mark its turns.
	quiet *time.Timer
}

func newRun(s *session, id string) *run {
	r := &run{session: s, id: id, over: make(chan struct{})}
	r.ctx, r.stop = context.WithCancelCause(s.life)
	return r
}

// An ending is what an agent says about the end of a prompt.
type ending struct {
	StopReason sdk.StopReason
	Usage      *totals
	Meta       struct {
		// These are Grok's reason for a cancel of its own.
		CancellationCategory string
		CancellationContext  struct{ Reason string }
	} `json:"_meta"`
	err error
}

// send prompts the agent, once that has ended any turn of its own.
func (r *run) send(text string) {
	// An agent would take this for one of its commands, such as the one that stops it from asking.
	if strings.HasPrefix(strings.TrimSpace(text), "/") {
		text = "The user writes:\n\n" + text
	}
	for ahead := r.trySend(text); ahead != nil; ahead = r.trySend(text) {
		select {
		case <-ahead.over:
		case <-r.life.Done():
			return
		}
	}
}

// trySend returns the turn that is in the way, if one is.
func (r *run) trySend(text string) (ahead *run) {
	if ahead = r.running(); ahead != nil && ahead != r {
		return ahead
	}
	err := cmp.Or(r.applyModel(r.ctx), r.applyMode(r.ctx))
	r.sending.Lock()
	defer r.sending.Unlock()
	var id string
	r.locked(func() {
		if ahead = r.running(); ahead == r {
			ahead = nil
		}
		switch {
		case ahead != nil || r.link.broken() != nil:
		case err != nil || r.ctx.Err() != nil:
			r.conclude(ending{err: err})
		default:
			id = uuid.NewString()
			r.mu.Lock()
			r.promptID, r.awaiting = id, r
			r.mu.Unlock()
		}
	})
	if id != "" {
		r.link.prompt(sdk.PromptRequest{SessionId: r.sessionID(), Prompt: []sdk.ContentBlock{sdk.TextBlock(text)}, Meta: r.dialect.promptMeta(id)})
	}
	return ahead
}

// cancel asks the agent to end an interrupted turn, until it has.
func (r *run) cancel() {
	for {
		r.sending.Lock() // so that no cancel can reach the next turn
		if r.running() == r {
			// It fails only if the session is being closed.
			_ = r.link.SendNotification(r.life, sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: r.sessionID()})
		}
		r.sending.Unlock()
		select {
		case <-r.over:
			return
		case <-r.life.Done():
			return
		case <-time.After(cancelEvery):
			r.locked(r.endIfUnmarked)
		}
	}
}

// conclude ends the turn, or prompts its sequel.
func (r *run) conclude(end ending) {
	if r.ctx.Err() != nil {
		r.finish(nil)
		return
	}
	if r.awaiting == r {
		r.awaiting = nil
	}
	fault := r.failure(end)
	stoppedShort := end.StopReason == sdk.StopReasonEndTurn || end.StopReason == sdk.StopReasonCancelled
	if fault != nil || r.sequel == "" || !stoppedShort || r.awaiting != nil {
		r.finish(cmp.Or(fault, r.stopFault(end)))
		return
	}
	sequel := r.sequel
	r.sequel, r.awaiting = "", r
	r.paragraph()
	r.spawn(func() { r.send(sequel) })
}

// failure finds the error in an ending, or in what an agent wrote before one that looks good.
func (r *run) failure(end ending) *turn.Fault {
	switch {
	case end.err != nil:
		return r.fault(end.err, turn.CodeAgentError)
	case r.dialect.failsInReply:
		return r.takeCursorFailure()
	case r.held != "":
		return r.classify(strings.TrimPrefix(r.held, "Error: "), turn.CodeAgentError)
	}
	return r.flaw
}

// finish reports the end of the turn.
func (r *run) finish(fault *turn.Fault) {
	if fault != nil {
		r.stop(errFailed)
	}
	r.stop(errCompleted)
	r.endWaits()
	r.dropCalls()
	if r.quiet != nil {
		r.quiet.Stop()
	}
	if r.awaiting == r {
		r.awaiting = nil
	}
	r.last = r
	r.mu.Lock()
	if r.continued == r {
		r.continued = nil
	} else {
		r.prompted = nil
	}
	r.mu.Unlock()
	r.host.Emit(agent.Ended{TurnID: r.id, Fault: fault})
	close(r.over)
}

// completed says that the turn is over, and neither failed nor was interrupted.
func (r *run) completed() bool { return errors.Is(context.Cause(r.ctx), errCompleted) }
