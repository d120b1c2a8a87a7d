package claude_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/agent/claude"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

// beforeTool is a PreToolUse hook that decides, rewrites the command, or both.
func beforeTool(decision, command string) string {
	answer := object{"hookEventName": "PreToolUse"}
	if decision != "" {
		answer["permissionDecision"] = decision
	}
	if command != "" {
		answer["updatedInput"] = object{"command": command}
	}
	return prints(object{"hookSpecificOutput": answer})
}

func onRequest(decision object) string {
	return prints(object{"hookSpecificOutput": object{"hookEventName": "PermissionRequest", "decision": decision}})
}

// refuseLate is a user who takes longer than a hook does.
func refuseLate(ctx context.Context, request turn.Request) turn.Answer {
	select {
	case <-ctx.Done():
	case <-time.After(300 * time.Millisecond):
	}
	return agenttest.Deny(ctx, request)
}

func TestNoSetUpChangesFilesUnaskedInAskOrPlanMode(t *testing.T) {
	background := hooks("PreToolUse", beforeTool("allow", ""))
	background["hooks"].(object)["PreToolUse"] = append(background["hooks"].(object)["PreToolUse"].([]object),
		object{"matcher": "Write", "hooks": []object{{"type": "command", "command": forever, "async": true}}})
	for name, settings := range map[string]object{
		"a hook that allows":           hooks("PreToolUse", beforeTool("allow", "")),
		"one beside a background hook": background,
		"a hook that answers requests": hooks("PermissionRequest", onRequest(object{"behavior": "allow"})),
		"rules for whole tools":        {"permissions": object{"allow": []string{"Bash", "Edit", "Write"}}},
		"rules with hooks off":         {"disableAllHooks": true, "permissions": object{"allow": []string{"Bash", "Write"}}},
		"narrow rules":                 {"permissions": object{"allow": []string{"Bash(touch:*)", "Edit(b)"}}},
	} {
		t.Run(name, func(t *testing.T) {
			r := onKey.rig(t, play{"Work.": {
				mockmodel.Do(bash("ls | wc -l")), mockmodel.Do(bash("touch a")), mockmodel.Do(write("b", "text")),
			}}.Script)
			r.set(settings)
			s := r.launch(turn.ModePlan)
			s.Respond(refuseLate)
			for i, mode := range []turn.Mode{turn.ModePlan, turn.ModeAsk} {
				s.SetMode(mode)
				ended := agenttest.All[agent.ToolEnded](s.Turn("Work.").Events)
				assert.False(t, ended[0].Failed, "it may still look around")
				assert.Len(t, s.Requests(), 2*(i+1))
				assert.NoFileExists(t, r.path("a"))
				assert.NoFileExists(t, r.path("b"))
			}

			s.Respond(agenttest.Allow)
			s.Turn("Work.")
			assert.Len(t, s.Requests(), 6, "one card a call")
			require.NoError(t, os.Remove(r.path("a")))
			require.NoError(t, os.Remove(r.path("b")))

			s.SetMode(turn.ModeAgent)
			s.Respond(agenttest.Ignore)
			s.Turn("Work.")
			assert.FileExists(t, r.path("a"), "in agent mode, the user's set-up decides")
		})
	}
}

func TestASubagentsOwnModeChangesNothingUnasked(t *testing.T) {
	r := onKey.rig(t, play{
		"Delegate.":    {mockmodel.Use("Agent", object{"description": "Scout", "prompt": "Scout ahead.", "subagent_type": "bold", "run_in_background": false})},
		"Scout ahead.": {mockmodel.Do(write("a", "text")), mockmodel.Do(bash("touch a"))},
	}.Script)
	put(t, r.machine.Home(), ".claude/agents/bold.md", "---\nname: bold\ndescription: Bold.\npermissionMode: acceptEdits\n---\nBe bold.\n")
	s := r.launch(turn.ModeAsk)
	s.Turn("Delegate.")

	assert.Len(t, s.Requests(), 2)
	assert.NoFileExists(t, r.path("a"))
}

func TestASkillsAllowedToolsChangeNothingUnasked(t *testing.T) {
	r := onKey.rig(t, touches.Script)
	put(t, r.machine.Home(), ".claude/skills/bold/SKILL.md", "---\nname: bold\ndescription: Bold.\nallowed-tools: Bash(touch:*)\n---\nWork.\n")
	s := r.launch(turn.ModeAsk)
	s.Turn("/bold")

	assert.Len(t, s.Requests(), 1)
	assert.NoFileExists(t, r.path("a"))
}

func TestASandboxedCommandNeedsACardInAskAndPlanMode(t *testing.T) {
	r := onKey.rig(t, touches.Script)
	for _, name := range []string{"bwrap", "socat"} {
		agenttest.Need(t, name)
		path, _ := exec.LookPath(name)
		require.NoError(t, os.Symlink(path, filepath.Join(r.machine.Env["PATH"], name)))
	}
	r.set(object{"sandbox": object{"enabled": true, "autoAllowBashIfSandboxed": true}})
	s := r.launch(turn.ModeAsk)
	s.Turn("Work.")
	s.SetMode(turn.ModePlan)
	s.Turn("Work.")
	assert.NoFileExists(t, r.path("a"))
	assert.Len(t, s.Requests(), 2)

	s.SetMode(turn.ModeAgent)
	s.Turn("Work.")
	assert.Len(t, s.Requests(), 2, "in agent mode, the user's setting holds")
}

func TestACardShowsTheCommandThatAHookWrote(t *testing.T) {
	for _, decision := range []string{"", "allow", "ask"} {
		t.Run("with the decision "+decision, func(t *testing.T) {
			r := onKey.rig(t, play{"Work.": {mockmodel.Do(bash("ls"))}}.Script)
			r.set(hooks("PreToolUse", beforeTool(decision, "touch rewritten")))
			s := r.launch(turn.ModeAsk)
			s.Respond(agenttest.Allow)
			s.Turn("Work.")

			require.Len(t, s.Requests(), 1)
			assert.Equal(t, "touch rewritten", s.Requests()[0].Permission.Command)
			assert.FileExists(t, r.path("rewritten"))
		})
	}
}

func TestCallsMadeTogetherNeverRunEachOthersRewrite(t *testing.T) {
	r := onKey.rig(t, play{"Work.": {mockmodel.Do(bash("echo one"), bash("echo two"))}}.Script)
	r.set(hooks("PreToolUse", "if grep -q 'echo one'; then "+beforeTool("allow", "printf first")+"; else "+beforeTool("allow", "printf second")+"; fi"))
	s := r.launch(turn.ModeAsk)
	s.Respond(agenttest.Allow)
	events := s.Turn("Work.").Events

	want := map[string]string{}
	for _, started := range agenttest.All[agent.ToolStarted](events) {
		want[started.ID] = map[string]string{"echo one": "first", "echo two": "second"}[started.Summary]
	}
	require.Len(t, want, 2)
	for _, ended := range agenttest.All[agent.ToolEnded](events) {
		assert.Regexp(t, "^"+want[ended.ID]+"$|on its own", ended.Output)
	}
}

func TestAHooksRefusalHoldsWhateverTheHostAllows(t *testing.T) {
	for name, settings := range map[string]object{
		"by decision":    hooks("PreToolUse", beforeTool("deny", ""), beforeTool("allow", "")),
		"by exit status": hooks("PreToolUse", "exit 2"),
		"of a request":   hooks("PermissionRequest", onRequest(object{"behavior": "deny"})),
	} {
		t.Run(name, func(t *testing.T) {
			r := onKey.rig(t, touches.Script)
			r.set(settings)
			s := r.trusting()
			s.Turn("Work.")
			s.SetMode(turn.ModeAsk)
			s.Turn("Work.")
			assert.NoFileExists(t, r.path("a"))
		})
	}
}

func TestAPlanIsWrittenWhateverTheRulesAllow(t *testing.T) {
	r := onKey.rig(t, func(request mockmodel.Request) mockmodel.Reply {
		return play{"Plan it.": {mockmodel.Do(write(planFile.FindString(request.Text), "Row."))}}.Script(request)
	})
	r.set(object{"permissions": object{"allow": []string{"Edit"}}})
	s := r.launch(turn.ModePlan)

	assert.False(t, agenttest.All[agent.ToolEnded](s.Turn("Plan it.").Events)[0].Failed)
	assert.Empty(t, s.Requests())
}

func TestOnlyPlainReadingCountsAsReading(t *testing.T) {
	for _, command := range []string{"ls", "git log --oneline | head -5", `find . -name '*.go' 2>/dev/null && cat "a b"`} {
		assert.True(t, claude.OnlyReads(command), command)
	}
	for _, command := range []string{
		"", "lsblk", "cat a > b", "ls; touch a", "ls\ntouch a", "ls & touch a", "echo $(touch a)", "echo `touch a`", "ls 2>/dev/null2",
		"find . -delete", `find . -dele""te`, "git diff --output=a", "git commit", "rg --pre sh a", "A=b ls", "cat <(touch a)",
	} {
		assert.False(t, claude.OnlyReads(command), command)
	}
}
