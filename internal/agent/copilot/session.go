package copilot

import (
	"context"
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
	host      agent.Host
	link      *link
	remote    *sdk.Session

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	events  chan sdk.SessionEvent
	relist  chan struct{}

	// guard is a lock on the fields below that a context can give up on. It is held across a send,
	// so that a message's id is known before any event names it.
	guard chan struct{}
	// outbox is emitted once guard is free, so that a host which blocks holds up no method.
	outbox []agent.Event
	// running is the turn that the CLI works on. next is one that it has not begun yet.
	running, next *turnState
	calls         map[string]*call
	// callsChanged is closed and replaced when calls grows.
	callsChanged chan struct{}
	// tasks has every background task seen so far, with whether it still counts as running.
	tasks map[string]bool
	cards cards
}

func newSession(account account, workspace string, host agent.Host) *session {
	s := &session{
		account:      account,
		workspace:    workspace,
		host:         host,
		events:       make(chan sdk.SessionEvent),
		relist:       make(chan struct{}, 1),
		guard:        make(chan struct{}, 1),
		calls:        map[string]*call{},
		callsChanged: make(chan struct{}),
		tasks:        map[string]bool{},
	}
	s.life, s.end = context.WithCancel(context.Background())
	s.cards = newCards(s.life)
	return s
}

// handlers is the part of a session's configuration that both engines share.
func (s *session) handlers() *sdk.ResumeSessionConfig {
	return &sdk.ResumeSessionConfig{
		Streaming: new(true),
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
func (s *session) begin(ctx context.Context, mode turn.Mode) error {
	if err := s.SetMode(ctx, mode); err != nil { // a resumed session comes with its old mode
		return s.link.explain(err)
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
	for {
		select {
		case event := <-s.events:
			s.report(func() { s.translate(event) })
		case <-s.relist:
			s.report(func() { s.listTasks(true) })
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

func (s *session) Prompt(ctx context.Context, prompt agent.Prompt) error {
	return s.locked(ctx, func() error {
		s.next = &turnState{id: prompt.ID, prompt: prompt.Full()}
		if s.running != nil { // a continuation, whose end sends the prompt
			return nil
		}
		return s.send(ctx)
	})
}

// send gives the CLI the next prompt. An enqueued one would wait for every background task.
func (s *session) send(ctx context.Context) (err error) {
	// The SDK's write ignores its context, and a frozen CLI reads nothing.
	defer context.AfterFunc(ctx, func() { s.link.drop(context.Cause(ctx)) })()
	s.next.discarded = false
	if s.next.messageID, err = s.remote.Send(ctx, sdk.MessageOptions{Prompt: s.next.prompt, Mode: "immediate"}); err != nil {
		return s.link.explain(err)
	}
	return nil
}

func (s *session) Interrupt(ctx context.Context, turnID string) error {
	return s.locked(ctx, func() error {
		for _, t := range []*turnState{s.running, s.next} {
			if t != nil && t.id == turnID {
				t.interrupted = true
				return s.abort(ctx)
			}
		}
		return nil
	})
}

// abort ends all that the CLI does or has queued. It says nothing of what it discards.
func (s *session) abort(ctx context.Context) error {
	if s.running != nil {
		s.running.discarded = true
	}
	if s.next != nil {
		s.next.discarded = true
	}
	return s.remote.Abort(ctx)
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
