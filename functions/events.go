package functions

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	// keepAlive is how often a comment shows both ends that the connection lives.
	keepAlive = 15 * time.Second
	// writeTimeout drops a client that has stopped reading. It can resume by id.
	writeTimeout = 30 * time.Second
)

// Reset says that events were missed, so the client has to fetch again.
type Reset struct{}

var eventData = map[turn.EventType]any{
	turn.EventMessage: turn.Message{}, turn.EventDelta: turn.Delta{}, turn.EventActivity: turn.Activity{},
	turn.EventConversation: turn.Conversation{}, turn.EventDeleted: turn.Deletion{}, turn.EventReset: Reset{},
}

type watchInput struct {
	InConversation
	Header string `header:"Last-Event-ID" maxLength:"100" doc:"Resumes after this event. If absent, the stream starts now."`
	Query  string `query:"last_event_id" maxLength:"100" doc:"The same, for a client that cannot set headers. The header wins."`
}

func (a *API) addEvents() {
	watch := operation{
		id: "watchConversation", route: "GET /v1/conversations/{id}/events", tag: "Events", summary: "Follow a conversation",
		description: "Server-sent events, with no gap and no repeat. An id that the relay no longer knows yields `reset`: fetch again, and resume from that page's `last_event_id`.",
	}
	handle(a, watch, func(ctx context.Context, in *watchInput) (*huma.StreamResponse, error) {
		after := strings.TrimSpace(cmp.Or(in.Header, in.Query))
		watcher, err := a.Store.Watch(ctx, in.ID, after)
		if err != nil {
			return nil, err
		}
		opening := ": connected\n\n"
		if after == "" { // an id alone makes a browser resume from here, should it get no event first
			opening = "id: " + watcher.Last() + "\n\n"
		}
		return a.stream(watcher, opening), nil
	})
	a.describeEvents(watch, turn.EventMessage, turn.EventDelta, turn.EventActivity, turn.EventConversation, turn.EventDeleted, turn.EventReset)

	watchList := operation{
		id: "watchConversations", route: "GET /v1/events", tag: "Events", summary: "Follow the list of conversations",
		description: "Server-sent events for every conversation that changes. It cannot resume: it starts with `reset`, and after each `reset` the client fetches the list.",
	}
	handle(a, watchList, func(context.Context, *struct{}) (*huma.StreamResponse, error) {
		watcher, err := a.Store.WatchList()
		return a.stream(watcher, ": connected\n\n"), err
	})
	a.describeEvents(watchList, turn.EventConversation, turn.EventDeleted, turn.EventReset)
}

// describeEvents documents a stream as Huma's sse package would. That package answers 200 before
// its handler runs, so it cannot say that a conversation does not exist.
func (a *API) describeEvents(o operation, types ...turn.EventType) {
	schemas, event := a.OpenAPI().Components.Schemas, &huma.Schema{}
	for _, eventType := range types {
		event.OneOf = append(event.OneOf, &huma.Schema{
			Type: huma.TypeObject, Title: "Event " + string(eventType), Required: []string{"id", "event", "data"},
			Properties: map[string]*huma.Schema{
				"id":    {Type: huma.TypeString},
				"event": {Type: huma.TypeString, Enum: []any{string(eventType)}},
				"data":  schemas.Schema(reflect.TypeOf(eventData[eventType]), true, ""),
			},
		})
	}
	a.OpenAPI().Paths[o.huma().Path].Get.Responses["200"].Content = map[string]*huma.MediaType{"text/event-stream": {Schema: event}}
}

// stream takes the connection from the HTTP server, whose buffers and deep stack would be most of
// what an open stream costs.
func (a *API) stream(watcher *store.Watcher, opening string) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(request huma.Context) {
		r, w := humago.Unwrap(request)
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no")
		if r.Method == http.MethodHead {
			watcher.Close()
			return
		}
		w.Header().Set("Transfer-Encoding", "identity") // no chunks: the body ends with the connection
		w.WriteHeader(http.StatusOK)
		a.streams.Add(1) // the server's shutdown stops waiting for this handler at the hijack
		defer a.streams.Done()
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			a.Log.Warn("cannot open an event stream", "error", err)
			watcher.Close()
			return
		}
		ctx, end := a.guard.whileAdmitted(a.serving, r)
		context.AfterFunc(ctx, func() { watcher.Rouse(); _ = conn.Close() }) // the client resumes by id
		a.streams.Go(func() {
			defer end()
			_, _ = conn.Read(make([]byte, 1)) // a client says nothing more, so this returns when it leaves
		})
		a.streams.Go(func() {
			defer end()
			defer watcher.Close()
			if err := follow(ctx, conn, watcher, opening); err != nil {
				a.Log.Debug("an event stream ended", "error", err)
			}
		})
	}}
}

// follow waits on the watcher alone, as a select over all that can happen costs much more.
func follow(ctx context.Context, conn net.Conn, watcher *store.Watcher, opening string) error {
	var pingDue atomic.Bool
	ping := time.AfterFunc(keepAlive, func() { pingDue.Store(true); watcher.Rouse() })
	defer ping.Stop()
	// say moves the deadline too. It comes often enough that events need not.
	say := func(text string) error {
		ping.Reset(keepAlive)
		deadlineErr := conn.SetWriteDeadline(time.Now().Add(keepAlive + writeTimeout))
		_, err := io.WriteString(conn, text)
		return cmp.Or(deadlineErr, err)
	}
	err := say(opening)
	for err == nil && !watcher.Ended() {
		if <-watcher.Ready(); ctx.Err() != nil {
			return nil
		}
		var events []store.Event
		events, err = watcher.Take(ctx)
		if err = cmp.Or(writeEvents(conn, events), err); err == nil && pingDue.Swap(false) {
			err = say(": ping\n\n")
		}
	}
	return err
}

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 16<<10) }}

func writeEvents(conn net.Conn, events []store.Event) error {
	w := writers.Get().(*bufio.Writer) //nolint:forcetypeassert // the pool holds nothing else
	defer writers.Put(w)
	defer w.Reset(nil)
	w.Reset(conn)
	for _, event := range events {
		for _, part := range [...]string{"id: ", event.ID, "\nevent: ", string(event.Type), "\ndata: ", event.Data, "\n\n"} {
			_, _ = w.WriteString(part) // Flush returns the error
		}
	}
	return w.Flush()
}
