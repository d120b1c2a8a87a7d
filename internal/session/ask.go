package session

import (
	"context"
	"slices"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// An ask is a request that an agent waits on. It gets at most one answer.
type ask struct {
	request turn.Request
	answer  chan turn.Answer
	cardID  string
}

// A withdrawal says that the agent no longer waits on an ask.
type withdrawal struct{ ask *ask }

func (s *session) ask(request *ask) {
	a := s.attempt
	if a == nil { // from a background task: there is no turn to hold a card
		s.readState() // a grant may just have been revoked
		answer := s.state.Decide(request.request)
		if answer == nil {
			answer = new(s.state.Unanswered(request.request))
		}
		request.answer <- *answer
		return
	}
	request.cardID = turn.CardID(a.Attempt, store.Nonce())
	a.asks[request.cardID] = request
	s.openCard(request)
}

// reopenLostCards asks again where Redis has lost a card that the agent still waits on.
func (s *session) reopenLostCards(message *turn.Message) {
	for id, request := range s.attempt.asks {
		stored := slices.ContainsFunc(message.Cards, func(card turn.Card) bool { return card.ID == id })
		if !stored && s.attempt != nil {
			s.openCard(request)
		}
	}
}

func (s *session) openCard(request *ask) {
	outcome := s.commit(turn.OpenCard{Attempt: s.attempt.Attempt, ID: request.cardID, Request: request.request})
	if outcome != nil && outcome.Card.Answer != nil {
		s.settle(request, *outcome.Card.Answer)()
	}
}

func (s *session) withdraw(request *ask) {
	if a := s.attempt; a != nil && a.asks[request.cardID] != nil {
		delete(a.asks, request.cardID)
		a.heard(s.m.clock.now())
		s.commit(turn.WithdrawCard{Attempt: a.Attempt, ID: request.cardID})
	}
}

// deliverAnswers passes on the answers to a message's cards. Steers that were held for a card go
// first, as an agent folds in only what it has by the time its tool call returns.
func (s *session) deliverAnswers(message *turn.Message, afterSteers bool) {
	for _, card := range message.Cards {
		request := s.attempt.asks[card.ID]
		if request == nil || card.Answer == nil {
			continue
		}
		deliver := s.settle(request, *card.Answer)
		if afterSteers {
			s.live.call(func(context.Context, agent.Agent) error { deliver(); return nil })
		} else {
			deliver()
		}
	}
}

// settle takes an ask off the books and returns the function that answers it.
func (s *session) settle(request *ask, answer turn.Answer) (deliver func()) {
	delete(s.attempt.asks, request.cardID)
	s.attempt.heard(s.m.clock.now())
	if request.request.Kind == turn.CardPlan && answer.Verdict == turn.Allowed {
		s.live.mode = turn.ModeAgent // what the adapter now assumes; follow corrects it if need be
	}
	return func() { request.answer <- answer }
}
