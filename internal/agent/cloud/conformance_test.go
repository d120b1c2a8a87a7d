package cloud_test

import (
	"testing"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/agent/cloud"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/providers"
)

type object = map[string]any

func TestConformance(t *testing.T) {
	custom := func(name string, input any) mockmodel.Call { return mockmodel.Call{Name: name, Input: input} }
	const remote = "nothing runs on the worker's machine"
	agenttest.Run(t, agenttest.Fixture{
		New: providers.Find("claude-cloud").Driver,
		Configure: func(t *testing.T, machine agent.Machine, url, key string) {
			machine.Env["ANTHROPIC_BASE_URL"] = cloud.StartHarness(t, url, machine.Env)
			machine.Env["ANTHROPIC_API_KEY"] = key
		},
		Shell: func(command string) mockmodel.Call { return custom("bash", object{"command": command}) },
		Write: func(path, content string) mockmodel.Call {
			return custom("write", object{"file_path": path, "content": content})
		},
		Question: func(text string, choices []string) mockmodel.Call {
			return custom("ask_user", agenttest.AskUser{Question: text, Choices: choices})
		},
		RelayTool: custom,
		Omit: map[agenttest.Case]string{
			agenttest.Death:          remote + "; the death of the worker has its own tests",
			agenttest.MissingProgram: remote,
			agenttest.NoProcessLeft:  remote,
			agenttest.Secrets:        remote,
			agenttest.Thinking:       "the API says that the model thinks, but not what",
			agenttest.Truncation:     "the API does not say why a model request ended",
		},
	})
}
