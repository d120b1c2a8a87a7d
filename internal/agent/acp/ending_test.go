package acp_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

// player launches an agent, and returns a function that has it play one turn of the replies.
func player(t *testing.T, fixture agenttest.Fixture) func(...mockmodel.Reply) agenttest.Outcome {
	var script atomic.Pointer[mockmodel.Play]
	s := scriptedBench(t, fixture, func(request mockmodel.Request) mockmodel.Reply { return script.Load().Script(request) }).launch(turn.ModeAgent)
	s.Respond(agenttest.Allow)
	return func(replies ...mockmodel.Reply) agenttest.Outcome {
		script.Store(&mockmodel.Play{task: replies})
		return s.AwaitEnd(s.Begin(task))
	}
}

func TestCursorsFailuresAreFaultsAndStayOutOfTheReply(t *testing.T) {
	failures := map[string]turn.Code{
		"Error: RetriableError: [unavailable] PING timed out":                   turn.CodeAgentError,
		"Error: RetriableError: Connection stalled\n    at run (index.js:1:2)":  turn.CodeAgentError,
		"Error: RetriableError: [resource_exhausted] Error":                     turn.CodeAgentError,
		"Error: ConnectError: [aborted] aborted":                                turn.CodeAgentError,
		"Error: T: WritableIterable is closed":                                  turn.CodeAgentError,
		"Something went wrong communicating with the server. Please try again.": turn.CodeAgentError,
		"Error: NonRetriableError: Provider Error This might be temporary":      turn.CodeAgentError,
		"Error: NonRetriableError: Too many MCP tools are enabled.":             turn.CodeRejected,
		"Error: NonRetriableError: Agent Looping Detected":                      turn.CodeCutShort,
		"Error: ActionRequiredError: You've hit your usage limit":               turn.CodeUsageLimit,
		"Error: [unauthenticated] Backend rejected authentication.":             turn.CodeBadKey,
		"Please sign in to continue":                                            turn.CodeBadKey,
		"Upgrade your plan to continue":                                         turn.CodeUsageLimit,
		"Add a payment method to continue":                                      turn.CodeNoBalance,
		"Check your settings to continue":                                       turn.CodeRejected,
	}
	for name, fixture := range map[string]agenttest.Fixture{"cursor": fakeCursor, "custom": fakeAsCustom(""), "unknown": fakeAsCustom("impostor")} {
		t.Run(name, func(t *testing.T) {
			play := player(t, fixture)
			for said, code := range failures {
				step := mockmodel.Reply{Text: []string{"First:"}, Calls: []mockmodel.Call{fixture.Shell("true")}}
				for _, test := range []struct {
					reply   string
					replies []mockmodel.Reply
				}{
					{"", []mockmodel.Reply{mockmodel.Say(said)}},
					{"", []mockmodel.Reply{mockmodel.Say(strings.Split("\n\n"+said, "")...)}},
					{"First:", []mockmodel.Reply{step, mockmodel.Say("\n\n" + said)}},
					{"So:\n```go", []mockmodel.Reply{mockmodel.Say("So:\n```go", "\n\n"+said[:4], said[4:])}},
				} {
					outcome := play(test.replies...)
					require.NotNil(t, outcome.Fault, "%v", outcome.Events)
					assert.Equal(t, code, outcome.Fault.Code, said)
					assert.Contains(t, outcome.Fault.Detail, said[len(said)-5:])
					assert.Equal(t, test.reply, strings.TrimSpace(outcome.Text()))
				}
			}
			assert.Empty(t, agenttest.All[agent.Text](play(mockmodel.Say("\n\nError: RetriableError: Connection stalled")).Events))

			outcome := play(mockmodel.Say("Half of it.\n\nError: Retri", "ableError: Connection stalled"))
			assert.NotNil(t, outcome.Fault)
			assert.Equal(t, "Half of it.", outcome.Text())
		})
	}
}

func TestReplyThatQuotesAFailureOfCursorsIsAReply(t *testing.T) {
	const failure = "Error: RetriableError: Connection stalled"
	play := player(t, fakeCursor)
	for _, chunks := range [][]string{
		{"The log has ", failure},
		{"It prints `", failure, "`."},
		{"It prints:\n\n", failure},
		{"See\n```\n", failure, "\n```"},
		{"> " + failure},
		{"\n\n" + failure, "\n\nThat means that the network failed."},
		{failure + "\nThat is the first line of the log."},
		{"The page needs a login.\n\nPlease sign in to continue."},
		{"Error: none."},
	} {
		outcome := play(mockmodel.Say(chunks...))
		assert.Nil(t, outcome.Fault, chunks)
		assert.Equal(t, strings.Join(chunks, ""), outcome.Text())
	}
}

func TestStoppingShortIsAFault(t *testing.T) {
	play := player(t, fakeCursor)
	for reason, code := range map[string]turn.Code{
		"max_tokens": turn.CodeCutShort, "max_turn_requests": turn.CodeCutShort, "cancelled": turn.CodeCutShort,
		"a novel reason": turn.CodeCutShort, "refusal": turn.CodeRejected,
	} {
		fault := play(mockmodel.Use("answer", object{"stopReason": reason})).Fault
		require.NotNil(t, fault, reason)
		assert.Equal(t, code, fault.Code, reason)
	}
}

func TestCopilotsErrorAfterTextIsAFault(t *testing.T) {
	b := scriptedBench(t, realCopilot, func(request mockmodel.Request) mockmodel.Reply {
		if strings.Contains(request.Text, "And then the") {
			return mockmodel.Fail(http.StatusNotFound, "No such model")
		}
		return mockmodel.Reply{Text: []string{"And then the"}, Truncated: true}
	})
	s := b.launch(turn.ModeAgent)
	outcome := s.AwaitEnd(s.Begin(task))

	require.NotNil(t, outcome.Fault)
	assert.Equal(t, turn.CodeRejected, outcome.Fault.Code)
	assert.Equal(t, "And then the", outcome.Text())
}

func TestCopilotsModelMayWriteWhatLooksLikeAnError(t *testing.T) {
	outcome := player(t, realCopilot)(mockmodel.Say("Error: file not found"))

	assert.Nil(t, outcome.Fault)
	assert.Equal(t, "Error: file not found", outcome.Text())
}

func (b *bench) addGrokHook(event, command string) {
	hooks := object{event: []object{{"hooks": []object{{"type": "command", "command": command, "timeout": 120}}}}}
	writeFile(b.t, grokFile(b.machine, "hooks/"+event+".json"), encode(object{"hooks": hooks}))
}

func (b *bench) addCopilotHook(event, command string) {
	hooks := object{event: []object{{"type": "command", "bash": command, "timeoutSec": 120}}}
	writeFile(b.t, filepath.Join(b.machine.Home(), ".copilot", "hooks", event+".json"), encode(object{"version": 1, "hooks": hooks}))
}

// withPromptHook runs a test on each real agent, with a user's hook on its prompts.
func withPromptHook(t *testing.T, command string, test func(*testing.T, *bench)) {
	t.Run("grok", func(t *testing.T) {
		b := newBench(t, realGrok)
		b.addGrokHook("UserPromptSubmit", command)
		test(t, b)
	})
	t.Run("copilot", func(t *testing.T) {
		b := newBench(t, realCopilot)
		b.addCopilotHook("userPromptSubmitted", command)
		test(t, b)
	})
}

func TestHookThatBlocksAPromptFailsThatTurnAlone(t *testing.T) {
	withPromptHook(t, `if grep -q password; then echo '{"decision":"block","reason":"No secrets."}'; fi`, func(t *testing.T, b *bench) {
		s := b.launch(turn.ModeAgent)
		outcome := s.AwaitEnd(s.Begin("Here is the password."))

		require.NotNil(t, outcome.Fault)
		assert.Equal(t, turn.CodeHook, outcome.Fault.Code)
		assert.Contains(t, outcome.Fault.Detail, "No secrets.")
		assert.Empty(t, outcome.Text())
		assert.Equal(t, "Done.", s.Turn(task).Text())
	})
}

func TestSlowHookIsAStep(t *testing.T) {
	hook := newGate(t)
	withPromptHook(t, hook.command()+"; rm "+string(hook), func(t *testing.T, b *bench) {
		s := b.launch(turn.ModeAgent)
		id := s.Begin(task)
		step := agenttest.Await[agent.ToolStarted](s.Host, nil)
		hook.open(t)
		outcome := s.Finish(id)

		assert.Regexp(t, `(?i)^Waiting for the user_?prompt_?submit\w* hook$`, step.Summary)
		assert.Equal(t, []agent.ToolEnded{{ID: step.ID}}, agenttest.All[agent.ToolEnded](outcome.Events))
		assert.Equal(t, "Done.", outcome.Text())
	})
}
