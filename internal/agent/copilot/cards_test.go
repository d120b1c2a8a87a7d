package copilot_test

import (
	"context"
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

func writeFile(t *testing.T, path, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
}

func TestNothingChangesUntilThePlanIsApproved(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		p := play{}
		r := newRig(t, fixture, p.script)
		log := filepath.Join(r.workspace, "log.txt")
		p["Plan the voyage."] = []mockmodel.Reply{mockmodel.Use("exit_plan_mode", object{"summary": "Sail west."}), mockmodel.Do(write(log, "west"))}
		s := r.launch(turn.ModePlan)

		s.Respond(agenttest.Deny)
		s.Turn("Plan the voyage.")
		assert.Equal(t, turn.Request{Kind: turn.CardPlan, Plan: "Sail west."}, s.AwaitRequest())
		assert.Contains(t, r.lastRequest().Text, agenttest.Refusal)
		assert.NoFileExists(t, log)

		s.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
			assert.NoError(t, s.Agent.SetMode(ctx, turn.ModeAgent))
			return agenttest.Allow(ctx, request)
		})
		s.Turn("Plan the voyage.")
		assert.FileExists(t, log)
		assert.Len(t, s.Requests(), 3, "two plans and the edit")
	})
}

func TestWritingThePlanNeedsNoCard(t *testing.T) {
	t.Parallel()
	p := play{}
	r := newRig(t, login, p.script)
	s := r.launch(turn.ModePlan)
	s.Respond(agenttest.Deny)
	p["Plan."] = []mockmodel.Reply{
		mockmodel.Do(write(r.home("session-state", s.Handle(), "plan.md"), "Sail west.")), mockmodel.Use("exit_plan_mode", object{"summary": "West."}),
	}
	s.Turn("Plan.")

	assert.Equal(t, []turn.Request{{Kind: turn.CardPlan, Plan: "Sail west."}}, s.Requests())
}

func TestAFormBecomesQuestions(t *testing.T) {
	t.Parallel()
	r, s := start(t, login, play{"Provision.": {mockmodel.Do(form("What do we load?", object{
		"cargo":  object{"type": "array", "title": "Cargo", "items": object{"anyOf": []object{{"const": "rum-7", "title": "Rum"}, {"const": "tea-2", "title": "Tea"}}}},
		"crates": object{"type": "integer", "description": "How many crates?"},
		"insure": object{"type": "boolean", "description": "Insure them?"},
	}))}})
	s.Respond(func(context.Context, turn.Request) turn.Answer {
		return turn.Answer{Verdict: turn.Answered, Selections: [][]string{{"Tea", "Limes"}, {"a dozen"}, {"Yes"}}}
	})
	s.Turn("Provision.")

	assert.Equal(t, []turn.Question{
		{Text: "What do we load?\n\nCargo", Header: "Cargo", MultiSelect: true, Choices: []turn.Choice{{Label: "Rum"}, {Label: "Tea"}}},
		{Text: "How many crates?"},
		{Text: "Insure them?", Choices: []turn.Choice{{Label: "Yes"}, {Label: "No"}}},
	}, s.AwaitRequest().Questions)
	assert.Regexp(t, "(?s)tea-2.*Limes.*a dozen.*true", r.lastRequest().Results[0].Text)

	s.Respond(func(context.Context, turn.Request) turn.Answer {
		return turn.Answer{Verdict: turn.Unanswered, Text: "Nobody answered."}
	})
	s.Turn("Provision.")
	assert.Contains(t, r.lastRequest().Results[0].Text, "Nobody answered.")
}

func TestWhatReachesBeyondTheWorkspaceAsksOnce(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		outside := filepath.Join(agenttest.Folder(t), "chart.txt")
		writeFile(t, outside, "reef\n")
		command := "cp " + outside + " copy.txt"
		_, s := start(t, fixture, play{"Chart.": {
			mockmodel.Use("view", object{"path": outside}),
			mockmodel.Do(shell(command)),
			mockmodel.Use("edit", object{"path": outside, "old_str": "reef", "new_str": "shoal"}),
		}})
		s.Turn("Chart.")

		requests := s.Requests()
		require.Len(t, requests, 3)
		assert.Equal(t, &turn.Permission{Tool: "view", Effect: turn.EffectLookup, Paths: []string{outside}}, requests[0].Permission)
		assert.Equal(t, &turn.Permission{Tool: "bash", Effect: turn.EffectOther, Command: command}, requests[1].Permission)
		assert.Equal(t, turn.EffectOther, requests[2].Permission.Effect)
		assert.Contains(t, requests[2].Permission.Diff, "-reef\n+shoal")
	})
}

func TestTheUsersOwnSetUpCannotAllowEverything(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r := newRig(t, fixture, play{"Hoist.": {mockmodel.Do(shell("touch flag"))}}.script)
		r.machine.Env["COPILOT_ALLOW_ALL"] = "true"
		writeFile(t, r.home("settings.json"), `{"defaultPermissionMode": "allow-all", "defaultMode": "autopilot"}`)
		s := r.launch(turn.ModeAutopilot)
		s.Respond(agenttest.Deny)
		s.Turn("Hoist.")

		assert.Len(t, s.Requests(), 1)
		assert.NoFileExists(t, filepath.Join(r.workspace, "flag"))
	})
}

func TestTheExtensionLeavesTheWorkspaceAndTheUsersSetUpAlone(t *testing.T) {
	t.Parallel()
	const settings = `{"theme": "dim"}`
	r := newRig(t, extension, play{"Sound.": {mockmodel.Do(shell("sh -c true"))}}.script)
	writeFile(t, r.home("settings.json"), settings)
	s := r.launch(turn.ModeAgent)
	assert.NotImplements(t, (*agent.Steerer)(nil), s.Agent)
	s.Turn("Sound.")
	s.Close()

	left, err := os.ReadDir(r.workspace)
	require.NoError(t, err)
	assert.Empty(t, left)
	after, err := os.ReadFile(r.home("settings.json"))
	require.NoError(t, err)
	assert.JSONEq(t, settings, string(after))
	state, err := os.ReadFile(r.home("config.json"))
	require.NoError(t, err)
	assert.NotContains(t, string(state), r.workspace, "the folder's trust was saved")
	assert.NoFileExists(t, r.home("permissions-config.json"))
	assert.NoDirExists(t, r.home("extensions"))
}
