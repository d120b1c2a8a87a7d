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

// exchange has the fake send one request, and returns the response and what the host was asked.
func exchange(t *testing.T, call mockmodel.Call, respond agenttest.Responder) (string, []turn.Request) {
	t.Helper()
	b := newBench(t, fakeCursor, mockmodel.Do(call))
	s := b.launch(turn.ModeAgent)
	s.Respond(respond)
	s.Turn(task)
	_, results := b.lastRequest().Latest(task)
	require.Len(t, results, 1)
	return results[0].Text, s.Requests()
}

func TestCursorRequestsAreAnswered(t *testing.T) {
	question := fakeCursor.Question("Which?", []string{"One", "Two"})
	plan := requestCall("cursor/create_plan", object{"plan": "# Plan"})
	for name, test := range map[string]struct {
		call    mockmodel.Call
		respond agenttest.Responder
		want    string
	}{
		"choices":         {question, agenttest.Choose("Two", "One"), `{"answers":[{"questionId":"q","selectedOptionIds":["1-Two","0-One"]}],"outcome":"answered"}`},
		"free text":       {question, agenttest.Choose("One", "Or three"), `{"outcome":"skipped","reason":"The user answered:\nWhich? One, Or three"}`},
		"no answer":       {question, agenttest.Deny, `{"outcome":"skipped","reason":"` + agenttest.Refusal},
		"no question":     {requestCall("cursor/ask_question", object{}), agenttest.Ignore, `"skipped"`},
		"a refused plan":  {plan, agenttest.Deny, `{"outcome":"rejected","reason":"` + agenttest.Refusal},
		"a note with id":  {requestCall("cursor/update_todos", object{}), agenttest.Ignore, `{} <nil>`},
		"an unknown one":  {requestCall("cursor/novelty", object{}), agenttest.Ignore, `-32601`},
		"a malformed one": {requestCall("cursor/ask_question", object{"questions": 7}), agenttest.Ignore, `-32602`},
	} {
		t.Run(name, func(t *testing.T) {
			response, _ := exchange(t, test.call, test.respond)
			assert.Contains(t, response, test.want)
		})
	}
}

func TestCursorEditsInTheModeAskOnlyOnceAPlanIsApproved(t *testing.T) {
	write := func(name string) mockmodel.Reply { return mockmodel.Do(fakeCursor.Write(name, "text")) }
	b := newBench(t, fakeCursor, write("early"), mockmodel.Do(requestCall("cursor/create_plan", object{"plan": "# Plan"})), write("late"))
	s := b.launch(turn.ModeAsk)
	s.Respond(agenttest.Allow)
	s.Turn(task)

	assert.Equal(t, []turn.Request{{Kind: turn.CardPlan, Plan: "# Plan"}}, s.Requests())
	assert.NoFileExists(t, filepath.Join(b.spec.Workspace, "early"))
	assert.FileExists(t, filepath.Join(b.spec.Workspace, "late"))
}

func TestRefusedToolShowsAsFailed(t *testing.T) {
	outcome := newBench(t, fakeCursor, mockmodel.Do(fakeCursor.Shell("true"))).launch(turn.ModeAgent).Turn(task)

	ended := agenttest.All[agent.ToolEnded](outcome.Events)
	require.Len(t, ended, 1)
	assert.True(t, ended[0].Failed)
}

func TestCursorIsChecked(t *testing.T) {
	b := newBench(t, fakeCursor)
	ready := agent.Status{Ready: true, Version: "2026.01.01-fake", Models: []string{"auto", "other"}}
	assert.Equal(t, ready, b.check())

	b.machine.Env[fakeQuirkVariable] = "stored-login"
	assert.Equal(t, ready, b.check())

	b.machine.Env[fakeQuirkVariable] = "signed-out"
	assert.Contains(t, b.check().Lacks, "CURSOR_API_KEY")
	assert.Equal(t, turn.CodeNotSignedIn, b.launchFault().Code)

	b.machine.Env[fakeQuirkVariable] = "impostor"
	assert.Contains(t, b.check().Lacks, "not Cursor's")

	delete(b.machine.Env, fakeQuirkVariable)
	writeFile(t, filepath.Join(b.machine.Home(), ".cursor", "cli-config.json"), `{"approvalMode":"unrestricted"}`)
	assert.Contains(t, b.check().Lacks, "allowlist")
}

func TestProgramCalledAgentIsRunOnlyIfItIsCursors(t *testing.T) {
	b := newBench(t, fakeCursor)
	self, short, ran := b.machine.Env[cursorVariable], filepath.Join(b.machine.Env["PATH"], "agent"), filepath.Join(b.machine.Home(), "ran")
	fakeCursor.Uninstall(t, b.machine)
	writeFile(t, short, "#!/bin/sh\ntouch "+ran+"\n")
	assert.Contains(t, b.check().Lacks, "Install the Cursor CLI")
	assert.NoFileExists(t, ran)

	installed := filepath.Join(b.machine.Home(), "versions", "1", "cursor-agent")
	writeFile(t, installed, "#!/bin/sh\nexec '"+self+"' \"$@\"\n")
	require.NoError(t, os.Remove(short))
	require.NoError(t, os.Symlink(installed, short))
	assert.True(t, b.check().Ready)
}

func TestPermissionIsNeverGrantedForGood(t *testing.T) {
	request := requestCall("session/request_permission", object{"toolCall": object{"title": "Act"}, "options": fakeOptions[:1]})
	response, _ := exchange(t, request, agenttest.Allow)
	assert.Contains(t, response, "cancelled")
}

func TestLeavingPlanModeIsAPlanCard(t *testing.T) {
	leave := object{"kind": "switch_mode", "rawInput": object{"plan": "# Plan"}}
	response, asked := exchange(t, requestCall("session/request_permission", object{"toolCall": leave, "options": fakeOptions}), agenttest.Allow)

	assert.Equal(t, []turn.Request{{Kind: turn.CardPlan, Plan: "# Plan"}}, asked)
	assert.Contains(t, response, "allow-once")
}
