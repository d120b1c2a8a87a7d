package session

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// reread fetches the conversation, and passes on the answers and steers that are there.
func (s *session) reread() {
	if s.attempt == nil {
		s.readState()
		return
	}
	if outcome := s.commit(turn.Sync{Attempt: s.attempt.Attempt, Offer: s.attempt.prompted}); outcome != nil {
		steered := s.deliverSteers(outcome.Steers)
		s.deliverAnswers(outcome.Message, steered)
		s.reopenLostCards(outcome.Message)
	}
}

func (s *session) readState() {
	state, err := persist(s.m.ctx, s.log, func() (*turn.State, error) { return s.m.Store.State(s.m.ctx, s.id) })
	if s.state = state; err != nil {
		s.state = &turn.State{}
	}
}

// commit applies commands, after any reply text and usage that came before them. It returns nil if
// they were refused or the attempt turned out to be replaced, and by then has let go of that.
func (s *session) commit(commands ...turn.Command) *turn.Outcome {
	if !s.saveReply() {
		return nil
	}
	together := append(s.takeSpend(), commands...)
	if len(together) == 0 {
		return nil
	}
	outcome, err := persist(s.m.ctx, s.log, func() (*turn.Outcome, error) { return s.m.Store.Apply(s.m.ctx, s.id, together) })
	if err != nil {
		s.refused()
		return nil
	}
	attempt := s.attempt
	s.state = outcome.State
	if s.letGoIfReplaced(); s.attempt != attempt {
		return nil
	}
	return outcome
}

func (s *session) refused() {
	s.readState()
	if s.attempt != nil && s.state.Fence() == s.attempt.Token {
		s.state = &turn.State{} // the store will not take this attempt's writes, so it cannot go on
	}
	s.letGoIfReplaced()
}

// persist repeats a call until the store has answered it. An outage must not end a healthy turn,
// and all that a session writes is safe to repeat.
func persist[T any](ctx context.Context, log *slog.Logger, call func() (T, error)) (T, error) {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		result, err := call()
		var refusal *turn.Refusal
		switch {
		case err == nil, errors.As(err, &refusal), ctx.Err() != nil:
			return result, err
		case errors.Is(err, store.ErrCorrupt):
			log.Error("cannot use the conversation", "error", err)
			return result, err
		case pause == 50*time.Millisecond:
			log.Warn("waiting for the store", "error", err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}
