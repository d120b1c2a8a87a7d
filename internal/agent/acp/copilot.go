package acp

import (
	"cmp"
	"encoding/json"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
)

// Over the plain protocol, "copilot --acp" mixes its subagents' words, its own notes and its errors
// into the reply, and ends every turn well. Its engine's events, which it passes on by request, tell more.
var copilotSubscription = sdk.Meta{"github.com/copilot": rawJSON(object{"events": []string{
	"assistant.turn_start", "assistant.message_delta", "assistant.reasoning_delta", "assistant.usage", "assistant.idle",
	"session.error", "session.warning", "session.info", "system.notification",
	"subagent.started", "subagent.completed", "subagent.failed", "hook.start", "hook.end",
}})}

// copilotPreview begins the result of a command whose output is cut down to its first lines.
const copilotPreview = "Output too large to read at once"

// A copilotEvent has the fields that the relay reads of any kind of those events.
type copilotEvent struct {
	Type, AgentID string
	Data          struct {
		DeltaContent, Message, FinishReason string
		ToolCallID, AgentDescription        string
		HookInvocationID, HookType          string
		Output                              struct{ Decision, Reason string }
		NumToolCalls                        int
		totals
		CacheReadTokens, CacheWriteTokens *int64
	}
}

// copilot is what has to be kept between Copilot's messages.
type copilot struct {
	// source is the event of which the next chunk is a copy.
	source copilotEvent
	// replied says that the latest model request called no tool.
	replied bool
}

func (d *dialect) addCopilot() {
	c := &copilot{}
	d.notified, d.intercept, d.failsInReply = c.notified, c.intercept, false
}

func (c *copilot) notified(s *session, method string, params json.RawMessage) {
	var e copilotEvent
	if method != "github.com/copilot/sessionEvent" || !s.launched || json.Unmarshal(params, &e) != nil {
		return
	}
	s.dialect.marksTurns = true // older versions send no events
	var sub *subagent
	if e.AgentID != "" {
		sub = s.subagent(e.AgentID)
	}
	switch e.Type {
	case "assistant.message_delta", "assistant.reasoning_delta", "session.error", "session.warning", "session.info":
		c.source = e
	case "assistant.usage":
		tokens := e.Data.totals
		tokens.CachedReadTokens, tokens.CachedWriteTokens = e.Data.CacheReadTokens, e.Data.CacheWriteTokens
		s.count(tokens.usage(), sub)
	case "subagent.started":
		s.subagentStarted(e.AgentID, e.Data.AgentDescription, e.Data.ToolCallID)
	case "subagent.completed", "subagent.failed":
		s.subagentStopped(s.subagent(e.AgentID))
	}
	if sub == nil {
		c.followTurn(s, e)
	}
}

// followTurn deals with an event of the main agent's.
func (c *copilot) followTurn(s *session, e copilotEvent) {
	const background = "background work"
	r := s.running()
	if r == nil {
		if e.Type == "system.notification" || e.Type == "assistant.turn_start" {
			c.replied = false
			s.continues()
		}
		return
	}
	switch e.Type {
	case "assistant.turn_start":
		c.replied, r.flaw = false, nil
		s.endWait(background)
	case "assistant.usage":
		c.replied = e.Data.FinishReason != "tool_calls" && e.Data.NumToolCalls == 0 && !s.hasOpenCall()
		r.flaw = s.stopFault(ending{StopReason: copilotStopReasons[e.Data.FinishReason]})
	case "system.notification":
		if c.replied && r.heard && r.ctx.Err() == nil {
			c.replied = false
			r.handOver()
		}
	case "assistant.idle":
		if r == s.awaiting { // Copilot answers a prompt only once no task is left
			s.beginWait(background, background)
		}
		s.endContinuation(ending{StopReason: sdk.StopReasonEndTurn})
	case "hook.start":
		s.beginWait(e.Data.HookInvocationID, "the "+e.Data.HookType+" hook")
	case "hook.end":
		s.endWait(e.Data.HookInvocationID)
		if e.Data.HookType == "userPromptSubmitted" && e.Data.Output.Decision == "block" {
			r.flaw = s.blockedByHook(e.Data.Output.Reason)
		}
	}
}

var copilotStopReasons = map[string]sdk.StopReason{"length": sdk.StopReasonMaxTokens, "content_filter": sdk.StopReasonRefusal}

// intercept picks out the chunks that the main agent's model did not write. Each note or error is a
// whole chunk, and an error is the last thing in its turn.
func (c *copilot) intercept(s *session, chunk update) bool {
	text, source := chunk.Content.text(), c.source
	c.source = copilotEvent{}
	copied := source.Type != "" && strings.Contains(text, cmp.Or(source.Data.DeltaContent, source.Data.Message))
	if copied && source.AgentID != "" {
		s.chunk(s.subagent(source.AgentID), chunk)
		return true
	}
	if copied && source.Data.DeltaContent != "" || chunk.SessionUpdate != "agent_message_chunk" {
		return false
	}

	r := s.running()
	// Without its event, only a chunk that stands alone is sure not to be the model's.
	sure := copied || r == nil || r.draft.length == 0
	switch kind, said, _ := strings.Cut(text, ": "); {
	case said == "":
		return false
	case kind == "Info" && strings.HasSuffix(said, "Retrying...") && r != nil:
		r.retrying(said)
	case kind == "Error" && sure && r != nil:
		r.goesOn()
		r.held = text
	case (kind == "Info" || kind == "Warning" || kind == "Error") && sure:
		s.notice(said)
	default:
		return false
	}
	return true
}
