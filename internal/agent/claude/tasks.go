package claude

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

func (s *session) StopTask(_ context.Context, taskID string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if indexOf(s.tasks.live, taskID) >= 0 {
		s.tasks.stopping = append(s.tasks.stopping, taskID)
		s.request(object{"subtype": "stop_task", "task_id": taskID}, nil)
	}
	return nil
}

// taskBegan handles a subagent, a background command, or a foreground one that has run for a while.
func (s *session) taskBegan(m message) {
	if s.current != nil {
		s.current.tasks = append(s.current.tasks, m.TaskID)
	}
	switch c := s.calls[m.ToolUseID]; {
	case m.TaskType == "local_agent":
		s.subagents[m.TaskID] = subagent{call: m.ToolUseID, task: m.Description}
	case m.TaskType == "local_bash" && !m.InBackground && c != nil:
		s.limitForeground(c, m.TaskID)
	}
}

func (s *session) taskChanged(id, status string) {
	if _, over := finalStatuses[status]; over {
		s.subagentEnded(id)
	}
	s.emit(s.tasks.end(id, status)...)
}

// announcedAfter is how long a command runs before Claude Code reports it as a task.
const announcedAfter = 3 * time.Second

// limitForeground moves a command to the background when its time is up. To give it a timeout in
// a hook would collide with the user's hooks, as only one rewrite of a call counts.
func (s *session) limitForeground(c *call, taskID string) {
	wait := s.foregroundLimit - announcedAfter
	if own := field[int64](c.finalInput(), "timeout"); own > 0 {
		wait = time.Duration(min(own, longestTimer)) * time.Millisecond // Claude Code comes first, unless a hook dropped it
	}
	c.limit = s.after(wait, func() {
		if s.calls[c.id] != c {
			return
		}
		s.request(object{"subtype": "background_tasks", "tool_use_id": c.id}, func(r response) {
			if body[struct{ Backgrounded bool }](r).Backgrounded {
				s.showFor(c.parent, agent.Notice{Text: "The command reached its time limit, and goes on in the background.", Parent: c.parent})
			} else if r.Error != "" {
				s.request(object{"subtype": "stop_task", "task_id": taskID}, nil)
			}
		})
	})
}

var notification = regexp.MustCompile(`(?s)<task-id>(.*?)</task-id>.*?<summary>(.*?)</summary>`)

// notificationFolded owns up to an earlier turn's task whose end Claude Code tells the model during
// this one. It does so after any tool call, and has no switch for that.
func (s *session) notificationFolded(text string) {
	r := s.current
	for _, match := range notification.FindAllStringSubmatch(text, -1) {
		if r != nil && r.prompted && !slices.Contains(r.tasks, match[1]) {
			s.emit(agent.Notice{Text: fmt.Sprintf("A task of an earlier turn has ended, so this reply may also deal with that: %s", match[2])})
		}
	}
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
