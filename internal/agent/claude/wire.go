package claude

import (
	"encoding/json"
	"errors"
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

	// control_request, control_cancel_request, control_response
	RequestID string `json:"request_id"`
	Request   request
	Response  struct {
		RequestID string `json:"request_id"`
		Error     string
		Response  json.RawMessage
	}

	// command_lifecycle
	PromptID string `json:"command_uuid"`
	State    string

	// stream_event
	Event struct {
		Type  string
		Block block `json:"content_block"`
		Delta struct{ Type, Text string }
	}

	// assistant, user
	Message struct {
		Model   string
		Content content
	}
	Error string

	// system
	Status        string
	CompactResult string `json:"compact_result"`
	CompactError  string `json:"compact_error"`
	Attempt       int
	ErrorStatus   int `json:"error_status"`
	Content       string
	Level         string
	Commands      []command
	Tasks         []task
	TaskID        string `json:"task_id"`
	Patch         struct{ Status string }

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
	Origin         struct{ Kind string }
	// Spent covers subagents and compactions, and unlike the totals is not reset or restored.
	Spent map[string]modelUsage `json:"model_usage_since_last_result"`
}

// A request is what Claude Code asks of its host.
type request struct {
	Subtype string
	Tool    string `json:"tool_name"`
	Input   input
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

func (in input) String() string {
	if len(in) == 0 {
		return ""
	}
	return strings.TrimSpace(string(encode(in)))
}

type block struct {
	Type, Text, ID, Name string
	Input                input
	ToolUseID            string `json:"tool_use_id"`
	Content              content
	IsError              bool `json:"is_error"`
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

type modelUsage struct {
	InputTokens, OutputTokens, CacheReadInputTokens, CacheCreationInputTokens int64

	CostUSD   float64
	CostBasis string
}

// A greeting answers the request initialize.
type greeting struct {
	Version  string `json:"claude_code_version"`
	Account  credentials
	Commands []command
	Models   []struct{ Value string }
}

type credentials struct{ SubscriptionType, TokenSource, APIKeySource, APIProvider string }

// A command is a slash command.
type command struct {
	Name    string
	Aliases []string
}
