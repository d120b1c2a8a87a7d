package turn

import (
	"cmp"
	"slices"
	"time"
)

// Continue starts a turn that has no prompt: one that the agent began by itself, or one for the
// cards of its background work. Repeated without ForCards, it makes the latter into the former.
type Continue struct {
	SeatID
	Token    string
	ForCards bool
	// Crossed is the token of the attempt whose prompt the agent had not begun yet, if there is one.
	Crossed string
}

func (c Continue) apply(m *machine) error {
	if err := m.checkSeat(c.SeatID); err != nil {
		return err
	}
	if m.Fence() == c.Token {
		m.Turn.ForCards = m.Turn.ForCards && c.ForCards
		m.subject = m.read(m.Turn.Seq)
		return nil
	}
	if m.Fence() != c.Crossed || m.Finalizing() != 0 || m.Turn != nil && (m.Turn.Stopping() || m.read(m.Turn.Seq).Continuation) {
		return ErrReplaced
	}
	var behind []Steer
	if m.Turn != nil {
		behind = m.giveWay()
	}
	message := m.newMessage("")
	message.Continuation = true
	m.begin(message, c.Token, PhaseRun)
	m.Turn.ForCards, m.Turn.Steers = c.ForCards, behind
	if len(behind) > 0 {
		m.Turn.Overtook = behind[0].Seq
	}
	return nil
}

// giveWay takes back an attempt that a continuation got ahead of, at no cost to its message. The
// agent has the prompt, so that is now like a steer: given back, or the start of the next turn.
func (m *machine) giveWay() []Steer {
	turn, message := m.Turn, m.change(m.Turn.Seq)
	m.withdrawCards("The request moved to a turn of its own.")
	m.closeTools()
	turn.account(message)
	m.Turn, message.State = nil, Queued
	message.setOffered(true, m.traits().ReturnsSteers)
	message.Attempts--
	if message.Attempt--; message.Attempt == 0 {
		message.StartedAt = time.Time{}
	}
	steers := append([]Steer{{Seq: message.Seq, Dropped: turn.Dropped}}, turn.Steers...)
	for i := range steers {
		steers[i].For = message.Seq
	}
	return steers
}

// gaveWay reports whether a message waits behind the continuation that got ahead of it.
func (s *State) gaveWay(seq int) bool {
	return s.Turn != nil && s.Turn.Overtook == seq && (s.Turn.offered(seq) >= 0 || s.Queue.index(seq) == 0)
}

// chargeOvertaken counts an attempt against the message that gave way to a turn which then lost the
// agent. Else it would launch one agent after another, at once and for ever.
func (m *machine) chargeOvertaken(turn *Turn) {
	ending := *turn.Ending
	if !ending.AgentGone || ending.Failure == nil && (ending.Cause == "" || !ending.Cause.costsAttempt()) || m.Queue.index(turn.Overtook) != 0 {
		return
	}
	message := m.change(turn.Overtook)
	ending.Cause = cmp.Or(ending.Cause, CauseFailure)
	if message.Attempts++; message.Attempts < m.maxAttempts() {
		m.awaitRetry(message, &ending)
		return
	}
	m.dequeue(message.Seq)
	m.fail(message, m.exhausted(message.Attempts, &ending))
	m.countTurn(message)
}

// GiveBack ends, at no cost to its message, an attempt whose prompt the agent turns out to have given
// back while a continuation ran. The message is then queued like any other.
type GiveBack struct{ Attempt }

func (c GiveBack) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	if m.Turn.Stopping() || m.read(m.Turn.Seq).Continuation || slices.ContainsFunc(m.Turn.Steers, func(s Steer) bool { return s.Folded }) {
		return Finish{Attempt: c.Attempt}.apply(m)
	}
	m.takeBack(m.giveWay())
	return nil
}
