package turn

import (
	"cmp"
	"slices"
)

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
	m.Seat = Seat{}
	m.endTasks(func(Task) bool { return true }, TaskLost)
}

// Warm gives a worker the seat of a conversation that has no message yet, so that its agent is up
// when one comes. The worker checks the resulting state for its id.
type Warm struct {
	SeatID
	Worker string
}

func (c Warm) apply(m *machine) error {
	worker, _ := m.env.Relay.Worker(c.Worker)
	if m.LastSeq == 0 && m.Seat.ID == "" && m.inPool(worker) && !worker.Draining && slices.Contains(worker.Ready, m.Provider) {
		m.Seat = Seat{ID: string(c.SeatID), Worker: worker.ID}
	}
	return nil
}

// Vacate says that an agent ended between turns.
type Vacate struct{ SeatID }

func (c Vacate) apply(m *machine) error {
	if m.checkSeat(c.SeatID) == nil && m.Turn == nil {
		m.unseat()
	}
	return nil
}

// Record stores what a worker learned while it set up an agent. An empty field stays as it is.
type Record struct {
	SeatID
	Workspace, Branch string
	Handle, Process   string
	Baseline          Baseline
	// Launched says that a new agent has taken the place of any earlier one.
	Launched bool
}

func (c Record) apply(m *machine) error {
	if err := m.checkSeat(c.SeatID); err != nil {
		return err
	}
	m.Workspace, m.Branch = cmp.Or(c.Workspace, m.Workspace), cmp.Or(c.Branch, m.Branch)
	m.Handle, m.Process = cmp.Or(c.Handle, m.Handle), cmp.Or(c.Process, m.Process)
	m.Baseline = cmp.Or(c.Baseline, m.Baseline)
	if c.Launched {
		m.endTasks(func(Task) bool { return true }, TaskLost)
	}
	// An agent's session and a worktree live on the worker's disk, so the conversation stays there.
	if worker, ok := m.env.Relay.Worker(m.Seat.Worker); ok && (c.Launched || c.Branch != "") {
		m.Pool = worker.Pool
	}
	return nil
}

// Continue starts a turn that the agent began by itself.
type Continue struct {
	SeatID
	Token string
}

func (c Continue) apply(m *machine) error {
	switch err := m.checkSeat(c.SeatID); {
	case err != nil:
		return err
	case m.Fence() == c.Token:
		m.subject = m.read(m.Turn.Seq) // a repeat, after a lost reply
	case m.Turn != nil:
		return ErrReplaced
	default:
		message := m.newMessage("")
		message.Continuation = true
		m.begin(message, c.Token)
	}
	return nil
}

// How many background tasks a conversation lists.
const (
	maxTasks      = 200
	maxEndedTasks = 20
)

// StartTask lists a background task.
type StartTask struct {
	SeatID
	ID, Description string
}

func (c StartTask) apply(m *machine) error {
	if err := m.checkSeat(c.SeatID); err != nil {
		return err
	}
	if slices.ContainsFunc(m.Tasks, func(t Task) bool { return t.ID == c.ID && t.running() }) {
		return nil // a repeat, after a lost reply
	}
	// A new agent may count its tasks from the start again.
	m.Tasks = slices.DeleteFunc(m.Tasks, func(t Task) bool { return t.ID == c.ID })
	if len(m.Tasks) < maxTasks {
		m.Tasks = append(m.Tasks, Task{ID: c.ID, Description: Clip(c.Description, maxSummaryBytes), Status: TaskRunning, StartedAt: m.env.Now})
	}
	return nil
}

// EndTask records the fate of a background task.
type EndTask struct {
	SeatID
	ID     string
	Status TaskStatus
}

func (c EndTask) apply(m *machine) error {
	if err := m.checkSeat(c.SeatID); err != nil {
		return err
	}
	m.endTasks(func(t Task) bool { return t.ID == c.ID }, c.Status)
	return nil
}

func (m *machine) endTasks(match func(Task) bool, status TaskStatus) {
	ended := 0
	for i := len(m.Tasks) - 1; i >= 0; i-- {
		task := &m.Tasks[i]
		if task.running() && match(*task) {
			task.Status, task.EndedAt = status, m.env.Now
			if status != TaskCompleted {
				task.Status = cmp.Or(task.Stopping, status)
			}
			task.Stopping = ""
		} else if !task.running() {
			if ended++; ended > maxEndedTasks {
				m.Tasks = slices.Delete(m.Tasks, i, i+1)
			}
		}
	}
}

// StopTask asks the agent to stop one background task.
type StopTask struct{ ID string }

func (c StopTask) apply(m *machine) error {
	i := slices.IndexFunc(m.Tasks, func(t Task) bool { return t.ID == c.ID })
	switch {
	case i < 0:
		return Refuse(NotFound, "This conversation has no background task with this id.")
	case !m.Tasks[i].running():
		return Refuse(Conflict, "This background task has already ended.")
	}
	m.stopTask(&m.Tasks[i], TaskStopped)
	return nil
}

func (m *machine) stopTask(task *Task, as TaskStatus) {
	task.Stopping = cmp.Or(task.Stopping, as)
	m.wake(m.Seat.Worker)
}

func (t Task) running() bool { return t.Status == TaskRunning }

func (s *State) runsTasks() bool { return slices.ContainsFunc(s.Tasks, Task.running) }
