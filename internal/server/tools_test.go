package server_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

// A caller is a running turn whose agent uses the relay's tools.
type caller struct {
	*rt.Conversation
	t       *testing.T
	message turn.Message
	agent   *puppet
	prompt  call
	tools   *mcp.ClientSession
}

type bearer struct {
	http.RoundTripper
	token string
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.RoundTripper.RoundTrip(r)
}

func connect(t *testing.T, relay *rt.Node, tools agent.Tools) (*mcp.ClientSession, error) {
	t.Helper()
	client := &http.Client{Transport: bearer{relay.Tools.Client().Transport, tools.Token}}
	return mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: tools.URL, HTTPClient: client}, nil)
}

func newCaller(t *testing.T, relay *rt.Node, agents *puppets, mode turn.Mode) *caller {
	t.Helper()
	c := &caller{Conversation: relay.Create(rt.JSON{"provider": "copilot", "mode": mode}), t: t}
	c.message, c.agent = c.Send("work"), agents.next()
	c.prompt = c.agent.expect("prompt")
	var err error
	c.tools, err = connect(t, relay, c.agent.spec.Tools)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.tools.Close() }) // its agent may be gone
	return c
}

type result struct {
	text   string
	failed bool
}

func (c *caller) begin(tool string, arguments rt.JSON) <-chan result {
	done := make(chan result, 1)
	go func() {
		answer, err := c.tools.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		if err != nil {
			done <- result{err.Error(), true}
			return
		}
		done <- result{answer.Content[0].(*mcp.TextContent).Text, answer.IsError}
	}()
	synctest.Wait()
	return done
}

func (c *caller) relay(arguments rt.JSON) result { return <-c.begin("relay_tool", arguments) }

func withTools(t *testing.T, test func(t *testing.T, relay *rt.Node, start func(turn.Mode) *caller)) {
	t.Helper()
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_CONCURRENCY"], w.Env["OAR_MAX_TURN_DURATION"] = "3", "8m"
		agents := usePuppets(t, w, "copilot")
		relay := w.Serve()
		test(t, relay, func(mode turn.Mode) *caller { return newCaller(t, relay, agents, mode) })
	})
}

func TestAskUserOpensACardInTheCallersConversation(t *testing.T) {
	withTools(t, func(t *testing.T, _ *rt.Node, start func(turn.Mode) *caller) {
		other, c := start(turn.ModeAgent), start(turn.ModeAutopilot)
		asked := c.begin("ask_user", rt.JSON{"question": "Colour?", "choices": []string{"Red", "Blue"}})
		assert.False(t, other.Get().Waiting)
		c.Answer(c.Reread(c.message), rt.JSON{"text": " blue\r\n"})
		assert.Equal(t, result{text: "Blue"}, <-asked)
	})
}

func TestOnlyALiveAgentsOwnCredentialOpensTheTools(t *testing.T) {
	withTools(t, func(t *testing.T, relay *rt.Node, start func(turn.Mode) *caller) {
		c := start(turn.ModeAutopilot)
		tools := c.agent.spec.Tools
		for _, token := range []string{"", rt.Token} {
			_, err := connect(t, relay, agent.Tools{URL: tools.URL, Token: token})
			require.Error(t, err)
		}
		assert.Equal(t, http.StatusUnauthorized, relay.Do(http.MethodGet, "/v1/queue", nil, "Authorization", "Bearer "+tools.Token).Status)

		asked := c.begin("ask_user", rt.JSON{"question": "Still there?"})
		c.Do(http.MethodPost, c.Path+"/kill", nil)
		<-asked
		require.True(t, c.agent.isClosed())
		_, err := connect(t, relay, tools)
		require.Error(t, err)
	})
}

func TestOutsideAutopilotEachRelayToolCallNeedsACard(t *testing.T) {
	withTools(t, func(t *testing.T, _ *rt.Node, start func(turn.Mode) *caller) {
		for _, mode := range []turn.Mode{turn.ModePlan, turn.ModeAsk, turn.ModeAgent} {
			c := start(mode)
			for _, allow := range []bool{true, false} {
				listed := c.begin("relay_tool", rt.JSON{"action": "list"})
				waiting := c.Reread(c.message)
				assert.JSONEq(t, `{"action":"list"}`, waiting.Card.Permission.Input)
				c.Answer(waiting, rt.JSON{"allow": allow})
				got := <-listed
				assert.Equal(t, !allow, got.failed)
				assert.Equal(t, allow, strings.Contains(got.text, c.ID))
			}
		}
	})
}

func TestRelayToolNeverPromptsAConversationThatMayDoMore(t *testing.T) {
	withTools(t, func(t *testing.T, relay *rt.Node, start func(turn.Mode) *caller) {
		c, target := start(turn.ModeAgent), relay.Create(rt.JSON{"mode": "autopilot"})
		prompted := c.begin("relay_tool", rt.JSON{"action": "prompt", "conversation_id": target.ID, "text": "hi"})
		c.Answer(c.Reread(c.message), rt.JSON{"allow": true})
		assert.Contains(t, (<-prompted).text, "allows more")
		assert.Empty(t, target.Transcript())
	})
}

func TestAWaitHoldsNoSlotAndCountsTowardNoWatch(t *testing.T) {
	withTools(t, func(t *testing.T, relay *rt.Node, start func(turn.Mode) *caller) {
		target := relay.Create(nil)
		target.Update(rt.JSON{"paused": true})
		c := start(turn.ModeAutopilot)
		var sent struct{ ID string }
		require.NoError(t, json.Unmarshal([]byte(c.relay(rt.JSON{"action": "prompt", "conversation_id": target.ID, "text": "hi"}).text), &sent))

		began := time.Now()
		timedOut := c.begin("relay_tool", rt.JSON{"action": "wait", "conversation_id": target.ID})
		for range 3 {
			relay.Create(nil).Send("/sleep 1m")
		}
		synctest.Wait()
		assert.Equal(t, 4, relay.Counts().Processing)
		assert.Contains(t, (<-timedOut).text, "timed out")
		assert.Equal(t, 10*time.Minute, time.Since(began))

		answered := c.begin("relay_tool", rt.JSON{"action": "wait", "conversation_id": target.ID, "message_id": sent.ID})
		target.Update(rt.JSON{"paused": false})
		assert.Contains(t, (<-answered).text, "echo: hi")
		assert.Contains(t, c.relay(rt.JSON{"action": "read", "conversation_id": target.ID}).text, "echo: hi")
		assert.Contains(t, c.relay(rt.JSON{"action": "wait", "conversation_id": target.ID, "timeout_minutes": 61}).text, "up to 60")
		time.Sleep(time.Minute)
		c.agent.answer(c.prompt, "done")
		assert.Equal(t, 1, c.Reach(c.message, turn.Done).Attempts)
	})
}

func TestAWaitThatWouldCloseACycleIsRefused(t *testing.T) {
	withTools(t, func(t *testing.T, _ *rt.Node, start func(turn.Mode) *caller) {
		a, b, c := start(turn.ModeAutopilot), start(turn.ModeAutopilot), start(turn.ModeAutopilot)
		wait := func(on *caller) rt.JSON { return rt.JSON{"action": "wait", "conversation_id": on.ID} }
		first, second := a.begin("relay_tool", wait(b)), b.begin("relay_tool", wait(c))
		assert.Contains(t, c.relay(wait(a)).text, "would never end")
		assert.Contains(t, c.relay(wait(c)).text, "would never end")

		c.agent.answer(c.prompt, "from c")
		assert.Contains(t, (<-second).text, "from c")
		b.agent.answer(b.prompt, "from b")
		assert.Contains(t, (<-first).text, "from b")
	})
}
