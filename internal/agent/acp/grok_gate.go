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
	// Called by their path, the two make Grok ask.
	creates = regexp.MustCompile(`(^|[^\w/])(mkdir|touch)\b`)
	unquote = strings.NewReplacer("\\\n", "", `\`, "", `"`, "", "'", "")
)

type grokHook struct {
	ToolName, ToolUseID string
	ToolInput           json.RawMessage
	ToolInputTruncated  bool
	TranscriptPath      string
}

// grokGate refuses a call, or leaves it to Grok's own rules and requests.
func grokGate(ctx context.Context, r *run, hook grokHook) any {
	deny := func(reason string) any { return object{"decision": "deny", "systemMessage": reason} }
	patch := callPatch{ToolCallID: hook.ToolUseID, Name: hook.ToolName}
	if !hook.ToolInputTruncated {
		patch.RawInput = hook.ToolInput
	}
	var c call
	r.locked(func() {
		if known := r.calls[hook.ToolUseID]; known != nil {
			c.apply(callPatch{RawInput: json.RawMessage(encode(known.input))})
		}
	})
	c.apply(patch)

	switch {
	case r.ctx.Err() != nil:
		return deny("The turn is over.")
	case r.planning() && !slices.Contains(grokPlanningTools, hook.ToolName) && !hook.writesPlan(&c):
		return deny("The conversation is in plan mode. Change nothing and run no command until the user has approved a plan.")
	case !creates.MatchString(unquote.Replace(c.command())):
		return object{}
	}

	ctx, cancel := context.WithTimeout(ctx, grokGateWait)
	defer cancel()
	switch answer := r.permit(ctx, patch); {
	case answer.Verdict == turn.Allowed:
		return object{}
	case ctx.Err() != nil:
		return deny("The user has not answered yet. To wait for the answer, run the command again with /bin/mkdir or /usr/bin/touch.")
	default:
		return deny(answer.Text)
	}
}

// writesPlan reports whether the call edits the plan, which Grok keeps beside its transcript.
func (h grokHook) writesPlan(c *call) bool {
	return (h.ToolName == "write" || h.ToolName == "search_replace") && h.TranscriptPath != "" &&
		c.argument("file_path") == filepath.Join(filepath.Dir(h.TranscriptPath), "plan.md")
}
