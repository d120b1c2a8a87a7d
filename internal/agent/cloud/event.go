package cloud

import (
	"encoding/json"
	"strings"
)

// An event has the fields that the relay reads of any kind of session event.
type event struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	// ProcessedAt is empty while an event that the relay sent is still queued.
	ProcessedAt string `json:"processed_at"`
	// Thread is set on a call that a background run makes.
	Thread  string `json:"session_thread_id"`
	Content blocks `json:"content"`
	IsError bool   `json:"is_error"`

	Name            string          `json:"name"`
	Input           json.RawMessage `json:"input"`
	Permission      string          `json:"evaluated_permission"`
	ToolUseID       string          `json:"tool_use_id"`
	CustomToolUseID string          `json:"custom_tool_use_id"`
	// Result is a string in a confirmation, and an object at the end of a run.
	Result      json.RawMessage `json:"result"`
	DenyMessage string          `json:"deny_message"`

	StopReason struct {
		Type string `json:"type"`
	} `json:"stop_reason"`
	Error       sessionError `json:"error"`
	StopDetails struct {
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
	SessionUsage sessionUsage `json:"usage"`
	Usage        struct {
		Input      *int64 `json:"input_tokens"`
		Output     *int64 `json:"output_tokens"`
		CacheRead  *int64 `json:"cache_read_input_tokens"`
		CacheWrite *int64 `json:"cache_creation_input_tokens"`
	} `json:"model_usage"`
	RunID string `json:"workflow_run_id"`

	// Previewed is the event that an event_start announces.
	Previewed struct {
		ID string `json:"id"`
	} `json:"event"`
	// PreviewOf is the event to which Delta belongs.
	PreviewOf string `json:"event_id"`
	Delta     struct {
		Content block `json:"content"`
	} `json:"delta"`
}

func (e event) denies() bool { return string(e.Result) == `"deny"` }

// runEnding says how a background run ended.
func (e event) runEnding() string {
	var result struct {
		Type  string
		Error sessionError
	}
	_ = json.Unmarshal(e.Result, &result) // one that gives no result has just ended
	switch result.Type {
	case "error":
		return "failed (" + result.Error.String() + ")"
	case "stopped":
		return "was stopped"
	}
	return "ended"
}

type sessionError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Retry   struct {
		Type string `json:"type"`
	} `json:"retry_status"`
}

type block struct {
	Text string `json:"text"`
}

type blocks []block

func (content blocks) text() string {
	var text strings.Builder
	for _, b := range content {
		text.WriteString(b.Text)
	}
	return text.String()
}

// parseEvent keeps what it can read. Garbage gives an event without a type, which nothing acts on.
func parseEvent(data []byte) (e event) {
	_ = json.Unmarshal(data, &e)
	return e
}

func textContent(text string) []object { return []object{{"type": "text", "text": text}} }

func userMessage(text string) object {
	return object{"type": "user.message", "content": textContent(text)}
}

func userInterrupt() object { return object{"type": "user.interrupt"} }

func toolAllowed(id string) object {
	return object{"type": "user.tool_confirmation", "tool_use_id": id, "result": "allow"}
}

func toolDenied(id, reason string) object {
	return object{"type": "user.tool_confirmation", "tool_use_id": id, "result": "deny", "deny_message": reason}
}

func customToolResult(id, text string, failed bool) object {
	result := object{"type": "user.custom_tool_result", "custom_tool_use_id": id, "is_error": failed}
	if text != "" {
		result["content"] = textContent(text)
	}
	return result
}
