package acp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"

	"github.com/oar-relay/oar/internal/agent"
)

// An update is a session/update, with only the fields that the relay reads. Unlike the SDK's type,
// it decodes kinds that the protocol does not know.
type update struct {
	SessionUpdate string
	MessageID     string
	CurrentModeID string
	ConfigOptions []option
	Cost          *cost
	callPatch
}

// content is a list of blocks, or the single one of a message chunk.
type content []block

type block struct {
	Type, Text string
	Content    content
	// These describe a diff.
	Path, OldText, NewText string
}

func (c *content) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("{")) {
		*c = content{{}}
		return json.Unmarshal(data, &(*c)[0])
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func (c content) text() (text string) {
	for _, b := range c {
		piece := cmp.Or(b.Text, b.Content.text())
		if text != "" && piece != "" {
			text += "\n"
		}
		text += piece
	}
	return text
}

// update turns an update into events. Those of another session are a subagent's.
func (s *session) update(sessionID string, u update) {
	sub := s.subagentIn(sessionID)
	if sub == nil {
		s.observe(u)
	}
	if !s.launched {
		return // a resumed session replays its history
	}
	if id := u.Meta.Copilot.AgentID; id != "" {
		sub = s.subagent(id)
	}
	switch u.SessionUpdate {
	case "tool_call", "tool_call_update":
		s.updateCall(sub, u)
	case "agent_message_chunk", "agent_thought_chunk":
		if u.Content.text() != "" && (s.dialect.intercept == nil || !s.dialect.intercept(s, u)) {
			s.chunk(sub, u)
		}
	case "plan":
		s.host.Emit(agent.Alive{})
	}
	if r := s.running(); r != nil {
		r.awaitQuiet()
	}
}

// observe notes what an update says about the session as a whole.
func (s *session) observe(u update) {
	switch u.SessionUpdate {
	case "user_message_chunk", "agent_message_chunk":
		s.replayed = true
	case "current_mode_update":
		s.mu.Lock()
		s.agentMode = u.CurrentModeID
		s.mu.Unlock()
	case "config_option_update":
		s.observeModel(offer{ConfigOptions: u.ConfigOptions}.currentModel())
	case "usage_update":
		s.observeCost(u.Cost)
	}
}

// chunk reports a piece of a message or a thought. A subagent's messages are for the agent to read.
func (s *session) chunk(sub *subagent, u update) {
	text, thought := u.Content.text(), u.SessionUpdate == "agent_thought_chunk"
	if sub != nil {
		if parent, ok := sub.step(); ok && thought {
			s.host.Emit(agent.Thinking{Text: text, Parent: parent})
		} else {
			s.host.Emit(agent.Alive{})
		}
		return
	}
	switch r := s.speaking(); {
	case r == nil:
	case thought:
		r.heard = true
		s.host.Emit(agent.Thinking{Text: text})
	default:
		r.say(u.MessageID, text)
	}
}

func (s *session) updateCall(sub *subagent, u update) {
	announces := u.SessionUpdate == "tool_call"
	if announces && sub == nil {
		s.speaking()
	}
	if s.calls[u.ToolCallID] == nil && (!announces && u.Title == "" || sub == nil && s.running() == nil) {
		return // late word of a call from an earlier turn
	}
	c := s.call(u.ToolCallID, sub)
	c.apply(u.callPatch)
	wasShown := c.shown
	if !announces || !s.dialect.announcesEarly {
		s.showCall(c)
	}
	if u.Status == "completed" || u.Status == "failed" {
		s.endCall(c, c.output(u.callPatch), u.failed())
		delete(s.calls, c.id)
	} else if c.shown == wasShown {
		s.host.Emit(agent.Alive{})
	}
}

// call returns the call with an ID, of which this may be the first word.
func (s *session) call(id string, sub *subagent) *call {
	c := cmp.Or(s.calls[id], &call{id: id})
	c.subagent = cmp.Or(c.subagent, sub)
	s.calls[id] = c
	return c
}

func (s *session) showCall(c *call) {
	parent, ok := c.subagent.step()
	if c.shown || !ok {
		return
	}
	if c.subagent == nil {
		r := s.running()
		if r == nil {
			return
		}
		r.goesOn()
		r.draft = draft{}
	}
	c.shown = true
	if s.dialect.shown != nil {
		s.dialect.shown(c)
	}
	s.host.Emit(agent.ToolStarted{ID: c.id, Name: c.name(), Summary: c.summary(), Input: encode(c.input), Parent: parent})
}

func (s *session) endCall(c *call, output string, failed bool) {
	if c.open() {
		c.ended, c.failed = true, failed
		s.host.Emit(agent.ToolEnded{ID: c.id, Output: output, Failed: failed})
	}
}

func (s *session) hasOpenCall() bool {
	for _, c := range s.calls {
		if c.subagent == nil && c.open() {
			return true
		}
	}
	return false
}

// dropCalls forgets the agent's own calls at the end of a turn, with the subagents that they wait for.
func (s *session) dropCalls() {
	for _, sub := range s.subagents {
		if c := s.calls[sub.parent]; c != nil && c.subagent == nil {
			s.subagentStopped(sub)
		}
	}
	maps.DeleteFunc(s.calls, func(_ string, c *call) bool { return c.subagent == nil })
}
