package copilot

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// catchUpTime bounds how long a hook or a request waits for the events that it has overtaken.
const catchUpTime = 5 * time.Second

// A call is a tool call that the model has asked for and that has not ended.
type call struct {
	by          actor
	tool, input string
	// shown is set once ToolStarted is emitted, and returned once the tool has its result.
	shown, returned bool
	// allowed is the last permission granted, and allowedWhole is set if one was for the call as such.
	allowed      *turn.Permission
	allowedWhole bool
}

func (s *session) noteCalls(by actor, message *sdk.AssistantMessageData) {
	for _, request := range message.ToolRequests {
		s.noteCall(by, request.ToolCallID, request.Name, request.Arguments)
	}
}

func (s *session) noteCall(by actor, id, tool string, arguments any) *call {
	if s.calls[id] == nil {
		s.calls[id] = &call{by: by, tool: tool, input: encode(arguments)}
		s.announceCalls()
	}
	return s.calls[id]
}

func (s *session) announceCalls() {
	close(s.callsChanged)
	s.callsChanged = make(chan struct{})
}

// catchUp runs done under the lock, and again after each change to the calls, until it returns true.
func (s *session) catchUp(ctx context.Context, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	for {
		var changed chan struct{}
		_ = s.locked(ctx, func() error { // fails only once the time is up
			if !done() {
				changed = s.callsChanged
			}
			return nil
		})
		if changed == nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (s *session) toolStarted(by actor, data *sdk.ToolExecutionStartData) {
	if !by.isSubagent() {
		s.current()
	}
	s.noteCall(by, data.ToolCallID, data.ToolName, data.Arguments).shown = true
	s.emit(agent.ToolStarted{ID: data.ToolCallID, Name: data.ToolName, Summary: summary(data.Arguments), Input: encode(data.Arguments), Parent: by.call})
}

func (s *session) toolEnded(data *sdk.ToolExecutionCompleteData) {
	if s.endCall(data) {
		s.listTasks(false)
	}
}

// endCall ignores a call that was never shown, such as the one that was cut off before a resume.
func (s *session) endCall(data *sdk.ToolExecutionCompleteData) (shown bool) {
	shown = value(s.calls[data.ToolCallID]).shown
	delete(s.calls, data.ToolCallID)
	s.announceCalls()
	if shown {
		output := cmp.Or(wholeOutput(value(data.Result).Content), value(data.Error).Message)
		s.emit(agent.ToolEnded{ID: data.ToolCallID, Output: output, Failed: !data.Success || value(data.ShellExecution).ExitCode != 0})
	}
	return shown
}

// dropCalls forgets the calls that an actor left open. The end of a turn closes only the main
// agent's, so a subagent's are closed here.
func (s *session) dropCalls(by actor) {
	for _, id := range slices.Sorted(maps.Keys(s.calls)) {
		if open := s.calls[id]; open.by.id == by.id {
			delete(s.calls, id)
			if open.shown && by.isSubagent() {
				s.emit(agent.ToolEnded{ID: id, Output: "The subagent ended before this call did.", Failed: true})
			}
		}
	}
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
