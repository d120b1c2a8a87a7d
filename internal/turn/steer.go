package turn

import "slices"

// A Steer is a message that was offered to the running turn.
type Steer struct {
	Seq     int  `json:"seq"`
	Folded  bool `json:"folded,omitempty"`
	Dropped bool `json:"dropped,omitempty"`
	// Cancelling says that the user wants it back.
	Cancelling bool `json:"cancelling,omitempty"`
	// For is set on a message that gave way to this turn, and on that one's steers, to its number.
	For int `json:"for,omitempty"`
}

// Unwanted reports whether the agent should give the steer back, if it can.
func (s Steer) Unwanted() bool { return !s.Folded && (s.Cancelling || s.gaveWay()) }

func (s Steer) gaveWay() bool { return s.For == s.Seq }

func (t *Turn) offered(seq int) int {
	return slices.IndexFunc(t.Steers, func(s Steer) bool { return s.Seq == seq && !s.Folded })
}

// maxSteers bounds what one turn is given. Further messages wait for turns of their own.
const maxSteers = 100

// takesSteers reports whether there is a turn that can be steered, now or in a moment. A
// continuation that runs while a message waits for its retry cannot, as nothing overtakes that.
func (s *State) takesSteers(traits Traits) bool {
	turn := s.Turn
	return traits.Steers && turn != nil && turn.Phase != PhaseFinalize && !turn.ForCards && !turn.Stopping() && !turn.Dropped &&
		len(turn.Steers) < maxSteers && s.Parked == nil && s.Queue.leading(begun) == 0 && !slices.ContainsFunc(turn.Steers, Steer.gaveWay)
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
		m.change(seq).setOffered(true, m.traits().ReturnsSteers)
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
	if i := m.Turn.offered(c.Steer); i >= 0 {
		m.fold(&m.Turn.Steers[i])
	}
	return nil
}

func (m *machine) fold(steer *Steer) {
	message := m.change(steer.Seq)
	message.State, message.SteeredInto = Steered, m.Turn.MessageID
	message.setOffered(false, false)
	steer.Folded = true
}

// Withdraw records that the agent gave back an offered message.
type Withdraw struct {
	Attempt
	Steer int
}

func (c Withdraw) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil || m.Turn.offered(c.Steer) < 0 {
		return err
	}
	var kept, returned []Steer
	for _, steer := range m.Turn.Steers {
		if !steer.Folded && (steer.Seq == c.Steer || steer.For == c.Steer) {
			returned = append(returned, steer)
		} else {
			kept = append(kept, steer)
		}
	}
	m.Turn.Steers = kept
	m.takeBack(returned)
	return nil
}

// takeBack puts steers that the agent never ran at the front of the queue, if they are still wanted.
func (m *machine) takeBack(steers []Steer) {
	front := m.Queue.leading(begun, urgent)
	for _, steer := range steers {
		message := m.change(steer.Seq)
		message.setOffered(false, false)
		switch {
		case steer.Cancelling:
			m.cancel(steer.Seq, cancelledByUser)
		case steer.Dropped:
			m.drop(steer.Seq)
		case steer.gaveWay():
			m.enqueue(0, message, begun)
			front++
		default:
			m.enqueue(front, message, auto)
			front++
		}
	}
}

// resolveSteers gives each steer of an ended turn its fate. answered says that its agent finished.
func (m *machine) resolveSteers(host *Message, steers []Steer, fates Aftermath, answered bool) {
	for i := range m.Queue {
		if m.Queue[i].Standing == held {
			m.Queue[i].Standing = auto
		}
	}
	var unused []Steer
	for _, steer := range steers {
		message, unknown := m.change(steer.Seq), slices.Contains(fates.Unknown, steer.Seq)
		switch {
		case steer.Folded && answered:
			m.conclude(message, Steered)
		case steer.gaveWay() && !steer.Folded && unknown: // a prompt like any other, so it is tried again
			message.Attempt++
			message.addEarlier(Earlier{
				Attempt: message.Attempt, Cause: CauseWorkerDied, Phase: PhaseRun, StartedAt: host.StartedAt, EndedAt: m.env.Now,
				Detail: "The agent ended while this message waited behind a continuation.",
			})
			unused = append(unused, steer)
		case steer.Folded || unknown:
			message.SteeredInto = host.ID
			m.fail(message, m.unanswered(host))
		case slices.Contains(fates.Begun, steer.Seq):
			m.adopt(message, fates.NextToken)
		case m.Runs(steer.For): // it is still with the agent, for the turn that has just begun
			steer.For = 0
			m.Turn.Steers = append(m.Turn.Steers, steer)
		default:
			unused = append(unused, steer)
		}
	}
	m.takeBack(unused)
}

// adopt makes a steer the next turn, which the agent has already begun, or a part of that turn.
func (m *machine) adopt(message *Message, token string) {
	if m.Turn == nil {
		m.begin(message, token, PhaseRun)
		return
	}
	m.Turn.Steers = append(m.Turn.Steers, Steer{Seq: message.Seq})
	m.fold(&m.Turn.Steers[len(m.Turn.Steers)-1])
}
