package agenttest

import (
	"cmp"
	"context"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// A Session is a launched agent with its host. It closes when the test ends.
type Session struct {
	*Host
	Agent agent.Agent
	Start agent.Start
	// Spec is what the agent was launched with.
	Spec agent.Spec

	t      testing.TB
	driver agent.Driver
	closed sync.Once
}

// Launch is TryLaunch for a launch that has to succeed.
func Launch(tb testing.TB, driver agent.Driver, spec agent.Spec) *Session {
	tb.Helper()
	session, err := TryLaunch(tb, driver, spec)
	require.NoError(tb, err, "launching the agent")
	return session
}

// TryLaunch launches an agent on a new host. Where spec leaves them out, the agent gets the mode
// agent, new folders and the relay's tools.
func TryLaunch(tb testing.TB, driver agent.Driver, spec agent.Spec) (*Session, error) {
	tb.Helper()
	s := &Session{Host: NewHost(tb), t: tb, driver: driver}
	spec.Mode = cmp.Or(spec.Mode, turn.ModeAgent)
	if spec.Workspace == "" {
		spec.Workspace = Folder(tb)
	}
	if spec.Scratch == "" {
		spec.Scratch = Folder(tb)
	}
	if spec.Tools.URL == "" {
		spec.Tools = Tools(tb, s.Host)
	}
	s.Spec, s.handle = spec, spec.Handle

	ctx, cancel := s.call()
	defer cancel()
	var err error
	if s.Agent, s.Start, err = driver.Launch(ctx, spec, s.Host); err != nil {
		return nil, err
	}
	tb.Cleanup(s.Close)
	return s, nil
}

// call returns a context that ends with the call, so that an agent which keeps it is found out.
func (s *Session) call() (context.Context, context.CancelFunc) {
	return context.WithTimeout(s.t.Context(), s.Patience)
}

// Close closes the host and then the agent.
func (s *Session) Close() {
	s.closed.Do(func() {
		s.Host.Close()
		s.Agent.Close()
	})
}

// Relaunch closes the session and launches its successor, from the handle that it left.
func (s *Session) Relaunch() *Session {
	s.t.Helper()
	s.Close()
	return Launch(s.t, s.driver, agent.Spec{Workspace: s.Spec.Workspace, Mode: s.Spec.Mode, Model: s.Spec.Model, Handle: s.Handle()})
}

// NewPrompt returns the first attempt at a new message.
func NewPrompt(text string) agent.Prompt {
	return agent.Prompt{ID: uuid.NewString(), MessageID: uuid.NewString(), Text: text}
}

// Retry returns the next attempt at the same message.
func Retry(prompt agent.Prompt) agent.Prompt {
	prompt.ID = uuid.NewString()
	return prompt
}

// Send begins a turn and returns its ID.
func (s *Session) Send(prompt agent.Prompt) string {
	s.t.Helper()
	ctx, cancel := s.call()
	defer cancel()
	require.NoError(s.t, s.Agent.Prompt(ctx, prompt), "prompting the agent")
	return prompt.ID
}

// Begin begins a turn on a new message and returns its ID.
func (s *Session) Begin(text string) string {
	s.t.Helper()
	return s.Send(NewPrompt(text))
}

// Finish waits for a turn that has to end without a fault.
func (s *Session) Finish(turnID string) Outcome {
	s.t.Helper()
	outcome := s.AwaitEnd(turnID)
	require.Nil(s.t, outcome.Fault, "the turn failed after:%v", outcome.Events)
	return outcome
}

// Turn runs a whole turn that has to succeed.
func (s *Session) Turn(text string) Outcome {
	s.t.Helper()
	return s.Finish(s.Begin(text))
}

// Interrupt asks the turn to end, and does not wait for it.
func (s *Session) Interrupt(turnID string) {
	s.t.Helper()
	ctx, cancel := s.call()
	defer cancel()
	require.NoError(s.t, s.Agent.Interrupt(ctx, turnID), "interrupting the agent")
}

// SetMode changes the agent's mode.
func (s *Session) SetMode(mode turn.Mode) {
	s.t.Helper()
	ctx, cancel := s.call()
	defer cancel()
	require.NoError(s.t, s.Agent.SetMode(ctx, mode), "changing the mode")
	s.Spec.Mode = mode
}
