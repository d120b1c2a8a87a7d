package turn

import (
	"cmp"
	"slices"
	"time"
)

// TaskStatus is the fate of a background task.
type TaskStatus string

// The statuses of a background task. An agent reports the first four.
const (
	TaskRunning   TaskStatus = "running"
	TaskCompleted TaskStatus = "completed"
	TaskFailed    TaskStatus = "failed"
	TaskStopped   TaskStatus = "stopped"
	TaskTimedOut  TaskStatus = "timed_out"
	TaskLost      TaskStatus = "lost"
)

// A Task is work that an agent left running in the background.
type Task struct {
	ID          string     `json:"id"`
	Description string     `json:"description"`
	Status      TaskStatus `json:"status" doc:"A task is lost when its agent ends first."`
	StartedAt   time.Time  `json:"started_at"`
	EndedAt     time.Time  `json:"ended_at,omitzero"`
	Stopping    TaskStatus `json:"stopping,omitempty" doc:"Set once the task was told to stop: the status that it will end with."`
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

// RunsTasks reports whether the agent has work in the background.
func (s *State) RunsTasks() bool { return slices.ContainsFunc(s.Tasks, Task.running) }
