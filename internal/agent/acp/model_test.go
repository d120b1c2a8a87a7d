package acp_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

func setModel(t *testing.T, s *agenttest.Session, model string) {
	require.NoError(t, s.Agent.(agent.ModelSetter).SetModel(t.Context(), model))
}

func TestModelChangesOnALiveAgentAndEmptyIsTheDefault(t *testing.T) {
	for usual, fixture := range map[string]agenttest.Fixture{"mock": realGrok, "auto": fakeCursor} {
		t.Run(usual, func(t *testing.T) {
			b := newBench(t, fixture)
			s := b.launch(turn.ModeAgent)
			for _, step := range [][2]string{{"other", "other"}, {"", usual}, {"other", "other"}} {
				setModel(t, s, step[0])
				s.Turn(task)
				assert.Equal(t, step[1], b.lastRequest().Model)
			}
			assert.Empty(t, agenttest.All[agent.ModelChanged](s.Events()))

			resumed := s.Relaunch()
			require.True(t, resumed.Start.Resumed)
			resumed.Turn(task)
			assert.Equal(t, usual, b.lastRequest().Model)
			assert.Empty(t, agenttest.All[agent.ModelChanged](resumed.Events()))
		})
	}
}

func TestUnknownModelFailsTheTurnAndNotTheAgent(t *testing.T) {
	s := newBench(t, realGrok).launch(turn.ModeAgent)
	setModel(t, s, "unheard-of")
	fault := s.AwaitEnd(s.Begin(task)).Fault
	require.NotNil(t, fault)
	assert.Equal(t, turn.CodeRejected, fault.Code)

	setModel(t, s, "")
	assert.Equal(t, "Done.", s.Turn(task).Text())
}

func TestAgentThatChangesItsModelSaysSo(t *testing.T) {
	change := updateHead + `{"sessionUpdate":"config_option_update","configOptions":[{"id":"model","currentValue":"other"}]}}}` + "\n"
	outcome := printer(t, printing{Body: change, Times: 2}).launch(turn.ModeAgent).Turn(task)

	assert.Equal(t, []agent.ModelChanged{{Model: "other"}}, agenttest.All[agent.ModelChanged](outcome.Events))
}

func TestHandleThatIsABareSessionIDResumes(t *testing.T) {
	b := newBench(t, fakeCursor)
	writeFile(t, filepath.Join(b.machine.Home(), "old-id.json"), `[{"role":"user","content":"Hello"}]`)
	b.spec.Handle = "old-id"

	assert.True(t, b.launch(turn.ModeAgent).Start.Resumed)
}

func TestSlowLaunchSaysWhatItWaitsFor(t *testing.T) {
	b, load, host := newBench(t, fakeCursor), newGate(t), agenttest.NewHost(t)
	b.machine.Env[fakeGateVariable], b.spec.Handle = string(load), "some-id"
	launched := make(chan error)
	go func() {
		a, _, err := b.driver().Launch(t.Context(), b.spec, host)
		if err == nil {
			a.Close()
		}
		launched <- err
	}()

	assert.Contains(t, agenttest.Await[agent.Launching](host, nil).WaitsFor, "load the conversation's session")
	load.open(t)
	require.NoError(t, <-launched)
	events := host.Events()
	assert.Equal(t, agent.Launching{}, events[len(events)-1])
}

func TestOldGrokIsNotReady(t *testing.T) {
	b := newBench(t, fakeCursor)
	b.fixture, b.machine.Env[grokVariable] = realGrok, filepath.Join(b.machine.Home(), "grok")
	writeFile(t, b.machine.Env[grokVariable], `#!/bin/sh
read -r request
echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1,"_meta":{"agentVersion":"1.0.5"}}}'
read -r request
`)
	status := b.check()

	assert.False(t, status.Ready)
	assert.Contains(t, status.Lacks, "1.0.41 or later, and found 1.0.5")
}
