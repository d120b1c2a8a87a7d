package copilot

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/oar-relay/oar/internal/agent"
)

// An actor is whom an event comes from: a subagent, or the main agent if it is the zero value.
type actor struct {
	id string
	// call is the tool call that started the subagent, and task what that call said it is for.
	call, task string
}

func (a actor) isSubagent() bool { return a.id != "" }

// actor goes by a subagent's first event, which names its call unless the subagent is older than
// this run of the CLI.
func (s *session) actor(event sdk.SessionEvent) actor {
	id := value(event.AgentID)
	if id == "" {
		return actor{}
	}
	started, _ := event.Data.(*sdk.SubagentStartedData)
	if _, known := s.subagents[id]; !known || started != nil {
		about := value(started)
		s.subagents[id] = actor{id, cmp.Or(about.ToolCallID, id), cmp.Or(about.AgentDescription, about.AgentDisplayName, "A subagent")}
	}
	return s.subagents[id]
}

// translateSubagent reports thinking and words whole, as those of several subagents would interleave.
func (s *session) translateSubagent(by actor, data sdk.SessionEventData) {
	say := func(text string) {
		if text = strings.TrimSpace(text); text != "" {
			s.emit(agent.Notice{Text: text, Parent: by.call})
		}
	}
	switch data := data.(type) {
	case *sdk.AssistantMessageData:
		s.noteCalls(by, data)
		if thought := value(data.ReasoningText); thought != "" {
			s.emit(agent.Thinking{Text: thought, Parent: by.call})
		}
		say(data.Content)
	case *sdk.SessionWarningData:
		say(data.Message)
	case *sdk.SubagentFailedData:
		say("The subagent failed: " + data.Error)
		s.subagentEnded(by)
	case *sdk.SubagentCompletedData:
		s.subagentEnded(by)
	default:
		s.alive()
	}
}

func (s *session) subagentEnded(by actor) {
	s.dropCalls(by)
	s.endWaits(by)
	s.cards.withdrawFrom(by)
}

func (s *session) allSubagentsEnded() {
	for _, id := range slices.Sorted(maps.Keys(s.subagents)) {
		s.subagentEnded(s.subagents[id])
	}
}
