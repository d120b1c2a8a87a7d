package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// loginTimeout bounds authenticate, which a signed-out agent may never answer.
const loginTimeout = 20 * time.Second

// A greeting is the answer to initialize.
type greeting struct {
	ProtocolVersion   int
	AgentInfo         struct{ Name, Version string }
	AuthMethods       []struct{ ID string }
	AgentCapabilities struct {
		LoadSession     bool
		McpCapabilities struct{ HTTP bool }
	}
	Meta struct {
		GrokShell           bool
		AgentVersion        string
		DefaultAuthMethodID string
		ModelState          modelState
	} `json:"_meta"`
}

func (g greeting) version() string { return cmp.Or(g.AgentInfo.Version, g.Meta.AgentVersion) }

func (g greeting) offers(login string) bool {
	return slices.Contains(g.AuthMethods, struct{ ID string }{login})
}

// setUp runs one step of a launch. If it fails, the session is closed and the error is fit for users.
func (s *session) setUp(ctx context.Context, step func() error) error {
	// Ending the process also frees a write to an agent that does not read.
	watching := context.AfterFunc(ctx, s.link.process.Close)
	err := step()
	switch inTime := watching(); {
	case !inTime:
		err = fmt.Errorf("%s did not start in time: %w", s.dialect.name, ctx.Err())
	case err == nil:
		return nil
	case s.link.broken() != nil:
		err = s.death()
	default:
		if refusal, ok := errors.AsType[*sdk.RequestError](err); ok {
			err = s.fault(refusal, turn.CodeLaunchFailed)
		}
	}
	s.Close()
	return err
}

func (s *session) greet(ctx context.Context) error {
	// With no file or terminal capability on offer, the agent uses its own tools.
	capabilities := sdk.ClientCapabilities{Meta: s.dialect.clientMeta}
	hello, err := sdk.SendRequest[greeting](s.link.Connection, ctx, sdk.AgentMethodInitialize,
		sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber, ClientCapabilities: capabilities})
	if err != nil {
		return err
	}
	if hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return fmt.Errorf("%s speaks version %d of the Agent Client Protocol, and the relay version %d",
			s.dialect.name, hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	s.stream.Lock()
	defer s.stream.Unlock()
	s.greeting = hello
	if s.dialect.greeted == nil {
		return nil
	}
	return s.dialect.greeted(s)
}

// A handle is what a later agent needs to resume the conversation.
type handle struct {
	Session sdk.SessionId `json:"session"`
	// DefaultModel is the one that the session began with. A loaded session tells only its last.
	DefaultModel string `json:"default_model,omitempty"`
}

// parseHandle also reads a bare session ID.
func parseHandle(stored string) (h handle) {
	if json.Unmarshal([]byte(stored), &h) != nil {
		return handle{Session: sdk.SessionId(stored)}
	}
	return h
}

func (s *session) remember(ctx context.Context) error {
	stored, err := json.Marshal(handle{Session: s.sessionID(), DefaultModel: s.defaultModel})
	if err != nil {
		return err
	}
	return s.host.Remember(ctx, string(stored))
}

// open resumes the conversation's session, or else begins a new one.
func (s *session) open(ctx context.Context) (resumed bool, err error) {
	if h := parseHandle(s.spec.Handle); h.Session != "" && s.greeting.AgentCapabilities.LoadSession {
		s.adopt(h.Session, true)
		err := s.openWith(ctx, sdk.AgentMethodSessionLoad, object{"sessionId": h.Session}, "the agent to load the conversation's session")
		if needsLogin(err) {
			return false, err
		}
		// A session that loads but replays nothing does not know the conversation.
		s.locked(func() { resumed = err == nil && s.replayed })
		if resumed {
			s.defaultModel = cmp.Or(s.greeting.Meta.ModelState.CurrentModelID, h.DefaultModel)
			return true, nil
		}
	}
	if err := s.openWith(ctx, sdk.AgentMethodSessionNew, object{}, "the agent to open a session"); err != nil {
		return false, err
	}
	if s.offer.SessionID == "" {
		return false, fmt.Errorf("%s opened a session without an id", s.dialect.name)
	}
	s.adopt(s.offer.SessionID, false)
	s.defaultModel = s.offer.currentModel()
	return false, nil
}

func (s *session) adopt(id sdk.SessionId, hasPast bool) {
	s.locked(func() { s.meter = newMeter(hasPast) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.id = id
}

func (s *session) openWith(ctx context.Context, method string, params object, waitsFor string) (err error) {
	params["cwd"], params["mcpServers"] = s.spec.Workspace, s.toolServers()
	if s.dialect.sessionMeta != nil {
		params["_meta"] = s.dialect.sessionMeta
	}
	request := func() error {
		s.host.Emit(agent.Launching{WaitsFor: waitsFor})
		s.offer, err = sdk.SendRequest[offer](s.link.Connection, ctx, method, params)
		return err
	}
	if needsLogin(request()) && s.logIn(ctx) {
		return request()
	}
	return err
}

// logIn reports whether the agent could sign in with what it has stored.
func (s *session) logIn(ctx context.Context) bool {
	i := slices.IndexFunc(s.dialect.logins, s.greeting.offers)
	if i < 0 {
		return false
	}
	s.host.Emit(agent.Launching{WaitsFor: "the agent to sign in"})
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	return s.link.SendRequestNoResult(ctx, sdk.AgentMethodAuthenticate, object{"methodId": s.dialect.logins[i]}) == nil
}

func (s *session) hasRelayTools() bool {
	return s.spec.Tools.URL != "" && s.greeting.AgentCapabilities.McpCapabilities.HTTP
}

func (s *session) toolServers() []sdk.McpServer {
	if !s.hasRelayTools() {
		return []sdk.McpServer{}
	}
	return []sdk.McpServer{{Http: &sdk.McpServerHttpInline{
		Type:    "http",
		Name:    agent.ToolServer,
		Url:     s.spec.Tools.URL,
		Headers: []sdk.HttpHeader{{Name: "Authorization", Value: "Bearer " + s.spec.Tools.Token}},
	}}}
}
