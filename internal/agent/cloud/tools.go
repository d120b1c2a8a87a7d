package cloud

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

const planTool = "exit_plan_mode"

const systemPrompt = `You are a coding agent. You work in a sandbox, which has none of the user's own files.
The user may have to allow a tool call, and a refusal tells you why.
In plan mode, change nothing: study the task, then put your plan to the user with ` + planTool + `.`

// agentDefinition makes every tool ask, those that the service adds later too, except for reading
// in the sandbox. The definition is therefore the same in every mode.
func agentDefinition(model string, relayTools []*mcp.Tool) object {
	var reading []object
	for _, name := range []string{"read", "glob", "grep"} {
		reading = append(reading, object{"name": name, "permission_policy": object{"type": "always_allow"}})
	}
	tools := []object{
		{
			"type":           "agent_toolset_20260401",
			"default_config": object{"enabled": true, "permission_policy": object{"type": "always_ask"}},
			"configs":        reading,
		},
		customTool(planTool, "In plan mode, ask the user to approve your plan. Once it is approved, carry it out.", object{
			"type":       "object",
			"properties": object{"plan": object{"type": "string", "description": "The plan, in Markdown."}},
			"required":   []string{"plan"},
		}),
	}
	for _, tool := range relayTools {
		tools = append(tools, customTool(tool.Name, tool.Description, tool.InputSchema))
	}
	return object{
		"model":      object{"id": model},
		"system":     systemPrompt,
		"tools":      tools,
		"multiagent": object{"type": "multiagent_20261001", "workflows": object{"type": "enabled"}},
	}
}

func customTool(name, description string, schema any) object {
	return object{"type": "custom", "name": name, "description": description, "input_schema": schema}
}

// toolInput has the arguments that the relay reads of any tool.
type toolInput struct {
	Command  string `json:"command"`
	Path     string `json:"file_path"`
	Content  string `json:"content"`
	Old      string `json:"old_string"`
	New      string `json:"new_string"`
	All      bool   `json:"replace_all"`
	Pattern  string `json:"pattern"`
	URL      string `json:"url"`
	Query    string `json:"query"`
	Question string `json:"question"`
	Plan     string `json:"plan"`
}

// parseInput keeps what it can read, since a model's arguments need not fit the tool's schema.
func parseInput(raw json.RawMessage) (input toolInput) {
	_ = json.Unmarshal(raw, &input)
	return input
}

func (in toolInput) summary() string {
	line, _, _ := strings.Cut(cmp.Or(in.Command, in.Path, in.Pattern, in.URL, in.Query, in.Question), "\n")
	return line
}

// permission describes a call. The sandbox is the workspace, and its files cannot be read from
// here, so a diff shows only what the call itself says.
func (c call) permission() *turn.Permission {
	in := parseInput(c.Input)
	p := &turn.Permission{Tool: c.Name, Effect: turn.EffectOther}
	switch {
	case c.Name == "bash" && in.Command != "":
		p.Command = in.Command
	case c.Name == "write" && in.Path != "":
		p.Effect, p.Paths, p.Diff = turn.EffectEdit, []string{in.Path}, agent.Diff(in.Path, "", in.Content)
	case c.Name == "edit" && in.Path != "":
		p.Effect, p.Paths, p.Diff = turn.EffectEdit, []string{in.Path}, agent.Diff(in.Path, in.Old, in.New)
		if in.All {
			p.Input = `{"replace_all":true}`
		}
	case c.Name == "web_fetch", c.Name == "web_search":
		p.Effect, p.Input = turn.EffectLookup, string(c.Input)
	default:
		p.Input = string(c.Input)
	}
	return p
}
