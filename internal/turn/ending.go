package turn

import (
	"cmp"
	"slices"
	"time"
)

// Finish ends the agent's part of an attempt, as its worker saw it. With no Fault and no Cause, it
// succeeded. The turn then waits to be finalized, or ends at once if that has nothing to do.
type Finish struct {
	Attempt
	Reply string
	// Rest is the reply as a delta, if watchers have had none of it yet.
	Rest  *Delta
	Fault *Fault
	// Cause is CauseWorkerDied if the agent died, or CauseRestart if the worker hands the turn back.
	Cause  Cause
	Detail string
	Aftermath
}

// Aftermath is what an ending leaves of the agent and of the steers that it was offered.
type Aftermath struct {
	// AgentGone gives up the seat, and AgentDied says that the agent went by itself.
	AgentGone bool `json:"agent_gone,omitempty"`
	AgentDied bool `json:"agent_died,omitempty"`
	// Unknown lists the steers that the agent may or may not have had. Begun lists those with which
	// it has begun its next turn, to run under NextToken. It is certain that it never ran the others.
	Unknown   []int  `json:"unknown,omitempty"`
	Begun     []int  `json:"begun,omitempty"`
	NextToken string `json:"next_token,omitempty"`
}

// An Ending is how an attempt ended: with a final failure, with a cause to try again, or well.
type Ending struct {
	Failure *Failure `json:"failure,omitempty"`
	Cause   Cause    `json:"cause,omitempty"`
	Detail  string   `json:"detail,omitempty"`
	// Interrupted says that the agent had been told to stop. Stopped also holds after a later Stop, but
	// not after a later message that interrupts, which only hurries the finalizing.
	Interrupted bool `json:"interrupted,omitempty"`
	Stopped     bool `json:"stopped,omitempty"`
	// During is the phase in which it came.
	During Phase `json:"during,omitempty"`
	Aftermath
}

func (e *Ending) wentWell() bool { return !e.Interrupted && e.Failure == nil && e.Cause == "" }

// maxDetailBytes is what a note keeps of an error.
const maxDetailBytes = 2000

func (c Finish) apply(m *machine) error {
	if fence := m.Fence(); fence != "" && (fence == c.NextToken || fence == c.Token && m.Turn.Phase == PhaseFinalize) {
		m.subject = m.read(m.Turn.Seq) // a repeat, after a lost reply
		return nil
	}
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	if c.Rest != nil {
		m.out.Events = append(m.out.Events, Event{Type: EventDelta, Data: c.Rest})
	}
	ending := Ending{Cause: c.Cause, Detail: ClipMiddle(c.Detail, maxDetailBytes)}
	if c.Fault != nil {
		ending = m.judge(c.Fault, c.Reply)
	}
	ending.Aftermath = c.Aftermath
	ending.AgentGone = c.AgentGone || c.Fault.EndsAgent()
	m.subject = m.read(m.Turn.Seq)
	m.endRun(c.Reply, ending)
	if m.Baseline.Seq != m.Turn.Seq || c.Cause == CauseRestart { // a shutdown cannot wait for git
		m.end()
	}
	return nil
}

// Disown ends an attempt that its own worker knows nothing of, as the store has lost its end.
type Disown struct{ Attempt }

func (c Disown) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	m.cutOff(Ending{Cause: CauseWorkerDied, Detail: "The store lost the end of this attempt."})
	return nil
}

// judge decides what a reported fault means for the turn.
func (m *machine) judge(fault *Fault, reply string) Ending {
	ending := Ending{Detail: ClipMiddle(fault.Detail, maxDetailBytes)}
	early := reply == "" && m.Turn.Activity == m.Turn.Inherited && !m.Turn.Waiting() &&
		m.Turn.ResumedAt.Equal(m.Turn.StartedAt) && m.env.Now.Sub(m.Turn.StartedAt) <= earlyFailureWindow
	switch {
	case fault.Code == CodeUsageLimit:
		ending.Cause, m.LimitedUntil = CauseUsageLimit, fault.Until
		if !fault.Until.After(m.env.Now) { // no reset was reported, or one that has not helped
			m.LimitedUntil = m.env.Now.Add(min(m.env.Rules.Backoff[CauseFailure].after(m.Turn.Number), time.Hour))
		}
	case fault.Code != CodeAgentError:
		ending.Failure = m.failure(fault.Code, ending.Detail)
	case early:
		ending.Cause = CauseEarlyFailure
	default:
		ending.Cause = CauseFailure
	}
	if fault.SpoilsSession {
		m.Handle = ""
		m.Spoiled++
	}
	return ending
}

// endRun stores how the agent's part ended, and moves the turn on to its last phase.
func (m *machine) endRun(reply string, ending Ending) {
	turn := m.Turn
	m.withdrawCards("The turn ended before anybody answered.")
	m.closeTools()
	m.change(turn.Seq).Reply = reply
	ending.Interrupted, ending.Stopped = turn.Stopping(), turn.Stopping()
	ending.During = cmp.Or(turn.Phase, PhaseRun) // a turn that an earlier build stored has none
	turn.Phase, turn.Ending, turn.ReportedAt = PhaseFinalize, &ending, m.env.Now
	turn.Awaits, turn.Compacting = nil, false
	if m.Baseline.Seq == turn.Seq {
		m.Baseline.Unlisted = true
	}
}

// cutOff ends the turn without its worker, whose agent must then go. The ending that is given
// counts only if the agent had not reported one.
func (m *machine) cutOff(ending Ending) {
	if turn := m.Turn; turn.Phase != PhaseFinalize {
		for _, steer := range turn.Steers {
			ending.Unknown = append(ending.Unknown, steer.Seq)
		}
		var reply string
		if m.streams(turn.Seq) {
			reply = m.transcript.Reply()
		}
		m.endRun(reply, ending)
	}
	m.Turn.Ending.AgentGone = true
	m.end()
}

// end closes the turn by its stored ending: it concludes the message or queues it for a retry.
func (m *machine) end() {
	turn, message, now := m.Turn, m.change(m.Turn.Seq), m.env.Now
	took := now.Sub(turn.StartedAt).Milliseconds()
	turn.account(message)
	message.DurationMS, m.Totals.DurationMS = sum(message.DurationMS, &took), m.Totals.DurationMS+took
	if m.Turn, m.UpdatedAt = nil, now; !turn.ForCards {
		m.RepliedAt = now
	}

	m.decide(message, turn)
	if message.Final() && !turn.ForCards {
		m.countTurn(message)
	}
	after := turn.Ending.Aftermath
	// A turn that the agent began by itself cannot run ahead of a retry.
	if len(after.Begun) > 0 && (after.AgentGone || message.State == Queued) {
		after.Unknown, after.Begun, after.AgentGone = slices.Concat(after.Unknown, after.Begun), nil, true
	}
	if after.AgentGone {
		m.unseat()
	}
	m.resolveSteers(message, turn.Steers, after, message.State == Done || message.State == Stopped && turn.Ending.wentWell())
	m.chargeOvertaken(turn)
}

// decide gives a message the state that its turn's ending calls for.
func (m *machine) decide(message *Message, turn *Turn) {
	switch ending := turn.Ending; {
	case ending.Stopped || turn.Stopping() && ending.Cause != "":
		m.conclude(message, Stopped)
	case ending.Failure != nil:
		m.fail(message, ending.Failure)
	case ending.Cause == "":
		m.succeed(message, turn)
	case message.Continuation:
		m.conclude(message, Cancelled)
		message.Dropped, message.Notice = true, "Dropped, as a continuation has no prompt to send again. "+ending.Detail
	case turn.Dropped:
		m.fail(message, m.failure(CodeDroppedRetry, "The attempt was cut off, and is not retried because the queue was emptied. "+ending.Detail))
	case ending.Cause.costsAttempt() && message.Attempts >= m.maxAttempts():
		m.fail(message, m.exhausted(message.Attempts, ending))
	default:
		m.requeue(message, turn)
	}
}

// succeed concludes a turn that the agent ended well, which is no success if it could do nothing.
func (m *machine) succeed(message *Message, turn *Turn) {
	if !turn.ForCards {
		m.Spoiled = 0
	}
	notice, refused := unansweredSince(turn.StartedAt, message.Cards)
	if refused && turn.ToolFailed && !turn.ToolWorked {
		m.fail(message, m.failure(CodeUnanswered, notice+" No tool call of this turn worked."))
		return
	}
	m.conclude(message, Done)
	message.Notice = notice
}

// countTurn takes note of a turn that has ended for good.
func (m *machine) countTurn(message *Message) {
	m.reach(Milestone{Kind: TurnEnded, Message: message})
	m.Totals.Turns++
	m.LastTurn, m.UpdatedAt = message.State, m.env.Now
	if message.State == Failed && m.PauseOnFailure {
		m.pause(message)
	}
}

func (m *machine) requeue(message *Message, turn *Turn) {
	ending := turn.Ending
	message.addEarlier(Earlier{
		Attempt: turn.Number, Cause: ending.Cause, Detail: ending.Detail, Phase: ending.During,
		Reply: ClipMiddle(message.Reply, MaxTextBytes), StartedAt: turn.StartedAt, EndedAt: m.env.Now,
	})
	message.State, message.Reply = Queued, ""
	m.enqueue(0, message, begun)
	m.reach(Milestone{Kind: TurnRequeued, Message: message, Cause: ending.Cause})
	if ending.Cause.costsAttempt() {
		m.awaitRetry(message, ending)
	} else {
		message.Attempts--
	}
}

func (m *machine) awaitRetry(message *Message, ending *Ending) {
	wait := m.env.Rules.Backoff[ending.Cause].after(message.Attempts)
	m.Retry = &Retry{Cause: ending.Cause, At: m.env.Now.Add(wait), Detail: ending.Detail}
}

func (m *machine) maxAttempts() int {
	if m.MaxAttempts > 0 {
		return min(m.MaxAttempts, m.env.Rules.MaxAttempts)
	}
	return m.env.Rules.MaxAttempts
}

func (m *machine) fail(message *Message, failure *Failure) {
	m.conclude(message, Failed)
	if message.Failure = failure; message.Continuation {
		failure.withdraw(ActionRetry) // it has no prompt to send again
		failure.withdraw(ActionResend)
	}
}

func (m *machine) pause(by *Message) {
	if !m.Paused {
		m.Paused, m.PausedBy = true, by.ID
	}
}
