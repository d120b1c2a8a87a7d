package copilot

import (
	"cmp"
	"encoding/json"
	"strings"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// turnState is a turn of the relay's, which spans many of what the CLI calls turns.
type turnState struct {
	id string
	// prompt is empty in a turn that began without Prompt, and messageID until the prompt is sent.
	prompt, messageID string
	// interrupted is set if this turn was asked to end, and discarded by any abort that reaches it.
	interrupted, discarded bool
	// held are the steers that wait for a gap between tools, and offered those that the CLI has.
	held    []agent.Prompt
	offered []offer
	// draft counts the bytes of text that no finished message has confirmed.
	draft int
	usage turn.Usage
	fault *turn.Fault
}

// A call is a tool call that the model has asked for and that has not ended.
type call struct {
	tool, input string
	subagent    bool
	// shown is set once ToolStarted is emitted, and returned once the tool has its result.
	shown, returned bool
	// allowed is the last permission granted. The CLI asks twice about a command that names an outside path.
	allowed *turn.Permission
}

func (s *session) translate(event sdk.SessionEvent) {
	switch data := event.Data.(type) {
	case *sdk.PermissionRequestedData:
		s.askPermission(data)
	case *sdk.PermissionCompletedData:
		s.cards.withdraw(data.RequestID)
	case *sdk.SessionBackgroundTasksChangedData:
		s.tasksChanged()
	case *sdk.AssistantUsageData:
		if s.running != nil {
			s.running.usage = s.running.usage.Plus(usage(data))
		}
	case *sdk.AssistantStreamingDeltaData, *sdk.AssistantReasoningDeltaData, *sdk.AssistantToolCallDeltaData,
		*sdk.AssistantServerToolProgressData, *sdk.ToolShellOutputData, *sdk.ToolExecutionProgressData:
		s.alive()
	default:
		if event.AgentID != nil {
			s.translateSubagent(event.Data)
		} else {
			s.translateMain(event.Data)
		}
	}
}

func (s *session) alive() {
	if s.running != nil {
		s.emit(agent.Alive{})
	}
}

// translateSubagent keeps a subagent's prompts, replies and endings out of the turn.
func (s *session) translateSubagent(data sdk.SessionEventData) {
	switch data := data.(type) {
	case *sdk.ToolExecutionStartData:
		s.noteCall(data.ToolCallID, data.ToolName, data.Arguments).subagent = true
	case *sdk.ToolExecutionCompleteData:
		delete(s.calls, data.ToolCallID)
	}
	s.alive()
}

func (s *session) translateMain(data sdk.SessionEventData) {
	switch data := data.(type) {
	case *sdk.UserMessageData:
		s.messageTaken(data)
	case *sdk.ModelCallStartData:
		if t := s.current(); t.draft > 0 { // the last request broke off, and this one starts over
			s.emit(agent.Retract{Bytes: t.draft})
			t.draft = 0
		}
		s.emit(agent.ModelRequest{Open: true})
	case *sdk.ModelCallFinishedData:
		if s.running != nil {
			s.emit(agent.ModelRequest{})
		}
	case *sdk.AssistantMessageDeltaData:
		s.write(data.DeltaContent)
	case *sdk.AssistantMessageData:
		s.messageFinished(data)
	case *sdk.ToolExecutionStartData:
		s.current()
		s.noteCall(data.ToolCallID, data.ToolName, data.Arguments).shown = true
		s.emit(agent.ToolStarted{ID: data.ToolCallID, Name: data.ToolName, Summary: summary(data.Arguments), Input: encode(data.Arguments)})
	case *sdk.ToolExecutionCompleteData:
		s.toolEnded(data)
	case *sdk.SessionCompactionStartData:
		s.emit(agent.Compaction{Active: true})
	case *sdk.SessionCompactionCompleteData:
		s.emit(agent.Compaction{})
	case *sdk.SystemNotificationData:
		s.taskNotified(data)
	case *sdk.SessionWarningData:
		s.notice(data.Message)
	case *sdk.AssistantTurnRetryData:
		s.notice("The model request failed, and Copilot tries it again.")
	case *sdk.ModelCallFailureData:
		s.requestFailed(data)
	case *sdk.SessionErrorData:
		s.failed(data)
	case *sdk.AssistantIdleData: // session.idle would also wait for the background tasks
		s.idle(value(data.Aborted))
	}
}

// current returns the running turn. Work outside of one begins a continuation.
func (s *session) current() *turnState {
	if s.running == nil {
		s.running = &turnState{id: uuid.NewString()}
		s.emit(agent.Continued{TurnID: s.running.id})
	}
	return s.running
}

func (s *session) messageTaken(data *sdk.UserMessageData) {
	if s.next == nil || data.MessageID == nil || s.next.messageID != value(data.MessageID) {
		s.steerTaken(data)
		return
	}
	if s.running != nil { // a continuation slipped in first, and no idle event parts the two
		s.endTurn(nil)
	}
	s.running, s.next = s.next, nil
	if s.running.interrupted { // the abort may have come too early to catch it
		s.must(s.abort(s.life))
	}
	s.alive()
}

func (s *session) write(text string) {
	if s.running != nil && text != "" {
		s.running.draft += len(text)
		s.emit(agent.Text{Text: text})
	}
}

func (s *session) messageFinished(data *sdk.AssistantMessageData) {
	for _, request := range data.ToolRequests {
		s.noteCall(request.ToolCallID, request.Name, request.Arguments)
	}
	t := s.running
	if t == nil {
		return
	}
	if t.draft == 0 { // the endpoint did not stream
		s.write(data.Content)
	}
	t.draft, t.fault = 0, nil // an error that a reply follows did not end the turn
	s.emit(agent.Paragraph{})
}

func (s *session) noteCall(id, tool string, arguments any) *call {
	if s.calls[id] == nil {
		s.calls[id] = &call{tool: tool, input: encode(arguments)}
		close(s.callsChanged)
		s.callsChanged = make(chan struct{})
	}
	return s.calls[id]
}

func (s *session) toolEnded(data *sdk.ToolExecutionCompleteData) {
	ended := s.calls[data.ToolCallID]
	delete(s.calls, data.ToolCallID)
	if ended == nil || !ended.shown { // such as the one that was cut off before a resume
		return
	}
	output := cmp.Or(value(data.Result).Content, value(data.Error).Message)
	s.emit(agent.ToolEnded{ID: data.ToolCallID, Output: output, Failed: !data.Success})
	s.listTasks(false)
}

func (s *session) notice(text string) {
	if s.running != nil {
		s.emit(agent.Notice{Text: s.account.redact(text)})
	}
}

func (s *session) idle(aborted bool) {
	s.listTasks(true)
	if aborted {
		s.cards.withdrawAll(s.life)
		clear(s.calls) // the subagents' too
	}
	if t := s.running; t != nil {
		if aborted || t.discarded {
			t.offered = nil
		}
		if aborted && !t.discarded && t.fault == nil {
			t.fault = turn.Faultf(turn.CodeAgentError, "Copilot broke the turn off by itself.")
		}
		s.endTurn(t.offered)
	}
	switch {
	case s.next == nil:
	case s.next.messageID != "" && (!aborted || !s.next.discarded): // the CLI has it
	case s.next.interrupted:
		s.emit(agent.Ended{TurnID: s.next.id})
		s.next = nil
	default: // it waited for a continuation, or was discarded when that was stopped
		s.must(s.send(s.life))
	}
}

// endTurn ends the running turn. If the CLI goes on with steers, they make the next.
func (s *session) endTurn(begun []offer) {
	t := s.running
	s.emit(agent.Spent{Usage: t.usage})
	ended := agent.Ended{TurnID: t.id}
	if !t.interrupted {
		ended.Fault = t.fault
	}
	for _, steer := range begun {
		ended.Begun = append(ended.Begun, steer.promptID)
	}
	s.emit(ended)
	s.running = nil
	if len(begun) > 0 {
		s.running = &turnState{id: ended.Begun[0]}
	}
	for id, open := range s.calls {
		if !open.subagent {
			delete(s.calls, id)
		}
	}
}

// usage has no cost: what the CLI calls cost is a billing multiplier. Its input includes the cache.
func usage(data *sdk.AssistantUsageData) turn.Usage {
	u := turn.Usage{OutputTokens: data.OutputTokens, CacheReadTokens: data.CacheReadTokens, CacheWriteTokens: data.CacheWriteTokens}
	if data.InputTokens != nil {
		u.InputTokens = new(max(0, *data.InputTokens-value(data.CacheReadTokens)-value(data.CacheWriteTokens)))
	}
	return u
}

// summary returns the first line of the argument that says most about a tool call.
func summary(arguments any) string {
	named, _ := arguments.(map[string]any)
	for _, name := range []string{"command", "pattern", "path", "url", "query", "description", "message"} {
		if text, _ := named[name].(string); text != "" {
			line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
			return line
		}
	}
	return ""
}

// encode turns what was decoded from JSON back into JSON that people can read.
func encode(decoded any) string {
	if decoded == nil {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(decoded)
	return strings.TrimSpace(text.String())
}

// value reads one of the SDK's optional fields.
func value[T any](optional *T) (zero T) {
	if optional == nil {
		return zero
	}
	return *optional
}
