package turn

import "time"

// A Dispatch is the one task that may start the head of the queue, or the finalizing that has to
// come first. It is stored before it is
// enqueued, so that a lost task is noticed and a repeated one does nothing.
type Dispatch struct {
	ID  string `json:"id"`
	Seq int    `json:"seq"`
	// Worker is empty if any worker of the pool will do.
	Worker string `json:"worker,omitempty"`
	Pool   string `json:"pool"`
	// Cause is empty for a first attempt.
	Cause Cause     `json:"cause,omitempty"`
	At    time.Time `json:"at"`
}

// dispatch makes sure that work that can start has its task, and that nothing else has one.
func (m *machine) dispatch() {
	want := Dispatch{ID: m.env.Nonce, Seq: m.Finalizing(), At: m.env.Now}
	pool, served := m.servingPool()
	switch want.Pool = pool; {
	case want.Seq != 0 && m.Seat.ID == "" && served:
	case want.Seq != 0 || m.Turn != nil || len(m.Queue) == 0 || m.Parked != nil && m.Parked.Reason != ParkUsageLimit:
		m.Dispatch, m.Routing = nil, Routing{}
		return
	default:
		want.Seq, want.At = m.Queue[0].Seq, latest(want.At, m.Routing.NotBefore)
		m.route(&want)
		if m.Retry != nil {
			want.Cause, want.At = m.Retry.Cause, latest(want.At, m.Retry.At)
		}
		if m.LimitedUntil.After(want.At) {
			want.Cause, want.At = CauseUsageLimit, m.LimitedUntil
		}
	}
	if have := m.Dispatch; have == nil || have.Seq != want.Seq || have.Worker != want.Worker || have.Pool != want.Pool ||
		!latest(have.At, m.env.Now).Equal(want.At) {
		m.Dispatch = &want
	}
}

// Claim starts a dispatch's work on a worker. The task that brought it may be out of date, so the
// worker checks the resulting state for its token: as the turn's, or as the seat's if it is to finalize.
type Claim struct {
	Attempt
	Dispatch string
	Worker   string
	// NoRoom says that the worker is at its limit of agents.
	NoRoom bool
	// Warm is the seat of an agent that needs nothing prepared, if the worker has one. That saves a commit.
	Warm SeatID
}

func (c Claim) apply(m *machine) error {
	if m.Fence() == c.Token {
		m.subject = m.read(m.Turn.Seq) // a repeat, after a lost reply
		return nil
	}
	m.settle()
	if m.Dispatch == nil || m.Dispatch.ID != c.Dispatch {
		return nil
	}
	m.claimed = true
	early := m.Dispatch.At.After(m.env.Now)
	m.Dispatch = nil // the task is spent either way; settle issues another if need be
	switch worker, known := m.env.Relay.Worker(c.Worker); {
	case early || !known || worker.Draining:
	case m.Finalizing() != 0:
		m.takeOverFinalizing(Seat{ID: c.Token, Worker: worker.ID})
	case !m.suits(worker):
	case c.NoRoom:
		m.Routing.PassedOn++
		m.Routing.NotBefore = m.env.Now.Add(Patience)
	default:
		m.start(worker, c)
	}
	return nil
}

func (m *machine) start(worker Worker, claim Claim) {
	if m.Seat.Worker != worker.ID {
		m.unseat()
		m.Seat = Seat{ID: claim.Token, Worker: worker.ID}
	}
	if worker.has(m.Provider) {
		m.Pool = worker.Pool
	}
	seq, phase := m.Queue[0].Seq, PhasePrepare
	if m.Seat.ID == string(claim.Warm) {
		phase = PhaseRun
	}
	m.dequeue(seq)
	m.begin(m.change(seq), claim.Token, phase)
}

// leaveLostWorkers moves the conversation off a worker that is gone.
func (m *machine) leaveLostWorkers() {
	if _, alive := m.env.Relay.Worker(m.Seat.Worker); alive || m.Seat.ID == "" {
		return
	}
	if m.Turn != nil && m.Turn.Phase != PhaseFinalize {
		m.cutOff(Ending{Cause: CauseWorkerDied, Detail: "The worker went offline."})
	}
	m.unseat()
}
