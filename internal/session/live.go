package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/workspace"
)

const (
	launchTimeout = 3 * time.Minute
	// interruptTimeout bounds the last word to an agent that is about to be closed.
	interruptTimeout = 2 * time.Second
	eventBuffer      = 128
	// callBuffer is far more than one turn asks of an agent that listens.
	callBuffer = 512
)

// A live is one agent, from its launch to its end. A goroutine of its own makes the calls to the
// agent, in order, so that one that hangs cannot keep the session from killing it.
type live struct {
	m            *Manager
	conversation string
	seat         turn.SeatID
	model        string
	log          *slog.Logger

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	events  chan any
	calls   chan func(context.Context, agent.Agent) error

	// The session's goroutine owns these.
	ready         bool
	used          bool // it has had a turn
	mode          turn.Mode
	stoppingTasks map[string]time.Duration

	// The calling goroutine owns these. The session reads agent only once it is ready.
	agent    agent.Agent
	briefing briefing
	// launchTimer gives up on the launch. It is set before the agent can call its host.
	launchTimer *time.Timer

	mu       sync.Mutex
	folder   string
	baseline turn.Baseline
}

func (m *Manager) launch(state *turn.State, log *slog.Logger) *live {
	l := &live{
		m: m, conversation: state.ID, seat: turn.SeatID(state.Seat.ID), model: state.Model, mode: state.Mode, log: log,
		events: make(chan any, eventBuffer), calls: make(chan func(context.Context, agent.Agent) error, callBuffer),
		stoppingTasks: map[string]time.Duration{}, baseline: state.Baseline,
	}
	l.ctx, l.cancel = context.WithCancel(m.ctx)
	l.running.Go(func() {
		if err := l.run(state); err != nil {
			l.send(agent.Died{Err: err})
		}
	})
	return l
}

// run launches the agent and makes the calls to it, until one fails or the agent is closed.
func (l *live) run(state *turn.State) error {
	spec, release, err := l.prepare(state)
	if err != nil {
		return launchFault(err)
	}
	defer release()
	ctx, cancel := context.WithCancel(l.ctx)
	l.launchTimer = time.AfterFunc(launchTimeout, cancel)
	started, start, err := l.m.Drivers[state.Provider].Launch(ctx, spec, host{l})
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("it was not ready after %g minutes", launchTimeout.Minutes())
	}
	l.launchTimer.Stop()
	cancel()
	if err != nil {
		return launchFault(err)
	}
	defer func() {
		<-l.ctx.Done() // until then the session may still use the agent
		started.Close()
	}()
	l.agent, l.briefing = started, briefing{knowsHistory: start.Resumed}
	if err := l.record(l.ctx, turn.Record{Process: start.Process, Launched: true}); err != nil {
		l.send(agent.Died{Err: err})
		return nil
	}
	l.send(launched{})
	for {
		select {
		case call := <-l.calls:
			if err := call(l.ctx, started); err != nil {
				l.send(agent.Died{Err: err})
				return nil
			}
		case <-l.ctx.Done():
			return nil
		}
	}
}

func launchFault(err error) error {
	if fault, ok := errors.AsType[*turn.Fault](err); ok {
		return fault
	}
	return turn.Faultf(turn.CodeLaunchFailed, "The agent could not be launched: %v", err)
}

// prepare readies all that an agent needs. release undoes it once the agent is gone.
func (l *live) prepare(state *turn.State) (spec agent.Spec, release func(), err error) {
	if l.m.Drivers[state.Provider] == nil {
		return spec, nil, turn.Faultf(turn.CodeNotInstalled, "This worker's build of OAR has no provider %q.", state.Provider)
	}
	if err := proc.End(l.ctx, state.Process); err != nil {
		return spec, nil, fmt.Errorf("its predecessor is still running: %w", err)
	}
	place, err := l.m.Workspaces.Prepare(l.ctx, cmp.Or(state.Home, state.ID), SourceOf(state), func(line string) { l.send(progress{line}) })
	if err != nil {
		return spec, nil, err
	}
	l.mu.Lock()
	l.folder = place.Path
	l.mu.Unlock()
	if place.Path != state.Workspace || place.Branch != state.Branch {
		if err := l.record(l.ctx, turn.Record{Workspace: place.Path, Branch: place.Branch}); err != nil {
			return spec, nil, err
		}
	}
	spec = agent.Spec{Workspace: place.Path, Mode: state.Mode, Model: state.Model, Handle: state.Handle}
	if spec.Scratch, err = proc.MkdirTemp(); err != nil {
		return spec, nil, err
	}
	revoke := func() {}
	if l.m.Tools != nil {
		spec.Tools, revoke = l.m.Tools.Admit(l.conversation, host{l})
	}
	return spec, func() {
		revoke()
		if err := os.RemoveAll(spec.Scratch); err != nil {
			l.log.Warn("cannot remove an agent's scratch folder", "error", err)
		}
	}, nil
}

// SourceOf says where a conversation's files come from.
func SourceOf(state *turn.State) workspace.Source {
	if state.Home == "" {
		return workspace.Source{Folder: state.Workspace}
	}
	return workspace.Source{Repo: state.Repo, Ref: state.Ref}
}

func (l *live) record(ctx context.Context, record turn.Record) error {
	record.SeatID = l.seat
	_, err := persist(ctx, l.log, func() (*turn.Outcome, error) { return l.m.Store.Apply(ctx, l.conversation, record) })
	return err
}

// send hands an event to the session, unless the agent is being closed.
func (l *live) send(event any) bool {
	select {
	case l.events <- event: // much cheaper than the select below
		return true
	default:
	}
	select {
	case l.events <- event:
		return true
	case <-l.ctx.Done():
		return false
	}
}

// call queues a call to the agent. An error from it counts as the agent's death.
func (l *live) call(call func(context.Context, agent.Agent) error) {
	select {
	case l.calls <- call:
	default:
		l.running.Go(func() { l.send(agent.Died{Err: errors.New("it stopped taking input")}) })
	}
}

func (l *live) setMode(mode turn.Mode) {
	if mode != l.mode {
		l.mode = mode
		l.call(func(ctx context.Context, a agent.Agent) error { return a.SetMode(ctx, mode) })
	}
}

// interruptNow is the last call to an agent whose work may go on elsewhere after it is closed.
func (l *live) interruptNow(turnID string) {
	if !l.ready {
		return
	}
	done := make(chan struct{})
	l.call(func(ctx context.Context, a agent.Agent) error {
		defer close(done)
		return a.Interrupt(ctx, turnID)
	})
	for timeout := time.After(interruptTimeout); ; {
		select {
		case event := <-l.events: // of no use now, but they must not hold the agent up
			if taken, ok := event.(barrier); ok {
				close(taken)
			}
		case <-done:
			return
		case <-timeout:
			return
		}
	}
}

// close ends the agent and waits until nothing is left of it.
func (l *live) close() {
	l.cancel()
	l.running.Wait()
}
