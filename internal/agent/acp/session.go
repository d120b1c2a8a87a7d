package acp

import (
	"context"
	"errors"
	"fmt"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// A session is one live agent with its one protocol session.
type session struct {
	spec agent.Spec
	host agent.Host
	link *link
	// These four are settled by the launch. Only marksTurns can change later, under stream.
	dialect      dialect
	greeting     greeting
	offer        offer
	defaultModel string

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	// switching puts changes of the agent's mode in order, and sending its prompts and cancels.
	switching, sending sync.Mutex

	// stream keeps events in order, and guards the fields up to mu and those of every run. It is held
	// while the host is behind, so no method of agent.Agent may wait for it.
	stream   sync.Mutex
	launched bool
	// replayed says that the agent sent messages from its history.
	replayed bool
	// awaiting is the turn that the answer to the open prompt will end, and last the latest that ended.
	awaiting, last *run
	// answerDue says that the agent is through with that prompt. What it sends before the answer is
	// about what comes next, and waits in early.
	answerDue bool
	early     []notification
	calls     map[string]*call
	subagents map[string]*subagent
	waits     map[string]*wait
	meter     meter

	mu sync.Mutex // taken after stream, and never held while waiting for the host or the agent
	id sdk.SessionId
	// prompted is the turn on the relay's prompt, and continued one that the agent began by itself.
	// If there are both, prompted waits.
	prompted, continued *run
	// mode is the conversation's, and agentMode the one that the agent is known to be in.
	mode      turn.Mode
	agentMode string
	model     modelChoice
}

func newSession(d dialect, spec agent.Spec, host agent.Host) *session {
	s := &session{
		spec: spec, host: host, dialect: d, mode: spec.Mode, model: modelChoice{wanted: spec.Model},
		calls: map[string]*call{}, subagents: map[string]*subagent{}, waits: map[string]*wait{},
	}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Prompt implements agent.Agent.
func (s *session) Prompt(_ context.Context, prompt agent.Prompt) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return errors.New("the agent is closed")
	}
	if s.prompted != nil {
		return errors.New("the agent is still working on another prompt")
	}
	r := newRun(s, prompt.ID)
	s.prompted = r
	s.workers.Go(func() { r.send(prompt.Full()) })
	return nil
}

// Interrupt implements agent.Agent.
func (s *session) Interrupt(_ context.Context, turnID string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range []*run{s.prompted, s.continued} {
		if r != nil && r.id == turnID && r.ctx.Err() == nil {
			r.stop(errInterrupted)
			s.workers.Go(r.cancel)
		}
	}
	return nil
}

// SetMode implements agent.Agent. It does not wait for the agent, whose answer may be stuck behind
// events that the caller has yet to take. Each prompt sets the mode again if need be.
func (s *session) SetMode(_ context.Context, mode turn.Mode) error {
	s.mu.Lock()
	s.mode = mode
	s.mu.Unlock()
	if r := s.running(); r != nil {
		s.spawn(func() {
			if err := s.applyMode(r.ctx); err != nil && r.ctx.Err() == nil {
				s.locked(func() { s.notice("The agent did not take the new mode, and gets it again with the next message.") })
			}
		})
	}
	return nil
}

// StopTask implements agent.TaskStopper. Like SetMode, it does not wait for the agent.
func (s *session) StopTask(_ context.Context, taskID string) error {
	if stop := s.dialect.stopTask; stop != nil {
		s.spawn(func() { _ = stop(s.life, s, taskID) }) // the worker ends an agent whose task does not stop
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

// spawn runs f in a goroutine that Close waits for, unless the session is closed already.
func (s *session) spawn(f func()) {
	if s.enlist() {
		go func() {
			defer s.workers.Done()
			f()
		}()
	}
}

// enlist adds a worker to an open session, and reports whether it is open.
func (s *session) enlist() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return false
	}
	s.workers.Add(1)
	return true
}

// locked runs f in its turn among the events, unless the agent is closed or dead.
func (s *session) locked(f func()) {
	s.stream.Lock()
	defer s.stream.Unlock()
	if s.life.Err() == nil {
		f()
	}
}

func (s *session) reportDeath() {
	<-s.link.Done()
	s.locked(func() {
		s.mu.Lock()
		s.end()
		s.mu.Unlock()
		s.host.Emit(agent.Died{Err: s.death()})
	})
}

func (s *session) death() error {
	return fmt.Errorf("%s ended: %s", s.dialect.name, oneLine(s.link.broken().Error()))
}

// running returns the turn that the agent works on, if any.
func (s *session) running() *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.continued == nil && s.prompted != nil && s.prompted.promptID != "" {
		return s.prompted
	}
	return s.continued
}

func (s *session) sessionID() sdk.SessionId {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.id
}

func (s *session) notice(text string) { s.host.Emit(agent.Notice{Text: oneLine(text)}) }
