package turn

import "time"

// Phase is how far a turn has come.
type Phase string

// The phases of a turn, in order. It is stored, so that a crash in one is mended as that one needs.
const (
	// PhasePrepare readies the workspace and the agent, which has not seen the prompt.
	PhasePrepare Phase = "prepare"
	// PhaseRun is the agent's.
	PhaseRun Phase = "run"
	// PhaseFinalize accounts for an attempt whose ending is stored. The agent never runs it again.
	PhaseFinalize Phase = "finalize"
)

// begin starts an attempt at a message.
func (m *machine) begin(message *Message, token string, phase Phase) {
	now := m.env.Now
	message.State, message.Reply = Running, ""
	message.setOffered(false, false)
	message.Attempts++
	message.Attempt++
	if message.StartedAt.IsZero() {
		message.StartedAt = now
	}
	m.Turn = &Turn{
		Attempt:   Attempt{Seq: message.Seq, Token: token},
		MessageID: message.ID, Number: message.Attempt, Phase: phase, Dropped: message.Dropped, Usage: message.Usage,
		StartedAt: now, ReportedAt: now, ResumedAt: now,
		Activity: message.ActivityCount, Inherited: message.ActivityCount,
	}
	m.subject = message
	m.reach(Milestone{Kind: AttemptBegan, Message: message})
}

// checkFence refuses the writes of an attempt that was replaced, or whose agent has finished.
func (m *machine) checkFence(attempt Attempt) error {
	if m.Turn == nil || m.Turn.Token != attempt.Token || m.Turn.Phase == PhaseFinalize {
		return ErrReplaced
	}
	return nil
}

// Prepared ends the first phase. The worker prompts its agent only once this is stored.
type Prepared struct {
	Attempt
	// Snapshot is the workspace before the message's first attempt, or empty if git does not track it.
	Snapshot string
}

func (c Prepared) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	if c.Snapshot != "" && m.Baseline.Seq != m.Turn.Seq {
		m.Baseline = Baseline{Seq: m.Turn.Seq, Snapshot: c.Snapshot, Late: m.Turn.Number > 1}
	}
	if m.Turn.Phase == PhasePrepare {
		m.Turn.Phase, m.Turn.Inherited = PhaseRun, m.Turn.Activity
	}
	return nil
}

// Await marks the start or the end of the agent's wait for another conversation.
type Await struct {
	Attempt
	// Conversations lists all that it waits for now.
	Conversations []string
}

func (c Await) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	turn := m.Turn
	if len(turn.Awaits) > 0 {
		// Only a gap makes a wait longer than its limit, and gaps are left out anyway.
		turn.Excused += min(m.env.Now.Sub(latest(turn.AwaitsSince, m.timedFrom())), MaxRelayWait)
	}
	if turn.Awaits, turn.AwaitsSince = c.Conversations, m.env.Now; len(c.Conversations) == 0 {
		turn.AwaitsSince = time.Time{}
	}
	return nil
}
