package session

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

func (s *session) deliverSteers(offered []*turn.Message) (delivered bool) {
	given, turnID := slices.Collect(maps.Values(s.attempt.steers)), s.attempt.turnID
	for _, message := range offered {
		if slices.Contains(given, message.Seq) {
			continue
		}
		prompt := agent.Prompt{ID: uuid.NewString(), MessageID: message.ID, Text: message.Text}
		s.attempt.steers[prompt.ID], delivered = message.Seq, true
		s.live.call(func(ctx context.Context, a agent.Agent) error {
			if steerer, ok := a.(agent.Steerer); ok {
				return steerer.Steer(ctx, turnID, prompt)
			}
			return nil
		})
	}
	return delivered
}

func (s *session) steerTaken(promptID string) {
	if seq, ok := s.attempt.steers[promptID]; ok {
		delete(s.attempt.steers, promptID)
		s.commit(turn.Fold{Attempt: s.attempt.Attempt, Steer: seq})
	}
}

// withdrawSteers asks the agent once for each steer that is no longer wanted.
func (s *session) withdrawSteers() {
	a := s.attempt
	for _, steer := range s.state.Turn.Steers {
		if !steer.Unwanted() || slices.Contains(a.askedBack, steer.Seq) {
			continue
		}
		for promptID, seq := range a.steers {
			if seq != steer.Seq {
				continue
			}
			a.askedBack = append(a.askedBack, seq)
			s.live.call(func(ctx context.Context, a agent.Agent) error {
				if withdrawer, ok := a.(agent.Withdrawer); ok {
					return withdrawer.Withdraw(ctx, promptID)
				}
				return nil
			})
		}
	}
}

// withdrawn takes back a prompt that the agent will never run.
func (s *session) withdrawn(promptID string) {
	a := s.attempt
	if promptID == a.given.ID && promptID != "" { // the continuation that it waited for ended first
		s.cancelJob()
		s.attempt, s.live.briefing = nil, a.given.briefing
		s.closeAsks(a, s.commit(turn.GiveBack{Attempt: a.Attempt}))
		return
	}
	seq, ok := a.steers[promptID]
	if !ok {
		return
	}
	if delete(a.steers, promptID); promptID == a.behind.ID {
		s.live.briefing = a.behind.briefing
		clear(a.steers) // the others were for its turn
	}
	s.commit(turn.Withdraw{Attempt: a.Attempt, Steer: seq})
}

func (a *attempt) messagesOf(promptIDs []string) []int {
	var seqs []int
	for _, id := range promptIDs {
		if seq, ok := a.steers[id]; ok {
			seqs = append(seqs, seq)
		}
	}
	return seqs
}
