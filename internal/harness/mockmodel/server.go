// Package mockmodel is a scripted model API on loopback, on which tests run real agent programs.
// One script serves both Anthropic's Messages dialect and OpenAI's chat completions.
//
//	model := mockmodel.Start(t, func(r mockmodel.Request) mockmodel.Reply {
//		if strings.Contains(r.Prompt, "list") && len(r.Results) == 0 {
//			return mockmodel.Use("Bash", map[string]any{"command": "ls"})
//		}
//		return mockmodel.Say("All ", "done.")
//	})
package mockmodel

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience is how long Await waits. It is generous because agents start slowly on a busy machine.
const patience = 2 * time.Minute

// A Script answers a request by its content. It cannot go by order, because agents retry and make
// side calls, such as for a title. It is called concurrently.
type Script func(Request) Reply

// A Server is a running mock.
type Server struct {
	// URL has no path. Any prefix may precede /v1/messages and /chat/completions.
	URL string

	t      testing.TB
	script Script

	mu       sync.Mutex
	requests []Request
	arrived  chan struct{} // closed and replaced by each request
}

// Start serves script until the test ends.
func Start(tb testing.TB, script Script) *Server {
	tb.Helper()
	s := &Server{t: tb, script: script, arrived: make(chan struct{})}
	server := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	ctx, releaseHeld := context.WithCancel(context.Background())
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Start()
	tb.Cleanup(func() {
		releaseHeld()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Requests lists the requests so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Await returns the first request that matches, and fails the test if none comes.
func (s *Server) Await(match func(Request) bool) Request {
	s.t.Helper()
	deadline := time.After(patience)
	for {
		s.mu.Lock()
		requests, arrived := s.requests, s.arrived
		s.mu.Unlock()
		if i := slices.IndexFunc(requests, match); i >= 0 {
			return requests[i]
		}
		select {
		case <-arrived:
		case <-deadline:
			s.t.Fatalf("none of the model's %d requests is the awaited one", len(requests))
		}
	}
}

func (s *Server) record(request Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	close(s.arrived)
	s.arrived = make(chan struct{})
}

// A dialect writes a reply in one API's format.
type dialect interface {
	begin()
	text(chunk string)
	end()
	whole() any
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	anthropic := strings.HasSuffix(r.URL.Path, "/v1/messages")
	if r.Method != http.MethodPost || !anthropic && !strings.HasSuffix(r.URL.Path, "/chat/completions") {
		http.NotFound(w, r)
		return
	}
	request, err := readRequest(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.record(request)
	reply := s.script(request).withDefaults()

	var out dialect = &chatCompletion{stream: stream{w}, model: request.Model, reply: reply}
	if anthropic {
		out = &anthropicMessage{stream: stream{w}, model: request.Model, reply: reply}
	}
	maps.Copy(w.Header(), reply.Header)
	await(r.Context(), reply.Wait)
	if reply.Status == 0 && request.Streamed {
		w.Header().Set("Content-Type", "text/event-stream")
		play(r.Context(), reply, out)
		return
	}
	await(r.Context(), reply.Hold)
	if reply.Cut {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	if reply.Status != 0 {
		w.WriteHeader(reply.Status)
	}
	_, _ = io.WriteString(w, cmp.Or(reply.Body, encode(out.whole())))
}

func play(ctx context.Context, reply Reply, out dialect) {
	out.begin()
	for _, chunk := range reply.Text {
		out.text(chunk)
	}
	await(ctx, reply.Hold)
	if reply.Cut {
		panic(http.ErrAbortHandler)
	}
	for _, chunk := range reply.Rest {
		out.text(chunk)
	}
	out.end()
}

// await blocks until gate closes, and abandons the response if the request ends first.
func await(ctx context.Context, gate <-chan struct{}) {
	if gate == nil {
		return
	}
	select {
	case <-gate:
	case <-ctx.Done():
		panic(http.ErrAbortHandler)
	}
}

// A stream writes server-sent events. It ignores errors, which only say that the client has left.
type stream struct{ w http.ResponseWriter }

func (s stream) send(name, data string) {
	if name != "" {
		_, _ = fmt.Fprintf(s.w, "event: %s\n", name)
	}
	_, _ = fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = http.NewResponseController(s.w).Flush()
}

type object = map[string]any

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // the script gave a tool an input that is not JSON
	}
	return string(data)
}

func newID(prefix string) string { return prefix + "_" + rand.Text() }
