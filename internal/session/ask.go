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
	// withdrawn is closed once the agent no longer waits.
	withdrawn <-chan struct{}
	cardID    string
}

// A withdrawal says that the agent no longer waits on an ask.
type withdrawal struct{ ask *ask }

func (s *session) ask(request *ask) {
	if isClosed(request.withdrawn) {
		return
	}
	if s.attempt == nil { // from background work
		s.readState() // a grant may just have been revoked
		if answer := s.state.Decide(request.request); answer != nil {
			request.answer <- *answer
			return
		}
		if !s.beginWithoutPrompt(turn.Continue{Token: store.Nonce(), ForCards: true}, "") {
			request.answer <- turnEnded
			return
		}
	}
	request.cardID = turn.CardID(s.attempt.Attempt, store.Nonce())
	s.attempt.asks[request.cardID] = request
	s.openCard(request)
}

var turnEnded = turn.Answer{Verdict: turn.Withdrawn, Text: "The turn has ended."}

// reopenLostCards asks again where Redis has lost a card that the agent still waits on.
func (s *session) reopenLostCards(message *turn.Message) {
	for id, request := range s.attempt.asks {
		if s.attempt != nil && message.FindCard(id) == nil && !s.state.Turn.Stopping() {
			s.openCard(request)
		}
	}
}

func (s *session) openCard(request *ask) {
	outcome := s.commit(turn.OpenCard{Attempt: s.attempt.Attempt, ID: request.cardID, Request: request.request})
	if outcome != nil && outcome.Card.Answer != nil {
		s.takeAnswer(request, *outcome.Card.Answer)()
	}
}

func (s *session) withdrawAsk(request *ask) {
	if a := s.attempt; a != nil && a.asks[request.cardID] != nil {
		delete(a.asks, request.cardID)
		a.silence.Heard(s.m.clock.now())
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
		deliver := s.takeAnswer(request, *card.Answer)
		if afterSteers {
			s.live.call(func(context.Context, agent.Agent) error { deliver(); return nil })
		} else {
			deliver()
		}
	}
}

// takeAnswer takes an ask off the books and returns the function that answers it.
func (s *session) takeAnswer(request *ask, answer turn.Answer) (deliver func()) {
	if s.state.OutlastsStop(request.request, answer) {
		return func() {} // it stays on the books, for closeAsks to carry
	}
	delete(s.attempt.asks, request.cardID)
	s.attempt.silence.Heard(s.m.clock.now())
	s.live.mode = request.request.ModeAfter(answer, s.live.mode) // follow corrects it if need be
	return func() { request.answer <- answer }
}

// closeAsks deals with the asks of an attempt that has ended. With background work left, those that
// have no answer are that work's, and are carried to the next turn.
func (s *session) closeAsks(a *attempt, ending *turn.Outcome) {
	for id, request := range a.asks {
		var card *turn.Card
		if ending != nil && ending.Message != nil {
			card = ending.Message.FindCard(id)
		}
		switch {
		case card != nil && card.Answer != nil && card.Answer.Verdict != turn.Withdrawn:
			request.answer <- *card.Answer
		case s.live != nil && s.state.RunsTasks():
			s.live.carried = append(s.live.carried, request)
		default:
			request.answer <- turnEnded
		}
	}
}

func (s *session) reopenCarriedAsks() {
	live := s.live
	if live == nil || len(live.carried) == 0 {
		return
	}
	for _, request := range slices.Clone(live.carried) {
		if live.carried = live.carried[1:]; s.live == live {
			s.ask(request)
		}
	}
	s.wake(0) // a turn that this began may have nothing to wait for
}
