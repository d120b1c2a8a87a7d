package claude_test

import (
	"context"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/agent/claude"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

var planFile = regexp.MustCompile(`/\S+/plans/\S+\.md`)

func TestAPlanIsRefusedThenApprovedAndGrantsNothing(t *testing.T) {
	r := onKey.rig(t, func(request mockmodel.Request) mockmodel.Reply {
		return play{"Plan it.": {
			mockmodel.Use("ExitPlanMode", object{"plan": "Drift."}),
			mockmodel.Do(bash("touch early")),
			mockmodel.Do(write(planFile.FindString(request.Text), "Row.")),
			mockmodel.Use("ExitPlanMode", nil),
			mockmodel.Do(write("late", "text")),
		}}.Script(request)
	})
	s := r.launch(turn.ModePlan)
	s.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
		if request.Plan == "Row." {
			return agenttest.Allow(ctx, request)
		}
		return agenttest.Deny(ctx, request)
	})
	s.Turn("Plan it.")

	requests := s.Requests()
	require.Len(t, requests, 4, "%v", s.Events())
	assert.Equal(t, turn.Request{Kind: turn.CardPlan, Plan: "Drift."}, requests[0])
	assert.Equal(t, "touch early", requests[1].Permission.Command)
	assert.Equal(t, turn.Request{Kind: turn.CardPlan, Plan: "Row."}, requests[2])
	assert.Equal(t, turn.EffectEdit, requests[3].Permission.Effect)
	assert.Contains(t, r.lastRequest().Text, agenttest.Refusal)
	assert.NoFileExists(t, filepath.Join(r.workspace, "late"))
}

func TestToolsThatWouldActUnaskedDoNot(t *testing.T) {
	r := onKey.rig(t, play{"Work.": {
		mockmodel.Use("CronCreate", object{"cron": "5 5 * * *", "prompt": "Wake.", "durable": true}),
		mockmodel.Use("EnterWorktree", nil),
		mockmodel.Use("Agent", object{"description": "Apart", "prompt": "Go apart.", "isolation": "worktree"}),
	}}.Script)
	s := r.launch(turn.ModePlan)
	ended := agenttest.All[agent.ToolEnded](s.Turn("Work.").Events)

	require.Len(t, ended, 3)
	assert.Contains(t, ended[0].Output, "No such tool")
	assert.Contains(t, ended[1].Output, "No such tool")
	assert.Contains(t, ended[2].Output, agenttest.Refusal)
	assert.NoDirExists(t, filepath.Join(r.workspace, ".claude"))
}

func TestTheModeChangesDuringATurn(t *testing.T) {
	r := onKey.rig(t, play{"Work.": {mockmodel.Do(bash("touch a"))}}.Script)
	s := r.launch(turn.ModeAgent)
	s.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
		assert.NoError(t, s.Agent.SetMode(ctx, turn.ModePlan))
		return agenttest.Deny(ctx, request)
	})
	s.Turn("Work.")

	assert.NotContains(t, r.model.Requests()[0].Text, "Plan mode is active")
	assert.Contains(t, r.lastRequest().Text, "Plan mode is active")
}

func TestTheModelHearsOfEveryChoiceAndOfSilence(t *testing.T) {
	r := onKey.rig(t, play{"Ask.": {mockmodel.Do(question("Where to?", []string{"Port", "Home"}))}}.Script)
	s := r.launch(turn.ModeAgent)
	s.Respond(agenttest.Choose("Port", "then the open sea"))
	s.Turn("Ask.")
	assert.Contains(t, r.lastRequest().Text, "Port, then the open sea")

	s.Respond(func(context.Context, turn.Request) turn.Answer {
		return turn.Answer{Verdict: turn.Unanswered, Text: "Nobody answered."}
	})
	s.Turn("Ask.")
	assert.Contains(t, r.lastRequest().Text, "Nobody answered.")
}

func TestAStopWithdrawsTheOpenRequest(t *testing.T) {
	s := onKey.rig(t, play{"Work.": {mockmodel.Do(bash("touch a"))}}.Script).launch(turn.ModeAgent)
	withdrawn := make(chan struct{})
	s.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
		defer close(withdrawn)
		return agenttest.Ignore(ctx, request)
	})
	id := s.Begin("Work.")
	s.AwaitRequest()
	s.Interrupt(id)
	s.Finish(id)
	<-withdrawn
}

func TestTheWorkspacesRulesStayInForce(t *testing.T) {
	r := onKey.rig(t, play{"Work.": {
		mockmodel.Do(bash("touch allowed")), mockmodel.Do(bash("touch denied")), mockmodel.Do(write("guarded.txt", "text")),
	}}.Script)
	put(t, r.workspace, ".claude/settings.local.json", `{"permissions": {"defaultMode": "acceptEdits",
		"allow": ["Bash(touch allowed)"], "deny": ["Bash(touch denied)"], "ask": ["Edit(guarded.txt)"]}}`)
	s := r.trusting()
	s.Turn("Work.")

	assert.FileExists(t, filepath.Join(r.workspace, "allowed"))
	assert.NoFileExists(t, filepath.Join(r.workspace, "denied"))
	require.Len(t, s.Requests(), 1)
	assert.Equal(t, turn.EffectOther, s.Requests()[0].Permission.Effect, "no mode but autopilot may wave it through")
}

func TestAPermissionDescribesItsCallExactly(t *testing.T) {
	workspace := agenttest.Folder(t)
	file := put(t, workspace, "f", "a\nb\na\n")
	header := "--- " + file + "\n+++ " + file + "\n"
	for _, c := range []struct {
		input object
		want  turn.Permission
	}{
		{
			object{"command": "a && b", "description": "varies", "timeout": 5, "dangerouslyDisableSandbox": true},
			turn.Permission{Tool: "Bash", Effect: turn.EffectOther, Command: "a && b", Input: `{"dangerouslyDisableSandbox":true}`},
		},
		{
			object{"file_path": file, "old_string": "b", "new_string": "c", "replace_all": false},
			turn.Permission{Tool: "Edit", Effect: turn.EffectEdit, Paths: []string{file}, Diff: header + "@@ -1,3 +1,3 @@\n a\n-b\n+c\n a\n"},
		},
		{
			object{"file_path": file, "content": "a\nb\n"},
			turn.Permission{Tool: "Write", Effect: turn.EffectEdit, Paths: []string{file}, Diff: header + "@@ -1,3 +1,2 @@\n a\n b\n-a\n"},
		},
		{
			object{"notebook_path": "/elsewhere/n", "new_source": "x"},
			turn.Permission{Tool: "NotebookEdit", Effect: turn.EffectOther, Paths: []string{"/elsewhere/n"}, Input: `{"new_source":"x"}`},
		},
		{
			object{"file_path": file},
			turn.Permission{Tool: "Read", Effect: turn.EffectLookup, Paths: []string{file}},
		},
		{
			object{"url": "https://example.com/?a&b", "prompt": "varies"},
			turn.Permission{Tool: "WebFetch", Effect: turn.EffectLookup, Input: `{"url":"https://example.com/?a&b"}`},
		},
		{
			object{"id": int64(9007199254740993)},
			turn.Permission{Tool: "mcp__db__drop", Effect: turn.EffectOther, Input: `{"id":9007199254740993}`},
		},
	} {
		assert.Equal(t, &c.want, claude.Describe(workspace, c.want.Tool, c.input))
	}
}
