package turn

import (
	"fmt"
	"slices"
	"time"
)

// A Dispatch is the one task that may start the head of the queue. It is stored before it is
// enqueued, so that a lost task is noticed and a repeated one does nothing.
type Dispatch struct {
	ID  string `json:"id"`
	Seq int    `json:"seq"`
	// Worker holds the live agent. If it is empty, any worker of the pool will do.
	Worker string `json:"worker,omitempty"`
	Pool   string `json:"pool"`
	// Cause is empty for a first attempt.
	Cause Cause     `json:"cause,omitempty"`
	At    time.Time `json:"at"`
}

// ParkReason says why queued messages are held back.
type ParkReason string

// The reasons for parking.
const (
	ParkRelayPaused        ParkReason = "relay_paused"
	ParkRestarting         ParkReason = "restarting"
	ParkConversationPaused ParkReason = "conversation_paused"
	ParkNoWorker           ParkReason = "no_worker"
	ParkUsageLimit         ParkReason = "usage_limit"
)

// Parked says why queued messages are held back.
type Parked struct {
	Reason ParkReason `json:"reason"`
	Detail string     `json:"detail" doc:"The reason, as a sentence."`
	Until  time.Time  `json:"until,omitzero" doc:"When a usage limit resets."`
}

func (m *machine) park() {
	if !m.LimitedUntil.After(m.env.Now) {
		m.LimitedUntil = time.Time{}
	}
	wasParked := m.Parked != nil
	_, served := m.servingPool()
	switch {
	case m.Paused:
		m.Parked = &Parked{Reason: ParkConversationPaused, Detail: "This conversation is paused."}
	case m.env.Relay.Settings.Paused && (m.Turn != nil || len(m.Queue) > 0):
		m.Parked = &Parked{Reason: ParkRelayPaused, Detail: "The relay is paused."}
	case len(m.Queue) == 0:
		m.Parked = nil // an idle conversation is not told of changes, so it must not show what can go stale
	case !served && slices.ContainsFunc(m.env.Relay.Workers, m.inPool):
		m.Parked = &Parked{Reason: ParkRestarting, Detail: "The relay is restarting."}
	case !served && m.Pool == "":
		m.Parked = &Parked{Reason: ParkNoWorker, Detail: "No worker is running."}
	case !served:
		m.Parked = &Parked{Reason: ParkNoWorker, Detail: fmt.Sprintf("No worker of pool %q is running.", m.Pool)}
	case !m.LimitedUntil.IsZero():
		m.Parked = &Parked{Reason: ParkUsageLimit, Detail: m.traits().Name + "'s usage limit was reached.", Until: m.LimitedUntil}
	default:
		m.Parked = nil
	}
	if wasParked && m.Parked == nil && m.Turn != nil {
		m.wake(m.Seat.Worker) // steers may have been waiting
	}
}

func (m *machine) inPool(worker Worker) bool { return m.Pool == "" || worker.Pool == m.Pool }

// servingPool returns the pool that would take a turn now. For a conversation without one, a pool
// that lacks the provider is better than none, since its failure says what to install.
func (m *machine) servingPool() (pool string, ok bool) {
	for _, worker := range m.env.Relay.Workers {
		if worker.Draining || !m.inPool(worker) {
			continue
		}
		if slices.Contains(worker.Ready, m.Provider) {
			return worker.Pool, true
		}
		pool, ok = worker.Pool, true
	}
	return pool, ok
}

// dispatch makes sure that a head that can run has its task, and that nothing else has one.
func (m *machine) dispatch() {
	if m.Turn != nil || len(m.Queue) == 0 || m.Parked != nil && m.Parked.Reason != ParkUsageLimit {
		m.Dispatch = nil
		return
	}
	want := Dispatch{ID: m.env.Nonce, Seq: m.Queue[0].Seq, At: m.env.Now}
	want.Pool, _ = m.servingPool()
	if seated, ok := m.env.Relay.Worker(m.Seat.Worker); ok && !seated.Draining {
		want.Worker, want.Pool = seated.ID, seated.Pool
	}
	if m.Retry != nil {
		want.Cause, want.At = m.Retry.Cause, latest(want.At, m.Retry.At)
	}
	if m.LimitedUntil.After(want.At) {
		want.Cause, want.At = CauseUsageLimit, m.LimitedUntil
	}
	if have := m.Dispatch; have == nil || have.Seq != want.Seq || have.Worker != want.Worker || have.Pool != want.Pool ||
		!latest(have.At, m.env.Now).Equal(want.At) {
		m.Dispatch = &want
	}
}

// Claim starts the head of the queue on a worker. The task that brought it may be out of date, so
// the worker checks the resulting state for its token.
type Claim struct {
	Attempt
	Dispatch string
	Worker   string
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
	worker, known := m.env.Relay.Worker(c.Worker)
	if early || !known || worker.Draining {
		return nil
	}
	if m.Seat.Worker != worker.ID {
		m.unseat()
		m.Seat = Seat{ID: c.Token, Worker: worker.ID}
	}
	if slices.Contains(worker.Ready, m.Provider) {
		m.Pool = worker.Pool
	}
	seq := m.Queue[0].Seq
	m.dequeue(seq)
	m.begin(m.change(seq), c.Token)
	return nil
}

// leaveLostWorkers moves the conversation off a worker that is gone.
func (m *machine) leaveLostWorkers() {
	if _, alive := m.env.Relay.Worker(m.Seat.Worker); alive || m.Seat.ID == "" {
		return
	}
	if m.Turn != nil {
		m.cutOff(ending{cause: CauseWorkerDied, detail: "The worker went offline."})
	}
	m.unseat()
}
