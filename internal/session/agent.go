package session

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/workspace"
)

const (
	// interruptTimeout bounds the last word to an agent that is about to be closed.
	interruptTimeout = 2 * time.Second
	eventBuffer      = 128
	// callBuffer is far more than one turn asks of an agent that listens.
	callBuffer = 512
)

// A liveAgent is one agent, from its launch to its end. A goroutine of its own makes the calls to the
// agent, in order, so that one that hangs cannot keep the session from killing it.
type liveAgent struct {
	m            *Manager
	conversation string
	seat         turn.SeatID
	// name is what notes call the agent.
	name string
	log  *slog.Logger

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	events  chan any
	calls   chan func(context.Context, agent.Agent) error

	toolsToken atomic.Pointer[string]

	// The launch sets these. The session uses them only once the agent is ready.
	agent  agent.Agent
	folder string
	watch  *workspace.Watch
	// remade says that the workspace had to be made a second time.
	remade   bool
	briefing turn.Briefing

	// The session's goroutine owns the rest.
	ready bool
	step  launchStep
	mode  turn.Mode
	model string
	// untracked says that the last turn found no git in the workspace.
	untracked bool
	// lastMessage is the latest that the agent had a turn on.
	lastMessage string
	next        nextTurn
	// carried are the asks of background work that have outlasted their turn.
	carried []*ask
	// steps says where each tool call is kept, since a subagent's steps go under it.
	steps map[string]turn.Step
	// thoughts holds the reasoning that is not yet a step, by its Parent.
	thoughts      map[string][]byte
	stoppingTasks map[string]time.Duration
}

func (m *Manager) launch(state *turn.State, log *slog.Logger) *liveAgent {
	l := &liveAgent{
		m: m, conversation: state.ID, seat: turn.SeatID(state.Seat.ID), name: m.Store.Rules().Providers[state.Provider].Name, log: log,
		events: make(chan any, eventBuffer), calls: make(chan func(context.Context, agent.Agent) error, callBuffer),
		model: state.Model, mode: state.Mode,
		steps: map[string]turn.Step{}, thoughts: map[string][]byte{}, stoppingTasks: map[string]time.Duration{},
	}
	l.ctx, l.cancel = context.WithCancel(m.ctx)
	l.running.Go(func() {
		var undo []func()
		l.send(agent.Died{Err: l.run(state, func(step func()) { undo = append(undo, step) })})
		<-l.ctx.Done() // until then the session may still use the agent
		for _, step := range slices.Backward(undo) {
			step()
		}
	})
	return l
}

// run launches the agent and makes the calls to it, until one fails or the agent is closed.
func (l *liveAgent) run(state *turn.State, later func(func())) error {
	if err := l.start(state, later); err != nil {
		return launchFault(err)
	}
	l.send(launched{})
	for {
		select {
		case call := <-l.calls:
			if err := call(l.ctx, l.agent); err != nil {
				return err
			}
		case <-l.ctx.Done():
			return l.ctx.Err()
		}
	}
}

func (l *liveAgent) record(ctx context.Context, record turn.Record) error {
	record.SeatID = l.seat
	_, err := persist(ctx, l.log, func() (*turn.Outcome, error) { return l.m.Store.Apply(ctx, l.conversation, record) })
	return err
}

// send hands an event to the session, unless the agent is being closed.
func (l *liveAgent) send(event any) bool {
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
func (l *liveAgent) call(call func(context.Context, agent.Agent) error) {
	select {
	case l.calls <- call:
	default:
		l.running.Go(func() { l.send(agent.Died{Err: errors.New("it stopped taking input")}) })
	}
}

func (l *liveAgent) setMode(mode turn.Mode) {
	if mode != l.mode {
		l.mode = mode
		l.call(func(ctx context.Context, a agent.Agent) error { return a.SetMode(ctx, mode) })
	}
}

// setModel reports whether the agent has the model, or takes it without a new launch.
func (l *liveAgent) setModel(model string) bool {
	if setter, ok := l.agent.(agent.ModelSetter); ok && model != l.model {
		l.model = model
		l.call(func(ctx context.Context, _ agent.Agent) error { return setter.SetModel(ctx, model) })
	}
	return model == l.model
}

// interruptNow is the last call to an agent whose work may go on elsewhere after it is closed.
func (l *liveAgent) interruptNow(turnID string) {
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
func (l *liveAgent) close() {
	l.cancel()
	l.running.Wait()
}
