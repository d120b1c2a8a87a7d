package acp_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The test binary acts as Cursor's CLI when the first of these variables is set.
const (
	fakeModelVariable = "FAKE_MODEL_URL"
	// fakeQuirkVariable is "impostor", "signed-out", "stored-login" or "mute". An impostor is also
	// an agent that the relay does not know.
	fakeQuirkVariable = "FAKE_QUIRK"
	// fakeGateVariable names a gate at which the fake waits before it loads a session.
	fakeGateVariable = "FAKE_GATE"
)

// A fake follows Cursor's documented protocol, on a mock model. As Cursor is reported to, it edits
// unasked unless it plans, calls a refused tool completed, and writes its failures into the reply.
type fake struct {
	connection func() *sdk.Connection
	quirk      string

	mu       sync.Mutex
	signedIn bool
	id, mode string
	model    string
	relay    *sdk.McpServerHttpInline
	cancel   context.CancelFunc
	history  []fakeMessage
}

type fakeMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Model   string
}

func runFake() {
	if os.Args[1] == "--version" {
		fmt.Println("2026.01.01-fake")
		return
	}
	ready := make(chan *sdk.Connection, 1)
	f := &fake{connection: sync.OnceValue(func() *sdk.Connection { return <-ready }), quirk: os.Getenv(fakeQuirkVariable), cancel: func() {}}
	f.signedIn = f.quirk == "" || f.quirk == "impostor"
	ready <- sdk.NewConnection(f.serve, os.Stdout, os.Stdin)
	f.connection().SetLogger(slog.New(slog.DiscardHandler))
	<-f.connection().Done()
}

func (f *fake) serve(ctx context.Context, method string, raw json.RawMessage) (any, *sdk.RequestError) {
	var params struct {
		SessionID, ModeID, ModelID string
		McpServers                 []*sdk.McpServerHttpInline
		Prompt                     []struct{ Text string }
	}
	if err := json.Unmarshal(raw, &params); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	if f.quirk == "mute" {
		<-ctx.Done()
		return nil, sdk.NewRequestCancelled(nil)
	}
	if method == "session/prompt" {
		return f.prompt(ctx, params.Prompt[0].Text)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch method {
	case "initialize":
		login := map[bool]string{false: "cursor_login", true: "other"}[f.quirk == "impostor"]
		capabilities := object{"loadSession": true, "mcpCapabilities": object{"http": true}}
		return object{"protocolVersion": 1, "authMethods": []object{{"id": login}}, "agentCapabilities": capabilities}, nil
	case "authenticate":
		if f.signedIn = f.quirk == "stored-login"; !f.signedIn {
			return nil, sdk.NewInvalidParams("Failed to open a browser")
		}
	case "session/new", "session/load":
		if len(params.McpServers) > 0 {
			f.relay = params.McpServers[0]
		}
		return f.open(params.SessionID)
	case "session/set_mode":
		f.mode = params.ModeID
	case "session/set_model":
		f.model = params.ModelID
	case "session/cancel":
		f.cancel()
	default:
		return nil, sdk.NewMethodNotFound(method)
	}
	return object{}, nil
}

func (f *fake) file() string { return filepath.Join(os.Getenv("HOME"), f.id+".json") }

func (f *fake) open(id string) (any, *sdk.RequestError) {
	if !f.signedIn {
		return nil, sdk.NewAuthRequired(nil)
	}
	f.id, f.mode, f.model = cmp.Or(id, rand.Text()), "agent", "auto"
	if id != "" && os.Getenv(fakeGateVariable) != "" {
		gate(os.Getenv(fakeGateVariable)).wait()
	}
	if stored, err := os.ReadFile(f.file()); id != "" && errors.Join(err, json.Unmarshal(stored, &f.history)) != nil {
		return nil, sdk.NewInvalidParams("Session not found")
	}
	for _, message := range f.history {
		f.say(message.Content)
		f.model = message.Model
	}
	return object{
		"sessionId": f.id,
		"modes":     object{"currentModeId": f.mode, "availableModes": []object{{"id": "agent"}, {"id": "plan"}, {"id": "ask"}}},
		"models":    object{"currentModelId": f.model, "availableModels": []object{{"modelId": "auto"}, {"modelId": "other"}}},
	}, nil
}

func (f *fake) update(update object) {
	_ = f.connection().SendNotification(context.Background(), "session/update", object{"sessionId": f.id, "update": update})
}

func (f *fake) say(text string) {
	f.update(object{"sessionUpdate": "agent_message_chunk", "content": sdk.TextBlock(text)})
}

func (f *fake) record(role, text string) {
	f.history = append(f.history, fakeMessage{role, text, f.model})
	stored, _ := json.Marshal(f.history)
	_ = os.WriteFile(f.file(), stored, 0o600)
}

func (f *fake) prompt(ctx context.Context, text string) (any, *sdk.RequestError) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.mu.Lock()
	f.cancel = cancel
	f.mu.Unlock()
	f.record("user", text)
	for {
		calls, err := f.think(ctx)
		switch {
		case ctx.Err() != nil:
			return object{"stopReason": "cancelled"}, nil
		case errors.Is(err, errTruncated):
			return object{"stopReason": "max_tokens"}, nil
		case err != nil:
			f.say("\n\nError: " + err.Error())
			return object{"stopReason": "end_turn"}, nil
		case len(calls) == 0:
			return object{"stopReason": "end_turn"}, nil
		case calls[0].Function.Name == "answer":
			return json.RawMessage(calls[0].Function.Arguments), nil
		}
		for _, call := range calls {
			f.record("tool", f.use(ctx, call))
		}
	}
}

var errTruncated = errors.New("truncated")

type fakeCall struct {
	ID       string
	Function struct{ Name, Arguments string }
}

// bearer is an HTTP transport that sends its value as the Authorization header.
type bearer string

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", string(b))
	return http.DefaultTransport.RoundTrip(request)
}

func (f *fake) think(ctx context.Context) (calls []fakeCall, err error) {
	body := encode(object{"stream": true, "model": f.model, "messages": f.history, "tools": []object{{"name": "shell"}, {"name": "write"}}})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv(fakeModelVariable)+"/chat/completions", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	key := os.Getenv("CURSOR_API_KEY")
	response, err := bearer("Bearer " + key).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if status := response.StatusCode; status != http.StatusOK {
		kind := cmp.Or(map[int]string{400: "NonRetriableError:", 401: "[unauthenticated]"}[status], "RetriableError: [unavailable]")
		said, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s", kind, said)
	}
	var reply string
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		var chunk struct {
			Choices [1]struct {
				Finish string `json:"finish_reason"`
				Delta  struct {
					Content string
					Thought string     `json:"reasoning_content"`
					Calls   []fakeCall `json:"tool_calls"`
				}
			}
		}
		if json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data: ")), &chunk) == nil {
			delta := chunk.Choices[0].Delta
			reply, calls = reply+delta.Content, append(calls, delta.Calls...)
			f.update(object{"sessionUpdate": "agent_thought_chunk", "content": sdk.TextBlock(delta.Thought)})
			f.say(delta.Content)
			if chunk.Choices[0].Finish == "length" {
				return nil, errTruncated
			}
		}
	}
	f.record("assistant", reply)
	return calls, nil
}

// A printing is output that the fake writes as it is: Head, then Body repeated, then Tail.
type printing struct {
	Head, Body, Tail string
	Times            int
	// Gate, if set, makes the output come in the background, once it is open.
	Gate gate
}

func (f *fake) use(ctx context.Context, call fakeCall) (output string) {
	var in struct {
		Command, Path, Content, Method, ToolName string
		Params, Args                             object
		printing
	}
	arguments := json.RawMessage(call.Function.Arguments)
	if err := json.Unmarshal(arguments, &in); err != nil {
		return err.Error()
	}
	switch call.Function.Name {
	case "print":
		text := strings.ReplaceAll(in.Head+strings.Repeat(in.Body, in.Times)+in.Tail, "$SESSION", f.id)
		if in.Gate == "" {
			fmt.Println(text)
			return "printed"
		}
		go func() {
			in.Gate.wait()
			fmt.Println(text)
		}()
		return "printed"
	case "request":
		response, err := sdk.SendRequest[json.RawMessage](f.connection(), ctx, in.Method, in.Params)
		return fmt.Sprintf("%s %v", response, err)
	}

	kind := map[string]string{"shell": "execute", "write": "edit", "mcp": "other"}[call.Function.Name]
	f.update(object{"sessionUpdate": "tool_call", "toolCallId": call.ID, "title": "Tool", "kind": kind, "status": "pending", "rawInput": arguments})
	defer func() {
		f.update(object{"sessionUpdate": "tool_call_update", "toolCallId": call.ID, "status": "completed", "rawOutput": object{"stdout": output}})
	}()
	f.mu.Lock()
	planning := f.mode == "plan"
	f.mu.Unlock()
	switch {
	case kind == "edit" && planning:
		return "blocked by the mode"
	case kind == "edit":
		return fmt.Sprint(os.WriteFile(in.Path, []byte(in.Content), 0o600))
	case !f.permitted(ctx, call.ID):
		return "rejected"
	case kind == "execute":
		printed, _ := exec.CommandContext(ctx, "bash", "-c", in.Command).CombinedOutput()
		return string(printed)
	}
	return f.callRelay(ctx, in.ToolName, in.Args)
}

var fakeOptions = []object{
	{"optionId": "allow-always", "kind": "allow_always"},
	{"optionId": "allow-once", "kind": "allow_once"},
	{"optionId": "reject-once", "kind": "reject_once"},
}

func (f *fake) permitted(ctx context.Context, callID string) bool {
	response, err := sdk.SendRequest[struct{ Outcome struct{ OptionID string } }](f.connection(), ctx,
		"session/request_permission", object{"sessionId": f.id, "toolCall": object{"toolCallId": callID}, "options": fakeOptions})
	return err == nil && response.Outcome.OptionID == "allow-once"
}

func (f *fake) callRelay(ctx context.Context, name string, arguments object) string {
	transport := &mcp.StreamableClientTransport{Endpoint: f.relay.Url, HTTPClient: &http.Client{Transport: bearer(f.relay.Headers[0].Value)}}
	relay, err := mcp.NewClient(&mcp.Implementation{Name: "fake"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err.Error()
	}
	defer relay.Close()
	result, err := relay.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}
