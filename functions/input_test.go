package functions_test

import (
	"bufio"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/functions"
	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestBadInputIsRefusedByItsCauseAndChangesNothing(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		c := relay.Create(nil)
		waiting := c.Reach(c.Send("/ask"), turn.Waiting)
		queued := c.Queue("queued")
		messages, card := c.Path+"/messages", c.Path+"/cards/"+waiting.Card.ID+"/answer"
		missing := filepath.Join(t.TempDir(), "no-such-folder")
		everything := func() string {
			return string(relay.Do(http.MethodGet, "/v1/conversations", nil).Body) + string(relay.Do(http.MethodGet, messages, nil).Body) +
				string(relay.Do(http.MethodGet, "/v1/settings", nil).Body)
		}
		before := everything()

		for _, bad := range []struct {
			route  string
			body   any
			status int
			cause  string
		}{
			{"POST " + messages, rt.JSON{"text": ""}, 422, "empty"},
			{"POST " + messages, rt.JSON{"text": " \r\n\t"}, 422, "empty"},
			{"POST " + messages, rt.JSON{}, 422, "text"},
			{"POST " + messages, rt.JSON{"text": 5}, 422, "body.text"},
			{"POST " + messages, nil, 400, "body"},
			{"POST " + messages, `{"text": "cut`, 400, "not valid JSON"},
			{"POST " + messages, rt.JSON{"text": strings.Repeat("ü", 1<<19) + "!"}, 422, "1 MiB"},
			{"POST " + messages, rt.JSON{"text": "hi", "delivery": "soon"}, 422, "body.delivery"},
			{"POST " + messages, rt.JSON{"text": "hi", "txet": "hi"}, 422, "body.txet"},
			{"POST " + messages, rt.JSON{"text": "hi", "deadline": "tomorrow"}, 422, "body.deadline"},
			{"POST " + messages, rt.JSON{"text": "hi", "deadline": "9999-12-31T23:59:59-01:00"}, 422, "year 9999"},
			{"POST " + messages, rt.JSON{"text": "hi", "delivery": "reject"}, 409, "busy"},
			{"POST /v1/conversations/nope/messages", rt.JSON{"text": "hi"}, 404, "no conversation"},
			{"GET /v1/conversations/nope/events", nil, 404, "no conversation"},
			{"GET " + messages + "/m1-wrong", nil, 404, "no message"},
			{"GET " + messages + "/m99-nope/activity", nil, 404, "no message"},
			{"POST " + messages + "/-/cancel", nil, 404, "no message"},
			{"GET " + messages + "?limit=501", nil, 422, "query.limit"},
			{"GET " + messages + "?cursor=x", nil, 422, "cursor"},
			{"GET " + messages + "/" + queued.ID + "?wait=soon", nil, 422, "wait takes a duration"},
			{"PATCH " + messages + "/" + queued.ID, rt.JSON{"text": "", "position": 0}, 422, "empty"},
			{"PATCH " + messages + "/" + waiting.ID, rt.JSON{"text": "late"}, 409, "already has"},
			{"POST " + messages + "/" + waiting.ID + "/cancel", nil, 409, "Use Stop on the thinking bubble instead."},
			{"POST " + messages + "/" + queued.ID + "/retry", nil, 409, "not waiting for a retry"},
			{"POST " + card, rt.JSON{"allow": true}, 422, "no answer"},
			{"POST " + c.Path + "/cards/k1-nope/answer", rt.JSON{"text": "hi"}, 404, "no card"},
			{"POST " + c.Path + "/tasks/nope/stop", nil, 404, "no background task"},
			{"PATCH " + c.Path, rt.JSON{"title": "renamed", "max_attempts": 6}, 422, "limit of 5"},
			{"POST /v1/conversations", rt.JSON{"provider": "clod"}, 422, `no provider "clod"`},
			{"POST /v1/conversations", rt.JSON{"provider": "demo", "mode": "yolo"}, 422, "body.mode"},
			{"POST /v1/conversations", rt.JSON{"provider": "demo", "model": "--help"}, 422, "model"},
			{"POST /v1/conversations", rt.JSON{"provider": "demo", "workspace": missing}, 422, missing},
			{"POST /v1/conversations", rt.JSON{"provider": "demo", "repo": "--upload-pack=x"}, 422, "repo"},
			{"POST /v1/conversations", rt.JSON{"provider": "demo", "labels": rt.JSON{"a b": "c"}}, 422, "label"},
			{"GET /v1/conversations?label=team", nil, 422, "name=value"},
			{"GET /v1/conversations?cursor=x", nil, 422, "cursor"},
			{"PATCH /v1/settings", rt.JSON{"max_turn_minutes": 7}, 422, "multiple of 5"},
			{"PATCH /v1/settings", rt.JSON{"max_turn_minutes": 5, "background_timeout_minutes": 605}, 422, "600"},
			{"POST /v1/providers/demo/fix", rt.JSON{"fix": "sign_in"}, 409, "cannot"},
			{"GET /v1/folders?path=" + missing, nil, 422, missing},
			{"GET /v1/nothing", nil, 404, "no such route"},
			{"PUT /v1/queue", nil, 405, "GET and DELETE"},
		} {
			method, path, _ := strings.Cut(bad.route, " ")
			response := relay.Do(method, path, bad.body)
			assert.Equal(t, bad.status, response.Status, bad.route)
			assert.Equal(t, "application/problem+json", response.Header.Get("Content-Type"), bad.route)
			assert.Contains(t, response.Detail(), bad.cause, bad.route)
			assert.Less(t, len(response.Body), 1000, "a problem does not echo the request")
		}
		assert.Equal(t, before, everything())
	})
}

func TestTheLongestTextIsTakenHoweverJSONSpellsIt(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c := w.API().Create(nil)
		text := strings.Repeat("<", turn.MaxTextBytes) // six bytes each
		assert.Equal(t, text, c.Reread(c.Send(text)).Text)
	})
}

func TestTheThousandAndFirstQueuedMessageIsRefused(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c := w.API().Create(nil)
		for range 1000 {
			c.Send("hi")
		}
		response := c.Do(http.MethodPost, c.Path+"/messages", rt.JSON{"text": "hi"})
		assert.Equal(t, http.StatusConflict, response.Status)
		assert.Contains(t, response.Detail(), "1000 queued")
		assert.Equal(t, turn.Counts{Parked: 1000}, c.Counts())
	})
}

func TestInputAsPeopleTypeAndSaveItEqualsCleanInput(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		const saved = "\ufeff{\r\n \"provider\": \" Demo\", \"mode\": \"PLAN \", \"delivery\": \"Queue\", \"title\": \" A\\r\\n title \", \"labels\": {\"Team \": \" a\"}\r\n}\r\n"
		created := rt.Call[turn.Conversation](relay.Client, http.MethodPost, "/v1/conversations", saved, "Content-Type", "application/x-www-form-urlencoded")
		assert.Equal(t, []any{"demo", turn.ModePlan, turn.DeliverQueue, "A title"}, []any{created.Provider, created.Mode, created.Delivery, created.Title})
		assert.Len(t, rt.Call[functions.List[turn.Conversation]](relay.Client, http.MethodGet, "/v1/conversations?label=TEAM%3Da", nil).Items, 1)

		c := relay.Conversation(created.ID)
		message := c.Send("\ufeffone\r\ntwo")
		assert.Equal(t, "echo: one\ntwo", rt.Call[turn.Message](c.Client, http.MethodGet, c.Path+"/messages/"+message.ID+"?wait=30", nil).Reply)
	})
}

func TestARepeatWithTheSameKeyIsTheSameThingOnAnyProcess(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		one, two := w.Serve(), w.API()
		create := func(relay *rt.Node, key string) string {
			return rt.Call[turn.Conversation](relay.Client, http.MethodPost, "/v1/conversations", rt.JSON{"provider": "demo"}, "Idempotency-Key", key).ID
		}
		c := one.Conversation(create(one, "job 1"))
		assert.Equal(t, c.ID, create(two, "job 1"))
		assert.NotEqual(t, c.ID, create(two, "job 2"))
		assert.Equal(t, 422, two.Do(http.MethodPost, "/v1/conversations", rt.JSON{"provider": "claude"}, "Idempotency-Key", "job 1").Status)

		send := func(relay *rt.Node, key string) turn.Message {
			return rt.Call[turn.Message](relay.Client, http.MethodPost, c.Path+"/messages", rt.JSON{"text": "hi"}, "Idempotency-Key", key)
		}
		first := c.Reach(send(one, "a"), turn.Done)
		assert.Equal(t, first, send(two, "a"))
		assert.NotEqual(t, first.ID, send(two, "b").ID)
		assert.Equal(t, 422, two.Do(http.MethodPost, c.Path+"/messages", rt.JSON{"text": "other"}, "Idempotency-Key", "a").Status)
	})
}

func TestWaitHoldsTheCallUntilTheMessageIsFinalOrWaiting(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		c := w.Serve().Create(nil)
		start := time.Now()
		sleeping, asking := c.Queue("/sleep 45s"), c.Queue("/ask")
		for _, want := range []struct {
			message turn.Message
			state   turn.MessageState
			after   time.Duration
		}{{sleeping, turn.Running, 30 * time.Second}, {sleeping, turn.Done, 45 * time.Second}, {asking, turn.Waiting, 45 * time.Second}} {
			require.Equal(t, want.state, rt.Call[turn.Message](c.Client, http.MethodGet, c.Path+"/messages/"+want.message.ID+"?wait=30s", nil).State)
			require.Equal(t, want.after, time.Since(start))
		}
	})
}

func TestAClientThatLostItsStreamResumesOnAnotherProcess(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		first, second := w.API(), w.Serve()
		c := first.Create(nil)
		stream := c.Events("")
		message := c.Send("/stream 20 1s")
		time.AfterFunc(5*time.Second, func() { first.Stop(0) })
		events := stream.Rest()
		time.Sleep(5 * time.Second)

		c = second.Conversation(c.ID)
		events = append(events, c.Events(events[len(events)-1].ID).Through(message)...)
		assert.Equal(t, c.Reread(message).Reply, rt.Streamed(events, message))
		assert.Len(t, slices.DeleteFunc(events, func(e rt.Event) bool { return e.Type != turn.EventDelta }), 20)
		assert.Equal(t, turn.EventReset, c.Events("unknown").Next().Type)
	})
}

func TestConversationsAreRenamedListedAndDeleted(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		relay := w.Serve()
		titles := func() (titles []string) {
			for _, item := range rt.Call[functions.List[turn.Conversation]](relay.Client, http.MethodGet, "/v1/conversations", nil).Items {
				titles = append(titles, item.Title)
			}
			return titles
		}
		older := relay.Create(nil)
		older.Send("Fix the cart\nin detail")
		time.Sleep(time.Second)
		newer := relay.Create(rt.JSON{"title": "Named"})
		assert.Equal(t, []string{"Named", "Fix the cart"}, titles())
		older.Update(rt.JSON{"title": "Renamed"})
		assert.Equal(t, http.StatusNoContent, relay.Do(http.MethodDelete, newer.Path, nil).Status)
		assert.Equal(t, []string{"Renamed"}, titles())
	})
}

func TestAWorkspaceThatHasGoneFailsTheTurnByItsPath(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		folder := filepath.Join(t.TempDir(), "project")
		require.NoError(t, os.Mkdir(folder, 0o700))
		c := w.Serve().Create(rt.JSON{"workspace": folder})
		c.Reach(c.Send("while it is there"), turn.Done)
		require.NoError(t, os.Remove(folder))

		message := c.Reach(c.Send("hi"), turn.Failed)
		assert.Equal(t, 1, message.Attempts)
		assert.Contains(t, message.Failure.Note, folder)
		assert.True(t, strings.HasSuffix(message.Failure.Note, "Error code: relay.no_workspace."))
	})
}

func TestHeadOnAnEventStreamLeavesTheConnectionFitForTheNextRequest(t *testing.T) {
	rt.Virtual(t, func(t *testing.T, w *rt.World) {
		conn, err := w.Serve().HTTP.Transport.(*http.Transport).DialContext(t.Context(), "tcp", "127.0.0.1:80")
		require.NoError(t, err)
		defer conn.Close()
		responses := bufio.NewReader(conn)
		for range 2 {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodHead, "http://127.0.0.1/v1/events", http.NoBody)
			require.NoError(t, err)
			request.Header.Set("Authorization", "Bearer "+rt.Token)
			require.NoError(t, request.Write(conn))
			response, err := http.ReadResponse(responses, request)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
		}
	})
}
