package openapi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/openapi"
)

// scripted returns a client of a server in memory, which answers each request with the next handler.
func scripted(t *testing.T, handlers ...http.HandlerFunc) *openapi.Relay {
	t.Helper()
	script := make(chan http.HandlerFunc, len(handlers))
	for _, handler := range handlers {
		script <- handler
	}
	listener := agenttest.NewListener()
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if assert.NotEmpty(t, script, "one request too many") {
			(<-script)(w, r)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		assert.NoError(t, server.Close())
		assert.Empty(t, script, "requests that never came")
	})
	relay, err := openapi.New("", "token")
	require.NoError(t, err)
	relay.HTTP.Transport = listener.Client().Transport
	return relay
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestASendIsRepeatedUnderOneKeyAndQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := make(chan string, 3)
		noting := func(next http.HandlerFunc) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				assert.JSONEq(t, `{"text":"hi","delivery":"queue"}`, string(body))
				keys <- r.Header.Get("Idempotency-Key")
				next(w, r)
			}
		}
		relay := scripted(t, noting(hangUp), noting(answer(502, "<html>")), noting(answer(202, `{"id":"m1","new_field":1}`)))
		message, err := relay.Send(t.Context(), "c", openapi.NewMessage{Text: "hi"})
		require.NoError(t, err)
		assert.Equal(t, "m1", message.ID)
		first := <-keys
		assert.NotEmpty(t, first)
		assert.Equal(t, []string{first, first}, []string{<-keys, <-keys})
	})
}

func TestARefusalIsNotRepeatedAndCarriesItsDetail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := scripted(t, answer(409, `{"detail":"Busy."}`)).Send(t.Context(), "c", openapi.NewMessage{Text: "hi"})
		assert.Equal(t, &openapi.Problem{Status: 409, Detail: "Busy."}, err)
		assert.EqualError(t, err, "Busy.")
	})
}

func TestASendGivesUpAfterItsRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		relay := scripted(t, answer(503, ""), answer(503, `{"detail":"No store."}`))
		relay.Retries = 1
		_, err := relay.Create(t.Context(), openapi.NewConversation{Provider: "demo"})
		assert.EqualError(t, err, "No store.")
	})
}

func TestARedirectIsReportedAndNotFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := scripted(t, http.RedirectHandler("/elsewhere", http.StatusFound).ServeHTTP).GetQueue(t.Context())
		assert.ErrorContains(t, err, "It points to /elsewhere")
	})
}

func TestAWaitOutlastsOutagesAndFollowsASteer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
		relay := scripted(t, hangUp, silent, answer(200, `{"state":"queued"}`), answer(200, `{"state":"steered","steered_into":"m1"}`),
			func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "/v1/conversations/c/messages/m1", r.URL.Path)
				fmt.Fprint(w, `{"state":"done","reply":"both","finished_at":"2027-01-02T15:04:05Z"}`)
			})
		message, err := relay.Wait(t.Context(), &openapi.Message{ID: "m2", ConversationID: "c"})
		require.NoError(t, err)
		assert.Equal(t, "both", message.Reply)
	})
}

// events answers a request that resumes after an id. If stall is set it then goes silent.
func events(t *testing.T, after, text string, stall bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, after, r.Header.Get("Last-Event-ID"))
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, text)
		assert.NoError(t, http.NewResponseController(w).Flush())
		if stall {
			<-r.Context().Done()
		}
	}
}

func TestAStreamResumesAfterTheLastWholeEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream, err := scripted(t,
			events(t, "", "id: 0\n\n", false),
			answer(503, ""),
			events(t, "0", ": ping\n\nid: 1\nevent: delta\ndata: {\"text\":\"a\"}\n\nid: 2\nevent: reset\ndata: {}\n", true),
			events(t, "1", "id: 2\nevent: reset\ndata: {}\n\nid: 3\nevent: novel\ndata: 7\n\nid: 4\nevent: deleted\ndata: {\"id\":\"c\"}\n\n", false),
		).Follow(t.Context(), "c", "")
		require.NoError(t, err)
		defer stream.Close()
		var lost []bool
		stream.OnConnection = func(err error) { lost = append(lost, err != nil) }

		for _, want := range []any{&openapi.Delta{Text: "a"}, &openapi.Reset{}, new(json.RawMessage("7")), &openapi.Deletion{ID: "c"}} {
			event, err := stream.Next()
			require.NoError(t, err)
			assert.Equal(t, want, event.Data)
		}
		_, err = stream.Next()
		assert.ErrorIs(t, err, io.EOF)
		assert.Equal(t, []bool{true, false, true, false}, lost)
	})
}

func TestAStreamEndsOnARefusalOrWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		relay := scripted(t, events(t, "", "", false), answer(401, `{"detail":"The token is wrong."}`), events(t, "", "", true))
		stream, err := relay.FollowList(t.Context())
		require.NoError(t, err)
		_, err = stream.Next()
		assert.EqualError(t, err, "The token is wrong.")

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stream, err = relay.FollowList(ctx)
		require.NoError(t, err)
		_, err = stream.Next()
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestFalseAndZeroAreSentWhereTheyMeanSomething(t *testing.T) {
	encoded, err := json.Marshal([]any{
		openapi.CardAnswer{Allow: new(false)},
		openapi.ConversationChange{Paused: new(false), Model: new("")},
		openapi.NewConversation{Provider: "demo", CardTimeoutSeconds: new(int64(0))},
	})
	require.NoError(t, err)
	assert.JSONEq(t, `[{"allow":false}, {"paused":false,"model":""}, {"provider":"demo","card_timeout_seconds":0}]`, string(encoded))
}
