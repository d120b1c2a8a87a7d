// Package relaytool serves the relay's own MCP tools, ask_user and relay_tool, to the agents of one
// worker. Each agent has a credential of its own, which opens nothing else.
package relaytool

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// A Session is the worker's side of the agent that calls a tool.
type Session interface {
	Ask(ctx context.Context, request turn.Request) turn.Answer
	// Hold pauses the silence watch until release.
	Hold() (release func())
	// Await also stores that the agent waits for a conversation. Until release, its turn holds no slot
	// and the max turn duration stands still. It refuses a wait that the worker has no room for.
	Await(conversation string) (release func(), err error)
}

// A Server serves the tools on a listener.
type Server struct {
	store  *store.Store
	url    string
	http   *http.Server
	served chan struct{}

	mu      sync.Mutex
	callers map[[sha256.Size]byte]*caller // by the hash of the token, so that a look-up's time says nothing
}

// A caller is one admitted agent.
type caller struct {
	store        *store.Store
	conversation string
	session      Session
	ctx          context.Context // ends when the agent does

	setUp   sync.Once
	tools   *mcp.Server
	handler http.Handler
}

// Serve starts serving on a listener, which should be on loopback.
func Serve(listener net.Listener, store *store.Store) *Server {
	s := &Server{
		store: store, url: "http://" + listener.Addr().String() + "/mcp",
		served: make(chan struct{}), callers: map[[sha256.Size]byte]*caller{},
	}
	s.http = &http.Server{Handler: http.HandlerFunc(s.serveHTTP), ReadHeaderTimeout: 10 * time.Second}
	go func() {
		defer close(s.served)
		_ = s.http.Serve(listener) // only Close ends it; an agent reports a server that it cannot reach
	}()
	return s
}

// Close stops serving.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.served
	return err
}

// Admit gives a conversation's agent access to the tools until revoke.
func (s *Server) Admit(conversation string, session Session) (tools agent.Tools, revoke func()) {
	token := rand.Text()
	key := sha256.Sum256([]byte(token))
	ctx, cancel := context.WithCancel(context.Background())
	c := &caller{store: s.store, conversation: conversation, session: session, ctx: ctx}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callers[key] = c
	return agent.Tools{URL: s.url, Token: token}, func() {
		s.mu.Lock()
		delete(s.callers, key)
		s.mu.Unlock()
		cancel()
		if c.setUp.Do(func() { c.handler = http.NotFoundHandler() }); c.tools != nil {
			for session := range c.tools.Sessions() {
				_ = session.Close() // its agent is gone
			}
		}
	}
}

func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	s.mu.Lock()
	c := s.callers[sha256.Sum256([]byte(token))]
	s.mu.Unlock()
	if c == nil {
		http.Error(w, "This server is for the worker's own agents.", http.StatusForbidden)
		return
	}
	c.setUp.Do(c.addTools) // on first use, as most agents never call
	c.handler.ServeHTTP(w, r)
}

func (c *caller) addTools() {
	c.tools = mcp.NewServer(&mcp.Implementation{Name: agent.ToolServer, Version: "1"}, nil)
	addTool(c, "ask_user", askUserDescription, c.askUser)
	addTool(c, "relay_tool", relayToolDescription, c.relayTool)
	c.handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return c.tools }, nil)
}

// progressInterval keeps a client from giving up on a call that takes hours.
const progressInterval = 20 * time.Second

func addTool[In any](c *caller, name, description string, run func(context.Context, In) (string, error)) {
	mcp.AddTool(c.tools, &mcp.Tool{Name: name, Description: description},
		func(ctx context.Context, request *mcp.CallToolRequest, input In) (*mcp.CallToolResult, any, error) {
			var reporting sync.WaitGroup
			defer reporting.Wait()
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(c.ctx, cancel)()
			if token := request.Params.GetProgressToken(); token != nil {
				reporting.Go(func() { reportProgress(ctx, request.Session, token) })
			}
			text, err := run(ctx, input)
			if err != nil {
				return nil, nil, explain(err)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
		})
}

func reportProgress(ctx context.Context, session *mcp.ServerSession, token any) {
	for n := 1.0; ; n++ {
		select {
		case <-time.After(progressInterval):
			_ = session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: n}) // best effort
		case <-ctx.Done():
			return
		}
	}
}

// explain keeps the store's own errors, which name its address, from agents.
func explain(err error) error {
	if _, ok := errors.AsType[*turn.Refusal](err); ok {
		return err
	}
	return errors.New("the relay could not complete this call; try again")
}
