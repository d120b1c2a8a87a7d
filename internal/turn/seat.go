package turn

import "cmp"

// SeatID names the agent that a command is about. It fences what is written between turns.
type SeatID string

func (m *machine) checkSeat(id SeatID) error {
	if id == "" || m.Seat.ID != string(id) {
		return ErrReplaced
	}
	return nil
}

// unseat gives up the live agent, whose worker ends it on learning so.
func (m *machine) unseat() {
	m.wake(m.Seat.Worker)
	m.loseBackgroundWork()
	m.Seat = Seat{}
	if m.Turn != nil && m.Turn.Ending != nil { // another worker will finalize the turn
		m.Turn.Ending.AgentGone = true
		if m.Turn.Stopping() {
			m.end()
		}
	}
}

func (m *machine) loseBackgroundWork() {
	m.endTasks(func(Task) bool { return true }, TaskLost)
	m.closeSubagentTools()
}

// Warm gives a worker the seat of a conversation that has no message yet, so that its agent is up
// when one comes. The worker checks the resulting state for its id.
type Warm struct {
	SeatID
	Worker string
}

func (c Warm) apply(m *machine) error {
	worker, _ := m.env.Relay.Worker(c.Worker)
	if m.LastSeq == 0 && m.Seat.ID == "" && m.inPool(worker) && !worker.Draining && worker.has(m.Provider) {
		m.Seat = Seat{ID: string(c.SeatID), Worker: worker.ID}
	}
	return nil
}

// Vacate says that an agent ended between turns, or that its worker leaves the finalizing to another.
type Vacate struct{ SeatID }

func (c Vacate) apply(m *machine) error {
	if m.checkSeat(c.SeatID) == nil && (m.Turn == nil || m.Turn.Phase == PhaseFinalize) {
		m.unseat()
	}
	return nil
}

// Record stores what a worker learned of its agent. An empty field stays as it is.
type Record struct {
	SeatID
	Workspace, Branch string
	Handle, Process   string
	// Model is the one that the agent has changed to by itself.
	Model *string
	// Launched says that a new agent has taken the place of any earlier one.
	Launched bool
}

func (c Record) apply(m *machine) error {
	if err := m.checkSeat(c.SeatID); err != nil {
		return err
	}
	m.Workspace, m.Branch = cmp.Or(c.Workspace, m.Workspace), cmp.Or(c.Branch, m.Branch)
	m.Handle, m.Process = cmp.Or(c.Handle, m.Handle), cmp.Or(c.Process, m.Process)
	set(&m.Model, c.Model)
	if c.Launched {
		m.loseBackgroundWork()
	}
	// An agent's session and a worktree live on the worker's disk, so the conversation stays there.
	if worker, ok := m.env.Relay.Worker(m.Seat.Worker); ok && (c.Launched || c.Branch != "") {
		m.Pool = worker.Pool
	}
	return nil
}
