//go:build unix

package claude

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

// These tests need what the real program cannot be made to do on cue, so a shell script plays it.
const (
	greets = `read line
echo '{"type":"control_response","response":{"request_id":"initialize","response":{"claude_code_version":"2.1.0"}}}'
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
expect '"uuid":"A"'; expect '"uuid":"B"'; finish P; expect '"message_uuid":"B"'; expect '"message_uuid":"A"'
withdrawn() { echo '{"type":"control_response","response":{"request_id":"'$1'","response":{"cancelled":'$2'}}}'; }
`
)

func fake(t *testing.T, script string) agent.Driver {
	t.Helper()
	machine := agenttest.Machine(t)
	machine.Env["ANTHROPIC_API_KEY"] = dummyKey
	machine.Env[pathVariable] = put(t, machine.Home(), "fake", "#!/bin/sh\n"+script+"\nwhile read -r line; do :; done")
	return APIKey(machine)
}

func promptFake(t *testing.T, script string) *agenttest.Session {
	t.Helper()
	s := agenttest.Launch(t, fake(t, script), agent.Spec{})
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
		`echo "panic with $ANTHROPIC_API_KEY" >&2; exit 3`:            "Claude Code ended (exit status 3). panic with [redacted]",
		`printf '{"result":"'; head -c 40000000 /dev/zero; echo '"}'`: "more than 32 MiB",
		`exec >&-`: "Claude Code ended",
	} {
		assert.ErrorContains(t, agenttest.Await[agent.Died](promptFake(t, begins+script).Host, nil).Err, want)
	}
}

func TestAFailedLaunchIsExplained(t *testing.T) {
	_, err := agenttest.TryLaunch(t, fake(t, "echo 'unknown option' >&2; exit 1"), agent.Spec{})
	assert.Equal(t, turn.Faultf(turn.CodeLaunchFailed, "Claude Code ended (exit status 1). unknown option"), err)

	_, err = agenttest.TryLaunch(t, fake(t, strings.Replace(greets, "claude_code_version", "pid", 1)), agent.Spec{})
	assert.ErrorContains(t, err, "too old")
}

func TestAMuteProgramIsGivenUpOn(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	assert.Contains(t, fake(t, "").Check(ctx).Lacks, "deadline exceeded")
}

func TestAProgramThatStopsReadingHoldsUpNoCall(t *testing.T) {
	s := agenttest.Launch(t, fake(t, greets+"exec sleep 600"), agent.Spec{})
	s.Interrupt(s.Begin(strings.Repeat("x", 1<<20)))
	s.Close()
	assert.Empty(t, s.Events())
}

func TestTheEndOfATurnAccountsForLateSteers(t *testing.T) {
	for name, c := range map[string]struct {
		script         string
		begun, unknown []string
	}{
		"both withdrawn":      {script: "withdrawn B true; moved A cancelled"},
		"the older one begun": {script: "moved A started; say next; withdrawn B true; withdrawn A false; finish A", begun: []string{"A"}},
		"both begun":          {script: "withdrawn B false; moved A started; moved B started; say next; finish A", begun: []string{"A", "B"}},
		"the program died":    {script: "withdrawn B true; exit 1", unknown: []string{"A"}},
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
		s := &session{
			conn: &conn{open: t.Context()}, host: agenttest.NewHost(t),
			asks: map[string]context.CancelFunc{}, waiting: &run{id: "P", prompted: true},
		}
		defer s.conn.routines.Wait()
		for line := range strings.Lines(output) {
			if m, ok := decode([]byte(line)); ok {
				s.update(func() { s.handle(m) })
			}
		}
		s.host.(*agenttest.Host).Events().AssertSound(t)
	})
}
