//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/oar-relay/oar/internal/harness/faults/gate"
	"github.com/oar-relay/oar/internal/harness/faults/history"
)

type object = map[string]any

// A line is what the relay sends.
type line struct {
	Type, UUID string
	Message    struct{ Content []struct{ Text string } }
	RequestID  string `json:"request_id"`
	Request    struct {
		Subtype string
		Prompt  string `json:"message_uuid"`
	}
	Response struct {
		RequestID string `json:"request_id"`
		Response  struct {
			UpdatedInput struct{ Answers map[string]string }
		}
	}
}

type prompt struct {
	id string
	history.Script
}

type agent struct {
	journal
	out *json.Encoder
	// workspace is set if git tracks it.
	workspace string
	turns     int
	// queue holds the prompts that are neither begun nor folded.
	queue []prompt

	running *prompt
	// writes says that the turn leaves files in the workspace.
	writes   bool
	reply    string
	words    int
	toolEnds time.Time
	tick     <-chan time.Time
}

const (
	question     = "Go on?"
	wordInterval = 40 * time.Millisecond
)

func (a *agent) send(value object) { _ = a.out.Encode(value) } // the worker may be dead

func (a *agent) handle(l line) {
	switch {
	case l.Type == "user":
		script, err := history.ParseScript(l.Message.Content[len(l.Message.Content)-1].Text)
		must(err)
		if a.file == nil {
			a.open(script)
		}
		a.record(history.Given, script.String(), "")
		if a.queue = append(a.queue, prompt{l.UUID, script}); a.running == nil {
			a.begin(a.workspace != "")
		}
	case l.Type == "control_request":
		response := a.control(l)
		a.send(object{"type": "control_response", "response": object{"subtype": "success", "request_id": l.RequestID, "response": response}})
	case a.running == nil:
	case l.Response.RequestID == a.id("ask"):
		if answer, ok := l.Response.Response.UpdatedInput.Answers[question]; ok {
			a.record(history.Heard, a.running.String(), answer)
		}
		a.endTool()
	case l.Response.RequestID == a.id("hook"):
		a.complete()
	}
}

func (a *agent) control(l line) object {
	switch l.Request.Subtype {
	case "initialize":
		return object{"claude_code_version": "999.0.0"} // never too old
	case "cancel_async_message":
		return object{"cancelled": a.withdraw(l.Request.Prompt)}
	case "interrupt":
		for len(a.queue) > 0 {
			a.withdraw(a.queue[0].id)
		}
		if a.running != nil {
			a.end(true)
		}
	}
	return object{}
}

// id names a request or a tool call of the running turn.
func (a *agent) id(what string) string { return fmt.Sprint(what, "-", a.turns) }

func (a *agent) moved(p prompt, deed history.Deed, state string) {
	a.record(deed, p.String(), "")
	a.send(object{"type": "command_lifecycle", "command_uuid": p.id, "state": state})
}

func (a *agent) withdraw(id string) bool {
	i := slices.IndexFunc(a.queue, func(p prompt) bool { return p.id == id })
	if i >= 0 {
		a.moved(a.queue[i], history.Withdrew, "cancelled")
		a.queue = slices.Delete(a.queue, i, i+1)
	}
	return i >= 0
}

func (a *agent) foldQueue() {
	for _, steer := range a.queue {
		a.moved(steer, history.Folded, "started")
	}
	a.queue = nil
}

// begin makes one turn of all that is queued.
func (a *agent) begin(writes bool) {
	p := a.queue[0]
	a.running, a.queue, a.reply, a.words = &p, a.queue[1:], "", 0
	a.turns, a.writes = a.turns+1, writes
	a.moved(p, history.Began, "started")
	a.foldQueue()
	a.speak()
	if writes {
		a.write(history.Began)
		gate.Agent.Pass(a.workspace)
	}
	if p.Errand == history.Say {
		a.complete()
		return
	}
	a.sendBlock("assistant", object{"type": "tool_use", "id": a.id("tool"), "name": p.Errand})
	if p.Errand == history.Ask {
		input := object{"questions": []object{{"question": question}}}
		a.request("ask", object{"subtype": "can_use_tool", "tool_name": "AskUserQuestion", "input": input})
		return
	}
	duration := time.Duration(p.Millis) * time.Millisecond
	a.toolEnds, a.tick = time.Now().Add(duration), time.After(min(duration, wordInterval))
}

func (a *agent) write(deed history.Deed) {
	must(os.WriteFile(history.FileFor(a.running.String(), os.Getpid(), deed), nil, 0o600))
}

func (a *agent) sendBlock(role string, block object) {
	a.send(object{"type": role, "message": object{"content": []object{block}}})
}

func (a *agent) request(what string, request object) {
	a.send(object{"type": "control_request", "request_id": a.id(what), "request": request})
}

func (a *agent) speak() {
	word := history.Word(os.Getpid(), a.turns, a.words)
	a.reply, a.words = a.reply+word, a.words+1
	a.send(object{"type": "stream_event", "event": object{"type": "content_block_delta", "delta": object{"type": "text_delta", "text": word}}})
}

func (a *agent) work() {
	if left := time.Until(a.toolEnds); left > 0 {
		a.speak()
		a.tick = time.After(min(left, wordInterval))
		return
	}
	a.endTool()
}

// endTool waits for a hook's answer before the turn ends, after which no more steers come. Every
// third turn leaves its steers in the queue, as if they had come too late.
func (a *agent) endTool() {
	if a.tick = nil; a.turns%3 != 0 {
		a.foldQueue()
	}
	a.sendBlock("user", object{"type": "tool_result", "tool_use_id": a.id("tool"), "content": "ok"})
	a.request("hook", object{"subtype": "hook_callback"})
}

// complete lets late steers begin the next turn half of the time. Otherwise they wait to be withdrawn.
func (a *agent) complete() {
	if a.speak(); a.writes {
		a.write(history.Completed)
	}
	a.record(history.Completed, a.running.String(), a.reply)
	if a.end(false); len(a.queue) > 0 && a.turns%2 == 0 {
		a.begin(false) // its files would race the listing of the last turn's
	}
}

func (a *agent) end(interrupted bool) {
	a.running, a.tick = nil, nil
	result := object{"type": "result", "is_error": interrupted}
	if !interrupted {
		result["model_usage_since_last_result"] = object{"recorder": object{"outputTokens": 1}}
	}
	a.send(result)
}
