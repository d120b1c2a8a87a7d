package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"
	"go.uber.org/goleak"

	"github.com/oar-relay/oar/internal/agent/agenttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A harness works through a service's turns as Anthropic's does: it asks the model, and runs tools
// by the policies in the agent's definition. Its sandbox is this machine.
type harness struct {
	*service
	modelURL string
	environ  []string

	answers      chan object
	conversation []object
	turns        sync.WaitGroup
	interrupt    context.CancelFunc
}

// StartHarness serves the API on a model, until the test ends.
func StartHarness(t *testing.T, modelURL string, env map[string]string) (url string) {
	h := &harness{service: newService(), modelURL: modelURL, answers: make(chan object, 10)}
	for name, value := range env {
		h.environ = append(h.environ, name+"="+value)
	}
	var oneAtATime sync.Mutex
	h.react = func(sent object) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		switch sent["type"] {
		case "user.message":
			h.turns.Wait()
			ctx, interrupt := context.WithCancel(t.Context())
			h.interrupt = interrupt
			h.turns.Go(func() { h.turn(ctx, textOf(sent)) })
		case "user.interrupt":
			h.interrupt()
			h.turns.Wait()
		default:
			h.answers <- sent
		}
	}
	server := httptest.NewServer(h)
	t.Cleanup(func() {
		server.Close()
		h.turns.Wait()
	})
	return server.URL
}

func (h *harness) turn(ctx context.Context, prompt string) {
	h.emit(running())
	h.conversation = append(h.conversation, object{"role": "user", "content": prompt})
	for ctx.Err() == nil {
		calls, refused := h.askModel(ctx)
		if refused != "" {
			report := failure("model_request_failed_error", "exhausted")
			report["error"].(object)["message"] = refused
			h.emit(report, idle("retries_exhausted"))
			return
		}
		if len(calls) == 0 {
			break
		}
		for _, use := range calls {
			h.conversation = append(h.conversation, object{"role": "tool", "content": h.runTool(ctx, use)})
		}
	}
	h.emit(idle("end_turn"))
}

// askModel plays one model request, and returns the events of its tool calls or the model's refusal.
func (h *harness) askModel(ctx context.Context) (calls []object, refused string) {
	h.emit(requestStart())
	body, _ := json.Marshal(object{"stream": true, "messages": h.conversation, "tools": h.created("agents")[0]["tools"]})
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, h.modelURL+"/v1/chat/completions", bytes.NewReader(body))
	request.Header.Set("X-Api-Key", agenttest.Key)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, ""
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, readRefusal(response).message
	}

	id, text := h.preview(), ""
	for frames := ssestream.NewDecoder(response); frames.Next(); {
		var chunk chatChunk
		if json.Unmarshal(frames.Event().Data, &chunk) != nil {
			continue
		}
		delta := chunk.Choices[0].Delta
		h.delta(id, delta.Content)
		text += delta.Content
		for _, c := range delta.Calls {
			calls = append(calls, h.toolEvent(c.Function.Name, json.RawMessage(c.Function.Arguments)))
		}
		if chunk.Usage != nil {
			h.conversation = append(h.conversation, object{"role": "assistant", "content": text})
			h.emit(message(id, text))
			h.emit(calls...)
			h.emit(requestEnd(chunk.Usage.Input, chunk.Usage.Output))
		}
	}
	return calls, ""
}

type chatChunk struct {
	Choices []struct {
		Delta struct {
			Content string
			Calls   []struct {
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
	}
	Usage *struct {
		Input  int64 `json:"prompt_tokens"`
		Output int64 `json:"completion_tokens"`
	}
}

type toolDefinition struct {
	Name    string
	Policy  struct{ Type string } `json:"permission_policy"`
	Default *toolDefinition       `json:"default_config"`
	Configs []toolDefinition
}

func (h *harness) toolEvent(name string, input json.RawMessage) object {
	var tools []toolDefinition
	data, _ := json.Marshal(h.created("agents")[0]["tools"])
	_ = json.Unmarshal(data, &tools)
	policy := ""
	for _, tool := range tools {
		if tool.Name == name {
			return customToolUse(name, input)
		}
		if tool.Default != nil {
			policy = tool.Default.Policy.Type
		}
		for _, config := range tool.Configs {
			if config.Name == name {
				policy = config.Policy.Type
			}
		}
	}
	if policy == "always_ask" {
		return toolUse(name, input, "ask")
	}
	return toolUse(name, input, "allow")
}

func (h *harness) runTool(ctx context.Context, use object) string {
	id, input := use["id"].(string), parseInput(use["input"].(json.RawMessage))
	if use["evaluated_permission"] != "allow" {
		h.emit(idle("requires_action"))
		var answer object
		select {
		case answer = <-h.answers:
		case <-ctx.Done():
			return "interrupted"
		}
		h.emit(running())
		if answer["custom_tool_use_id"] == id {
			return textOf(answer)
		}
		if answer["tool_use_id"] != id || answer["result"] != "allow" {
			h.emit(toolResult(id, "denied", true))
			return "denied"
		}
	}
	var (
		output []byte
		err    error
	)
	if use["name"] == "write" {
		err = os.WriteFile(input.Path, []byte(input.Content), 0o600)
	} else {
		shell := exec.CommandContext(ctx, "bash", "-c", input.Command)
		shell.Env = h.environ
		output, err = shell.CombinedOutput()
	}
	h.emit(toolResult(id, string(output), err != nil))
	return string(output)
}
