package server_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/oar-relay/oar/functions"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestMessagesAreParkedUntilTheirPoolHasAWorker(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		api := w.API()
		anywhere, elsewhere := api.Create(nil), api.Create(rt.JSON{"pool": "other"})
		first, second := anywhere.Send("hi"), elsewhere.Send("hi")
		assert.Equal(t, turn.ParkNoWorker, first.Parked.Reason)
		assert.Equal(t, turn.Counts{Parked: 2}, api.Counts())

		w.Worker()
		anywhere.Reach(first, turn.Done)
		assert.Equal(t, "test", anywhere.Get().Pool)
		assert.Equal(t, turn.ParkNoWorker, elsewhere.Reread(second).Parked.Reason)
		w.Env["OAR_POOL"] = "other"
		w.Worker()
		assert.Equal(t, second.CreatedAt, elsewhere.Reach(second, turn.Done).FinishedAt)
	})
}

func TestANewConversationGoesToTheLeastLoadedPoolThatHasItsProvider(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		api := w.API()
		w.Worker()
		w.Env["OAR_POOL"] = "other"
		usePuppets(t, w, "claude")
		w.Worker()
		api.Create(rt.JSON{"pool": "other"}).Send("/sleep 1m")
		for range 10 {
			assert.Equal(t, "test", api.Create(nil).Get().Pool)
			assert.Equal(t, "other", api.Create(rt.JSON{"provider": "claude"}).Get().Pool)
		}
	})
}

func TestPausingTheRelayParksEveryQueueAndLetsTurnsRun(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c := w.Serve().Create(nil)
		running := c.Reach(c.Send("/sleep 5s"), turn.Running)
		queued := c.Queue("next")
		rt.Call[functions.Settings](c.Client, http.MethodPatch, "/v1/settings", rt.JSON{"paused": true})
		c.Reach(running, turn.Done)
		time.Sleep(time.Minute)
		assert.Equal(t, turn.ParkRelayPaused, c.Reread(queued).Parked.Reason)

		rt.Call[functions.Settings](c.Client, http.MethodPatch, "/v1/settings", rt.JSON{"paused": false})
		assert.Equal(t, 1, c.Reach(queued, turn.Done).Attempts)
	})
}

func TestShutdownGivesRunningTurnsTheirGraceAndHandsBackTheRestForFree(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		short, long, asking := relay.Create(nil), relay.Create(nil), relay.Create(nil)
		finishes, cut, waits := short.Send("/sleep 10s"), long.Send("/sleep 30s"), asking.Send("/ask")
		behind := short.Queue("behind")
		synctest.Wait()
		start := time.Now()
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			relay.Stop(20 * time.Second)
		}()

		assert.Equal(t, turn.ParkRestarting, asking.Await(waits, requeued).Parked.Reason)
		assert.Less(t, time.Since(start), time.Second, "a card gets no grace")
		short.Reach(finishes, turn.Done)
		assert.Equal(t, turn.Counts{Processing: 1, Parked: 2}, relay.Counts())
		<-stopped
		assert.Equal(t, 20*time.Second, time.Since(start).Truncate(time.Second))

		relay = w.Serve()
		relay.Conversation(short.ID).Reach(behind, turn.Done)
		assert.Equal(t, 1, relay.Conversation(asking.ID).Reach(waits, turn.Waiting).Attempts)
		cut = relay.Conversation(long.ID).Reach(cut, turn.Done)
		assert.Equal(t, 1, cut.Attempts)
		assert.Equal(t, []turn.Cause{turn.CauseRestart}, causes(cut))
	})
}

func TestACardWhoseWorkerIsOfflineIsClosedAndItsTurnRequeued(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		api, worker := w.API(), w.Worker()
		c := api.Create(nil)
		message := c.Reach(c.Send("/ask"), turn.Waiting)
		worker.Cut()
		message = c.Await(message, requeued)
		assertAbout(t, 45*time.Second, message.StartedAt)
		assert.Equal(t, turn.Withdrawn, message.Cards[0].Answer.Verdict)
		assert.Equal(t, turn.ParkNoWorker, message.Parked.Reason)
	})
}

func TestMessagesQueuedAtAUsageLimitAllRunAfterItDespiteARestart(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		c := relay.Create(nil)
		reset := time.Now().Add(10 * time.Minute).UTC()
		limited := c.Await(c.Send("/limit 10m"), requeued)
		assert.Equal(t, reset, limited.Parked.Until)
		var last turn.Message
		for range 5 {
			last = c.Send("queued at the limit")
		}
		time.Sleep(time.Minute)
		relay.Stop(0)
		c = w.Serve().Conversation(c.ID)
		assert.Equal(t, turn.Counts{Parked: 6}, c.Counts())

		c.Reach(last, turn.Done)
		for _, message := range c.Transcript() {
			assert.Equal(t, turn.Done, message.State)
			assert.Equal(t, 1, message.Attempts)
			assert.WithinRange(t, message.FinishedAt, reset, reset.Add(time.Second))
		}
	})
}

func TestAMessageThatHasNotStartedByItsDeadlineIsCancelled(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c := w.Serve().Create(nil)
		c.Send("/sleep 5m")
		body := rt.JSON{"text": "only if soon", "delivery": "queue", "deadline": time.Now().Add(time.Minute)}
		message := c.Reach(rt.Call[turn.Message](c.Client, http.MethodPost, c.Path+"/messages", body), turn.Cancelled)
		assertAbout(t, time.Minute, message.CreatedAt)
		assert.Contains(t, message.Notice, "deadline")
	})
}
