package claude

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
)

type object = map[string]any

func encode(value any) []byte {
	var buffer strings.Builder
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // only plain data and JSON that was parsed before get here
	return []byte(buffer.String())
}

// decode keeps a message in which a field has an unexpected type, and leaves that field empty.
func decode(line []byte) (m message, ok bool) {
	err := json.Unmarshal(line, &m)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return m, (err == nil || mistyped) && m.Type != ""
}

// A message is one line from Claude Code. Type and Subtype say which other fields are set.
type message struct {
	Type, Subtype string
	SessionID     string `json:"session_id"`
	// Parent is set on what a subagent does.
	Parent string `json:"parent_tool_use_id"`
	Origin struct{ Kind string }

	// control_request, control_cancel_request, control_response
	RequestID string `json:"request_id"`
	Request   request
	Response  response

	// command_lifecycle
	PromptID string `json:"command_uuid"`
	State    string

	// stream_event
	Event struct {
		Type    string
		Block   block `json:"content_block"`
		Delta   struct{ Type, Text, Thinking string }
		Message struct{ Usage requestUsage }
		Usage   requestUsage
	}

	// assistant, user
	Message struct {
		Model   string
		Content content
	}
	Error    string
	IsReplay bool

	// system
	Status        string
	CompactResult string `json:"compact_result"`
	CompactError  string `json:"compact_error"`
	Attempt       int
	ErrorStatus   int `json:"error_status"`
	Content       string
	Level         string
	Commands      []command
	FallbackModel string `json:"fallback_model"`
	Scope         string
	Servers       []server `json:"mcp_servers"`
	// HookEnded is set if a hook has refused the prompt.
	HookEnded     bool                    `json:"prevent_continuation"`
	PromptOutcome struct{ Reason string } `json:"prompt_submit_outcome"`

	// system, about tasks
	Tasks        []task
	TaskID       string `json:"task_id"`
	TaskType     string `json:"task_type"`
	ToolUseID    string `json:"tool_use_id"`
	Description  string
	InBackground bool `json:"is_backgrounded"`
	Patch        struct{ Status string }

	// system, about hooks
	HookID                  string `json:"hook_id"`
	HookName                string `json:"hook_name"`
	HookEvent               string `json:"hook_event"`
	Outcome, Stdout, Stderr string
	ExitCode                int `json:"exit_code"`

	// tool_progress
	Heartbeat bool

	// rate_limit_event
	Limit rateLimit `json:"rate_limit_info"`

	// result
	IsError        bool `json:"is_error"`
	Result         string
	Errors         []string
	APIStatus      int      `json:"api_error_status"`
	TerminalReason string   `json:"terminal_reason"`
	PromptIDs      []string `json:"user_message_uuids"`
	StopReason     string   `json:"stop_reason"`
	Command        string   `json:"local_command"`
	// Spent covers subagents and compactions, and unlike Totals is not reset or restored.
	Spent  usageByModel `json:"model_usage_since_last_result"`
	Totals usageByModel `json:"modelUsage"`
}

// A response answers one of the adapter's requests.
type response struct {
	RequestID string `json:"request_id"`
	Error     string
	Response  json.RawMessage
}

// body returns what a response holds. A field that is missing or of another type stays empty.
func body[T any](r response) (value T) {
	_ = json.Unmarshal(r.Response, &value)
	return value
}

// A request is what Claude Code asks of its host.
type request struct {
	Subtype   string
	Tool      string `json:"tool_name"`
	Input     input
	ToolUseID string `json:"tool_use_id"`
	AgentID   string `json:"agent_id"`
	Callback  string `json:"callback_id"`
	// Reason and AskRule say why a permission is needed.
	Reason  string    `json:"decision_reason_type"`
	AskRule *struct{} `json:"matched_ask_rule"`
}

// input is the arguments of a tool, kept exactly as they came.
type input map[string]json.RawMessage

// field returns an argument, or the zero value if it is missing or of another type.
func field[T any](in input, name string) (value T) {
	_ = json.Unmarshal(in[name], &value)
	return value
}

// equal ignores how the values are written.
func (in input) equal(other input) bool {
	var a, b any
	return json.Unmarshal(encode(in), &a) == nil && json.Unmarshal(encode(other), &b) == nil && reflect.DeepEqual(a, b)
}

func (in input) String() string {
	if len(in) == 0 {
		return ""
	}
	return strings.TrimSpace(string(encode(in)))
}

type block struct {
	Type, Text, Thinking, ID, Name string
	Input                          input
	ToolUseID                      string `json:"tool_use_id"`
	Content                        content
	IsError                        bool `json:"is_error"`
}

// content is a list of blocks, or a string in place of one text block.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Type: "text", Text: text}}
		return nil
	}
	_ = json.Unmarshal(data, (*[]block)(c)) // an error here would abandon the rest of the message
	return nil
}

func (c content) String() string {
	parts := make([]string, len(c))
	for i, b := range c {
		if parts[i] = b.Text; b.Type != "text" {
			parts[i] = "[" + b.Type + "]"
		}
	}
	return strings.Join(parts, "\n")
}

type task struct {
	ID          string `json:"task_id"`
	Type        string `json:"task_type"`
	Description string
	// Ambient marks the program's own housekeeping.
	Ambient bool
}

type rateLimit struct {
	Status         string
	ResetsAt       float64
	IsUsingOverage bool
}

// A greeting answers the request initialize.
type greeting struct {
	Version  string `json:"claude_code_version"`
	Account  credentials
	Commands []command
	Models   []struct{ Value, ResolvedModel string }
	// settings answers the request get_settings.
	settings appliedSettings
}

type credentials struct{ SubscriptionType, TokenSource, APIKeySource, APIProvider string }

// A command is a slash command.
type command struct {
	Name    string
	Aliases []string
}

// A server is an MCP server.
type server struct{ Name, Status string }
