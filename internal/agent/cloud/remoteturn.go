package cloud

import (
	"cmp"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// A remoteTurn is what the events after a mark say about the one message that was sent after it.
// It does no I/O, so history and live events lead to the same state and the same reply.
type remoteTurn struct {
	emit func(agent.Event)
	// mark is the latest event that can be counted on to be in the history.
	mark string

	// sent is set once the service has the message, and started once the agent has taken it up.
	// Until then, events belong to earlier work.
	sent, started bool
	// idle is set while the session waits for the next message.
	idle bool
	// resting is set while the agent has had its say, though background runs may go on.
	resting bool
	// callsTools is set if the latest model request called a tool, so that another will follow.
	callsTools  bool
	interrupted bool
	// over is set once the session takes no more messages.
	over      bool
	lastError sessionError
	fault     *turn.Fault
	// requests has what each model request spent, and cost is the latest word on the session's.
	requests []turn.Usage
	cost     *cost

	calls map[string]*call
	runs  map[string]string // the names of those that are open, by ID
	// threads has the run that each thread works for.
	threads map[string]string

	// messageID is the message that is being written, and shown is how much of it was emitted.
	messageID string
	shown     agent.Draft
}

// A call is a tool call without a result.
type call struct {
	event
	// due is set while the session waits for the relay to confirm it or to carry it out.
	due bool
}

func (c call) custom() bool { return c.Type == "agent.custom_tool_use" }

func newRemoteTurn(mark string, emit func(agent.Event)) *remoteTurn {
	return &remoteTurn{emit: emit, mark: mark, calls: map[string]*call{}, runs: map[string]string{}, threads: map[string]string{}}
}

// finished says whether there is nothing more to wait for.
func (t *remoteTurn) finished() bool {
	return t.over || t.idle && (len(t.runs) == 0 || t.fault != nil || t.interrupted)
}

// settled says whether the next message would get a turn of its own.
func (t *remoteTurn) settled() bool {
	return t.over || !t.busy() && (!t.sent || t.idle || len(t.runs) > 0)
}

// busy says whether the agent is, or is about to be, at work or waiting for an answer.
func (t *remoteTurn) busy() bool { return t.sent && !t.resting || t.awaitsAnswer() }

// spoiled says whether the turn can no longer bring a whole reply.
func (t *remoteTurn) spoiled() bool { return t.interrupted || t.fault != nil }

func (t *remoteTurn) awaitsAnswer() bool {
	for _, c := range t.calls {
		if c.due {
			return true
		}
	}
	return false
}

func (t *remoteTurn) apply(events ...event) {
	for _, e := range events {
		t.trackSession(e)
		t.trackCalls(e)
		if t.started {
			t.trackProgress(e)
			t.report(e)
		}
	}
}

func (t *remoteTurn) trackSession(e event) {
	switch e.Type {
	case "user.message":
		t.sent = true
		if e.ProcessedAt != "" {
			t.mark = e.ID
			t.start()
		}
	case "session.status_running", "span.model_request_start":
		t.start()
	case "span.model_request_end":
		t.mark = e.ID
	case "session.status_idle":
		t.mark = e.ID
		if t.interrupted && !t.started { // the interrupt has dropped the queued message
			t.idle, t.resting = true, true
		}
	case "user.interrupt":
		t.interrupted = t.sent
	case "session.error":
		t.lastError = e.Error
	case "session.thread_created":
		t.threads[e.Thread] = e.RunID
	case "session.usage":
		t.cost = cmp.Or(e.SessionUsage.Cost, t.cost)
	case "session.status_terminated", "session.deleted":
		t.over = true
		if t.lastError.Retry.Type == "terminal" {
			t.fault = t.lastError.fault()
		}
	}
}

func (t *remoteTurn) start() {
	if t.sent && !t.started {
		t.started, t.idle, t.resting, t.interrupted = true, false, false, false
		t.lastError = sessionError{}
	}
}

// trackCalls covers earlier work too, whose calls would otherwise block the session.
func (t *remoteTurn) trackCalls(e event) {
	switch e.Type {
	case "agent.tool_use":
		t.calls[e.ID] = &call{event: e, due: e.Permission == "ask"}
	case "agent.custom_tool_use":
		t.calls[e.ID] = &call{event: e, due: true}
	case "user.tool_confirmation":
		if c := t.calls[e.ToolUseID]; c != nil {
			c.due = false
		}
		if e.denies() {
			t.endCall(e.ToolUseID, e.DenyMessage, true)
		}
	case "agent.tool_result", "user.custom_tool_result":
		t.endCall(cmp.Or(e.ToolUseID, e.CustomToolUseID), e.Content.text(), e.IsError)
	case "session.status_idle":
		if e.StopReason.Type != "requires_action" {
			clear(t.calls)
		}
	}
}

func (t *remoteTurn) endCall(id, output string, failed bool) {
	if c := t.calls[id]; c != nil && c.Thread == "" && t.started {
		t.emit(agent.ToolEnded{ID: id, Output: output, Failed: failed || c.Permission == "deny"})
	}
	delete(t.calls, id)
}

// taskOf names the background work that made a call, or returns "" for the agent's own.
func (t *remoteTurn) taskOf(c call) string {
	if c.Thread == "" {
		return ""
	}
	return cmp.Or(t.runs[t.threads[c.Thread]], "Background work")
}

func (t *remoteTurn) trackProgress(e event) {
	switch e.Type {
	case "session.status_running":
		// Background runs also set a session running, so the agent may still be resting.
		t.idle = false
	case "span.model_request_start":
		t.idle, t.resting, t.callsTools = false, false, false
	case "agent.tool_use", "agent.custom_tool_use":
		if e.Thread == "" {
			t.resting, t.callsTools = false, true
		}
	case "span.model_request_end":
		t.resting = !e.IsError && !t.callsTools
		if !e.IsError {
			t.lastError = sessionError{}
		}
		t.requests = append(t.requests, turn.Usage{
			InputTokens: e.Usage.Input, OutputTokens: e.Usage.Output,
			CacheReadTokens: e.Usage.CacheRead, CacheWriteTokens: e.Usage.CacheWrite,
		})
	case "session.status_idle":
		if e.StopReason.Type != "requires_action" {
			t.idle, t.resting = true, true
			t.fault = cmp.Or(t.fault, stopFault(e, t.lastError))
		}
	case "workflow_run.created":
		t.runs[e.RunID] = e.Name
		t.emit(agent.Notice{Text: "Background work started: " + e.Name})
	case "workflow_run.status_ended":
		if name, open := t.runs[e.RunID]; open {
			delete(t.runs, e.RunID)
			t.idle = false // the agent goes on to read the result
			t.emit(agent.Notice{Text: "Background work " + e.runEnding() + ": " + name})
		}
	}
}

func (t *remoteTurn) report(e event) {
	switch {
	case e.Thread != "":
		t.emit(agent.Alive{})
	case e.Type == "event_delta":
		t.write(e.PreviewOf, e.Delta.Content.Text)
	case e.Type == "agent.message":
		t.complete(e.ID, e.Content.text())
	case e.Type == "agent.tool_use", e.Type == "agent.custom_tool_use":
		t.emit(agent.ToolStarted{ID: e.ID, Name: e.Name, Summary: parseInput(e.Input).summary(), Input: string(e.Input)})
	case e.Type == "span.model_request_start":
		t.retract() // a preview that never became a message, as when a request starts over
		t.emit(agent.ModelRequest{Open: true})
	case e.Type == "span.model_request_end":
		t.emit(agent.ModelRequest{})
	case e.Type == "session.error" && e.Error.Retry.Type == "retrying":
		t.emit(agent.Notice{Text: "Claude Cloud is trying again: " + e.Error.String() + "."})
	case e.Type == "agent.thread_context_compacted":
		t.emit(agent.Notice{Text: "The conversation was compacted."})
	default:
		t.emit(agent.Alive{})
	}
}

func (t *remoteTurn) write(messageID, text string) {
	if messageID != t.messageID {
		t.messageID = messageID
		t.shown.Reset()
		t.emit(agent.Paragraph{})
	}
	if text != "" {
		t.shown.Add(text)
		t.emit(agent.Text{Text: text})
	}
}

// complete makes a message's preview, which may stop early or skip a piece, into the message.
func (t *remoteTurn) complete(messageID, text string) {
	if messageID == t.messageID {
		var continues bool
		if text, continues = t.shown.Rest(text); !continues {
			t.retract()
		}
	}
	t.write(messageID, text)
	t.shown.Reset()
}

// retract takes back a preview.
func (t *remoteTurn) retract() {
	if t.shown.Len() > 0 {
		t.emit(agent.Retract{Bytes: t.shown.Len()})
		t.shown.Reset()
	}
}
