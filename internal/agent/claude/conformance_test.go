package claude_test

import (
	"os"
	"testing"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/providers"
)

func TestMain(m *testing.M) {
	proc.Main()
	os.Exit(m.Run())
}

type provider struct{ id, keyVariable, urlVariable string }

var (
	onLogin    = provider{"claude", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_BASE_URL"}
	onKey      = provider{"claude-api", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"}
	onDeepSeek = provider{"deepseek", "DEEPSEEK_API_KEY", "DEEPSEEK_BASE_URL"}
	all        = []provider{onLogin, onKey, onDeepSeek}
)

func (p provider) new(machine agent.Machine) agent.Driver {
	return providers.Find(p.id).Driver(machine)
}

func (p provider) configure(t *testing.T, machine agent.Machine, url, key string) {
	t.Helper()
	machine.Env[pathVariable] = agenttest.Program(t, "claude")
	machine.Env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
	machine.Env["HTTPS_PROXY"], machine.Env["NO_PROXY"] = url, "127.0.0.1" // the mock refuses whatever would leave the machine
	machine.Env[p.urlVariable], machine.Env[p.keyVariable] = url, key
}

func bash(command string) mockmodel.Call {
	return mockmodel.Call{Name: "Bash", Input: object{"command": command}}
}

func write(path, content string) mockmodel.Call {
	return mockmodel.Call{Name: "Write", Input: object{"file_path": path, "content": content}}
}

func question(text string, choices []string) mockmodel.Call {
	var options []object
	for _, label := range choices {
		options = append(options, object{"label": label, "description": "One way."})
	}
	questions := []object{{"question": text, "header": "Course", "multiSelect": false, "options": options}}
	return mockmodel.Call{Name: "AskUserQuestion", Input: object{"questions": questions}}
}

func relayTool(name string, input any) mockmodel.Call {
	return mockmodel.Call{Name: "mcp__relay__" + name, Input: input}
}

func TestConformance(t *testing.T) {
	for _, p := range all {
		t.Run(p.id, func(t *testing.T) {
			t.Parallel()
			agenttest.Run(t, agenttest.Fixture{
				New:       p.new,
				Configure: p.configure,
				Uninstall: func(_ *testing.T, machine agent.Machine) { delete(machine.Env, pathVariable) },
				Shell:     bash,
				Write:     write,
				Question:  question,
				RelayTool: relayTool,
			})
		})
	}
}
