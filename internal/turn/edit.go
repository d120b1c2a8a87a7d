package turn

import "slices"

// Cancel removes a queued message. One that was offered as a steer is cancelled once the agent has
// given it back.
type Cancel struct{ MessageID }

const cancelledByUser = "Queued message cancelled."

func (c Cancel) apply(m *machine) error {
	message, err := m.find(string(c.MessageID))
	switch {
	case err != nil || message.State == Cancelled:
		return err
	case m.Queue.index(message.Seq) >= 0:
		m.cancel(message.Seq, cancelledByUser)
	case message.Withdrawable:
		m.Turn.Steers[m.Turn.offered(message.Seq)].Cancelling, m.change(message.Seq).Cancelling = true, true
		m.wake(m.Seat.Worker)
	case message.Offered:
		return Refuse(Conflict, "%s has this message and cannot give it back. It goes into the running turn, or else runs next.", m.traits().Name)
	default:
		return ErrProcessing
	}
	return nil
}

// Edit changes a message that no agent has had yet. A nil field stays as it is.
type Edit struct {
	MessageID
	Text *string
	// Position counts from 0. One past the end means the end.
	Position *int
	// Steer promotes the message into the running turn.
	Steer bool
}

func (c Edit) apply(m *machine) error {
	message, err := m.find(string(c.MessageID))
	if err != nil {
		return err
	}
	at := m.Queue.index(message.Seq)
	switch {
	case message.State == Cancelled:
		return Refuse(Conflict, "Message was cancelled, so it cannot be changed.")
	case at < 0 || m.Queue[at].Standing == begun:
		return Refuse(Conflict, "The agent already has this message, so it cannot be changed.")
	}
	m.change(message.Seq)
	if c.Text != nil {
		if message.Text, err = checkText(*c.Text); err != nil {
			return err
		}
	}
	if c.Steer {
		if err := m.promote(&m.Queue[at]); err != nil {
			return err
		}
	}
	if c.Position != nil {
		return m.move(at, *c.Position)
	}
	return nil
}

func (m *machine) promote(place *Place) error {
	switch {
	case !m.takesSteers(m.traits()):
		return Refuse(Conflict, "There is no running turn that can be steered.")
	case m.Queue.hasAutoBefore(place.Seq):
		return Refuse(Conflict, "A steer cannot overtake an older message that was sent with delivery \"auto\". Steer or cancel that one first.")
	}
	place.Standing = held
	m.wake(m.Seat.Worker)
	return nil
}

func (m *machine) move(from, to int) error {
	switch {
	case to < 0:
		return Refuse(Invalid, "The position counts from 0.")
	case to < m.Queue.leading(begun):
		return Refuse(Conflict, "The first message waits for its retry, and nothing overtakes it.")
	}
	place := m.Queue[from]
	m.Queue = slices.Delete(m.Queue, from, from+1)
	m.Queue = slices.Insert(m.Queue, min(to, len(m.Queue)), place)
	return nil
}

// Empty drops every unfinished message. What the agent already has runs to its end.
type Empty struct {
	// Batch, if set, bounds the size of a commit: of a longer queue, only that many at its end go.
	Batch int
}

func (c Empty) apply(m *machine) error {
	if c.Batch > 0 && len(m.Queue) > c.Batch {
		for _, place := range slices.Clone(m.Queue[len(m.Queue)-c.Batch:]) {
			m.drop(place.Seq)
		}
		m.out.Dropped = c.Batch
		return nil
	}
	m.out.Dropped = m.Counts().Total()
	for len(m.Queue) > 0 {
		m.drop(m.Queue[0].Seq)
	}
	if m.Turn == nil {
		return nil
	}
	if !m.Turn.Dropped {
		m.Turn.Dropped, m.change(m.Turn.Seq).Dropped = true, true
	}
	for i := range m.Turn.Steers {
		if steer := &m.Turn.Steers[i]; !steer.Folded && !steer.Dropped {
			steer.Dropped, m.change(steer.Seq).Dropped = true, true
		}
	}
	return nil
}

func (m *machine) drop(seq int) {
	m.cancel(seq, "Cancelled because the queue was emptied.").Dropped = true
}
