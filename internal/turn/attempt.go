package turn

import (
	"slices"
	"time"
)

// begin starts an attempt at a message.
func (m *machine) begin(message *Message, token string) {
	now := m.env.Now
	message.State, message.Reply, message.Offered = Running, "", false
	message.Attempts++
	message.Attempt++
	if message.StartedAt.IsZero() {
		message.StartedAt = now
	}
	m.Turn = &Turn{
		Attempt:   Attempt{Seq: message.Seq, Token: token},
		MessageID: message.ID, Number: message.Attempt, Dropped: message.Dropped,
		StartedAt: now, ReportedAt: now, ResumedAt: now,
		Activity: message.ActivityCount, Inherited: message.ActivityCount,
	}
	m.subject = message
	m.reach(Milestone{Kind: AttemptBegan, Message: message})
}

func (m *machine) checkFence(attempt Attempt) error {
	if m.Turn == nil || m.Turn.Token != attempt.Token {
		return ErrReplaced
	}
	return nil
}

// Finish ends an attempt, as its worker saw it. With no Fault and no Cause, it succeeded.
type Finish struct {
	Attempt
	Reply string
	// Rest is the reply as a delta, if watchers have had none of it yet.
	Rest  *Delta
	Usage Usage
	Files []FileChange
	Fault *Fault
	// Cause is CauseWorkerDied if the agent died, or CauseRestart if the worker hands the turn back.
	Cause  Cause
	Detail string
	// AgentGone gives up the seat.
	AgentGone bool
	// Unknown lists the steers that the agent may or may not have had. Begun lists those with which
	// it has begun its next turn, to run under NextToken. It is certain that it never ran the others.
	Unknown, Begun []int
	NextToken      string
}

func (c Finish) apply(m *machine) error {
	if c.NextToken != "" && m.Fence() == c.NextToken {
		m.subject = m.read(m.Turn.Seq) // a repeat, after a lost reply
		return nil
	}
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	if c.Rest != nil {
		m.out.Events = append(m.out.Events, Event{Type: EventDelta, Data: c.Rest})
	}
	message := m.change(m.Turn.Seq)
	message.Usage, m.Totals.Usage = message.Usage.Plus(c.Usage), m.Totals.Plus(c.Usage)
	message.ChangedFiles = c.Files
	end := ending{reply: c.Reply, cause: c.Cause, detail: c.Detail}
	if c.Fault != nil {
		end = m.judge(c.Fault, c.Reply)
	}
	steers := m.Turn.Steers
	m.end(message, end)
	// A turn that the agent began by itself cannot run ahead of a retry.
	if len(c.Begun) > 0 && (c.AgentGone || message.State == Queued) {
		c.Unknown, c.Begun, c.AgentGone = slices.Concat(c.Unknown, c.Begun), nil, true
	}
	if c.AgentGone {
		m.unseat()
	}
	m.resolveSteers(message, steers, c)
	return nil
}

// An ending is how an attempt ended: with a final failure, with a cause to try again, or well.
type ending struct {
	reply   string
	failure *Failure
	cause   Cause
	detail  string
}

// judge decides what a reported fault means for the turn.
func (m *machine) judge(fault *Fault, reply string) ending {
	end := ending{reply: reply, detail: Clip(fault.Detail, 2000)}
	early := reply == "" && m.Turn.Activity == m.Turn.Inherited && !m.Turn.Waiting() &&
		m.Turn.ResumedAt.Equal(m.Turn.StartedAt) && m.env.Now.Sub(m.Turn.StartedAt) <= earlyFailureWindow
	switch {
	case fault.Code == CodeUsageLimit:
		end.cause, m.LimitedUntil = CauseUsageLimit, fault.Until
		if !fault.Until.After(m.env.Now) { // no reset was reported, or one that has not helped
			m.LimitedUntil = m.env.Now.Add(m.env.Rules.Backoff[CauseFailure].First)
		}
	case fault.Code != CodeAgentError:
		end.failure = m.failure(fault.Code, end.detail)
	case early:
		end.cause = CauseEarlyFailure
	default:
		end.cause = CauseFailure
	}
	return end
}

// cutOff ends the attempt without its worker, whose agent must then go.
func (m *machine) cutOff(end ending) {
	message, steers := m.change(m.Turn.Seq), m.Turn.Steers
	if m.streams(message.Seq) {
		end.reply = m.transcript.Reply()
	}
	m.end(message, end)
	m.unseat()
	var fates Finish
	for _, steer := range steers {
		fates.Unknown = append(fates.Unknown, steer.Seq)
	}
	m.resolveSteers(message, steers, fates)
}

// end closes the turn, and either concludes its message or queues it for a retry.
func (m *machine) end(message *Message, end ending) {
	turn, now := m.Turn, m.env.Now
	m.withdrawCards("The turn ended before anybody answered.")
	m.closeTools()
	took := now.Sub(turn.StartedAt).Milliseconds()
	message.Reply, message.ActivityCount, message.DurationMS = end.reply, turn.Activity, sum(message.DurationMS, &took)
	m.Totals.DurationMS += took
	m.Turn, m.RepliedAt, m.UpdatedAt = nil, now, now

	switch {
	case turn.Stopping():
		m.conclude(message, Stopped)
	case end.failure != nil:
		m.fail(message, end.failure)
	case end.cause == "":
		m.conclude(message, Done)
	case message.Continuation:
		m.conclude(message, Cancelled)
		message.Dropped, message.Notice = true, "Dropped, as a continuation has no prompt to send again. "+end.detail
	case turn.Dropped:
		m.fail(message, m.failure(CodeDroppedRetry, "The attempt was cut off, and is not retried because the queue was emptied. "+end.detail))
	case end.cause.costsAttempt() && message.Attempts >= m.maxAttempts():
		m.fail(message, m.exhausted(message.Attempts, end))
	default:
		m.requeue(message, turn, end)
		return
	}
	m.tally(message)
}

// tally takes note of a turn that has ended for good.
func (m *machine) tally(message *Message) {
	m.reach(Milestone{Kind: TurnEnded, Message: message})
	m.Totals.Turns++
	m.LastTurn, m.UpdatedAt = message.State, m.env.Now
	if message.State == Failed && m.PauseOnFailure {
		m.pause(message)
	}
}

func (m *machine) requeue(message *Message, turn *Turn, end ending) {
	const kept = 20 // free attempts have no limit of their own
	message.Earlier = append(message.Earlier[max(len(message.Earlier)-kept+1, 0):], Earlier{
		Attempt: turn.Number, Cause: end.cause, Detail: end.detail, Reply: Clip(end.reply, MaxTextBytes),
		StartedAt: turn.StartedAt, EndedAt: m.env.Now,
	})
	message.State, message.Reply = Queued, ""
	m.enqueue(0, message, begun)
	m.reach(Milestone{Kind: TurnRequeued, Message: message, Cause: end.cause})
	if end.cause.costsAttempt() {
		m.Retry = &Retry{Cause: end.cause, At: m.env.Now.Add(m.env.Rules.Backoff[end.cause].after(message.Attempts))}
	} else {
		message.Attempts--
	}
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
	}
}

func (m *machine) pause(by *Message) {
	if !m.Paused {
		m.Paused, m.PausedBy = true, by.ID
	}
}

// Stop ends the turn of the message that it names, and no other.
type Stop struct {
	MessageID
	// Pause keeps the next message from starting.
	Pause bool
}

func (c Stop) apply(m *machine) error {
	message, err := m.find(string(c.MessageID))
	switch {
	case err != nil:
		return err
	case message.State == Stopped:
		return nil
	case m.Runs(message.Seq):
		m.stopTurn()
	case message.Attempt > 0 && m.Queue.index(message.Seq) >= 0: // the Stop raced a requeue
		m.dequeue(message.Seq)
		m.conclude(m.change(message.Seq), Stopped)
		if last := len(message.Earlier) - 1; last >= 0 {
			message.Reply = message.Earlier[last].Reply
		}
		m.tally(message)
	case message.Final():
		return Refuse(Conflict, "This turn has already ended.")
	case message.Offered || message.State == Steered:
		return Refuse(Conflict, "This message went into the running turn. Stop that turn instead.")
	default:
		return Refuse(Conflict, "This message has not started. Use Cancel instead.")
	}
	if c.Pause {
		m.pause(message)
	}
	return nil
}

func (m *machine) stopTurn() {
	if m.Turn.Stopping() {
		return
	}
	message := m.change(m.Turn.Seq)
	m.Turn.StoppedAt, message.Stopping = m.env.Now, true
	m.withdrawCards("The user stopped the turn.")
	m.wake(m.Seat.Worker)
}

// Kill ends the conversation's agent and fails its turn, without waiting for the worker.
type Kill struct{}

func (Kill) apply(m *machine) error {
	if m.Turn != nil {
		m.Halted = m.Turn.Token
		m.cutOff(ending{failure: m.failure(CodeKilled, "The session was killed while this turn was running.")})
	}
	m.unseat()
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
