package claude

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// guardHook is the relay's own hook, which precedes every call that could change something. In the
// modes ask and plan it puts to the host those that the user's set-up would let through unasked.
var guardHook = object{
	"matcher":         "^(Bash|PowerShell|Monitor|Write|Edit|NotebookEdit|Agent|mcp__.*)$",
	"hookCallbackIds": []string{"PreToolUse"},
	"timeout":         longestTimer / 1000, // in seconds; it may wait for a person
	"onFailure":       "block",
}

func (s *session) SetMode(_ context.Context, mode turn.Mode) error {
	s.change(func() {
		s.setMode(mode)
		s.request(object{"subtype": "set_permission_mode", "mode": permissionMode(mode)}, nil)
	})
	return nil
}

func (s *session) setMode(mode turn.Mode) {
	guarded := mode == turn.ModeAsk || mode == turn.ModePlan
	if guarded == s.guarded {
		return
	}
	s.guarded = guarded
	var sandbox object // nil gives the user's setting back
	if guarded {
		sandbox = object{"autoAllowBashIfSandboxed": false}
	}
	s.request(object{"subtype": "apply_flag_settings", "settings": object{"sandbox": sandbox}}, nil)
}

// beforeTool answers guardHook.
func (s *session) beforeTool(id string, req request) {
	c := s.call(req.ToolUseID, field[string](req.Input, "tool_name"), nil)
	c.input = field[input](req.Input, "tool_input") // which has absolute paths, unlike the model's
	s.claimHooks(c)
	if c.runsCommand() {
		s.outputs.watch(field[string](req.Input, "transcript_path"))
	}
	switch {
	case c.name == "Agent" && field[string](c.input, "isolation") != "":
		s.conn.respond(id, hookAnswer("ask", "", nil)) // the subagent would get a git worktree or a cloud session unasked
	case !s.guarded, c.name == "Agent", strings.HasPrefix(c.name, relayTools+"__"):
		s.conn.respond(id, object{})
	default:
		subagent := s.subagentTask(field[string](req.Input, "agent_id"))
		s.respondLater(id, func(ctx context.Context) object {
			return s.guard(ctx, c, field[string](req.Input, "permission_mode"), subagent)
		})
	}
}

func hookAnswer(decision, reason string, in input) object {
	answer := object{"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason}
	if in != nil {
		answer["updatedInput"] = in
	}
	return object{"hookSpecificOutput": answer}
}

// claimHooks finds the user's hooks for a call. They do not name it, but start just ahead of the
// relay's. A call that finds them all taken has started at the same moment as the one that took them.
func (s *session) claimHooks(c *call) {
	for _, h := range s.runningHooks("PreToolUse:" + c.name) {
		if !h.claimed {
			h.claimed, c.hooks = true, append(c.hooks, h)
		}
	}
	if c.hooks != nil {
		return
	}
	for _, other := range s.calls {
		if other != c && other.name == c.name && slices.ContainsFunc(other.hooks, (*hook).running) {
			c.hooks, c.mixed, other.mixed = append(c.hooks, other.hooks...), true, true
		}
	}
}

// rewrite is the input that the user's hooks have given a call, or nil.
func (c *call) rewrite() (in input) {
	for _, h := range c.hooks {
		if updated := h.verdict.Specific.UpdatedInput; updated != nil {
			in = updated
		}
	}
	return in
}

func (c *call) finalInput() input {
	if in := c.rewrite(); in != nil {
		return in
	}
	return c.input
}

// guard waits for the user's hooks, as they say what would really run. A card has to come from
// here, because a PermissionRequest hook can answer Claude Code's own request before the user does.
func (s *session) guard(ctx context.Context, c *call, claudeMode, subagent string) object {
	listed := slices.DeleteFunc(s.listHooks(ctx), func(h listedHook) bool { return !h.matches(c.name) })
	rules := s.listRules(ctx)
	patience := ctx
	if slices.ContainsFunc(listed, func(h listedHook) bool { return h.Event == "PreToolUse" && h.RunsInBackground }) {
		var cancel context.CancelFunc // such a hook may never end, and cannot be told from the others
		patience, cancel = context.WithTimeout(ctx, slowHook)
		defer cancel()
	}
	awaitHooks(patience, c.hooks)

	var in input
	var blocked, hookAllows, unclear bool
	s.change(func() {
		in, unclear = c.finalInput(), c.mixed && c.rewrite() != nil
		blocked = !c.mixed && slices.ContainsFunc(c.hooks, func(h *hook) bool { return h.verdict.blocks() })
		hookAllows = slices.ContainsFunc(c.hooks, func(h *hook) bool { return h.running() || h.verdict.allows() })
	})
	unasked := hookAllows ||
		claudeMode != "default" && claudeMode != "plan" || // a subagent can have a mode of its own
		slices.ContainsFunc(listed, func(h listedHook) bool { return h.Event == "PermissionRequest" }) ||
		slices.ContainsFunc(rules, func(r rule) bool { return r.mayAllow(c, in) })
	switch {
	case blocked, !unasked:
		return object{}
	case unclear:
		return hookAnswer("deny", "A hook rewrote one of several calls that were made together. Make this call again, on its own.", nil)
	case s.harmless(c.name, in):
		return object{}
	}

	permission := describe(s.spec.Workspace, request{Tool: c.name, Input: in})
	answer := s.host.Ask(ctx, turn.Request{Kind: turn.CardPermission, Permission: permission, Subagent: subagent})
	if answer.Verdict != turn.Allowed {
		return hookAnswer("deny", answer.Text, nil)
	}
	s.change(func() { c.approved = in })
	return hookAnswer("ask", "", in) // not "allow", which would skip the user's PermissionRequest hooks
}

// matches errs towards yes.
func (h listedHook) matches(tool string) bool {
	pattern, err := regexp.Compile(strings.NewReplacer(",", "|", " ", "").Replace(h.Matcher))
	return err != nil || pattern.MatchString(tool)
}

// A rule is a permission rule of the user's, a skill's or the session's, as in "Bash(npm test:*)".
type rule struct{ Behavior, Rule string }

func (s *session) listRules(ctx context.Context) []rule {
	return body[struct{ State struct{ Rules []rule } }](s.await(ctx, "list_permission_rules")).State.Rules
}

var editTools = []string{"Write", "Edit", "NotebookEdit"}

// mayAllow errs towards yes. The rules for MCP tools stay in force, as only the user knows which
// of those just read.
func (r rule) mayAllow(c *call, in input) bool {
	tool, pattern, _ := strings.Cut(strings.TrimSuffix(r.Rule, ")"), "(")
	switch {
	case r.Behavior != "allow":
		return false
	case c.runsCommand():
		program, _, _ := strings.Cut(strings.NewReplacer("*", " ", ":", " ", `\`, " ").Replace(pattern), " ")
		return (tool == c.name || tool == "Bash") && strings.Contains(field[string](in, "command"), program)
	}
	return slices.Contains(editTools, c.name) && slices.Contains(editTools, tool)
}

// harmless reports whether a call may run in any mode, whoever allows it.
func (s *session) harmless(tool string, in input) bool {
	if tool == "Bash" {
		return onlyReads(field[string](in, "command"))
	}
	path := field[string](in, "file_path")
	_, isPlan := agent.Within(s.plansDir, path)
	return slices.Contains(editTools, tool) && filepath.IsAbs(path) && filepath.Ext(path) == ".md" && isPlan
}

var (
	quiet     = regexp.MustCompile(` 2>(/dev/null|&1)([\s;|]|$)`)
	separator = regexp.MustCompile(`&&|\|\||[|;\n]`)
	reader    = regexp.MustCompile(`^\s*(cat|echo|find|grep|head|ls|pwd|rg|tail|wc|git (blame|diff|log|ls-files|show|status))(\s[^<>$&(){}` + "`" + `]*)?$`)
	// acting matches the options with which one of those writes or runs something.
	acting = regexp.MustCompile(`-(exec|ok|delete|fprint|fls|-ou|-ext|-pre|-hostname-bin)`)
)

// onlyReads knows the few commands with which a model looks around, in their plainest forms.
// Claude Code knows more, but does not say so of a command that something else would allow.
func onlyReads(command string) bool {
	command = quiet.ReplaceAllString(command, " $2")
	unquoted := strings.NewReplacer(`'`, "", `"`, "", `\`+"\n", "", `\`, "").Replace(command)
	return !acting.MatchString(unquoted) &&
		!slices.ContainsFunc(separator.Split(command, -1), func(part string) bool { return !reader.MatchString(part) })
}
