package turn

import (
	"slices"
	"time"
)

// Detach readies a copy of a conversation for another relay. A running turn ends as if its worker
// had been restarted, so every message is then final or queued.
func Detach(state *State, transcript Transcript, now time.Time, rules *Rules) *Outcome {
	m := &machine{State: state, env: Env{Now: now, Rules: rules, Relay: &Relay{}}, transcript: transcript, out: &Outcome{State: state}, fence: state.Fence()}
	if m.Turn != nil {
		m.cutOff(Ending{Cause: CauseRestart, Detail: "The turn was running when the conversation was exported."})
	}
	m.forgetRelay()
	return m.out
}

// forgetRelay drops all that refers to one relay's workers, processes, tasks and clock.
func (m *machine) forgetRelay() {
	m.unseat()
	m.Parked = nil
	*m.State = State{Profile: m.Profile, Origin: m.Origin, Home: m.Home, LastSeq: m.LastSeq, Queue: m.Queue, Handle: m.Handle}
}

// An Arrival checks a detached conversation as it comes in from a file: its state, then each message
// followed by its activity, then its receipts. What passes upholds all that the rules rely on. Its
// errors end a sentence that begins with the place in the file.
type Arrival struct {
	m *machine
	// last is the latest message, and activity how many of its entries have come.
	last     Message
	activity int
	queued   map[int]bool
}

// Arrive begins an arrival. It changes state in place.
func Arrive(state *State, now time.Time, rules *Rules) (*Arrival, error) {
	if err := checkState(state, rules); err != nil {
		return nil, err
	}
	a := &Arrival{queued: map[int]bool{}, m: &machine{State: state, env: Env{Now: now, Rules: rules, Relay: &Relay{}}, out: &Outcome{}}}
	state.Seat, state.Turn = Seat{}, nil // no export has either, and there is no transcript to end them in
	a.m.forgetRelay()
	for _, place := range state.Queue {
		known := slices.Contains([]Standing{plain, auto, held, urgent, begun}, place.Standing)
		if !known || place.Seq < 1 || place.Seq > state.LastSeq || a.queued[place.Seq] {
			return nil, invalid("queue")
		}
		a.queued[place.Seq] = true
	}
	return a, nil
}

// Message takes the next message, and clears its derived fields.
func (a *Arrival) Message(message *Message) error {
	if message.ConversationID != a.m.ID || message.Seq != a.last.Seq+1 || message.Seq > a.m.LastSeq || a.activity < a.last.ActivityCount {
		return a.Unexpected()
	}
	if err := checkMessage(message, a.queued[message.Seq]); err != nil {
		return err
	}
	message.Position, message.WaitsFor, message.Retry, message.Parked, message.Card = nil, "", nil, nil, nil
	if message.State == Queued {
		a.m.noteDeadline(message)
	}
	a.last, a.activity = Message{ID: message.ID, Seq: message.Seq, ActivityCount: message.ActivityCount}, 0
	return nil
}

func (m *machine) noteDeadline(message *Message) {
	if message.Deadline.IsZero() || message.Attempt > 0 {
		return
	}
	if m.Deadlines == nil {
		m.Deadlines = map[int]time.Time{}
	}
	m.Deadlines[message.Seq] = message.Deadline
}

// Activity takes the latest message's next entry.
func (a *Arrival) Activity(activity *Activity) error {
	if activity.MessageID != a.last.ID || activity.Index != a.activity || a.activity == a.last.ActivityCount {
		return a.Unexpected()
	}
	a.activity++
	return checkActivity(activity)
}

// Receipt takes a receipt.
func (a *Arrival) Receipt(receipt Receipt) error {
	switch {
	case !a.Whole():
		return a.Unexpected()
	case receipt.Seq < 1 || receipt.Seq > a.m.LastSeq:
		return invalid("seq")
	}
	return nil
}

// Whole reports whether every message has come, with all its activity.
func (a *Arrival) Whole() bool {
	return a.last.Seq == a.m.LastSeq && a.activity == a.last.ActivityCount
}

// Unexpected is the error for a record that is out of place.
func (a *Arrival) Unexpected() error {
	switch {
	case a.activity < a.last.ActivityCount:
		return Refuse(Invalid, "activity %d of message %d is missing here", a.activity, a.last.Seq)
	case a.last.Seq < a.m.LastSeq:
		return Refuse(Invalid, "message %d of %d is missing here", a.last.Seq+1, a.m.LastSeq)
	}
	return Refuse(Invalid, "a receipt is missing here")
}

// Complete finishes the state of a whole arrival. The relay that it came from may have run the queued
// messages since, so it pauses a conversation that has any, and reports whether it did.
func (a *Arrival) Complete() (paused bool) {
	m := a.m
	if paused = len(m.Queue) > 0 && !m.Paused; paused {
		m.Paused, m.PausedBy = true, ""
	}
	m.park()
	m.Due = m.nextDeadline()
	return paused
}
