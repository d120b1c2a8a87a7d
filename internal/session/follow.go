package session

import (
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// follow does whatever the stored state asks for and has not been done. It compares states, so a
// wake-up that is lost or comes twice does no harm.
func (s *session) follow() {
	s.letGoIfReplaced()
	if a := s.attempt; a != nil {
		s.followAttempt(a)
	}
	if isClosed(s.m.draining) {
		s.windDown()
	}
	if s.attempt == nil && s.job == nil {
		s.followBetweenTurns()
	}
	if j, running := s.job, s.state.Turn; j != nil && j.stopAt == 0 && s.attempt == nil && running != nil && running.Stopping() {
		j.stopAt = s.m.clock.now() + finalizeGrace
	}
	if s.live != nil {
		s.live.setMode(s.state.Mode)
		s.stopTasks()
	}
}

func (s *session) followAttempt(a *attempt) {
	if a.prompted && s.state.HasSteers(s.m.Store.Rules()) {
		if s.reread(); s.attempt != a {
			return
		}
	}
	switch running := s.state.Turn; {
	case running.ForCards && len(a.asks) == 0:
		s.finish(turn.Finish{})
	case running.Stopping() && !running.ForCards:
		s.stop()
	default:
		s.withdrawSteers()
	}
}

func (s *session) followBetweenTurns() {
	if task := s.state.Dispatch; task != nil && s.state.Finalizing() != 0 && !isClosed(s.m.draining) {
		// The turn was cut off here, and its task might wait long for a slot.
		s.commit(turn.Claim{Attempt: turn.Attempt{Token: store.Nonce()}, Dispatch: task.ID, Worker: s.m.Worker})
	}
	switch {
	case s.state.Seat.Worker != s.m.Worker:
	case s.state.Finalizing() != 0 && isClosed(s.m.graceOver):
		s.seat = turn.SeatID(s.state.Seat.ID)
		s.vacate()
	case s.state.Finalizing() != 0:
		s.finalize()
	case s.state.Turn == nil:
		if !s.state.Interrupted() { // else they go with that message's turn
			s.reopenCarriedAsks()
		}
	case s.live != nil && s.live.next.token == s.state.Fence():
		s.joinNext()
	default:
		s.handBackOrphan()
	}
}

// letGoIfReplaced ends an agent and its work once their attempt or seat has been taken from them.
func (s *session) letGoIfReplaced() {
	replaced := s.attempt != nil && s.state.Fence() != s.attempt.Token
	if replaced {
		s.attempt.log.Info("attempt was replaced")
		if s.attempt.prompted && (s.state.Halted == s.attempt.Token || s.state.ID == "") {
			s.live.interruptNow(s.attempt.turnID)
		}
		s.attempt = nil
	}
	if replaced || s.seat != "" && s.state.Seat.ID != string(s.seat) {
		s.seat = ""
		s.cancelJob()
		s.endAgent()
	}
}

// handBackOrphan ends an attempt that the store says runs here, and that does not. That happens when
// Redis loses its latest writes, and would otherwise hold the queue until the turn counts as stuck.
func (s *session) handBackOrphan() {
	s.endAgent()
	s.commit(turn.Disown{Attempt: s.state.Turn.Attempt})
}

func (s *session) windDown() {
	graceOver := isClosed(s.m.graceOver)
	switch {
	case s.attempt != nil && (graceOver || s.state.Turn.Waiting()):
		s.handBack()
	case s.attempt == nil && s.seat != "" && (graceOver || s.state.Turn == nil && s.state.Finalizing() == 0):
		s.vacate()
	}
}

func (s *session) handBack() {
	s.abandon(turn.Finish{Cause: turn.CauseRestart, Detail: "The worker was shut down."})
}

// vacate gives up the seat between turns, or with the finalizing left to another worker.
func (s *session) vacate() {
	s.cancelJob()
	s.endAgent()
	s.commit(turn.Vacate{SeatID: s.seat})
}

// endAgent waits until the agent, if there is one, is gone.
func (s *session) endAgent() {
	if s.live != nil {
		s.live.close()
		s.live = nil
	}
}
