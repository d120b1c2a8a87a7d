package turn

import "time"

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
