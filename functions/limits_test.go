package functions_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/functions"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// endless is a body that never ends, and counts what was taken from it.
type endless struct{ read atomic.Int64 }

func (e *endless) Read(p []byte) (int, error) {
	e.read.Add(int64(len(p)))
	return copy(p, strings.Repeat(" ", len(p))), nil
}

func TestAnEndlessBodyIsRefusedAtItsLimit(t *testing.T) {
	api := rt.NewHost(t, nil).Start("serve")
	c := api.Create(nil)
	for path, limit := range map[string]int64{c.Path + "/messages": 7 << 20, "/v1/session": 256 << 10} {
		body := &endless{}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, api.URL+path, io.NopCloser(body))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+rt.Token)
		response, err := api.HTTP.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)
		assert.Less(t, body.read.Load(), limit+16<<20, "the limit, and what the sockets' buffers hold")
	}
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, api.Do(http.MethodGet, "/healthz", nil, "X-Padding", strings.Repeat("x", 80<<10)).Status)
}

func TestPastTheLimitOnOpenStreamsOnlyStreamsAndWaitsAreRefused(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.API()
		c := relay.Create(nil)
		message := c.Send("hi")
		var last *store.Watcher
		for range store.MaxWatchers {
			var err error
			last, err = relay.Store.WatchList()
			require.NoError(t, err)
		}
		for _, path := range []string{"/v1/events", c.Path + "/events", c.Path + "/messages/" + message.ID + "?wait=1s"} {
			assert.Equal(t, http.StatusTooManyRequests, relay.Do(http.MethodGet, path, nil).Status, path)
		}
		c.Reread(message)
		last.Close()
		c.Events("")
	})
}

func TestAPageOfLongMessagesEndsEarlyAndTheirQueueCanStillBeEmptied(t *testing.T) {
	c := rt.NewHost(t, nil).Start("serve").Create(nil)
	c.Update(rt.JSON{"paused": true})
	for range 40 {
		c.Send(strings.Repeat("x", turn.MaxTextBytes))
	}
	page := rt.Call[functions.History[turn.Message]](c.Client, http.MethodGet, c.Path+"/messages?limit=500", nil)
	assert.Len(t, page.Items, 31)
	rest := rt.Call[functions.History[turn.Message]](c.Client, http.MethodGet, c.Path+"/messages?cursor="+*page.NextCursor, nil)
	assert.Len(t, rest.Items, 9)
	assert.Equal(t, 40, rt.Call[functions.Emptied](c.Client, http.MethodDelete, "/v1/queue", nil).Dropped)
}

func TestAClientThatStopsReadingHoldsUpNobodyAndIsDropped(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		c := relay.Create(nil)
		stalled, reading := c.Events(""), c.Events("")
		start := time.Now()
		message := c.Send("/stream 200 1ms")
		events := reading.Through(message)
		assert.Equal(t, c.Reread(message).Reply, rt.Streamed(events, message))
		assert.Less(t, time.Since(start), time.Second)

		time.Sleep(time.Minute)
		synctest.Wait()
		assert.Less(t, stalled.Drain(), len(events))
	})
}

func TestAnAgentThatFloodsBlocksNoOtherConversationAndCanBeStopped(t *testing.T) {
	relay := rt.NewHost(t, rt.Env{"OAR_CONCURRENCY": "4"}).Start("serve")
	flooding, other := relay.Create(nil), relay.Create(nil)
	var floods []turn.Message
	for range 100 { // so that the flood outlasts the test, however fast the machine
		floods = append(floods, flooding.Queue("/stream 800000 0"))
	}
	for range 5 {
		other.Reach(other.Send("hi"), turn.Done)
	}
	rt.Eventually(t, "a flood is stopped", func() bool {
		running := flooding.Get().Turn
		return running != "" && flooding.Do(http.MethodPost, flooding.Path+"/messages/"+running+"/stop", rt.JSON{"pause": true}).Status == http.StatusOK
	})
	assert.Equal(t, turn.Stopped, flooding.Get().LastTurn)
	assert.Equal(t, turn.Queued, flooding.Reread(floods[99]).State)
}
