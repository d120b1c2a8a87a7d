package server_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestANewConversationsAgentIsUpBeforeItsFirstMessage(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		agents := usePuppets(t, w, "claude")
		api := w.API()
		w.Worker()
		w.Worker()
		c := api.Create(rt.JSON{"provider": "claude"})
		a := agents.next()
		time.Sleep(time.Minute)
		assert.False(t, c.Get().Busy)
		assert.Equal(t, turn.Counts{}, api.Counts())

		message := c.Send("hi")
		prompt := a.expect("prompt")
		assert.Empty(t, prompt.Preamble)
		a.answer(prompt, "hello")
		assert.Equal(t, 1, c.Reach(message, turn.Done).Attempts)
		assert.Empty(t, agents.launched)
	})
}

func TestOnlyAFewAgentsWaitForAFirstMessageAndNotForLong(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		agents := usePuppets(t, w, "claude")
		relay := w.Serve()
		for range 20 {
			relay.Create(rt.JSON{"provider": "claude"})
		}
		time.Sleep(10*time.Minute - time.Second)
		require.Len(t, agents.launched, 4)
		a := agents.next()
		assert.False(t, a.isClosed())
		time.Sleep(2 * time.Second)
		assert.True(t, a.isClosed())

		relay.Create(rt.JSON{"provider": "claude"})
		synctest.Wait()
		assert.Len(t, agents.launched, 4, "three of the old ones, and a new one")
	})
}

func TestAnAgentThatWaitsForAFirstMessageDisplacesNoUsedOne(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_CONCURRENCY"] = "2"
		agents := usePuppets(t, w, "claude")
		relay := w.Serve()
		c := relay.Create(rt.JSON{"provider": "claude"})
		message, used := c.Send("hi"), agents.next()
		used.answer(used.expect("prompt"), "hello")
		c.Reach(message, turn.Done)

		for range 20 {
			relay.Create(rt.JSON{"provider": "claude"})
			time.Sleep(time.Second)
		}
		require.Len(t, agents.launched, 1)
		unused := agents.next()
		other := relay.Create(nil)
		other.Reach(other.Send("hi"), turn.Done)
		synctest.Wait()
		assert.True(t, unused.isClosed())
		assert.False(t, used.isClosed())
	})
}

func TestAFirstMessageDoesNotWaitForAFullWorkerWhileAnotherIsFree(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_CONCURRENCY"] = "4"
		agents := usePuppets(t, w, "claude")
		api := w.API()
		w.Worker()
		fresh := api.Create(rt.JSON{"provider": "claude"})
		agents.next()
		for range 4 {
			c := api.Create(nil)
			c.Reach(c.Send("/sleep 20m"), turn.Running)
		}
		w.Worker()

		sent := time.Now()
		fresh.Reach(fresh.Send("hi"), turn.Running)
		assert.Less(t, time.Since(sent), time.Second)
	})
}

func TestAnEarlyLaunchThatFailsCostsTheFirstMessageNothing(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		agents := usePuppets(t, w, "claude")
		failures := make(chan error, 1)
		failures <- errors.New("not yet")
		close(failures)
		agents.launch = func(context.Context, agent.Host) (bool, error) { return false, <-failures }
		c := w.Serve().Create(rt.JSON{"provider": "claude"})
		synctest.Wait()
		require.Empty(t, failures)

		message, a := c.Send("hi"), agents.next()
		a.answer(a.expect("prompt"), "hello")
		assert.Empty(t, c.Reach(message, turn.Done).Earlier)
	})
}

func TestARemoteAgentIsNotStartedBeforeAMessage(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		agents := usePuppets(t, w, "claude-cloud")
		w.Serve().Create(rt.JSON{"provider": "claude-cloud"})
		time.Sleep(time.Minute)
		assert.Empty(t, agents.launched)
	})
}
