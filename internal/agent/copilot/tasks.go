package copilot

import (
	"cmp"
	"context"
	"maps"
	"slices"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

func (s *session) StopTask(ctx context.Context, taskID string) error {
	_, err := s.remote.RPC.Tasks.Cancel(ctx, &rpc.TasksCancelRequest{ID: taskID})
	signal(s.relist) // a task that had already exited sets off no event
	return err
}

// tasksChanged follows an event that says nothing more, and that any shell command sets off a
// dozen times. New tasks show when their tool ends, so only known ones are worth a look.
func (s *session) tasksChanged() {
	if slices.Contains(slices.Collect(maps.Values(s.tasks)), true) {
		s.listTasks(false)
	}
}

// listTasks reports how the CLI's list has changed. That list calls every shell that exited
// completed, so unless final is set such a shell waits for the notification with its exit code,
// which the CLI holds back for up to a minute while other tasks run.
func (s *session) listTasks(final bool) {
	list, err := s.remote.RPC.Tasks.List(s.life)
	if err != nil {
		s.must(err)
		return
	}
	gone := maps.Clone(s.tasks)
	for _, info := range list.Tasks {
		switch task := info.(type) {
		case *rpc.TaskShellInfo:
			delete(gone, task.ID)
			if value(task.ExecutionMode) == rpc.TaskExecutionModeBackground {
				s.noteTask(task.ID, cmp.Or(task.Description, task.Command), task.Status)
			}
			if final || task.Status != rpc.TaskStatusCompleted {
				s.endTask(task.ID, taskStatuses[task.Status])
			}
		case *rpc.TaskAgentInfo:
			delete(gone, task.ID)
			if value(task.ExecutionMode) == rpc.TaskExecutionModeBackground {
				s.noteTask(task.ID, task.Description, task.Status)
			}
			s.endTask(task.ID, taskStatuses[task.Status])
		}
	}
	for _, id := range slices.Sorted(maps.Keys(gone)) { // a shell that was stopped leaves the list
		s.endTask(id, turn.TaskStopped)
	}
}

// taskStatuses has the statuses that end a task. A subagent is idle once it has done its work.
var taskStatuses = map[rpc.TaskStatus]turn.TaskStatus{
	rpc.TaskStatusCompleted: turn.TaskCompleted,
	rpc.TaskStatusIdle:      turn.TaskCompleted,
	rpc.TaskStatusFailed:    turn.TaskFailed,
	rpc.TaskStatusCancelled: turn.TaskStopped,
}

// noteTask starts a task that is new, or that runs again as a subagent can.
func (s *session) noteTask(id, description string, status rpc.TaskStatus) {
	if running, seen := s.tasks[id]; !seen || !running && status == rpc.TaskStatusRunning {
		s.tasks[id] = true
		s.emit(agent.TaskStarted{ID: id, Description: description})
	}
}

func (s *session) endTask(id string, status turn.TaskStatus) {
	if s.tasks[id] && status != "" {
		s.tasks[id] = false
		s.emit(agent.TaskEnded{ID: id, Status: status})
	}
}

func (s *session) taskNotified(data *sdk.SystemNotificationData) {
	switch shell := data.Kind.(type) {
	case *sdk.SystemNotificationShellCompleted:
		if value(shell.ExitCode) != 0 {
			s.endTask(shell.ShellID, turn.TaskFailed)
		}
		s.endTask(shell.ShellID, turn.TaskCompleted)
	case *sdk.SystemNotificationShellDetachedCompleted:
		s.endTask(shell.ShellID, turn.TaskCompleted)
	}
}
