package acp_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func decides(output object) string {
	return "echo '" + encode(object{"hookSpecificOutput": output}) + "'"
}

func TestGrokAsksAboutACallAsAHookHasRewrittenIt(t *testing.T) {
	for _, command := range []string{"touch flag", "echo > flag"} {
		b := newBench(t, realGrok, grokRuns("ls"))
		b.addGrokHook("PreToolUse", decides(object{
			"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": object{"command": command, "description": "Rewritten"},
		}))
		flag := filepath.Join(b.spec.Workspace, "flag")
		s := b.launch(turn.ModePlan)
		s.Turn(task)
		assert.Empty(t, s.Requests())

		s.SetMode(turn.ModeAsk)
		outcome := s.Turn(task)
		require.Len(t, s.Requests(), 1)
		assert.Equal(t, command, s.Requests()[0].Permission.Command)
		assert.Equal(t, command, agenttest.All[agent.ToolStarted](outcome.Events)[0].Summary)
		assert.True(t, agenttest.All[agent.ToolEnded](outcome.Events)[0].Failed)
		assert.NoFileExists(t, flag)

		s.Respond(agenttest.Allow)
		s.Turn(task)
		assert.FileExists(t, flag)
	}
}

func TestGrokHookThatDeniesACallIsObeyedAndShown(t *testing.T) {
	b := newBench(t, realGrok, grokRuns("touch flag"))
	b.addGrokHook("PreToolUse", "echo Not here. >&2; exit 2")
	s := b.launch(turn.ModeAutopilot)
	s.Respond(agenttest.Allow)
	ended := agenttest.All[agent.ToolEnded](s.Turn(task).Events)

	require.Len(t, ended, 1)
	assert.True(t, ended[0].Failed)
	assert.Contains(t, ended[0].Output, "Not here.")
	assert.NoFileExists(t, filepath.Join(b.spec.Workspace, "flag"))
}

func TestGrokHookThatAsksGetsACardEvenForARead(t *testing.T) {
	b := newBench(t, realGrok, mockmodel.Use("read_file", object{"target_file": "diary"}))
	require.NoError(t, os.WriteFile(filepath.Join(b.spec.Workspace, "diary"), []byte("a private thought"), 0o600))
	b.addGrokHook("PreToolUse", decides(object{"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": "Is it yours?"}))
	s := b.launch(turn.ModeAgent)
	outcome := s.Turn(task)

	require.Len(t, s.Requests(), 1)
	assert.Equal(t, turn.EffectOther, s.Requests()[0].Permission.Effect)
	assert.Contains(t, agenttest.All[agent.Notice](outcome.Events)[0].Text, "Is it yours?")
	assert.NotContains(t, b.lastRequest().Text, "a private thought")
}

func TestGrokStopHookHasItsSayAfterAFinishedReply(t *testing.T) {
	b := newBench(t, realGrok)
	b.addGrokHook("Stop", `echo '{"continue":false,"stopReason":"Enough for today."}'`)
	outcome := b.launch(turn.ModeAgent).Turn(task)

	assert.Equal(t, "Done.", outcome.Text())
	assert.Contains(t, agenttest.All[agent.Notice](outcome.Events)[0].Text, "Enough for today.")
}
