package cloud

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"
	"github.com/stretchr/testify/assert"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
)

func FuzzAnyStreamGivesSoundEventsAndItsRepeatAddsNone(f *testing.F) {
	f.Add(`{"type":"event_start","event":{"id":"m"}}
{"type":"event_delta","event_id":"m","delta":{"content":{"text":"hé"}}}
{"id":"m","type":"agent.message","processed_at":"now","content":[{"text":"hi"}]}
{"id":"e","type":"span.model_request_end","processed_at":"now","model_usage":{"input_tokens":1}}
{"id":"i","type":"session.status_idle","processed_at":"now","stop_reason":{"type":"end_turn"}}`)
	f.Add(`{"id":"t","type":"agent.tool_use","name":"bash","input":{"command":"a\nb"},"evaluated_permission":"ask"}
{"id":"c","type":"user.tool_confirmation","tool_use_id":"t"}
{"id":"r","type":"agent.tool_result","tool_use_id":"t","content":7}
{"id":"w","type":"workflow_run.created","workflow_run_id":"w","session_thread_id":"b"}
{"id":"x","type":"session.error","error":{"retry_status":{"type":"retrying"}}}
{"type":"error"}`)
	f.Fuzz(func(t *testing.T, lines string) {
		var events agenttest.Events
		remote := newRemoteTurn("", func(event agent.Event) { events = append(events, event) })
		remote.apply(event{Type: "user.message", ProcessedAt: "now"})
		feed := newFeed(nil, "", "")
		connect := func() (stored int) {
			stream := "data: " + strings.ReplaceAll(lines, "\n", "\n\ndata: ") + "\n\n"
			feed.batches = make(chan []event, len(stream))
			assert.Error(t, feed.read(t.Context(), ssestream.NewDecoder(&http.Response{Body: io.NopCloser(strings.NewReader(stream))})))
			close(feed.batches)
			for batch := range feed.batches {
				if remote.apply(batch...); batch[0].Type != "event_delta" {
					stored++
				}
			}
			return stored
		}
		connect()
		assert.Zero(t, connect())
		events.AssertSound(t)
	})
}
