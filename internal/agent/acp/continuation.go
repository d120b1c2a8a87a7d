package acp

import (
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
)

// Agents speak up by themselves when background work ends, but the protocol knows no turn without a
// prompt. Unless an agent marks such a turn in its own way, silence has to tell that it is over.
const (
	quietAfterText = 2 * time.Second
	// quietAfterStep leaves time for the model request that follows a tool call or a thought.
	quietAfterStep = 30 * time.Second
)

// speaking returns the turn to which the agent's own words belong. Between turns they begin one,
// except before the first, where they are history or a greeting.
func (s *session) speaking() *run {
	if r := s.running(); r != nil || s.last == nil || s.dialect.marksTurns {
		return r
	}
	return s.beginContinuation()
}

// continues notes that the agent has begun a turn by itself. A prompt that crossed it waits.
func (s *session) continues() {
	if r := s.running(); s.launched && (r == nil || r != s.continued && !r.heard) {
		s.beginContinuation()
	}
}

func (s *session) beginContinuation() *run {
	r := newRun(s, uuid.NewString())
	s.mu.Lock()
	s.continued = r
	s.mu.Unlock()
	s.host.Emit(agent.Continued{TurnID: r.id})
	return r
}

// handOver ends a turn whose reply is complete, for an agent that goes straight on to another. If a
// prompt is open, its answer ends that one.
func (r *run) handOver() {
	open := r.awaiting == r
	r.finish(r.failure(ending{}))
	if next := r.beginContinuation(); open {
		r.awaiting = next
	}
}

// endContinuation ends the turn that the agent began by itself, unless the answer to a prompt will.
func (s *session) endContinuation(end ending) {
	if r := s.continued; r != nil && r != s.awaiting {
		r.conclude(end)
	}
}

// endIfUnmarked ends a continuation whose end the agent will not report.
func (r *run) endIfUnmarked() {
	if r == r.continued && !r.dialect.marksTurns {
		r.endContinuation(ending{StopReason: sdk.StopReasonEndTurn})
	}
}

// awaitQuiet starts the silence anew that ends an unmarked continuation. An open call is no silence.
func (r *run) awaitQuiet() {
	if r != r.continued || r.dialect.marksTurns {
		return
	}
	if r.quiet != nil {
		r.quiet.Stop()
	}
	silence := quietAfterStep
	if r.draft.length > 0 {
		silence = quietAfterText
	}
	var timer *time.Timer
	timer = time.AfterFunc(silence, func() {
		r.locked(func() {
			if r.quiet == timer && !r.hasOpenCall() {
				r.endIfUnmarked()
			}
		})
	})
	r.quiet = timer
}
