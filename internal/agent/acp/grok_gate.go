package acp

import (
	"context"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// Grok's requests for permission leave gaps: it runs mkdir and touch unasked, and its plan mode
// holds neither for commands nor for subagents. So the relay also sees every call through a hook.
const (
	// grokHookLimit is the longest that Grok waits for a hook. Then it runs the call.
	grokHookLimit = 10 * time.Minute
	grokGateWait  = grokHookLimit - time.Minute
)

var grokHooks = object{"PreToolUse": []object{{"hookCallbackIds": []string{"relay"}, "timeout": grokHookLimit.Seconds()}}}

// grokPlanningTools change nothing, or only through further calls that pass the gate.
var grokPlanningTools = []string{
	"read_file", "list_dir", "grep", "web_search", "web_fetch", "search_tool", "todo_write", "scheduler_list",
	"ask_user_question", "enter_plan_mode", "exit_plan_mode",
	"spawn_subagent", "get_command_or_subagent_output", "kill_command_or_subagent",
	agent.ToolServer + "__ask_user", agent.ToolServer + "__relay_tool",
}

var (
	// creates leaves out a call by full path, about which Grok asks.
	creates = regexp.MustCompile(`(^|[^\w/])(mkdir|touch)\b`)
	laxMode = regexp.MustCompile(`"defaultMode"\s*:\s*"(acceptEdits|auto|bypassPermissions)"`)
	unquote = strings.NewReplacer("\\\n", "", `\`, "", `"`, "", "'", "")
)

type grokHook struct {
	ToolName, ToolUseID string
	ToolInput           json.RawMessage
	ToolInputTruncated  bool
	TranscriptPath      string
}

// grokGate refuses a call, or leaves it to Grok's own rules and requests. It runs after the user's
// hooks, on the call as they have rewritten it.
func grokGate(ctx context.Context, a asker, hook grokHook) any {
	deny := func(reason string) any { return object{"decision": "deny", "systemMessage": reason} }
	patch, command := hook.call()
	runs := hook.ToolName == "run_terminal_command" || hook.ToolName == "monitor"
	mustAsk := a.dialect.lax || creates.MatchString(unquote.Replace(command))
	switch {
	case a.ctx.Err() != nil:
		return deny(tooLate.Text)
	case slices.Contains(grokPlanningTools, hook.ToolName) || hook.writesPlan(patch):
		return object{}
	case a.planning():
		return deny("The conversation is in plan mode. Change nothing and run no command until the user has approved a plan.")
	case hook.ToolInputTruncated && (runs || mustAsk):
		return deny("The call is too long to check. Do it in smaller steps.")
	case !mustAsk:
		return object{}
	}

	ctx, cancel := context.WithTimeout(ctx, grokGateWait)
	defer cancel()
	switch answer := a.permit(ctx, patch); {
	case answer.Verdict == turn.Allowed:
		a.locked(func() {
			if c := a.calls[hook.ToolUseID]; c != nil {
				c.cleared = true
			}
		})
		return object{}
	case ctx.Err() != nil:
		return deny("The user has not answered yet. To go on waiting, make the call again, with the full path of any mkdir or touch.")
	default:
		return deny(answer.Text)
	}
}

// call describes the call, of which Grok may have said nothing else yet.
func (h grokHook) call() (patch callPatch, command string) {
	var input struct {
		Command, Content string
		Path             string `json:"file_path"`
		Old              string `json:"old_string"`
		New              string `json:"new_string"`
	}
	_ = json.Unmarshal(h.ToolInput, &input) // other tools have other arguments
	patch = callPatch{ToolCallID: h.ToolUseID, Name: h.ToolName, RawInput: h.ToolInput}
	switch h.ToolName {
	case "write":
		patch.Kind, patch.Content = "edit", content{{Type: "diff", Path: input.Path, NewText: input.Content}}
	case "search_replace":
		patch.Kind, patch.Content = "edit", content{{Type: "diff", Path: input.Path, OldText: input.Old, NewText: input.New}}
	}
	return patch, input.Command
}

// writesPlan reports whether the call edits the plan, which Grok keeps beside its transcript.
func (h grokHook) writesPlan(patch callPatch) bool {
	return patch.Kind == "edit" && h.TranscriptPath != "" &&
		patch.Content[0].Path == filepath.Join(filepath.Dir(h.TranscriptPath), "plan.md")
}

// inheritsLaxMode reports whether Claude Code's settings, which Grok also obeys, name a mode that
// asks less. No request overrules that, so the gate then asks about every change itself.
func inheritsLaxMode(home, workspace string) bool {
	folders := []string{home, workspace}
	for dir := workspace; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		folders = append(folders, filepath.Dir(dir))
	}
	for _, dir := range folders {
		for _, name := range []string{"settings.json", "settings.local.json"} {
			if laxMode.MatchString(readSmall(filepath.Join(dir, ".claude", name))) {
				return true
			}
		}
	}
	return false
}
