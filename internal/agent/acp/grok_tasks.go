package acp

import (
	"cmp"
	"context"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// A grokCommand is a command that Grok runs in the background, or has run there.
type grokCommand struct {
	ID                           string `json:"task_id"`
	Description, Command, Status string
	Signal                       string
}

// A taskKind tells how a background task is stopped.
type taskKind int

const (
	commandTask taskKind = iota + 1
	subagentTask
)

func (g *grok) startTask(s *session, id, description string, kind taskKind) {
	if g.tasks[id] == 0 {
		g.tasks[id] = kind
		s.host.Emit(agent.TaskStarted{ID: id, Description: description})
	}
}

func (g *grok) endTask(s *session, id, status string) {
	if g.tasks[id] != 0 {
		delete(g.tasks, id)
		known := map[string]turn.TaskStatus{"completed": turn.TaskCompleted, "cancelled": turn.TaskStopped, "killed": turn.TaskStopped}
		s.host.Emit(agent.TaskEnded{ID: id, Status: cmp.Or(known[status], turn.TaskFailed)})
	}
}

func (g *grok) listCommands(s *session, commands []grokCommand) {
	for _, c := range commands {
		if c.Status == "running" {
			g.startTask(s, c.ID, cmp.Or(c.Description, c.Command), commandTask)
		} else {
			g.endTask(s, c.ID, cmp.Or(c.Signal, c.Status))
		}
	}
}

// listSubagents makes tasks of those that outlast a turn.
func (g *grok) listSubagents(s *session) {
	for _, id := range g.working {
		g.startTask(s, id, s.subagent(id).task, subagentTask)
	}
}

func (g *grok) stopTask(ctx context.Context, s *session, id string) error {
	var kind taskKind
	s.locked(func() { kind = g.tasks[id] })
	switch kind {
	case commandTask:
		// From any other source, the end of the command would begin a turn.
		return s.link.SendRequestNoResult(ctx, "_x.ai/task/kill", object{"sessionId": s.sessionID(), "taskId": id, "source": "teardown"})
	case subagentTask:
		return s.link.SendRequestNoResult(ctx, "_x.ai/subagent/cancel", object{"sessionId": s.sessionID(), "subagentId": id})
	}
	return nil
}
