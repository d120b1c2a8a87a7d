package acp

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/oar-relay/oar/internal/agent"
)

// An update is a session/update, with only the fields that the relay reads. Unlike the SDK's type,
// it decodes kinds that the protocol does not know.
type update struct {
	SessionUpdate string
	MessageID     string
	CurrentModeID string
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
func (r *run) update(u update, own bool) {
	switch kind := u.SessionUpdate; {
	case kind == "tool_call" || kind == "tool_call_update":
		r.updateCall(u, own)
	case kind == "agent_message_chunk" && own:
		r.chunk(u)
	case kind == "agent_message_chunk" || kind == "agent_thought_chunk" || kind == "plan":
		r.host.Emit(agent.Alive{})
	}
}

func (r *run) chunk(u update) {
	text := u.Content.text()
	if text == "" || r.dialect.intercept != nil && r.dialect.intercept(r, text) {
		return
	}
	if u.MessageID != r.message && r.draft > 0 {
		r.paragraph()
	}
	r.message = u.MessageID
	r.goesOn()
	r.write(text)
}

func (r *run) updateCall(u update, own bool) {
	c, known := r.calls[u.ToolCallID]
	if !known {
		if u.SessionUpdate != "tool_call" && u.Title == "" {
			return // the late end of a call from an earlier turn
		}
		c = &call{}
		r.calls[u.ToolCallID] = c
	}
	c.apply(u.callPatch)
	done := u.Status == "completed" || u.Status == "failed"

	switch {
	case own && !c.shown:
		c.shown = true
		r.goesOn()
		r.draft = 0
		r.host.Emit(agent.ToolStarted{ID: u.ToolCallID, Name: c.name(), Summary: c.summary(), Input: encode(c.input)})
	case !own || !done:
		r.host.Emit(agent.Alive{})
	}
	if !done {
		return
	}
	delete(r.calls, u.ToolCallID)
	if own {
		r.host.Emit(agent.ToolEnded{ID: u.ToolCallID, Output: c.output(u.callPatch), Failed: u.Status == "failed" || c.refused})
	}
}

// goesOn notes that the agent has not stopped at what it said or was told last.
func (r *run) goesOn() {
	r.write(r.held)
	r.held, r.sequel = "", ""
}

func (r *run) write(text string) {
	if text != "" {
		r.draft += len(text)
		r.host.Emit(agent.Text{Text: text})
	}
}

func (r *run) paragraph() {
	r.draft = 0
	r.host.Emit(agent.Paragraph{})
}

// retrying takes back what a failed model request wrote.
func (r *run) retrying(notice string) {
	if r.draft > 0 {
		r.host.Emit(agent.Retract{Bytes: r.draft})
	}
	r.draft = 0
	r.notice(notice)
}

func (r *run) notice(text string) { r.host.Emit(agent.Notice{Text: r.quote(text)}) }
