package session

import (
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// spendDelay is how long usage waits for another commit to go with. One mostly follows at once.
const spendDelay = 50 * time.Millisecond

// spending is the usage that the store does not have yet.
type spending struct {
	turn.Spend
	since time.Duration
}

func (s *session) spent(event agent.Spent) {
	if event.Usage == (turn.Usage{}) {
		return
	}
	seat, message := s.seat, turn.MessageID(s.live.lastMessage)
	if parent, ok := s.live.steps[event.Parent]; ok {
		message = turn.MessageID(parent.MessageID)
	}
	if s.spending.MessageID != message {
		s.saveSpend()
	}
	if s.spending.since == 0 {
		s.spending = spending{Spend: turn.Spend{SeatID: seat, MessageID: message}, since: s.m.clock.now()}
	}
	s.spending.Usage = s.spending.Usage.Plus(event.Usage)
}

func (s *session) saveSpend() {
	if s.spending.since != 0 {
		s.commit()
		s.spending = spending{} // also if the attempt turned out to be replaced
	}
}

// takeSpend returns the command that stores the waiting usage, if there is any.
func (s *session) takeSpend() turn.Together {
	waiting := s.spending
	s.spending = spending{}
	if waiting.since == 0 || waiting.SeatID != s.seat {
		return nil
	}
	waiting.Number = s.state.Seat.Spends + 1
	return turn.Together{waiting.Spend}
}
