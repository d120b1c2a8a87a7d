package claude

import (
	"cmp"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
)

// A subagent is one that is running.
type subagent struct {
	// call is the ID of the tool call that started it, and task its description.
	call, task string
}

// showFor is show for an event that may be a subagent's, which needs no turn.
func (s *session) showFor(parent string, event agent.Event) {
	if parent != "" || s.inTurn() {
		s.emit(event)
	}
}

// subagentSaid reports a subagent's steps, which come in finished blocks and not as a stream.
func (s *session) subagentSaid(m message) {
	s.ledger.subagent = m.Parent
	s.askUsage()
	if m.Type == "user" {
		s.toolsEnded(m.Message.Content)
		return
	}
	for _, b := range m.Message.Content {
		switch {
		case b.Type == "tool_use":
			s.toolStarted(b, m.Parent)
		case b.Thinking != "":
			s.emit(agent.Thinking{Text: b.Thinking, Parent: m.Parent})
		case strings.TrimSpace(b.Text) != "":
			s.emit(agent.Notice{Text: b.Text, Parent: m.Parent})
		}
	}
}

// subagentTask is what a card says of the subagent that asks, or "" for the agent itself.
func (s *session) subagentTask(id string) string {
	if id == "" {
		return ""
	}
	return cmp.Or(s.subagents[id].task, "Work in the background")
}

func (s *session) subagentEnded(id string) {
	ended, known := s.subagents[id]
	delete(s.subagents, id)
	if !known || ended.call == "" {
		return
	}
	for _, c := range s.openCalls(ended.call) {
		s.toolEnded(c, "The subagent ended before this call did.", true)
	}
	s.askUsage()
}
