package claude_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

var touches = play{"Work.": {mockmodel.Do(bash("touch a")), mockmodel.Say("Finished.")}}

func TestAHookThatEndsTheTurnIsAFault(t *testing.T) {
	stop := prints(object{"continue": false, "stopReason": "Not today."})
	for name, settings := range map[string]object{
		"stop at the prompt":   hooks("UserPromptSubmit", stop),
		"stop before a tool":   hooks("PreToolUse", stop),
		"stop after a tool":    hooks("PostToolUse", stop),
		"stop after a batch":   hooks("PostToolBatch", stop),
		"stop at the end":      hooks("Stop", stop),
		"block by exit status": hooks("UserPromptSubmit", "echo Not today. >&2; exit 2"),
		"block by decision":    hooks("UserPromptSubmit", prints(object{"decision": "block", "reason": "Not today."})),
		"block after a batch":  hooks("PostToolBatch", "echo Not today. >&2; exit 2"),
		"refuse and interrupt": hooks("PermissionRequest", onRequest(object{"behavior": "deny", "message": "Not today.", "interrupt": true})),
	} {
		t.Run(name, func(t *testing.T) {
			r := onKey.rig(t, touches.Script)
			r.set(settings)
			s := r.trusting()
			prompt := agenttest.NewPrompt("Work.")
			prompt.Preamble = "<relay-note>A note.</relay-note>"
			outcome := s.AwaitEnd(s.Send(prompt))

			require.NotNil(t, outcome.Fault, "%v", outcome.Events)
			assert.Equal(t, turn.CodeHook, outcome.Fault.Code, outcome.Fault.Detail)
			assert.Contains(t, outcome.Fault.Detail, "Not today.")
			assert.NotContains(t, outcome.Text()+notices(outcome.Events)+outcome.Fault.Detail, "relay-note")
		})
	}
}

func TestThePreambleOfABlockedPromptGoesWithTheNext(t *testing.T) {
	r := onKey.rig(t, play{}.Script)
	r.set(hooks("UserPromptSubmit", "if grep -q Forbidden; then exit 2; fi"))
	s := r.trusting()
	blocked := agenttest.NewPrompt("Forbidden.")
	blocked.Preamble = "The transcript."
	require.NotNil(t, s.AwaitEnd(s.Send(blocked)).Fault)
	s.Turn("Allowed.")
	s.Turn("Again.")

	assert.Equal(t, 1, strings.Count(r.lastRequest().Text, blocked.Preamble))
}

func TestWhatAHookTellsTheUserIsANotice(t *testing.T) {
	for _, event := range []string{"SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"} {
		t.Run(event, func(t *testing.T) {
			r := onKey.rig(t, touches.Script)
			r.set(hooks(event, "echo It broke. >&2; exit 1", prints(object{"systemMessage": "Mind the gap."})))
			outcome := r.trusting().Turn("Work.")

			assert.Regexp(t, event+".* hook failed with exit status 1: It broke.", notices(outcome.Events))
			assert.Equal(t, 1, strings.Count(notices(outcome.Events), "Mind the gap."))
			assert.Equal(t, "Finished.", outcome.Text())
		})
	}
}

func TestASlowHookIsNamedAndCanBeStopped(t *testing.T) {
	for _, event := range []string{"UserPromptSubmit", "PreToolUse", "Stop"} {
		t.Run(event, func(t *testing.T) {
			r := onKey.rig(t, touches.Script)
			r.set(hooks(event, awaiting("go")))
			s := r.launch(turn.ModeAsk)
			id := s.Begin("Work.")
			assert.Regexp(t, event+".* hook is still running", agenttest.Await[agent.Notice](s.Host, nil).Text)
			s.Interrupt(id)
			s.Finish(id)

			put(t, r.workspace, "go", "")
			assert.Equal(t, "Finished.", s.Turn("Work.").Text())
		})
	}
}

func TestALaunchSaysWhichHookItWaitsFor(t *testing.T) {
	r := onKey.rig(t, play{}.Script)
	r.set(hooks("SessionStart", awaiting("go")))
	host, launched := agenttest.NewHost(t), make(chan error, 1)
	spec := agent.Spec{Workspace: r.workspace, Scratch: agenttest.Folder(t)}
	go func() {
		started, _, err := r.new(r.machine).Launch(t.Context(), spec, host)
		if err == nil {
			started.Close()
		}
		launched <- err
	}()
	assert.Equal(t, "the SessionStart hook", agenttest.Await[agent.Launching](host, nil).WaitsFor)
	put(t, r.workspace, "go", "")

	require.NoError(t, <-launched)
	assert.Equal(t, agenttest.Events{agent.Launching{WaitsFor: "the SessionStart hook"}, agent.Launching{}}, host.Events())
}
