package acp

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	updateHead = `{"method":"session/update","params":{"sessionId":"$SESSION","update":`
	chunkHead  = updateHead + `{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"`
	chunkTail  = `"}}}}`
)

// unanswered keeps a turn open, whatever it is sent.
type unanswered struct{ *session }

func (unanswered) answered(json.RawMessage, *sdk.RequestError) {}

func FuzzAnyOutputGivesSoundEventsAndSpoilsNoLaterLine(f *testing.F) {
	const grokHead = `{"method":"_x.ai/session_notification","params":{"sessionId":"$SESSION","update":`
	f.Add(chunkHead+"hé"+chunkTail+"\n"+chunkHead+"Info: Retrying..."+chunkTail+"\n"+chunkHead+"Error: no"+chunkTail, true)
	f.Add(chunkHead+`\ud83d`+chunkTail+"\r\n"+grokHead+`{"sessionUpdate":"retry_state","type":"retrying"}}}`, false)
	f.Add(updateHead+`{"sessionUpdate":"tool_call","toolCallId":"t","kind":"execute","rawInput":{"command":"a\nb"}}}}`+"\n"+
		updateHead+`{"sessionUpdate":"tool_call_update","toolCallId":"t","status":"failed","content":[{"content":{"text":"no"}}]}}}`, true)
	f.Add(updateHead+`{"sessionUpdate":"usage_update","cost":{"amount":1,"currency":"USD"}}}}`+"\n"+`{"id":1,"result":{}}`+"\n{\"id\":", false)
	f.Fuzz(func(t *testing.T, output string, asCopilot bool) {
		const request = `{"id":7,"method":"last"}` + "\n"
		host := agenttest.NewHost(t)
		var passed strings.Builder
		var d dialect
		d.addCopilot()
		if !asCopilot {
			d = dialect{}
			d.addGrok()
		}
		s := inTurn(t, host, d).session
		require.NoError(t, pump(strings.NewReader(output+"\n"+chunkHead+"The end."+chunkTail+"\n"+request), &passed, unanswered{s}))

		host.Events().AssertSound(t)
		assert.True(t, strings.HasSuffix(host.Events().Text(), "The end."))
		assert.True(t, strings.HasSuffix(passed.String(), request))
		for line := range strings.Lines(passed.String()) {
			assert.True(t, json.Valid([]byte(line)), "the SDK was given %q", line)
		}
	})
}

func FuzzTheHeadOfAMessageTellsWhetherOneSideWaitsForIt(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"result":{}}`, uint(24))
	f.Add(`{"method":"m","params":{"id":1,"error":["result"]}}`, uint(40))
	f.Add(`["id"]`, uint(5))
	f.Fuzz(func(t *testing.T, message string, cut uint) {
		early := hasID([]byte(message[:cut%uint(len(message)+1)]))
		var fields map[string]json.RawMessage
		if json.Unmarshal([]byte(message), &fields) != nil {
			return
		}
		maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool { return name != "id" && name != "result" && name != "error" })
		assert.Equal(t, len(fields) > 0, hasID([]byte(message)))
		assert.False(t, early && len(fields) == 0)
	})
}

func FuzzNothingButAReadIsAllowedWhenTheUserRefuses(f *testing.F) {
	const options = `"options":[{"optionId":"always","kind":"allow_always"},{"optionId":"yes","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}]}`
	f.Add(`{"toolCall":{"toolCallId":"t","kind":"read","rawInput":{"command":"rm x","path":"a"}},` + options)
	f.Add(`{"toolCall":{"kind":"read","locations":[{"path":"a"}]},` + options)
	f.Add(`{"toolCall":{"kind":"edit","content":[{"type":"diff","path":"a","newText":"b"}]},` + options)
	f.Add(`{"toolCall":{"kind":"switch_mode","rawInput":{"plan":"Go."}},` + options)
	f.Add(`{"toolCall":{"title":"relay__ask_user","rawInput":7},` + options)
	f.Fuzz(func(t *testing.T, params string) {
		var request permissionRequest
		if json.Unmarshal([]byte(params), &request) != nil {
			return
		}
		host := agenttest.NewHost(t)
		response := requestPermission(t.Context(), inTurn(t, host, dialect{}).asker(nil), request)

		if kind := request.ToolCall.Kind; len(host.Requests()) == 0 {
			assert.Contains(t, []string{"read", "search"}, kind)
			command, _ := arguments(request.ToolCall.RawInput)["command"].(string)
			assert.Empty(t, command)
			return
		}
		assert.Equal(t, request.choose("reject_once"), response)
		if asked := host.Requests()[0]; asked.Kind == turn.CardPermission {
			assert.NotEmpty(t, asked.Permission.Tool)
		}
	})
}
