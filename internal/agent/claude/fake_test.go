//go:build unix

package claude_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/agent/claude"
	"github.com/oar-relay/oar/internal/turn"
)

// These tests need what the real program cannot be made to do on cue, so a shell script plays it.
const (
	greets = `read line
echo '{"type":"control_response","response":{"request_id":"initialize","response":{"claude_code_version":"2.1.400"}}}'
read line
echo '{"type":"control_response","response":{"request_id":"get_settings","response":{}}}'
moved() { echo '{"type":"command_lifecycle","command_uuid":"'$1'","state":"'$2'"}'; }
say() { echo '{"type":"assistant","message":{"content":"'$1'"}}'; }
finish() { echo '{"type":"result","user_message_uuids":["'$1'"]}'; }
requesting() { echo '{"type":"system","subtype":"status","status":"requesting"}'; }
expect() { read -r line; case $line in *$1*) ;; *) echo "expected $1 in $line" >&2; exit 9; esac; }
`
	// begins takes the prompt P.
	begins = greets + "expect P; moved P started\n"
	// missesSteers takes the steers A and B too late.
	missesSteers = begins + `echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t"}]}}'
expect '"uuid":"A"'; expect '"uuid":"B"'; finish P
id() { echo "$line" | sed 's/.*"request_id":"\([^"]*\)".*/\1/'; }
expect '"message_uuid":"B"'; B=$(id); expect '"message_uuid":"A"'; A=$(id)
withdrawn() { echo '{"type":"control_response","response":{"request_id":"'$1'","response":{"cancelled":'$2'}}}'; }
`
)

func (p provider) fake(t *testing.T, script string) agent.Driver {
	t.Helper()
	machine := agenttest.Machine(t)
	machine.Env[p.keyVariable] = dummyKey
	machine.Env[pathVariable] = put(t, machine.Home(), "fake", "#!/bin/sh\n"+script+"\nwhile read -r line; do :; done")
	return p.new(machine)
}

func promptFake(t *testing.T, script string) *agenttest.Session {
	t.Helper()
	s := agenttest.Launch(t, onKey.fake(t, script), agent.Spec{})
	s.Send(agent.Prompt{ID: "P", Text: "Go."})
	return s
}

func TestNoiseIsSkipped(t *testing.T) {
	s := promptFake(t, begins+`printf 'garbage\n\n\377{\n[1]\n{"type":"novel"}\n{"type":"user","message":{"content":7}}\n'
echo '{"type":"tool_progress","heartbeat":true,"parent_tool_use_id":"t"}'
echo '{"type":"keep_alive"}'
printf '{"type":"user","x":"'; head -c 40000000 /dev/zero; echo '"}'
echo '{"type":"control_request","request_id":"r","request":{"subtype":"novel"}}'; expect '"subtype":"error"'
say fine; echo '{"type":"result","errors":"of another type","user_message_uuids":["P"]}'`)

	assert.Equal(t, agenttest.Events{agent.Text{Text: "fine"}, agent.Paragraph{}}, s.Finish("P").Events)
}

func TestAnEndIsExplained(t *testing.T) {
	for script, want := range map[string]string{
		`echo "panic" >&2; exit 3`:                                    "Claude Code ended (exit status 3). panic",
		`printf '{"result":"'; head -c 40000000 /dev/zero; echo '"}'`: "more than 32 MiB",
		`exec >&-`: "Claude Code ended",
	} {
		assert.ErrorContains(t, agenttest.Await[agent.Died](promptFake(t, begins+script).Host, nil).Err, want)
	}
}

func TestAFailedLaunchIsExplained(t *testing.T) {
	_, err := agenttest.TryLaunch(t, onKey.fake(t, "echo 'unknown option' >&2; exit 1"), agent.Spec{})
	assert.Equal(t, turn.Faultf(turn.CodeLaunchFailed, "Claude Code ended (exit status 1). unknown option"), err)
}

func TestAnOldVersionIsRefused(t *testing.T) {
	for _, version := range []string{"2.1.300", "2.1.99", ""} {
		driver := onKey.fake(t, strings.Replace(greets, "2.1.400", version, 1))
		status := driver.Check(t.Context())
		assert.False(t, status.Ready)
		assert.Regexp(t, version+" is too old.*2.1.328 or later.*claude update", status.Lacks)
		_, err := agenttest.TryLaunch(t, driver, agent.Spec{})
		assert.Equal(t, turn.Faultf(turn.CodeNotInstalled, "%s", status.Lacks), err)
	}
}

func TestAnAccountImposedFromAboveIsRefused(t *testing.T) {
	for _, using := range []string{
		`{"apiProvider":"bedrock"}`,
		`{"apiProvider":"firstParty","tokenSource":"profile"}`,
		`{"apiProvider":"firstParty","tokenSource":"ANTHROPIC_AUTH_TOKEN"}`,
		`{"apiProvider":"firstParty","tokenSource":"CLAUDE_CODE_OAUTH_TOKEN","apiKeySource":"apiKeyHelper"}`,
	} {
		script := strings.Replace(greets, `"claude_code`, `"account":`+using+`,"claude_code`, 1)
		assert.Contains(t, onLogin.fake(t, script).Check(t.Context()).Lacks, "would bill", using)
	}
	for _, name := range []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "CLAUDE_CODE_USE_BEDROCK"} {
		script := strings.Replace(greets, `"response":{}`, `"response":{"effective":{"env":{"`+name+`":1}}}`, 1)
		assert.Contains(t, onDeepSeek.fake(t, script).Check(t.Context()).Lacks, "managed settings set "+name)
	}
}

func TestAResultThatIsTooLongStillEndsItsCall(t *testing.T) {
	s := promptFake(t, begins+`echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t"}]}}'
printf '{"type":"user","message":{"content":[{"tool_use_id":"t","content":"'; head -c 40000000 /dev/zero; echo '"}]}}'; finish P`)

	want := agent.ToolEnded{ID: "t", Output: "The output is over 32 MiB, and is not shown."}
	assert.Equal(t, []agent.ToolEnded{want}, agenttest.All[agent.ToolEnded](s.Finish("P").Events))
}

func TestOnlyACompletionIsASuccess(t *testing.T) {
	for fields, code := range map[string]turn.Code{
		`"terminal_reason":"max_turns","is_error":true`:                         turn.CodeCutShort,
		`"terminal_reason":"budget_exhausted","is_error":true`:                  turn.CodeCutShort,
		`"terminal_reason":"completed","stop_reason":"max_tokens"`:              turn.CodeCutShort,
		`"terminal_reason":"one_of_the_future"`:                                 turn.CodeCutShort,
		`"terminal_reason":"api_error","stop_reason":"refusal","is_error":true`: turn.CodeRejected,
	} {
		fault := promptFake(t, begins+`echo '{"type":"result",`+fields+`}'`).AwaitEnd("P").Fault
		require.NotNil(t, fault, fields)
		assert.Equal(t, code, fault.Code, fields)
	}
}

func TestAMuteProgramIsGivenUpOn(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	assert.Contains(t, onKey.fake(t, "").Check(ctx).Lacks, "deadline exceeded")
}

func TestAProgramThatStopsReadingHoldsUpNoCall(t *testing.T) {
	s := agenttest.Launch(t, onKey.fake(t, greets+"exec sleep 600"), agent.Spec{})
	s.Interrupt(s.Begin(strings.Repeat("x", 1<<20)))
	s.Close()
	assert.Empty(t, s.Events())
}

func TestTheEndOfATurnAccountsForLateSteers(t *testing.T) {
	for name, c := range map[string]struct {
		script         string
		begun, unknown []string
	}{
		"both withdrawn":      {script: "withdrawn $B true; moved A cancelled"},
		"the older one begun": {script: "moved A started; say next; withdrawn $B true; withdrawn $A false; finish A", begun: []string{"A"}},
		"both begun":          {script: "withdrawn $B false; moved A started; moved B started; say next; finish A", begun: []string{"A", "B"}},
		"the program died":    {script: "withdrawn $B true; exit 1", unknown: []string{"A"}},
		"the program is mute": {unknown: []string{"A", "B"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := promptFake(t, missesSteers+c.script)
			agenttest.Await[agent.ToolStarted](s.Host, nil)
			steer(t, s, "P", agent.Prompt{ID: "A", Text: "a"})
			steer(t, s, "P", agent.Prompt{ID: "B", Text: "b"})

			outcome := s.Finish("P")
			assert.Equal(t, c.begun, outcome.Begun)
			assert.ElementsMatch(t, c.unknown, outcome.Unknown)
			assert.Empty(t, outcome.Text())
			if c.begun != nil {
				assert.Equal(t, "next", s.Finish("A").Text())
			}
		})
	}
}

func TestTheTurnAfterAStoppedSubagentIsHidden(t *testing.T) {
	s := promptFake(t, begins+`echo '{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_id":"T","task_type":"local_agent"}]}'
finish P; expect stop_task
echo '{"type":"system","subtype":"task_notification","task_id":"T","status":"stopped"}'
requesting; expect interrupt; say unwanted; echo '{"type":"result","is_error":true}'
requesting; say wanted; finish`)
	s.Finish("P")
	require.NoError(t, s.Agent.(agent.TaskStopper).StopTask(t.Context(), "T"))

	assert.Equal(t, "wanted", s.Finish(agenttest.Await[agent.Continued](s.Host, nil).TurnID).Text())
	assert.Len(t, agenttest.All[agent.Ended](s.Events()), 2)
}

func FuzzAnyOutputLeavesTheReplyWhole(f *testing.F) {
	f.Add(`{"type":"command_lifecycle","command_uuid":"P","state":"started"}
{"type":"stream_event","event":{"delta":{"type":"text_delta","text":"he"}}}
{"type":"system","subtype":"api_retry"}
{"type":"assistant","message":{"content":[{"type":"text","text":"hi"},{"type":"tool_use","input":null}]}}
{"type":"control_request","request":{"subtype":"can_use_tool","tool_name":"AskUserQuestion"}}
{"type":"control_request","request":{"subtype":"hook_callback","input":{"tool_input":3}}}
{"type":"result","is_error":true,"model_usage_since_last_result":{"m":null}}
{"type":"system","subtype":"status","status":"compacting"}`)
	f.Fuzz(func(t *testing.T, output string) {
		host := agenttest.NewHost(t)
		claude.Replay(t.Context(), host, agenttest.Folder(t), output)
		host.Events().AssertSound(t)
	})
}
