package agenttest

import (
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func (r *rig) ready() {
	r.stage(nil)
	status := r.New(r.machine).Check(r.t.Context())

	assert.True(r.t, status.Ready)
	assert.Empty(r.t, status.Lacks)
	assert.Empty(r.t, r.model.Requests())
}

func (r *rig) resume() {
	s := r.start(play{firstPrompt: {mockmodel.Say(firstReply)}})
	s.Turn(firstPrompt)

	next := s.Relaunch()
	assert.Empty(r.t, All[agent.Died](s.Events()), "Close is no death")
	assert.True(r.t, next.Start.Resumed)
	r.remembers(next)
}

func (r *rig) death() {
	const prompt = "Ride out the storm."
	s := r.start(play{firstPrompt: {mockmodel.Say(firstReply)}, prompt: {r.run(longCommand)}})
	s.Turn(firstPrompt)
	r.beginLongCommand(s, prompt)
	if r.Kill != nil {
		r.Kill(r.t, r.machine)
	} else {
		KillProgram(r.t, r.machine)
	}

	require.Error(r.t, Await[agent.Died](s.Host, nil).Err)
	s.Close()
	AssertNoProcesses(r.t, r.machine)
	assert.Len(r.t, All[agent.Died](s.Events()), 1)

	next := s.Relaunch()
	assert.True(r.t, next.Start.Resumed)
	r.remembers(next)
}

func (r *rig) lostSession() {
	s := r.start(play{firstPrompt: {mockmodel.Say(firstReply)}})
	s.Turn(firstPrompt)
	s.Close()
	spec := r.spec(turn.ModeAgent)
	spec.Handle = s.Handle()
	require.NotEmpty(r.t, spec.Handle)
	if r.Forget != nil {
		r.Forget(r.t, r.machine)
	} else {
		r.newMachine()
	}

	fresh := Launch(r.t, r.New(r.machine), spec)
	assert.False(r.t, fresh.Start.Resumed)
	r.greets(fresh)
	assert.NotContains(r.t, r.seen(greetPrompt).Text, firstPrompt, "the session was not lost")
	assert.True(r.t, fresh.Relaunch().Start.Resumed, "the new session was not remembered")
}

// wrongKey counts requests in place of time: left alone, Claude Code tries 11 times in 3 minutes.
func (r *rig) wrongKey() {
	r.key = "dummy-key-that-is-refused"
	r.stage(nil)
	fault := r.fault()

	assert.Contains(r.t, []turn.Code{turn.CodeBadKey, turn.CodeNotSignedIn}, fault.Code, fault.Detail)
	assert.NotEmpty(r.t, fault.Detail)
	assert.LessOrEqual(r.t, len(slices.DeleteFunc(r.model.Requests(), isSideCall)), 6, "tries with the wrong key")
}

func (r *rig) missingProgram() {
	r.stage(nil)
	r.Uninstall(r.t, r.machine)

	status := r.New(r.machine).Check(r.t.Context())
	assert.False(r.t, status.Ready)
	assert.Contains(r.t, strings.ToLower(status.Lacks), "install")
	fault := r.fault()
	assert.Equal(r.t, turn.CodeNotInstalled, fault.Code, fault.Detail)
}

// secretVariables are set to a secret wherever the fixture has no use for them.
var secretVariables = []string{
	"OAR_TOKEN", "OAR_REDIS_URL",
	"ANTHROPIC_API_KEY", "DEEPSEEK_API_KEY", "OPENAI_API_KEY", "XAI_API_KEY", "CURSOR_API_KEY",
}

func (r *rig) secrets() {
	const prompt, secret = "Take stock.", "must-not-leak"
	r.stage(play{prompt: {r.run("env > " + r.path("env.txt"))}})
	for _, name := range secretVariables {
		if _, own := r.machine.Env[name]; !own {
			r.machine.Env[name] = secret + "-" + name
		}
	}
	r.machine.Env["PROJECT_SETTING"] = "passed-on"
	s := r.launch(turn.ModeAgent)
	s.Respond(Allow)
	s.Turn(prompt)

	environment, err := os.ReadFile(r.path("env.txt"))
	require.NoError(r.t, err)
	assert.Contains(r.t, string(environment), "PROJECT_SETTING=passed-on")
	assert.NotRegexp(r.t, secret, string(environment))
	for _, process := range Processes(r.t, r.machine) {
		for _, hidden := range []string{secret, r.key, s.Spec.Tools.Token} {
			assert.NotContains(r.t, process.Command, hidden)
		}
	}
}

func (r *rig) noProcessLeft() {
	const prompt = "Drop the anchor."
	const detached = "(setsid tail -f /dev/null /dev/null >/dev/null 2>&1 &)"
	script := r.path("anchor.sh")
	require.NoError(r.t, os.WriteFile(script, []byte(detached+"\n"+longCommand+"\n"), 0o600))
	s := r.start(play{prompt: {r.run("sh " + script)}})
	assert.NotEmpty(r.t, s.Start.Process)
	r.beginLongCommand(s, prompt)

	s.Close()
	AssertNoProcesses(r.t, r.machine)
	assert.Empty(r.t, All[agent.Died](s.Events()), "Close is no death")
}
