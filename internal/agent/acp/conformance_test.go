package acp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/providers"
)

func TestGrokConforms(t *testing.T) { agenttest.Run(t, realGrok) }

func TestCopilotConformsAsCustomAgent(t *testing.T) { agenttest.Run(t, realCopilot) }

func TestFakeCursorConforms(t *testing.T) { agenttest.Run(t, fakeCursor) }

func tool(name string, input any) mockmodel.Call { return mockmodel.Call{Name: name, Input: input} }

func grokFile(machine agent.Machine, name string) string {
	return filepath.Join(machine.Home(), ".grok", name)
}

var realGrok = agenttest.Fixture{
	New: providers.Find("grok").Driver,
	Configure: func(t *testing.T, machine agent.Machine, url, key string) {
		agenttest.AddGrok(t, machine, url, key)
	},
	Uninstall: func(_ *testing.T, machine agent.Machine) { delete(machine.Env, grokVariable) },
	Shell: func(command string) mockmodel.Call {
		return tool("run_terminal_command", object{"command": command, "description": "Run it"})
	},
	Write: func(path, content string) mockmodel.Call {
		return tool("write", object{"file_path": path, "content": content})
	},
	Question: func(text string, choices []string) mockmodel.Call {
		var options []object
		for _, label := range choices {
			options = append(options, object{"label": label, "description": "A choice"})
		}
		return tool("ask_user_question", object{"questions": []object{{"question": text, "options": options}}})
	},
	RelayTool: func(name string, input any) mockmodel.Call {
		return tool("use_tool", object{"tool_name": "relay__" + name, "tool_input": input})
	},
}

var realCopilot = agenttest.Fixture{
	New: providers.Find("acp").Driver,
	Configure: func(t *testing.T, machine agent.Machine, url, key string) {
		machine.Env["XDG_CACHE_HOME"] = agenttest.Cache(t)
		machine.Env[commandVariable] = fmt.Sprintf(
			"COPILOT_OFFLINE=true COPILOT_MODEL=mock COPILOT_PROVIDER_BASE_URL=%s/v1 COPILOT_PROVIDER_API_KEY=%s '%s' --no-auto-update --acp",
			url, key, agenttest.Program(t, "copilot"))
	},
	Uninstall: func(_ *testing.T, machine agent.Machine) { machine.Env[commandVariable] = "copilot --acp" },
	Shell: func(command string) mockmodel.Call {
		return tool("bash", object{"command": command, "description": "Run it"})
	},
	Write: func(path, content string) mockmodel.Call {
		return tool("create", object{"path": path, "file_text": content})
	},
	Question: func(text string, choices []string) mockmodel.Call {
		return tool("relay-ask_user", agenttest.AskUser{Question: text, Choices: choices})
	},
	RelayTool: func(name string, input any) mockmodel.Call { return tool("relay-"+name, input) },
}

var fakeCursor = agenttest.Fixture{
	New: providers.Find("cursor").Driver,
	Configure: func(t *testing.T, machine agent.Machine, url, key string) {
		self, err := os.Executable()
		require.NoError(t, err)
		machine.Env[cursorVariable], machine.Env[fakeModelVariable], machine.Env["CURSOR_API_KEY"] = self, url, key
	},
	Uninstall: func(_ *testing.T, machine agent.Machine) { delete(machine.Env, cursorVariable) },
	Shell:     func(command string) mockmodel.Call { return tool("shell", object{"command": command}) },
	Write: func(path, content string) mockmodel.Call {
		return tool("write", object{"path": path, "content": content})
	},
	Question: func(text string, choices []string) mockmodel.Call {
		var options []object
		for i, label := range choices {
			options = append(options, object{"id": fmt.Sprint(i, "-", label), "label": label})
		}
		return requestCall("cursor/ask_question", object{"questions": []object{{"id": "q", "prompt": text, "options": options}}})
	},
	RelayTool: func(name string, input any) mockmodel.Call {
		return tool("mcp", object{"providerIdentifier": "relay", "toolName": name, "args": input})
	},
	Omit: map[agenttest.Case]string{
		agenttest.Usage:          "Cursor reports none",
		agenttest.UsageAsItComes: "Cursor reports none",
		agenttest.Edit:           "Cursor never asks about an edit in its workspace, so it plans in the mode ask",
	},
}

// fakeAsCustom runs the fake through OAR_ACP_COMMAND.
func fakeAsCustom(quirk string) agenttest.Fixture {
	fixture := fakeCursor
	fixture.New = providers.Find("acp").Driver
	fixture.Configure = func(t *testing.T, machine agent.Machine, url, key string) {
		fakeCursor.Configure(t, machine, url, key)
		machine.Env[commandVariable] = fmt.Sprintf("%s=%s CURSOR_API_KEY=%s '%s' acp", fakeQuirkVariable, quirk, key, machine.Env[cursorVariable])
	}
	return fixture
}

// requestCall makes the fake send a request. The model is shown the response.
func requestCall(method string, params object) mockmodel.Call {
	return tool("request", object{"method": method, "params": params})
}
