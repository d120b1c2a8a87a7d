package acp_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oar-relay/oar/internal/agent/acp"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/turn"
)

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
		status := providers.Find("acp").Driver(machine).Check(t.Context())

		assert.False(t, status.Ready, command)
		lacks := providers.Launcher(machine).Redact(status.Lacks)
		assert.Contains(t, lacks, want, command)
		assert.NotContains(t, lacks, "hunter2", command)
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

func TestKeysInTheCommandAreSecretsAndSettingsAreNot(t *testing.T) {
	machine := agenttest.Machine(t)
	machine.Env[commandVariable] = "PAT=ghp_01234567 AUTH=true THE_MODEL=a-long-name BASE=https://example.com/v1 " +
		"DB=https://me:pw@example.com agent --api-key first-key --token=second-key --no-auth --model another-name"

	assert.Equal(t, []string{"ghp_01234567", "https://me:pw@example.com", "first-key", "second-key"}, acp.CommandSecrets(machine))
}

func TestGrokKeepsToPlanModeAsACustomAgent(t *testing.T) {
	b := newBench(t, realGrok, grokRuns("touch flag"))
	b.fixture.New, b.machine.Env[commandVariable] = providers.Find("acp").Driver, "'"+b.machine.Env[grokVariable]+"' agent --no-leader stdio"
	for name, value := range b.machine.Env {
		if name == grokKey || strings.HasPrefix(name, "GROK_") {
			b.machine.Env[commandVariable] = name + "=" + value + " " + b.machine.Env[commandVariable]
		}
	}

	assert.Equal(t, "Done.", b.launch(turn.ModePlan).Turn(task).Text())
	assert.Contains(t, b.lastRequest().Text, "Change nothing and run no command")
	assert.NoFileExists(t, filepath.Join(b.spec.Workspace, "flag"))
}
