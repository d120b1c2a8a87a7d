package cloud

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/oar-relay/oar/internal/agent/agenttest"
)

// pageSize is small, so that every test has to follow pages.
const pageSize = 3

// A service is a mock of the Managed Agents API. It keeps one history, which is the newest
// session's, and leaves what happens in a turn to the test.
type service struct {
	routes http.Handler

	mu        sync.Mutex
	resources map[string][]object
	state     object
	history   []object
	streams   map[chan string]bool // false for one that has stalled
	opened    []time.Time          // when each stream was asked for
	received  []object
	lastID    int
	// react is called for each event that a client sends, once it is in the history.
	react func(sent object)
	// intercept may answer a request in the service's place, or around it.
	intercept func(w http.ResponseWriter, r *http.Request) (handled bool)
	// queueing leaves messages unprocessed.
	queueing bool
}

func newService() *service {
	s := &service{resources: map[string][]object{}, streams: map[chan string]bool{}, react: func(object) {}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/{kind}", s.create)
	routes.HandleFunc("GET /v1/{kind}", func(w http.ResponseWriter, r *http.Request) {
		page(w, r, s.created(r.PathValue("kind")))
	})
	routes.HandleFunc("GET /v1/sessions/{id}", s.inSession(func(w http.ResponseWriter, _ *http.Request) {
		s.with(func() { respond(w, s.state) })
	}))
	routes.HandleFunc("GET /v1/sessions/{id}/events", s.inSession(s.list))
	routes.HandleFunc("POST /v1/sessions/{id}/events", s.inSession(s.receive))
	routes.HandleFunc("GET /v1/sessions/{id}/events/stream", s.inSession(s.stream))
	s.routes = routes
	return s
}

func (s *service) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var intercept func(http.ResponseWriter, *http.Request) bool
	s.with(func() {
		intercept = s.intercept
		if isStream(r) {
			s.opened = append(s.opened, time.Now())
		}
	})
	switch key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case key != agenttest.Key:
		refuse(w, http.StatusUnauthorized, "invalid key "+key)
	case intercept == nil || !intercept(w, r):
		s.routes.ServeHTTP(w, r)
	}
}

func isStream(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/stream") }

func isSend(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/events")
}

func respond(w io.Writer, body any) { _ = json.NewEncoder(w).Encode(body) }

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	respond(w, object{"type": "error", "error": object{"type": "some_error", "message": message}})
}

func page(w http.ResponseWriter, r *http.Request, items []object) {
	// The cursor is the ID of the page's first item, so that new items shift no page.
	from := max(0, slices.IndexFunc(items, func(item object) bool { return item["id"] == r.FormValue("page") }))
	body := object{"data": items[from:min(from+pageSize, len(items))], "next_page": nil}
	if from+pageSize < len(items) {
		body["next_page"] = items[from+pageSize]["id"]
	}
	respond(w, body)
}

func (s *service) newID() (id string) {
	s.with(func() {
		s.lastID++
		id = "id" + strconv.Itoa(s.lastID)
	})
	return id
}

func (s *service) create(w http.ResponseWriter, r *http.Request) {
	kind, created := r.PathValue("kind"), object{"id": s.newID()}
	_ = json.NewDecoder(r.Body).Decode(&created)
	s.with(func() {
		s.resources[kind] = append(s.resources[kind], created)
		if kind == "sessions" {
			s.state, s.history = object{"id": created["id"], "status": "idle", "archived_at": nil}, nil
		}
	})
	respond(w, created)
}

func (s *service) created(kind string) (items []object) {
	s.with(func() { items = slices.Clone(s.resources[kind]) })
	return items
}

func (s *service) inSession(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var known bool
		s.with(func() { known = s.state["id"] == r.PathValue("id") })
		if !known {
			refuse(w, http.StatusNotFound, "no such session")
			return
		}
		handle(w, r)
	}
}

func (s *service) list(w http.ResponseWriter, r *http.Request) {
	var events []object
	s.with(func() { events = slices.Clone(s.history) })
	if r.FormValue("order") == "desc" {
		slices.Reverse(events)
	}
	page(w, r, events)
}

func (s *service) receive(w http.ResponseWriter, r *http.Request) {
	var body struct{ Events []object }
	_ = json.NewDecoder(r.Body).Decode(&body)
	for _, sent := range body.Events {
		var (
			react  func(object)
			queued bool
		)
		s.with(func() {
			s.received = append(s.received, maps.Clone(sent))
			react, queued = s.react, s.queueing && sent["type"] == "user.message"
		})
		sent["id"], sent["processed_at"] = s.newID(), nil
		s.record(sent)
		if !queued {
			s.emit(maps.Clone(sent))
		}
		react(sent)
	}
	respond(w, object{"data": body.Events})
}

// sent lists what clients sent of one type.
func (s *service) sent(kind string) (events []object) {
	s.with(func() { events = slices.Clone(s.received) })
	return slices.DeleteFunc(events, func(e object) bool { return e["type"] != kind })
}

func (s *service) stream(w http.ResponseWriter, r *http.Request) {
	frames := make(chan string, 1000)
	s.with(func() { s.streams[frames] = true })
	defer s.with(func() { delete(s.streams, frames) })
	w.Header().Set("Content-Type", "text/event-stream")
	for {
		_ = http.NewResponseController(w).Flush()
		select {
		case frame, open := <-frames:
			if !open {
				return
			}
			_, _ = io.WriteString(w, frame)
		case <-r.Context().Done():
			return
		}
	}
}

func (s *service) write(frame string) {
	s.with(func() {
		for frames, flowing := range s.streams {
			if flowing {
				frames <- frame
			}
		}
	})
}

func (s *service) announce(e object) {
	data, _ := json.Marshal(e)
	s.write(fmt.Sprintf("event: %s\ndata: %s\n\n", e["type"], data))
}

func (s *service) record(e object) {
	s.with(func() {
		s.history = append(slices.DeleteFunc(s.history, func(old object) bool { return old["id"] == e["id"] }), e)
	})
	s.announce(e)
}

// emit processes events, and returns the ID of the last.
func (s *service) emit(events ...object) (id string) {
	for _, e := range events {
		if id, _ = e["id"].(string); id == "" {
			id = s.newID()
		}
		e["id"], e["processed_at"] = id, time.Now().Format(time.RFC3339Nano)
		s.record(e)
	}
	return id
}

// preview begins a message and returns its ID.
func (s *service) preview(chunks ...string) string {
	id := s.newID()
	s.announce(object{"type": "event_start", "event": object{"type": "agent.message", "id": id}})
	for _, chunk := range chunks {
		s.delta(id, chunk)
	}
	return id
}

func (s *service) delta(id, text string) {
	delta := object{"type": "content_delta", "index": 0, "content": object{"type": "text", "text": text}}
	s.announce(object{"type": "event_delta", "event_id": id, "delta": delta})
}

// drop ends the open streams cleanly.
func (s *service) drop() {
	s.with(func() {
		for frames := range s.streams {
			close(frames)
		}
		clear(s.streams)
	})
}

// stall leaves the open streams open, and silent.
func (s *service) stall() {
	s.with(func() {
		for frames := range s.streams {
			s.streams[frames] = false
		}
	})
}

func (s *service) streamTimes() (times []time.Time) {
	s.with(func() { times = slices.Clone(s.opened) })
	return times
}

func (s *service) setIntercept(intercept func(http.ResponseWriter, *http.Request) bool) {
	s.with(func() { s.intercept = intercept })
}

// refuseWhere answers the requests that match with an error.
func (s *service) refuseWhere(match func(*http.Request) bool, status int, message string) {
	s.setIntercept(func(w http.ResponseWriter, r *http.Request) bool {
		if match(r) {
			refuse(w, status, message)
		}
		return match(r)
	})
}

func everything(*http.Request) bool { return true }

func running() object { return object{"type": "session.status_running"} }

func idle(reason string) object {
	return object{"type": "session.status_idle", "stop_reason": object{"type": reason}}
}

func requestStart() object { return object{"type": "span.model_request_start"} }

func requestEnd(input, output int64) object {
	return object{"type": "span.model_request_end", "model_usage": object{
		"input_tokens": input, "output_tokens": output, "cache_read_input_tokens": 7, "cache_creation_input_tokens": 3,
	}}
}

func message(id, text string) object {
	return object{"id": id, "type": "agent.message", "content": textContent(text)}
}

func toolUse(name string, input any, permission string) object {
	return object{"type": "agent.tool_use", "name": name, "input": input, "evaluated_permission": permission}
}

func customToolUse(name string, input any) object {
	return object{"type": "agent.custom_tool_use", "name": name, "input": input}
}

func toolResult(id, text string, failed bool) object {
	return object{"type": "agent.tool_result", "tool_use_id": id, "content": textContent(text), "is_error": failed}
}

func failure(kind, retry string) object {
	return object{"type": "session.error", "error": object{"type": kind, "message": "It went wrong.", "retry_status": object{"type": retry}}}
}

// say is one model request that answers with text.
func (s *service) say(text string) { s.emit(requestStart(), message("", text), requestEnd(100, 10)) }

// finish says the text and ends the turn.
func (s *service) finish(text string) {
	s.say(text)
	s.emit(idle("end_turn"))
}

// textOf is the text of a message or a result.
func textOf(e object) string {
	data, _ := json.Marshal(e)
	return parseEvent(data).Content.text()
}
