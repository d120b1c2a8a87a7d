package server_test

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/functions"
	"github.com/oar-relay/oar/internal/agent"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestTurnsRunOneAtATimeInOrderAcrossProcesses(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		apis := []*rt.Node{w.API(), w.API()}
		w.Worker()
		w.Worker()
		c := apis[0].Create(nil)
		stream := apis[1].Conversation(c.ID).Events("")
		var sent []turn.Message
		for i := range 6 {
			sent = append(sent, apis[i%2].Conversation(c.ID).Queue("/stream 3 1s"))
		}
		events := stream.Through(sent[5])

		transcript := c.Transcript()
		for i, message := range transcript {
			assert.Equal(t, turn.Done, message.State)
			assert.Equal(t, message.Reply, rt.Streamed(events, message))
			if i > 0 {
				assert.Equal(t, transcript[i-1].FinishedAt, message.StartedAt, "no overlap, and no pause either")
			}
		}
		assert.Equal(t, turn.Counts{}, apis[1].Counts())
	})
}

func TestAFullWorkerMakesMessagesWaitAndSaySo(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		for range 8 {
			relay.Create(nil).Send("/sleep 1m")
		}
		synctest.Wait()
		c := relay.Create(nil)
		ninth := c.Send("hi")
		time.Sleep(59 * time.Second)
		assert.Equal(t, "slot", c.Reread(ninth).WaitsFor)
		assert.Equal(t, turn.Counts{Pending: 1, Processing: 8}, relay.Counts())
		ninth = c.Reach(ninth, turn.Done)
		assert.Equal(t, time.Minute, ninth.FinishedAt.Sub(ninth.CreatedAt))
	})
}

func TestATurnThatWaitsOnACardHoldsNoSlot(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_CONCURRENCY"] = "1"
		relay := w.Serve()
		asking, other := relay.Create(nil), relay.Create(nil)
		waiting := asking.Reach(asking.Send("/ask"), turn.Waiting)
		other.Reach(other.Send("/sleep 1h"), turn.Running)
		asking.Answer(waiting, rt.JSON{"text": "blue"})
		assert.Contains(t, asking.Reach(waiting, turn.Done).Reply, "blue")
	})
}

func TestALongQueueStarvesNoOtherConversation(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_CONCURRENCY"] = "1"
		relay := w.Serve()
		long, short := relay.Create(nil), relay.Create(nil)
		for range 60 {
			long.Queue("/sleep 1s")
		}
		short.Reach(short.Send("hi"), turn.Done)
		assert.Greater(t, long.Get().Queued, 30)
	})
}

func TestNoAsynqDefaultCutsALongTurnShort(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, prompt := puppetTurn(t, w, "claude")
		time.Sleep(35*time.Minute + time.Second) // between two of the janitor's passes
		assert.Len(t, w.Redis.Keys(t.Context(), "asynq:*:active").Val(), 1, "the monitor still shows the turn")
		a.answer(prompt, "slow but sound")
		assert.Equal(t, 1, c.Reach(message, turn.Done).Attempts)
	})
}

func TestEmptyingTheQueueLetsTheRunningTurnEndAndTheNextWait(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		c, paused := relay.Create(nil), relay.Create(nil)
		running := c.Reach(c.Send("/sleep 10s"), turn.Running)
		queued := c.Queue("dropped")
		paused.Update(rt.JSON{"paused": true})
		paused.Send("dropped too")
		assert.Equal(t, turn.Counts{Pending: 1, Processing: 1, Parked: 1}, relay.Counts())

		empty := func() functions.Emptied {
			return rt.Call[functions.Emptied](relay.Client, http.MethodDelete, "/v1/queue", nil)
		}
		assert.Equal(t, functions.Emptied{Dropped: 3, Notice: "Queue emptied: dropped 3 rows."}, empty())
		assert.Equal(t, functions.Emptied{Notice: "Queue is already empty."}, empty())
		next := c.Reach(c.Send("next"), turn.Done)
		running = c.Reread(running)
		assert.True(t, running.Dropped && running.State == turn.Done)
		assert.Equal(t, running.FinishedAt, next.StartedAt)
		assert.Equal(t, turn.Cancelled, c.Reread(queued).State)
	})
}

func TestAnEditThatRacesThePickupRunsOrIsRefused(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c := w.Serve().Create(nil)
		for i := range 40 {
			c.Update(rt.JSON{"paused": true})
			message := c.Send("old")
			status := make(chan int)
			go func() {
				status <- c.Do(http.MethodPatch, c.Path+"/messages/"+message.ID, rt.JSON{"text": "new " + strconv.Itoa(i)}).Status
			}()
			c.Update(rt.JSON{"paused": false})
			want := map[int]string{http.StatusOK: "echo: new " + strconv.Itoa(i), http.StatusConflict: "echo: old"}[<-status]
			require.Equal(t, want, c.Reach(message, turn.Done).Reply)
		}
	})
}

func TestStopKeepsThePartialReplyAndTheQueueGoesOn(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, prompt := puppetTurn(t, w, "claude")
		next := c.Queue("next")
		a.do(agent.Text{Text: "partial"})
		go func() {
			assert.Equal(t, prompt.ID, a.expect("interrupt").argument)
			a.Emit(agent.Ended{TurnID: prompt.ID})
		}()
		stopped := c.Act("stop", message)
		assert.Equal(t, turn.Stopped, stopped.State)
		assert.Equal(t, "partial", stopped.Reply)

		prompt = a.expect("prompt")
		c.Act("stop", message) // late, and so of no concern to the next turn
		a.expectNothing()
		a.answer(prompt, "done")
		c.Reach(next, turn.Done)
	})
}

func TestAnAgentThatIgnoresStopIsKilledAfterFiveSeconds(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, _ := puppetTurn(t, w, "claude")
		synctest.Wait()
		close(a.frozen)
		start := time.Now()
		assert.Equal(t, turn.Stopped, c.Act("stop", message).State)
		assert.Equal(t, 5*time.Second, time.Since(start))
		assert.True(t, a.isClosed())
	})
}

func TestStopEndsALaunchThatHangs(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		usePuppets(t, w, "claude").launch = func(ctx context.Context, _ agent.Host) (bool, error) {
			<-ctx.Done()
			return false, ctx.Err()
		}
		c := w.Serve().Create(rt.JSON{"provider": "claude"})
		message := c.Reach(c.Send("hi"), turn.Running)
		start := time.Now()
		assert.Equal(t, turn.Stopped, c.Act("stop", message).State)
		assert.Zero(t, time.Since(start))
	})
}

func TestKillInterruptsAnAgentThatIsSayingSomethingLong(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a, _ := puppetTurn(t, w, "claude-cloud")
		a.lastWords = agent.Text{Text: strings.Repeat("x", 1<<20)}
		require.Equal(t, http.StatusOK, c.Do(http.MethodPost, c.Path+"/kill", nil).Status)
		a.expect("interrupt")
	})
}

func TestKillInterruptsAndEndsTheAgentAndTheNextMessageGetsANewOne(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, _ := puppetTurn(t, w, "claude-cloud")
		require.NoError(t, a.Remember(t.Context(), "session-1"))
		next := c.Queue("next")
		require.Equal(t, http.StatusOK, c.Do(http.MethodPost, c.Path+"/kill", nil).Status)

		assert.Equal(t, turn.CodeKilled, c.Reread(message).Failure.Code)
		a.expect("interrupt")
		successor := w.Drivers["claude-cloud"].(*puppets).next()
		assert.True(t, a.isClosed())
		assert.Equal(t, "session-1", successor.spec.Handle)
		successor.answer(successor.expect("prompt"), "fresh")
		c.Reach(next, turn.Done)
	})
}

func TestDeletingAConversationEndsItsAgentItsStreamAndItsEmptyFolder(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, _, a, _ := puppetTurn(t, w, "claude")
		stream := c.Events("")
		require.Equal(t, http.StatusNoContent, c.Do(http.MethodDelete, c.Path, nil).Status)

		events := stream.Rest()
		assert.Equal(t, turn.EventDeleted, events[len(events)-1].Type)
		assert.True(t, a.isClosed())
		assert.NoDirExists(t, a.spec.Workspace)
		assert.NoDirExists(t, a.spec.Scratch)
		assert.Equal(t, turn.Counts{}, c.Counts())
	})
}

func TestIdleAgentsAreBoundedAndExpire(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_CONCURRENCY"] = "2"
		agents := usePuppets(t, w, "claude")
		relay := w.Serve()
		var warm []*puppet
		for range 3 {
			relay.Create(rt.JSON{"provider": "claude"}).Send("hi")
			a := agents.next()
			a.answer(a.expect("prompt"), "hello")
			warm = append(warm, a)
		}
		assert.Equal(t, []bool{true, false, false}, []bool{warm[0].isClosed(), warm[1].isClosed(), warm[2].isClosed()})
		time.Sleep(30 * time.Minute)
		assert.True(t, warm[1].isClosed() && warm[2].isClosed())
		assert.Zero(t, w.Redis.ZCard(t.Context(), "oar:active").Val())
	})
}

func TestAFloodIsClippedAndTheTurnStillEnds(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c, message, a, prompt := puppetTurn(t, w, "claude")
		a.do(agent.ToolStarted{ID: "t", Name: "cat"}, agent.ToolEnded{ID: "t", Output: strings.Repeat("o", 1<<20)})
		a.do(agent.Text{Text: "not UTF-8: \xff\n"}, agent.Text{Text: strings.Repeat("ü", 9<<20)})
		a.answer(prompt, "more")

		reply := c.Reread(message).Reply
		assert.True(t, strings.HasPrefix(reply, "not UTF-8: \ufffd\n") && strings.HasSuffix(reply, "clipped this reply at 16 MiB.]"))
		assert.Less(t, len(reply), 16<<20+100)
		assert.LessOrEqual(t, len(c.Activity(message)[0].Output), 16<<10)
	})
}

func TestUnusedConversationsGoAfterTheRetention(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		w.Env["OAR_RETENTION"] = "2m"
		relay := w.Serve()
		idle, working, paused := relay.Create(nil), relay.Create(nil), relay.Create(nil)
		idle.Send("hi")
		working.Send("/sleep 4m")
		paused.Update(rt.JSON{"paused": true})
		paused.Send("not yet run")
		time.Sleep(119 * time.Second)
		idle.Get()
		time.Sleep(17 * time.Second)
		assert.Equal(t, http.StatusNotFound, relay.Do(http.MethodGet, idle.Path, nil).Status)
		assert.True(t, working.Get().Busy)
		assert.Equal(t, 1, paused.Get().Queued)
	})
}

func TestAnAgentThatSaysMuchIsHeldUpWhileTheStoreIsAway(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		agents, relay := usePuppets(t, w, "claude"), w.Serve()
		c := relay.Create(rt.JSON{"provider": "claude"})
		message, a := c.Send("work"), agents.next()
		prompt := a.expect("prompt")
		relay.Cut()
		var said atomic.Int64
		go func() {
			for range 10 {
				a.Emit(agent.Notice{Text: strings.Repeat("x", 1<<20)})
				said.Add(1)
			}
			a.Emit(agent.Ended{TurnID: prompt.ID})
		}()
		time.Sleep(10 * time.Second)
		assert.Zero(t, said.Load())

		relay.Mend()
		c.Reach(message, turn.Done)
	})
}
