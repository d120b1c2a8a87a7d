package e2e

import (
	"fmt"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
)

// A provider says how to put its real program on a rig, confined to the mock model.
type provider struct {
	id      string
	install func(*rig)
	// shell is how its model runs a command.
	shell func(command string) mockmodel.Reply
	// relay is how its model calls one of the relay's tools.
	relay func(tool string, input object) mockmodel.Reply
}

var (
	claudeLogin = provider{"claude", claudeCode("CLAUDE_CODE_OAUTH_TOKEN"), bash, claudeRelay}
	claudeAPI   = provider{"claude-api", claudeCode("ANTHROPIC_API_KEY"), bash, claudeRelay}
	deepSeek    = provider{"deepseek", claudeCode("DEEPSEEK_API_KEY"), bash, claudeRelay}
	copilot     = provider{"copilot", copilotCLI, shellTool("bash"), copilotRelay}
	openAI      = provider{"openai", copilotCLI, shellTool("bash"), copilotRelay}
	extension   = provider{"copilot-extension", copilotCLI, shellTool("bash"), copilotRelay}
	grok        = provider{"grok", grokCLI, shellTool("run_terminal_command"), grokRelay}
	acp         = provider{"acp", copilotOverACP, shellTool("bash"), copilotRelay}
	demo        = provider{id: "demo", install: func(*rig) {}}
)

func claudeCode(credential string) func(*rig) {
	return func(r *rig) {
		r.with(relaytest.Env{
			"OAR_CLAUDE_PATH": agenttest.Program(r.t, "claude"), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
			"ANTHROPIC_BASE_URL": r.model.URL, "DEEPSEEK_BASE_URL": r.model.URL, credential: dummyKey,
		})
	}
}

// copilotCLI confines all three of the program's providers, since a worker checks each.
func copilotCLI(r *rig) {
	r.with(relaytest.Env{
		"OAR_COPILOT_PATH": agenttest.Program(r.t, "copilot"), "XDG_CACHE_HOME": agenttest.Cache(r.t), "COPILOT_OFFLINE": "true",
		"COPILOT_PROVIDER_BASE_URL": r.model.URL + "/v1", "COPILOT_PROVIDER_API_KEY": dummyKey, "COPILOT_MODEL": "mock",
		"OPENAI_BASE_URL": r.model.URL + "/v1", "OPENAI_API_KEY": dummyKey, "OPENAI_MODEL": "mock",
	})
}

func copilotOverACP(r *rig) {
	r.with(relaytest.Env{
		"XDG_CACHE_HOME": agenttest.Cache(r.t),
		"OAR_ACP_COMMAND": fmt.Sprintf(
			"COPILOT_OFFLINE=true COPILOT_MODEL=mock COPILOT_PROVIDER_BASE_URL=%s/v1 COPILOT_PROVIDER_API_KEY=%s '%s' --no-auto-update --acp",
			r.model.URL, dummyKey, agenttest.Program(r.t, "copilot")),
	})
}

func grokCLI(r *rig) { agenttest.AddGrok(r.t, r.host.Machine, r.model.URL, dummyKey) }

func shellTool(name string) func(string) mockmodel.Reply {
	return func(command string) mockmodel.Reply {
		return mockmodel.Use(name, object{"command": command, "description": "Run it"})
	}
}

func claudeRelay(tool string, input object) mockmodel.Reply {
	return mockmodel.Use("mcp__relay__"+tool, input)
}

func copilotRelay(tool string, input object) mockmodel.Reply {
	return mockmodel.Use("relay-"+tool, input)
}

func grokRelay(tool string, input object) mockmodel.Reply {
	return mockmodel.Use("use_tool", object{"tool_name": "relay__" + tool, "tool_input": input})
}

// The tools of Claude Code.

func bash(command string) mockmodel.Reply { return mockmodel.Use("Bash", object{"command": command}) }

func inBackground(command string) mockmodel.Reply {
	return mockmodel.Use("Bash", object{"command": command, "description": "Keep watch", "run_in_background": true})
}

func write(path, content string) mockmodel.Reply {
	return mockmodel.Use("Write", object{"file_path": path, "content": content})
}

var whereTo = mockmodel.Use("AskUserQuestion", object{"questions": []object{{
	"question": "Where to?", "header": "Course", "multiSelect": false,
	"options": []object{{"label": "Port", "description": "One way."}, {"label": "Home", "description": "Another."}},
}}})
