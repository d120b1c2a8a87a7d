package turn

import "slices"

// A Steer is a message that was offered to the running turn.
type Steer struct {
	Seq     int  `json:"seq"`
	Folded  bool `json:"folded,omitempty"`
	Dropped bool `json:"dropped,omitempty"`
}

// maxSteers bounds what one turn is given. Further messages wait for turns of their own.
const maxSteers = 100

// takesSteers reports whether there is a turn that can be steered, now or in a moment. A
// continuation that runs while a message waits for its retry cannot, as nothing overtakes that.
func (s *State) takesSteers(traits Traits) bool {
	turn := s.Turn
	return traits.Steers && turn != nil && !turn.Stopping() && !turn.Dropped && len(turn.Steers) < maxSteers &&
		s.Parked == nil && s.Queue.leading(begun) == 0
}

func (s *State) takesSteersNow(traits Traits) bool {
	return s.takesSteers(traits) && !s.Turn.Waiting() && !s.Turn.Compacting
}

// HasSteers reports whether a Sync would offer a message.
func (s *State) HasSteers(rules *Rules) bool {
	return s.takesSteersNow(rules.Providers[s.Provider]) && s.Queue.firstHeld() >= 0
}

// Sync is how a worker rereads its attempt.
type Sync struct {
	Attempt
	// Offer says that the agent can be given steers. They are stored as offered first, so that none
	// is ever delivered twice.
	Offer bool
}

func (c Sync) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	m.cancelOverdue()
	for c.Offer && m.HasSteers(m.env.Rules) {
		seq := m.Queue[m.Queue.firstHeld()].Seq
		m.dequeue(seq)
		m.change(seq).Offered = true
		m.Turn.Steers = append(m.Turn.Steers, Steer{Seq: seq})
	}
	for _, steer := range m.Turn.Steers {
		if !steer.Folded {
			m.out.Steers = append(m.out.Steers, m.read(steer.Seq))
		}
	}
	m.out.Message = m.Show(m.read(m.Turn.Seq))
	return nil
}

// Fold records that the running turn took in an offered message.
type Fold struct {
	Attempt
	Steer int
}

func (c Fold) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	if i := slices.IndexFunc(m.Turn.Steers, func(s Steer) bool { return s.Seq == c.Steer && !s.Folded }); i >= 0 {
		m.fold(&m.Turn.Steers[i])
	}
	return nil
}

func (m *machine) fold(steer *Steer) {
	message := m.change(steer.Seq)
	message.State, message.SteeredInto, message.Offered = Steered, m.Turn.MessageID, false
	steer.Folded = true
}

// resolveSteers gives each steer of an ended turn its fate.
func (m *machine) resolveSteers(host *Message, steers []Steer, fates Finish) {
	for i := range m.Queue {
		if m.Queue[i].Standing == held {
			m.Queue[i].Standing = auto
		}
	}
	front := m.Queue.leading(begun, urgent)
	for _, steer := range steers {
		message := m.change(steer.Seq)
		switch {
		case steer.Folded && host.State == Done:
			m.conclude(message, Steered)
		case steer.Folded || slices.Contains(fates.Unknown, steer.Seq):
			message.SteeredInto = host.ID
			m.fail(message, m.unanswered(host))
		case slices.Contains(fates.Begun, steer.Seq):
			m.adopt(message, fates.NextToken)
		case steer.Dropped:
			m.drop(steer.Seq)
		default:
			message.Offered = false
			m.enqueue(front, message, auto)
			front++
		}
	}
}

// adopt makes a steer the next turn, which the agent has already begun, or a part of that turn.
func (m *machine) adopt(message *Message, token string) {
	if m.Turn == nil {
		m.begin(message, token)
		return
	}
	m.Turn.Steers = append(m.Turn.Steers, Steer{Seq: message.Seq})
	m.fold(&m.Turn.Steers[len(m.Turn.Steers)-1])
}
