package copilot

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

const fuzzLimit = 1 << 10

func framesOf(t *testing.T, output io.Reader) (frames []string) {
	for reader := bufio.NewReaderSize(output, 64); ; {
		frame, err := readFrame(reader, fuzzLimit)
		if err != nil {
			return frames
		}
		require.True(t, json.Valid(frame) && len(frame) <= fuzzLimit, "%q", frame)
		frames = append(frames, string(frame))
	}
}

func FuzzFramesAreJSONHoweverTheyArrive(f *testing.F) {
	f.Add("warning\nContent-Length: 2\r\nContent-Type: json\r\n\r\n{}Content-Length: 3\r\n\r\n{{{Content-Length: 1\n\n7")
	f.Add("Content-Length: -1\r\n\r\nContent-Length: 99999999999\r\n\r\n{}")
	f.Fuzz(func(t *testing.T, output string) {
		assert.Equal(t, framesOf(t, strings.NewReader(output)), framesOf(t, iotest.OneByteReader(strings.NewReader(output))))
	})
}

func FuzzStrayOutputCostsNoFrame(f *testing.F) {
	f.Add("warning\x00\xff\n\nno line end", "Content-Length: 5\r\n\r\n")
	for length := 40; length <= 64; length++ { // the header then straddles the reader's buffer
		f.Add(strings.Repeat("x", length), "text")
	}
	f.Fuzz(func(t *testing.T, stray, text string) {
		body, err := json.Marshal(text)
		require.NoError(t, err)
		if strings.Contains(stray, lengthHeader) || len(body) > fuzzLimit {
			return
		}
		var output bytes.Buffer
		for range 2 {
			output.WriteString(stray)
			require.NoError(t, writeFrame(&output, body))
		}
		assert.Equal(t, []string{string(body), string(body)}, framesOf(t, &output))
	})
}

func FuzzAnyEventsGiveSoundEvents(f *testing.F) {
	f.Add(`{"type":"assistant.message_delta","data":{"deltaContent":"hé"}}
{"type":"model.call_start","data":{}}
{"type":"assistant.message","data":{"content":"hi","toolRequests":[{"toolCallId":"t","name":"bash"}]}}
{"type":"tool.execution_start","data":{"toolCallId":"t","toolName":"bash","arguments":{"command":"a\nb"}}}
{"type":"tool.execution_complete","agentId":"sub","data":{"toolCallId":"t"}}
{"type":"assistant.usage","data":{"inputTokens":1,"cacheReadTokens":5}}
{"type":"session.error","data":{"errorType":"quota","statusCode":402}}
{"type":"system.notification","data":{"kind":{"type":"shell_completed","shellId":"s","exitCode":1}}}`)
	f.Add(`{"type":"permission.requested","data":{"permissionRequest":{"kind":"read","path":"a","requestSandboxBypass":true}}}
{"type":"permission.requested","data":{"permissionRequest":{"kind":"write","fileName":"a","fileEdits":[{"after":{"path":"/b"}}]}}}
{"type":"permission.requested","data":{"permissionRequest":{"kind":"mcp","args":null,"requestSandboxBypass":true}}}
{"type":"permission.requested","data":{"permissionRequest":{"kind":"novel"}}}
{"type":"permission.requested","data":{}}`)
	f.Fuzz(func(t *testing.T, lines string) {
		s := newSession(account{}, "/nonexistent/workspace", "/nonexistent/session", agenttest.NewHost(t))
		defer s.Close()
		s.running = &turnState{id: "P"}
		for line := range strings.Lines(lines) {
			var event sdk.SessionEvent
			if json.Unmarshal([]byte(line), &event) != nil {
				continue
			}
			// The first cases would call the CLI, so they get only the part of their handling that reads them.
			switch data := event.Data.(type) {
			case *sdk.PermissionRequestedData:
				permission, _ := describe(s.workspace, data.PermissionRequest)
				if _, reads := data.PermissionRequest.(*sdk.PermissionRequestRead); !reads || strings.Contains(permission.Input, "requestSandboxBypass") {
					assert.NotEqual(t, turn.EffectRead, permission.Effect)
				}
			case *sdk.AssistantIdleData, *sdk.ModelCallFailureData:
			case *sdk.ToolExecutionCompleteData:
				s.endCall(data)
			default:
				s.translate(event)
			}
		}
		agenttest.Events(s.outbox).AssertSound(t)
	})
}
