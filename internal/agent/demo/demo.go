// Package demo is a scripted agent that calls no model and starts no process. It lets anyone try,
// test and measure the relay without an account.
package demo

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

var (
	errCrashed = errors.New("the demo agent crashed, as /crash asked")
	errClosed  = errors.New("the demo agent is closed")
)

// New returns the driver of the demo provider.
func New(agent.Machine) agent.Driver { return driver{} }

type driver struct{}

func (driver) Check(context.Context) agent.Status {
	return agent.Status{Ready: true, Version: "built-in"}
}

func (driver) Watched() []string { return nil }

func (driver) Launch(_ context.Context, spec agent.Spec, host agent.Host) (agent.Agent, agent.Start, error) {
	life, end := context.WithCancelCause(context.Background())
	a := &actor{
		host:     host,
		life:     life,
		end:      end,
		prompts:  make(chan *scene, 1),
		finished: make(chan string),
		limited:  strings.Fields(spec.Handle),
		tasks:    map[string]context.CancelFunc{},
	}
	a.running.Go(a.serve)
	return a, agent.Start{Resumed: true}, nil
}

// An actor plays one turn at a time on its own goroutine. The worker's calls only hand it work:
// if they emitted events, a worker that is catching up would wait for itself.
type actor struct {
	host    agent.Host
	life    context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup

	prompts  chan *scene
	finished chan string // the reply of a background task that is due a continuation turn
	limited  []string    // the messages that have hit their usage limit, oldest first

	mu     sync.Mutex
	latest *scene
	tasks  map[string]context.CancelFunc
}

// A scene is one prompted turn.
type scene struct {
	agent.Prompt

	ctx     context.Context
	stop    context.CancelFunc
	steers  []agent.Prompt // offered and not yet taken; guarded by actor.mu
	steered chan struct{}
}

var _ interface {
	agent.Agent
	agent.Steerer
	agent.Withdrawer
	agent.TaskStopper
	agent.Prober
} = (*actor)(nil)

func (a *actor) Prompt(ctx context.Context, prompt agent.Prompt) error {
	if err := context.Cause(a.life); err != nil {
		return err
	}
	s := &scene{Prompt: prompt, steered: make(chan struct{}, 1)}
	s.ctx, s.stop = context.WithCancel(a.life)
	a.mu.Lock()
	a.latest = s
	a.mu.Unlock()

	select {
	case a.prompts <- s:
		return nil
	case <-a.life.Done():
		return context.Cause(a.life)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *actor) Interrupt(_ context.Context, turnID string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.latest; s != nil && s.ID == turnID {
		s.stop()
	}
	return nil
}

func (a *actor) Steer(_ context.Context, turnID string, prompt agent.Prompt) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.latest; s != nil && s.ID == turnID {
		s.steers = append(s.steers, prompt)
		select {
		case s.steered <- struct{}{}:
		default:
		}
	}
	return nil
}

func (a *actor) Withdraw(_ context.Context, promptID string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.latest; s != nil && slices.ContainsFunc(s.steers, func(p agent.Prompt) bool { return p.ID == promptID }) {
		s.steers = slices.DeleteFunc(s.steers, func(p agent.Prompt) bool { return p.ID == promptID })
		a.running.Go(func() { a.emit(agent.Withdrawn{ID: promptID}) })
	}
	return nil
}

func (a *actor) StopTask(_ context.Context, taskID string) error {
	a.dropTask(taskID)
	return nil
}

func (a *actor) dropTask(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if stop, ok := a.tasks[id]; ok {
		stop()
		delete(a.tasks, id)
	}
}

func (*actor) SetMode(context.Context, turn.Mode) error { return nil }

func (a *actor) Probe(context.Context) error { return context.Cause(a.life) }

func (a *actor) Close() {
	a.end(errClosed)
	a.running.Wait()
}

func (a *actor) serve() {
	for a.life.Err() == nil {
		select {
		case s := <-a.prompts:
			fault := a.play(s)
			s.stop()
			a.emit(agent.Ended{TurnID: s.ID, Fault: fault})
		case reply := <-a.finished:
			id := uuid.NewString()
			a.emit(agent.Continued{TurnID: id})
			a.emit(agent.Text{Text: reply})
			a.emit(agent.Ended{TurnID: id})
		case <-a.life.Done():
		}
	}
}

// emit reports an event, unless the agent has crashed or is closed.
func (a *actor) emit(event agent.Event) {
	if a.life.Err() == nil {
		a.host.Emit(event)
	}
}

// say adds to the reply, unless the turn was interrupted.
func (a *actor) say(s *scene, text string) {
	if s.ctx.Err() == nil {
		a.host.Emit(agent.Text{Text: text})
	}
}
