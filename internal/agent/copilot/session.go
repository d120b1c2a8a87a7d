package copilot

import (
	"context"
	"errors"
	"sync"
	"time"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	// toolPatience outlasts every wait on the relay's tools, which have limits of their own.
	toolPatience = 7 * 24 * time.Hour
	// lastEventsTime is how long the SDK may take to deliver what a CLI said before it died.
	lastEventsTime = 200 * time.Millisecond
)

// A session is a live agent, on either engine.
type session struct {
	account   account
	workspace string
	// folder is where the CLI keeps the session.
	folder string
	host   agent.Host
	link   *link
	remote *sdk.Session

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	events  chan sdk.SessionEvent
	// A signal on relist has the tasks listed again, and one on flush has the outbox emitted.
	relist, flush chan struct{}

	// guard is a lock on the fields below that a context can give up on. It is held across a send,
	// so that a message's id is known before any event names it.
	guard chan struct{}
	// outbox is emitted once guard is free, so that a host which blocks holds up no method.
	outbox []agent.Event
	// running is the turn that the CLI works on. next is one that it has not begun yet.
	running, next *turnState
	// nextModel is set while a change of model waits for a continuation.
	nextModel *string
	// hasHistory is set once the session has kept a prompt.
	hasHistory bool
	calls      map[string]*call
	// callsChanged is closed and replaced by each change to calls.
	callsChanged chan struct{}
	subagents    map[string]actor
	waits        map[string]*wait
	// tasks has every background task seen so far, with whether it still counts as running.
	tasks map[string]bool
	cards cards
}

func newSession(account account, workspace, folder string, host agent.Host) *session {
	s := &session{
		account:      account,
		workspace:    workspace,
		folder:       folder,
		host:         host,
		events:       make(chan sdk.SessionEvent),
		relist:       make(chan struct{}, 1),
		flush:        make(chan struct{}, 1),
		guard:        make(chan struct{}, 1),
		calls:        map[string]*call{},
		callsChanged: make(chan struct{}),
		subagents:    map[string]actor{},
		waits:        map[string]*wait{},
		tasks:        map[string]bool{},
	}
	s.life, s.end = context.WithCancel(context.Background())
	s.cards = newCards(s.life)
	return s
}

// config is the part of a session's configuration that both engines share.
func (s *session) config() *sdk.ResumeSessionConfig {
	return &sdk.ResumeSessionConfig{
		Streaming:       new(true),
		ManagedSettings: alwaysAsk,
		OnEvent: func(event sdk.SessionEvent) {
			select {
			case s.events <- event:
			case <-s.life.Done():
			}
		},
		// Permissions are answered from their events, which come in order and tell of a withdrawal.
		OnPermissionRequest: func(sdk.PermissionRequest, sdk.PermissionInvocation) (rpc.PermissionDecision, error) {
			return &rpc.PermissionDecisionNoResult{}, nil
		},
		OnElicitationRequest:  s.askQuestions,
		OnExitPlanModeRequest: s.askAboutPlan,
	}
}

func toolServers(tools agent.Tools) map[string]sdk.MCPServerConfig {
	servers := map[string]sdk.MCPServerConfig{}
	if tools.URL != "" {
		servers[agent.ToolServer] = sdk.MCPHTTPServerConfig{
			URL:     tools.URL,
			Headers: map[string]string{"Authorization": "Bearer " + tools.Token},
			Tools:   []string{"*"},
			Timeout: int(toolPatience.Milliseconds()),
		}
	}
	return servers
}

// begin readies a session that an engine has opened.
func (s *session) begin(ctx context.Context, l launch) error {
	s.hasHistory = l.resume
	// A resumed session comes with its old mode and model.
	if err := s.SetMode(ctx, l.Mode); err != nil {
		return s.link.explain(err)
	}
	if err := s.SetModel(ctx, l.Model); err != nil {
		if l.resume {
			err = errors.Join(errCannotResume, err)
		}
		return err
	}
	if err := s.host.Remember(ctx, s.remote.SessionID); err != nil {
		return err
	}
	s.workers.Go(s.listen)
	return nil
}

// listen is the only goroutine that emits.
func (s *session) listen() {
	lost := s.link.up.Done()
	var drained <-chan time.Time
	ticks := time.NewTicker(waitTick)
	defer ticks.Stop()
	for {
		select {
		case event := <-s.events:
			s.report(func() { s.translate(event) })
		case <-s.relist:
			s.report(func() { s.listTasks(true) })
		case <-s.flush:
			s.report(func() {})
		case <-ticks.C:
			s.report(s.reportWaits)
		case <-lost:
			lost = nil
		case <-drained:
			if s.life.Err() == nil {
				s.host.Emit(agent.Died{Err: s.link.explain(nil)})
			}
			s.end()
		case <-s.life.Done():
			return
		}
		if lost == nil {
			drained = time.After(lastEventsTime)
		}
	}
}

// report does work under the lock, and then emits what that put in the outbox.
func (s *session) report(work func()) {
	var outbox []agent.Event
	_ = s.locked(s.life, func() error { // fails only once the session has ended
		work()
		outbox, s.outbox = s.outbox, nil
		return nil
	})
	for _, event := range outbox {
		s.host.Emit(event)
	}
}

func (s *session) emit(events ...agent.Event) { s.outbox = append(s.outbox, events...) }

// emitSoon is emit for the agent's methods, which no event of the CLI's need follow.
func (s *session) emitSoon(event agent.Event) {
	s.emit(event)
	signal(s.flush)
}

func signal(pending chan<- struct{}) {
	select {
	case pending <- struct{}{}:
	default:
	}
}

func (s *session) locked(ctx context.Context, work func() error) error {
	select {
	case s.guard <- struct{}{}:
		defer func() { <-s.guard }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// must gives the CLI up if a call fails that nobody else waits for, or its turn would never end.
func (s *session) must(err error) {
	if err != nil {
		s.link.drop(err)
	}
}

// SetMode never picks the CLI's autopilot, which answers its own requests.
func (s *session) SetMode(ctx context.Context, mode turn.Mode) error {
	request := &rpc.ModeSetRequest{Mode: rpc.SessionModeInteractive}
	if mode == turn.ModePlan {
		request.Mode = rpc.SessionModePlan
	}
	_, err := s.remote.RPC.Mode.Set(ctx, request)
	return err
}

func (s *session) Close() {
	s.end()
	if s.link != nil {
		s.link.close()
	}
	s.workers.Wait()
}
