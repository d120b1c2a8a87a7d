package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// A handle is what a later agent needs to find the session and the latest turn in it. It is stored
// before a message is sent, so the message was sent if and only if one follows Mark in the history.
type handle struct {
	Session string `json:"session"`
	// Model is the one that the session was made for, as in agent.Spec. It is nil if unknown.
	Model *string `json:"model,omitempty"`
	// Message is the relay's ID of the latest message.
	Message string `json:"message,omitempty"`
	// Mark is an event after the message before, or empty for the start of the history.
	Mark string `json:"mark,omitempty"`
	// Cents is the session's cost as far as it was reported, and Requests counts the message's model
	// requests that were. An attempt that follows the turn again goes on from there.
	Cents    int64 `json:"cents,omitempty"`
	Requests int   `json:"requests,omitempty"`
	// Stopped is set once the turn is not wanted, whether or not the service has learnt of it.
	Stopped bool `json:"stopped,omitempty"`
}

// A session is the agent of one conversation. It holds a stream only during a turn.
type session struct {
	id    string
	api   *api
	relay *relayTools
	host  agent.Host

	// alive ends with Close.
	alive   context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	mode    turn.Mode
	current *attempt

	// handle belongs to the one attempt that runs.
	handle handle
}

func newSession(account account, dial dialer, spec agent.Spec, host agent.Host) *session {
	s := &session{api: newAPI(account, dial), relay: newRelayTools(spec.Tools, dial), host: host, mode: spec.Mode}
	s.alive, s.end = context.WithCancel(context.Background())
	return s
}

func (s *session) Prompt(_ context.Context, prompt agent.Prompt) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alive.Err() != nil {
		return errors.New("the agent is closed")
	}
	ctx, stop := context.WithCancelCause(s.alive)
	a := &attempt{session: s, prompt: prompt, stop: stop, done: make(chan struct{})}
	s.current = a
	s.running.Go(func() {
		ending := a.run(ctx)
		close(a.done)
		if s.alive.Err() == nil {
			s.host.Emit(ending)
		}
	})
	return nil
}

// Interrupt returns once the service was told, since a Close may follow at once.
func (s *session) Interrupt(ctx context.Context, turnID string) error {
	s.mu.Lock()
	a := s.current
	s.mu.Unlock()
	if a == nil || a.prompt.ID != turnID {
		return nil
	}
	a.stop(errStopped)
	select {
	case <-a.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *session) SetMode(_ context.Context, mode turn.Mode) error {
	s.setMode(mode)
	return nil
}

func (s *session) setMode(mode turn.Mode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode = mode
}

func (s *session) planning() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mode == turn.ModePlan
}

// Close leaves the remote session, and a turn that runs in it, as they are.
func (s *session) Close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.running.Wait()
	s.relay.close()
	s.api.client.CloseIdleConnections()
}

func (s *session) remember(ctx context.Context, change func(*handle)) error {
	change(&s.handle)
	encoded, err := json.Marshal(s.handle)
	if err == nil {
		err = s.host.Remember(ctx, string(encoded))
	}
	if err != nil {
		return turn.Faultf(turn.CodeAgentError, "The relay could not store its place in the remote session: %v.", err)
	}
	return nil
}
