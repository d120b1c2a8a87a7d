package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/turn"
)

// A session is one live agent with its one protocol session.
type session struct {
	spec    agent.Spec
	host    agent.Host
	link    *link
	secrets []string
	// These three do not change once the session is launched.
	dialect  dialect
	greeting greeting
	offer    offer

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	// switching puts changes of the agent's mode in order.
	switching sync.Mutex

	mu sync.Mutex // never held while waiting for the host or the agent
	id sdk.SessionId
	// run is the turn under way, if any.
	run *run
	// mode is the conversation's, and agentMode the one that the agent is known to be in.
	mode      turn.Mode
	agentMode string
	// replayed says that the agent sent messages from its history.
	replayed bool
	meter    meter
}

func startSession(ctx context.Context, p program, d dialect, spec agent.Spec, host agent.Host) (*session, error) {
	process, err := proc.Start(ctx, proc.Command{Path: p.path, Args: p.args, Env: p.env, Dir: spec.Workspace})
	if err != nil {
		return nil, err
	}
	s := &session{spec: spec, host: host, dialect: d, mode: spec.Mode, secrets: append(p.secrets, spec.Tools.Token)}
	s.life, s.end = context.WithCancel(context.Background())
	s.link = newLink(process, &s.workers, s)
	return s, nil
}

// Prompt implements agent.Agent.
func (s *session) Prompt(_ context.Context, prompt agent.Prompt) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return errors.New("the agent is closed")
	}
	if s.run != nil {
		return errors.New("the agent is still working on another prompt")
	}
	r := newRun(s, prompt.ID)
	s.run = r
	s.workers.Go(func() { r.play(prompt.Full()) })
	return nil
}

// Interrupt implements agent.Agent.
func (s *session) Interrupt(_ context.Context, turnID string) error {
	if r := s.running(); r != nil && r.id == turnID {
		r.stop()
	}
	return nil
}

// SetMode implements agent.Agent. It does not wait for the agent, whose answer may be stuck behind
// events that the caller has yet to take. Each prompt sets the mode again if need be.
func (s *session) SetMode(_ context.Context, mode turn.Mode) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode = mode
	if r := s.run; r != nil && s.life.Err() == nil {
		s.workers.Go(func() {
			if err := s.applyMode(r.ctx); err != nil && r.ctx.Err() == nil {
				r.locked(func() { r.notice("The agent did not take the new mode, and gets it again with the next message.") })
			}
		})
	}
	return nil
}

// Close implements agent.Agent.
func (s *session) Close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.link.process.Close()
	s.workers.Wait()
}

func (s *session) reportDeath() {
	<-s.link.Done()
	if r := s.running(); r != nil {
		<-r.finished
	}
	if s.life.Err() == nil {
		s.host.Emit(agent.Died{Err: s.death()})
	}
}

func (s *session) death() error {
	return fmt.Errorf("%s ended: %s", s.dialect.name, s.quote(s.link.broken().Error()))
}

func (s *session) running() *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.run
}

func (s *session) sessionID() sdk.SessionId {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.id
}

func (s *session) request(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	s.mu.Lock()
	answer, r := s.dialect.requests[method], s.run
	if r == nil {
		r = newRun(s, "")
		r.over = true
		r.stop()
	}
	if s.life.Err() != nil {
		s.mu.Unlock()
		return nil, sdk.NewRequestCancelled(nil)
	}
	r.requests.Add(1)
	s.mu.Unlock()
	defer r.requests.Done()

	if method == sdk.ClientMethodSessionRequestPermission {
		answer = handle(requestPermission)
	}
	if answer == nil {
		return nil, sdk.NewMethodNotFound(method)
	}
	result, err := answer(ctx, r, params)
	if err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	return result, nil
}

func (s *session) notification(method string, params json.RawMessage) {
	if method != sdk.ClientMethodSessionUpdate {
		if r := s.running(); r != nil && s.dialect.notified != nil {
			r.locked(func() { s.dialect.notified(r, method, params) })
		}
		return
	}
	var note struct {
		SessionID sdk.SessionId
		Update    update
	}
	if json.Unmarshal(params, &note) != nil {
		return
	}
	s.mu.Lock()
	r, own := s.run, note.SessionID == s.id
	if own {
		s.observe(note.Update)
	}
	s.mu.Unlock()
	// Outside a turn, updates are history that a resumed session replays.
	if r != nil {
		r.locked(func() { r.update(note.Update, own) })
	}
}

// observe notes what an update says about the session as a whole.
func (s *session) observe(u update) {
	switch u.SessionUpdate {
	case "user_message_chunk", "agent_message_chunk":
		s.replayed = true
	case "current_mode_update":
		s.agentMode = u.CurrentModeID
	case "usage_update":
		s.meter.priced(u.Cost, s.run != nil)
	}
}

func (s *session) skipped() {
	if r := s.running(); r != nil {
		r.locked(func() { r.notice("The agent sent a line that was too long to read. It was skipped.") })
	}
}
