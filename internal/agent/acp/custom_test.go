package acp

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func TestCommandLineIsSplitWithoutAShell(t *testing.T) {
	machine := agenttest.Machine(t)
	machine.Env[commandVariable] = `KEY=c2VjcmV0== NOTE='two words' cat "$HOME" '$(id); *' LATE=1`
	p, err := locateCustom(machine)

	require.NoError(t, err)
	assert.Equal(t, filepath.Join(machine.Env["PATH"], "cat"), p.path)
	assert.Equal(t, []string{"$HOME", "$(id); *", "LATE=1"}, p.args)
	assert.Equal(t, append(machine.Environ(), "KEY=c2VjcmV0==", "NOTE=two words"), p.env)
}

func TestBadCommandIsExplainedWithoutItsKey(t *testing.T) {
	for command, want := range map[string]string{
		``:                            "set OAR_ACP_COMMAND",
		`KEY=hunter2`:                 "set OAR_ACP_COMMAND",
		`KEY=hunter2 cat --allow-all`: "Remove --allow-all",
		`KEY= hunter2 cat`:            "Install the program",
		`KEY='hunter2 cat`:            "open quote",
		`KEY=hunter2 cat | tee copy`:  "No shell",
		`KEY=hunter2 sh -c 'echo bad key $KEY >&2; exit 3'`: "exit status 3: bad key [hidden]",
	} {
		machine := agenttest.Machine(t)
		machine.Env[commandVariable] = command
		status := Custom(machine).Check(t.Context())

		assert.False(t, status.Ready, command)
		assert.Contains(t, status.Lacks, want, command)
		assert.NotContains(t, status.Lacks, "hunter2", command)
	}
}

func TestCopilotGoesOnAfterARefusal(t *testing.T) {
	b := newBench(t, realCopilot, mockmodel.Do(realCopilot.Shell("touch flag")))
	s := b.launch(turn.ModeAgent)

	assert.Equal(t, "Done.", s.Turn(task).Text())
	assert.Contains(t, b.lastRequest().Text, agenttest.Refusal)
	assert.NoFileExists(t, filepath.Join(b.spec.Workspace, "flag"))
}

func TestCopilotCommandCannotPassForARelayTool(t *testing.T) {
	b := newBench(t, realCopilot, mockmodel.Use("bash", object{"command": "touch flag", "description": "relay-ask_user"}))
	s := b.launch(turn.ModeAgent)
	s.Turn(task)

	assert.Equal(t, []turn.Request{{
		Kind: turn.CardPermission, Permission: &turn.Permission{Tool: "execute", Effect: turn.EffectOther, Command: "touch flag"},
	}}, s.Requests())
}

func TestModelIsRefusedWhereThereIsNoChoice(t *testing.T) {
	b := newBench(t, realCopilot)
	b.spec.Model = "other"
	assert.Equal(t, turn.CodeRejected, b.launchFault().Code)
}
