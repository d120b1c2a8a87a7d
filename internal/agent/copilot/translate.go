package copilot

import (
	"encoding/json"
	"strings"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// translate handles the events that mean the same for the main agent and its subagents.
func (s *session) translate(event sdk.SessionEvent) {
	by := s.actor(event)
	switch data := event.Data.(type) {
	case *sdk.PermissionRequestedData:
		s.askPermission(by, data)
	case *sdk.PermissionCompletedData:
		s.cards.withdraw(data.RequestID)
		s.permissionDecided(by, data)
	case *sdk.ToolExecutionStartData:
		s.toolStarted(by, data)
	case *sdk.ToolExecutionCompleteData:
		s.toolEnded(data)
	case *sdk.SessionBackgroundTasksChangedData:
		s.tasksChanged()
	case *sdk.HookStartData:
		s.hookStarted(by, data)
	case *sdk.HookEndData:
		delete(s.waits, data.HookInvocationID)
	case *sdk.AssistantUsageData:
		s.requestAnswered(by, data)
	case *sdk.SessionCompactionCompleteData:
		s.compacted(by, data)
	case *sdk.AssistantStreamingDeltaData, *sdk.AssistantToolCallDeltaData, *sdk.AssistantServerToolProgressData,
		*sdk.ToolShellOutputData, *sdk.ToolExecutionProgressData, *sdk.HookProgressData:
		s.alive()
	default:
		if by.isSubagent() {
			s.translateSubagent(by, event.Data)
		} else {
			s.translateMain(event)
		}
	}
}

func (s *session) translateMain(event sdk.SessionEvent) {
	switch data := event.Data.(type) {
	case *sdk.UserMessageData:
		s.messageTaken(event.ID, data)
	case *sdk.ModelCallStartData:
		s.requestStarted()
	case *sdk.ModelCallFinishedData:
		if s.running != nil {
			s.emit(agent.ModelRequest{})
		}
	case *sdk.AssistantReasoningDeltaData:
		s.think(data.DeltaContent)
	case *sdk.AssistantMessageDeltaData:
		s.write(data.DeltaContent)
	case *sdk.AssistantMessageData:
		s.messageFinished(data)
	case *sdk.SessionCompactionStartData:
		s.emit(agent.Compaction{Active: true})
	case *sdk.SystemNotificationData:
		s.taskNotified(data)
		if t := s.running; t != nil && (t.replied || t.fault != nil) {
			t.overtaken = true
		}
	case *sdk.SessionMCPServerStatusChangedData:
		s.serverChanged(data)
	case *sdk.SessionModelChangeData:
		s.modelChanged(data)
	case *sdk.SessionWarningData:
		s.warned(data)
	case *sdk.ModelCallFailureData:
		s.requestFailed(data)
	case *sdk.AssistantTurnRetryData:
		s.requestRetried()
	case *sdk.SessionErrorData:
		s.failed(data)
	case *sdk.AssistantIdleData: // session.idle would also wait for the background tasks
		s.idle(value(data.Aborted))
	}
}

func (s *session) alive() {
	if s.inTurn() {
		s.emit(agent.Alive{})
	}
}

func (s *session) notice(text string) {
	if s.inTurn() {
		s.emit(agent.Notice{Text: text})
	}
}

func (s *session) requestStarted() {
	t := s.current()
	// A reply that reached the token limit is continued. One that broke off starts over.
	if t.draft > 0 && t.finishReason != finishedAtLimit {
		s.emit(agent.Retract{Bytes: t.draft})
	}
	t.request = request{}
	delete(s.waits, openRequest)
	s.emit(agent.ModelRequest{Open: true})
}

// spend reports no cost: what the CLI calls cost is a billing multiplier. Its input includes the cache.
func (s *session) spend(by actor, input, output, cacheRead, cacheWrite *int64) {
	if input != nil {
		input = new(max(0, *input-value(cacheRead)-value(cacheWrite)))
	}
	s.emit(agent.Spent{Usage: turn.Usage{InputTokens: input, OutputTokens: output, CacheReadTokens: cacheRead, CacheWriteTokens: cacheWrite}, Parent: by.call})
}

func (s *session) requestAnswered(by actor, data *sdk.AssistantUsageData) {
	s.spend(by, data.InputTokens, data.OutputTokens, data.CacheReadTokens, data.CacheWriteTokens)
	initiator := value(data.Initiator)
	if t := s.running; t != nil && !by.isSubagent() && (initiator == "" || initiator == "user" || initiator == "agent") {
		t.finishReason, t.answered, t.lastError = value(data.FinishReason), true, ""
	}
}

// compacted counts the summary's request, for which there is no usage event.
func (s *session) compacted(by actor, data *sdk.SessionCompactionCompleteData) {
	if used := data.CompactionTokensUsed; used != nil {
		s.spend(by, used.InputTokens, used.OutputTokens, used.CacheReadTokens, used.CacheWriteTokens)
	}
	if !by.isSubagent() {
		s.emit(agent.Compaction{})
	}
}

func (s *session) think(text string) {
	if s.running != nil && text != "" {
		s.running.thought = true
		s.emit(agent.Thinking{Text: text})
	}
}

func (s *session) write(text string) {
	if s.running != nil && text != "" {
		s.running.draft += len(text)
		s.emit(agent.Text{Text: text})
	}
}

func (s *session) messageFinished(data *sdk.AssistantMessageData) {
	t := s.running
	if t == nil || t.overtaken { // the CLI makes one up to read a task's result
		return
	}
	s.noteCalls(actor{}, data)
	// An endpoint may not stream.
	if !t.thought {
		s.think(value(data.ReasoningText))
	}
	if t.draft == 0 {
		s.write(data.Content)
	}
	t.draft, t.replied = 0, len(data.ToolRequests) == 0
	t.fault = nil // an error that a reply follows did not end the turn
	s.emit(agent.Paragraph{})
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
