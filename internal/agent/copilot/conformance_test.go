package copilot_test

import (
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/providers"
)

func TestMain(m *testing.M) {
	proc.Main()
	if version := os.Getenv(fakeVariable); version != "" {
		new(fakeCLI).serve(version)
		return
	}
	goleak.VerifyTestMain(m)
}

var (
	login     = fixture("copilot", offline)
	extension = fixture("copilot-extension", offline)
	openAI    = fixture("openai", func(env map[string]string, url, key string) {
		env["OPENAI_BASE_URL"], env["OPENAI_API_KEY"] = url, key
	})
)

func TestLoginConforms(t *testing.T)     { t.Parallel(); agenttest.Run(t, login) }
func TestOpenAIConforms(t *testing.T)    { t.Parallel(); agenttest.Run(t, openAI) }
func TestExtensionConforms(t *testing.T) { t.Parallel(); agenttest.Run(t, extension) }

func offline(env map[string]string, url, key string) {
	env["COPILOT_OFFLINE"], env["COPILOT_PROVIDER_BASE_URL"], env["COPILOT_PROVIDER_API_KEY"] = "true", url, key
}

func fixture(provider string, point func(env map[string]string, url, key string)) agenttest.Fixture {
	return agenttest.Fixture{
		New:   providers.Find(provider).Driver,
		Model: "mock",
		Configure: func(t *testing.T, machine agent.Machine, url, key string) {
			machine.Env["OAR_COPILOT_PATH"] = agenttest.Program(t, "copilot")
			machine.Env["XDG_CACHE_HOME"] = agenttest.Cache(t)
			point(machine.Env, url+"/v1", key)
		},
		Uninstall: func(_ *testing.T, machine agent.Machine) { delete(machine.Env, "OAR_COPILOT_PATH") },
		Shell:     shell,
		Write:     write,
		Question: func(text string, choices []string) mockmodel.Call {
			return form(text, object{"course": object{"type": "string", "enum": choices}})
		},
		RelayTool: func(name string, input any) mockmodel.Call {
			return mockmodel.Call{Name: agent.ToolServer + "-" + name, Input: input}
		},
	}
}

type object = map[string]any

func shell(command string) mockmodel.Call {
	return mockmodel.Call{Name: "bash", Input: object{"command": command, "description": "A command"}}
}

func write(path, content string) mockmodel.Call {
	return mockmodel.Call{Name: "create", Input: object{"path": path, "file_text": content}}
}

func form(message string, properties object) mockmodel.Call {
	return mockmodel.Call{Name: "ask_user", Input: object{"message": message, "requestedSchema": object{"properties": properties}}}
}
