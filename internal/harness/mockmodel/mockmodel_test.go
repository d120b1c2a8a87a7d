package mockmodel_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
)

const (
	messages = "/anthropic/v1/messages?beta=true"
	chat     = "/v1/chat/completions"
	streamed = `{"stream":true}`
)

func post(ctx context.Context, t *testing.T, url, body string) (int, io.Reader) {
	t.Helper()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer key")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return response.StatusCode, response.Body
}

func always(reply mockmodel.Reply) mockmodel.Script {
	return func(mockmodel.Request) mockmodel.Reply { return reply }
}

func TestBothDialectsReadAlike(t *testing.T) {
	for path, body := range map[string]string{
		messages: `{"tools":[{"name":"sh"}],"messages":[
			{"role":"user","content":[{"type":"tool_result","content":"old"},{"type":"text","text":"row"},
				{"type":"text","text":"<system-reminder>\nnote\n</system-reminder>"}]},
			{"role":"assistant","content":[{"type":"tool_use"}]},
			{"role":"user","content":[{"type":"tool_result","content":[{"type":"text","text":"new"}]}]},
			{"role":"system","content":"steer"}]}`,
		chat: `{"tools":[{"function":{"name":"sh"}}],"messages":[
			{"role":"tool","content":"old"},{"role":"user","content":"row"},{"role":"assistant","content":null},
			{"role":"tool","content":"new"},{"role":"system","content":"steer"}]}`,
	} {
		model := mockmodel.Start(t, always(mockmodel.Say("ok")))
		post(t.Context(), t, model.URL+path, body)
		request := model.Requests()[0]

		assert.Equal(t, "row", request.Prompt)
		assert.Equal(t, []mockmodel.Entry{{Role: mockmodel.Tool, Text: "new"}}, request.Results)
		assert.True(t, request.Offers("sh"))
		assert.Equal(t, "key", request.Key)
		phrase, results := request.Latest("row", "steer")
		assert.Equal(t, "steer", phrase)
		assert.Empty(t, results)
	}
}

func TestRefusalHasItsStatusAndAnErrorBody(t *testing.T) {
	model := mockmodel.Start(t, always(mockmodel.Fail(http.StatusUnauthorized, "no")))
	status, body := post(t.Context(), t, model.URL+messages, streamed)
	text, err := io.ReadAll(body)

	require.NoError(t, err)
	assert.Equal(t, http.StatusUnauthorized, status)
	assert.JSONEq(t, `{"type":"error","error":{"type":"authentication_error","message":"no"}}`, string(text))
}

func TestCutStreamBreaksAfterItsText(t *testing.T) {
	model := mockmodel.Start(t, always(mockmodel.Reply{Text: []string{"half"}, Cut: true, Rest: []string{"rest"}}))
	_, body := post(t.Context(), t, model.URL+chat, streamed)
	text, err := io.ReadAll(body)

	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Contains(t, string(text), "half")
	assert.NotContains(t, string(text), "rest")
}

func TestHeldStreamEndsWithItsRequest(t *testing.T) {
	model := mockmodel.Start(t, always(mockmodel.Reply{Hold: mockmodel.Forever}))
	ctx, cancel := context.WithCancel(t.Context())
	post(ctx, t, model.URL+messages, streamed)
	request := model.Await(func(r mockmodel.Request) bool { return r.Streamed })
	select {
	case <-request.Done:
		t.Fatal("the stream was not held")
	default:
	}

	cancel()
	<-request.Done
}
