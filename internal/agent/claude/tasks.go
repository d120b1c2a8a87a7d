package claude

import (
	"context"
	"slices"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

func (s *session) StopTask(_ context.Context, taskID string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if indexOf(s.tasks.live, taskID) >= 0 {
		s.tasks.stopping = append(s.tasks.stopping, taskID)
		s.control(object{"subtype": "stop_task", "task_id": taskID})
	}
	return nil
}

// tasks follows the work in the background. It goes by Claude Code's list of that, since the
// messages about single tasks are also sent for commands in the foreground.
type tasks struct {
	live     []task
	stopping []string
	// Since the model was last told, a task ended by itself, or a subagent was stopped on request.
	finished, silenced bool
}

func indexOf(list []task, id string) int {
	return slices.IndexFunc(list, func(t task) bool { return t.ID == id })
}

func (t *tasks) replace(live []task) (events []agent.Event) {
	for _, old := range slices.Clone(t.live) {
		if indexOf(live, old.ID) < 0 {
			events = append(events, t.end(old.ID, "stopped")...)
		}
	}
	for _, next := range live {
		if !next.Ambient && indexOf(t.live, next.ID) < 0 {
			t.live = append(t.live, next)
			events = append(events, agent.TaskStarted{ID: next.ID, Description: next.Description})
		}
	}
	return events
}

var finalStatuses = map[string]turn.TaskStatus{
	"completed": turn.TaskCompleted,
	"failed":    turn.TaskFailed,
	"stopped":   turn.TaskStopped,
	"killed":    turn.TaskStopped,
}

func (t *tasks) end(id, status string) []agent.Event {
	i := indexOf(t.live, id)
	final, over := finalStatuses[status]
	if i < 0 || !over {
		return nil
	}
	if !remove(&t.stopping, id) {
		t.finished = t.finished || final != turn.TaskStopped
	} else if t.live[i].Type != "local_bash" || final != turn.TaskStopped {
		t.silenced = true // Claude Code tells the model of any end but that of a stopped shell
	}
	t.live = slices.Delete(t.live, i, i+1)
	return []agent.Event{agent.TaskEnded{ID: id, Status: final}}
}

// told notes that the model now hears of the tasks that ended, and reports whether all were stopped.
func (t *tasks) told() (unwanted bool) {
	unwanted = t.silenced && !t.finished
	t.silenced, t.finished = false, false
	return unwanted
}
