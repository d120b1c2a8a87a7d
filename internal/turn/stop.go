package turn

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
		if ending := m.Turn.Ending; ending != nil {
			ending.Stopped = true
		}
		m.stopTurn()
	case message.Attempt > 0 && m.Queue.index(message.Seq) >= 0: // the Stop raced a requeue
		m.dequeue(message.Seq)
		m.conclude(m.change(message.Seq), Stopped)
		if last := len(message.Earlier) - 1; last >= 0 {
			message.Reply = message.Earlier[last].Reply
		}
		m.countTurn(message)
	case m.gaveWay(message.Seq): // the Stop raced a continuation
		if err := (Cancel{c.MessageID}).apply(m); err != nil {
			return err
		}
	case message.Final():
		return Refuse(Conflict, "This turn has already ended.")
	case message.Withdrawable:
		return Refuse(Conflict, "This message has not started. Use Cancel instead.")
	case message.Offered:
		return Refuse(Conflict, "The agent has this message and has not begun it. It can be stopped once it runs.")
	case message.State == Steered:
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
	if m.Seat.ID == "" { // it waits for a worker to finalize it, so there is nothing to stop
		m.cutOff(Ending{})
	}
}

// Kill ends the conversation's agent and fails its turn, without waiting for the worker. A turn that
// the agent had already finished keeps its ending.
type Kill struct{}

func (Kill) apply(m *machine) error {
	if m.Turn != nil {
		m.subject = m.read(m.Turn.Seq)
		m.halt(Ending{Failure: m.failure(CodeKilled, "The session was killed while this turn was running.")})
	}
	m.unseat()
	return nil
}
