package server_test

import (
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestCardsHoldNoMoreAgentsThanTheLimitAndTheRestWaitInOrder(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_CONCURRENCY"], w.Env["OAR_MAX_AGENTS"] = "2", "3"
		agents := usePuppets(t, w, "claude-cloud")
		relay := w.Serve()
		type waiter struct {
			*rt.Conversation
			message turn.Message
			agent   *puppet
			prompt  call
		}
		all := make([]waiter, 8)
		for i := range all {
			all[i].Conversation = relay.Create(rt.JSON{"provider": "claude-cloud"})
			all[i].message = all[i].Send("work")
			time.Sleep(time.Millisecond)
		}
		opensCard := func(next *waiter) {
			next.agent = agents.next()
			next.prompt = next.agent.expect("prompt")
			require.Equal(t, next.message.ID, next.prompt.MessageID)
			next.agent.ask(question)
		}
		for i := range 3 {
			opensCard(&all[i])
		}
		for i := 3; i < len(all); i++ {
			time.Sleep(time.Hour)
			require.Empty(t, agents.launched)
			waiting := all[i].Reread(all[i].message)
			assert.Equal(t, []any{turn.Queued, "agent", 0}, []any{waiting.State, waiting.WaitsFor, waiting.Attempts})

			oldest := all[i-3]
			oldest.Answer(oldest.Reread(oldest.message), rt.JSON{"text": "This."})
			oldest.agent.answer(oldest.prompt, "Done.")
			opensCard(&all[i])
			assert.True(t, oldest.agent.isClosed(), "an idle agent makes room")
		}
	})
}

func TestAnAgentWithABackgroundTaskTakesMessagesOnAWorkerAtItsLimit(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_MAX_AGENTS"] = "1"
		relay := w.Serve()
		serving, other := relay.Create(nil), relay.Create(nil)
		serving.Reach(serving.Send("/background 1h"), turn.Done)
		waiting := other.Send("hello")
		serving.Reach(serving.Send("still here"), turn.Done)
		time.Sleep(time.Minute)
		assert.Equal(t, "agent", other.Reread(waiting).WaitsFor)

		serving.Do(http.MethodPost, serving.Path+"/tasks/"+serving.Get().Tasks[0].ID+"/stop", nil)
		other.Reach(waiting, turn.Done)
	})
}

func TestWaitsForOtherConversationsNeverTakeTheLastPlace(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_CONCURRENCY"], w.Env["OAR_MAX_AGENTS"] = "2", "2"
		agents := usePuppets(t, w, "copilot")
		relay := w.Serve()
		first, second := newCaller(t, relay, agents, turn.ModeAutopilot), newCaller(t, relay, agents, turn.ModeAutopilot)
		target := relay.Create(nil)
		target.Send("hello")
		wait := rt.JSON{"action": "wait", "conversation_id": target.ID}
		waited := first.begin("relay_tool", wait)

		refused := second.relay(wait)
		assert.True(t, refused.failed)
		assert.Contains(t, refused.text, "OAR_MAX_AGENTS")
		second.agent.answer(second.prompt, "I will look later.")
		assert.Contains(t, receive(t, waited).text, "echo: hello")
	})
}

func TestAMessageDoesNotWaitForAFullWorkerWhileItsPoolMateIsIdle(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_CONCURRENCY"] = "1"
		relay := w.Serve()
		warm, hog := relay.Create(nil), relay.Create(nil)
		warm.Reach(warm.Send("hello"), turn.Done)
		hog.Reach(hog.Send("/sleep 20m"), turn.Running)
		w.Worker()

		message := warm.Reach(warm.Send("again"), turn.Done)
		assert.LessOrEqual(t, message.StartedAt.Sub(message.CreatedAt), 2*turn.Patience)
		assert.Equal(t, 1, message.Attempt)
	})
}

func TestOnlyThePoolMateThatHasAProviderRunsItsTurns(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		w.Worker()
		w.Drivers["claude-cloud"] = w.Drivers["demo"]
		w.Worker()
		for range 20 {
			c := relay.Create(rt.JSON{"provider": "claude-cloud"})
			assert.Equal(t, 1, c.Reach(c.Send("hello"), turn.Done).Attempt)
		}
		assert.True(t, report(relay, "claude-cloud").Ready)
	})
}

func report(relay *rt.Node, provider string) agent.Status {
	type row struct {
		ID string
		agent.Status
	}
	rows := rt.Call[struct{ Items []row }](relay.Client, http.MethodGet, "/v1/providers", nil).Items
	return rows[slices.IndexFunc(rows, func(r row) bool { return r.ID == provider })].Status
}

func TestADeletedConversationIsCleanedUpThoughItsTaskIsLost(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		api, worker := w.API(), w.Worker()
		c := api.Create(nil)
		c.Reach(c.Send("hello"), turn.Done)
		folder := c.Get().Workspace
		worker.Stop(0)
		c.Do(http.MethodDelete, c.Path, nil)
		require.NoError(t, w.Redis.Del(t.Context(), w.Redis.Keys(t.Context(), "asynq:{pool:*").Val()...).Err())
		require.DirExists(t, folder)

		w.Worker()
		rt.Eventually(t, "the folder is gone", func() bool { _, err := os.Stat(folder); return err != nil })
		owed, err := api.Store.CleanUps().All(t.Context())
		require.NoError(t, err)
		assert.Empty(t, owed)
	})
}
