package session

import (
	"context"
	"maps"
	"slices"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// continued gives a turn that the agent began by itself a message of its own.
func (s *session) continued(turnID string) {
	switch a := s.attempt; {
	case a == nil:
		if s.beginWithoutPrompt(turn.Continue{Token: store.Nonce()}, turnID) {
			s.join()
		}
	case s.state.Turn.ForCards:
		if s.commit(turn.Continue{SeatID: s.seat, Token: a.Token}) != nil {
			a.turnID = turnID
			s.join()
		}
	case s.state.Turn.Stopping():
		s.abandon(turn.Finish{}) // the interrupt names a turn that has not begun, and may miss both
	case a.prompted && a.given.ID == "" || len(a.text) > 0: // the turn is under way, so this is more of it
		a.endParagraph()
	default:
		s.giveWay(a, turnID)
	}
}

func (s *session) beginWithoutPrompt(command turn.Continue, turnID string) (begun bool) {
	command.SeatID = s.seat
	if s.commit(command) == nil && s.state.Fence() != command.Token || s.live == nil {
		return false
	}
	s.begin(turnID)
	return true
}

// giveWay puts an attempt whose prompt has crossed a continuation behind that.
func (s *session) giveWay(crossed *attempt, turnID string) {
	s.attempt = nil
	if !s.beginWithoutPrompt(turn.Continue{Token: store.Nonce(), Crossed: crossed.Token}, turnID) {
		if s.live != nil && s.state.Fence() == crossed.Token { // a Stop came first
			s.attempt = crossed
			s.abandon(turn.Finish{})
		}
		return
	}
	a := s.attempt
	a.behind, a.steers = crossed.given, crossed.steers
	a.steers[crossed.turnID] = crossed.Seq
	s.live.carried = slices.AppendSeq(s.live.carried, maps.Values(crossed.asks))
	if s.join(); s.attempt == a && !crossed.prompted {
		s.withdrawn(crossed.turnID)
	}
}

// A nextTurn is one that the agent began with a prompt that it had been given during the last.
type nextTurn struct {
	token, turnID string
	previous      *attempt
}

func (s *session) joinNext() {
	next := s.live.next
	s.live.next = nextTurn{}
	s.begin(next.turnID)
	if next.previous.behind.ID == next.turnID {
		s.attempt.given = next.previous.behind
	}
	for id, seq := range next.previous.steers {
		if slices.ContainsFunc(s.state.Turn.Steers, func(steer turn.Steer) bool { return steer.Seq == seq && !steer.Folded }) {
			s.attempt.steers[id] = seq
		}
	}
	s.join()
}

// join takes up a turn that the agent is already working on. Its snapshot can only be taken now.
func (s *session) join() {
	a, state, live := s.attempt, s.state, s.live
	if s.handOver(); s.attempt != a || !live.ready {
		return
	}
	s.startJob(func(ctx context.Context) func() {
		snapshot, problem := s.m.snapshot(ctx, state, live.folder)
		return func() { s.prepared(snapshot, problem) }
	})
}
