package claude

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/agent"
)

// A call is a tool call that has not ended, of the agent or of a subagent.
type call struct {
	id, name, parent string
	input            input
	// shown is set once it was reported. The relay's hook may hear of it before that.
	shown bool
	// hooks are the user's PreToolUse hooks for it. If mixed is set, some may be another call's.
	hooks []*hook
	mixed bool
	// approved is the input that the host allowed before Claude Code asked.
	approved input
	limit    *time.Timer
}

func (c *call) runsCommand() bool {
	return slices.Contains([]string{"Bash", "PowerShell", "Monitor"}, c.name)
}

func (s *session) call(id, name string, in input) *call {
	if s.calls[id] == nil {
		s.calls[id] = &call{id: id, name: name, input: in}
	}
	return s.calls[id]
}

// openCalls lists the reported calls of one subagent, or with "" of the agent itself.
func (s *session) openCalls(parent string) []*call {
	return slices.DeleteFunc(slices.Collect(maps.Values(s.calls)), func(c *call) bool { return !c.shown || c.parent != parent })
}

func (s *session) toolStarted(use block, parent string) {
	c := s.call(use.ID, use.Name, use.Input)
	c.parent, c.shown = parent, parent != "" || s.inTurn()
	s.showFor(parent, agent.ToolStarted{ID: use.ID, Name: use.Name, Summary: summary(use.Input), Input: use.Input.String(), Parent: parent})
}

// summary is the first line of the argument that says most about a call.
func summary(in input) string {
	for _, name := range []string{"command", "file_path", "notebook_path", "pattern", "url", "query", "skill", "question", "description"} {
		if line, _, _ := strings.Cut(strings.TrimSpace(field[string](in, name)), "\n"); line != "" {
			return line
		}
	}
	return ""
}

func (s *session) toolsEnded(results content) {
	for _, b := range results {
		if c := s.calls[b.ToolUseID]; c != nil && b.Type == "tool_result" {
			if c.parent == "" {
				s.tasks.told()
			}
			s.toolEnded(c, s.outputs.complete(b.Content.String(), b.IsError), b.IsError)
		}
	}
}

func (s *session) toolEnded(c *call, output string, failed bool) {
	if c.shown {
		s.emit(agent.ToolEnded{ID: c.id, Output: output, Failed: failed})
	}
	s.forget(c)
}

// forgetOwnCalls drops the calls that the end of a turn closes.
func (s *session) forgetOwnCalls() {
	for _, c := range s.calls {
		if c.parent == "" && (c.shown || len(s.tasks.live) == 0) {
			s.forget(c)
		}
	}
	if !s.commandRuns() {
		s.outputs.unwatch() // a user may have only so many watchers
	}
}

func (s *session) forget(c *call) {
	delete(s.calls, c.id)
	if c.limit != nil {
		c.limit.Stop()
	}
	if !s.commandRuns() {
		s.outputs.closeFiles()
	}
}

func (s *session) commandRuns() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.calls)), (*call).runsCommand)
}
