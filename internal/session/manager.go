// Package session runs a worker's live agents: one per conversation, kept warm between turns.
// It takes each turn through its phases, by following the stored state and reporting to it. The
// rules are package turn's.
package session

import (
	"container/list"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/relaytool"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// Options configure a Manager.
type Options struct {
	Worker     string
	Store      *store.Store
	Drivers    map[string]agent.Driver
	Workspaces Workspaces
	Launcher   launcher.Launcher
	// Observe is told how each turn of a provider went: with nil if well.
	Observe func(provider string, fault *turn.Fault)
	// Tools may be nil, and agents then have no relay tools.
	Tools *relaytool.Server
	// Concurrency bounds the turns at work, and also the idle agents.
	Concurrency int
	// MaxAgents bounds the agents, whatever they do.
	MaxAgents int
	Log       *slog.Logger
}

// A Manager owns the sessions of one worker.
type Manager struct {
	Options
	Capacity *Capacity
	clock    *awakeClock

	draining  chan struct{} // closed when the worker begins to shut down
	graceOver chan struct{}
	ctx       context.Context // ends when the worker stops waiting for the store
	abort     context.CancelFunc
	running   sync.WaitGroup
	warming   chan struct{}

	mu         sync.Mutex
	sessions   map[string]*session
	idle       list.List // of *session: the unprompted, then the longest idle
	unprompted int
	closed     bool
}

// NewManager returns a manager with no sessions. The caller must Shutdown it.
func NewManager(ctx context.Context, options Options) *Manager {
	m := &Manager{
		Options: options, Capacity: newCapacity(options.Concurrency, options.MaxAgents), clock: newAwakeClock(),
		draining: make(chan struct{}), graceOver: make(chan struct{}), warming: make(chan struct{}, 1), sessions: map[string]*session{},
	}
	m.ctx, m.abort = context.WithCancel(context.WithoutCancel(ctx))
	return m
}

// A Task asks for the head of a conversation's queue to be run.
type Task struct {
	Conversation string `json:"conversation"`
	Message      int    `json:"message"`
	Dispatch     string `json:"dispatch"`
}

// Run claims a task's message, and returns a channel that is closed when its turn has ended, or
// at once if the task was out of date. The attempt belongs to the session, not to the caller.
func (m *Manager) Run(task Task) <-chan struct{} {
	return m.submit(claim{Task: task})
}

// maxUnprompted bounds the agents that wait for a first message, so that a script that makes many
// conversations does not launch one for each.
const maxUnprompted = 4

// Warm launches the agent of a new conversation, if the worker has room to spare.
func (m *Manager) Warm(conversation string) {
	m.warming <- struct{}{} // one at a time, so that each sees the count that the last one left
	defer func() { <-m.warming }()
	m.mu.Lock()
	full, _ := m.Capacity.Exhausted()
	room := m.unprompted < maxUnprompted && m.idle.Len() < m.Capacity.spare() && !full
	m.mu.Unlock()
	if room {
		m.submit(claim{Task: Task{Conversation: conversation}, early: true})
	}
}

func (m *Manager) submit(request claim) (done <-chan struct{}) {
	request.taken, request.done = make(chan struct{}), make(chan struct{})
	if m.deliver(request) {
		<-request.taken
	} else {
		close(request.done)
	}
	return request.done
}

// deliver gives a claim to its conversation's session, which then stays until it has taken it.
func (m *Manager) deliver(request claim) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return false
	}
	s := m.sessions[request.Conversation]
	if s == nil {
		s = newSession(m, request.Conversation)
		m.sessions[s.id] = s
		m.running.Go(s.run)
	}
	s.claims = append(s.claims, request)
	s.wake(forClaims)
	return true
}

func (m *Manager) takeClaims(s *session) (claims []claim) {
	m.mu.Lock()
	defer m.mu.Unlock()
	claims, s.claims = s.claims, nil
	return claims
}

// Wake makes a conversation's session reread it.
func (m *Manager) Wake(conversation string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.sessions[conversation]; s != nil {
		s.wake(forReread)
	}
}

// WakeAll makes up for wake-ups that may have been lost. It spreads them over a span, which may be
// 0, since a thousand reads at once hold up every stream.
func (m *Manager) WakeAll(span time.Duration) {
	const group = 16
	m.mu.Lock()
	defer m.mu.Unlock()
	all := slices.Collect(maps.Values(m.sessions))
	var passed int
	for some := range slices.Chunk(all, group) {
		time.AfterFunc(span*time.Duration(passed)/time.Duration(len(all)), func() {
			for _, s := range some {
				s.wake(forReread)
			}
		})
		passed += len(some)
	}
}

func (m *Manager) wakeEach() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.sessions {
		s.wake(0)
	}
}

// FindOrphans looks for attempts that the store says run here, in conversations that have no session.
func (m *Manager) FindOrphans(ctx context.Context) error {
	ids, err := m.Store.Active(ctx)
	if err != nil {
		return err
	}
	return m.Store.Each(ctx, ids, func(ctx context.Context, id string) error {
		state, err := m.Store.State(ctx, id)
		if err == nil && (state.Turn != nil || state.Finalizing() != 0) && state.Seat.Worker == m.Worker {
			m.Run(Task{Conversation: id}) // claims nothing, but has a session look
		}
		return err
	})
}

// AwaitEnd waits until a deleted conversation, which had this home, has no agent here.
func (m *Manager) AwaitEnd(ctx context.Context, conversation, home string) {
	if state, err := m.Store.State(ctx, conversation); err == nil && state.Home != home {
		return // the same idempotency key has made a new one
	}
	m.mu.Lock()
	s := m.sessions[conversation]
	m.mu.Unlock()
	if s == nil {
		return
	}
	s.wake(forReread)
	select {
	case <-s.done:
	case <-ctx.Done():
	}
}

// Tokens lists the attempts that this worker is working on.
func (m *Manager) Tokens() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var tokens []string
	for _, s := range m.sessions {
		if s.status.token != "" {
			tokens = append(tokens, s.status.token)
		}
	}
	return tokens
}

// report publishes what a session is doing. It returns false if the session has nothing left and
// has been removed.
func (m *Manager) report(s *session, now status, empty bool) (stays bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unprompted += count(now.unprompted) - count(s.status.unprompted)
	switch s.status = now; {
	case now.unprompted && s.idleEntry == nil:
		s.idleEntry = m.idle.PushFront(s)
	case now.idle && s.idleEntry == nil:
		s.idleEntry = m.idle.PushBack(s)
	case !now.idle && s.idleEntry != nil:
		m.idle.Remove(s.idleEntry)
		s.idleEntry = nil
	}
	m.evict()
	if empty && len(s.claims) == 0 {
		delete(m.sessions, s.id)
		return false
	}
	return true
}

// evict ends the idle agents that are too many. A worker with no free slot also ends the unprompted
// ones, which would tie a first message to it while another worker is free.
func (m *Manager) evict() {
	surplus := m.idle.Len() - m.Capacity.spare()
	if full, _ := m.Capacity.Exhausted(); full {
		surplus = max(surplus, m.unprompted)
	}
	for entry := m.idle.Front(); entry != nil && surplus > 0; entry, surplus = entry.Next(), surplus-1 {
		entry.Value.(*session).wake(forEviction) //nolint:forcetypeassert // the list holds nothing else
	}
}

// Shutdown takes no new turn, lets running ones go on until grace ends, hands those back, and
// returns when every agent is gone.
func (m *Manager) Shutdown(grace context.Context) {
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	close(m.draining)
	m.wakeEach()
	finished := make(chan struct{})
	go func() {
		m.running.Wait()
		close(finished)
	}()
	select {
	case <-finished:
	case <-grace.Done():
	}
	close(m.graceOver)
	m.wakeEach()
	// If the store is out of reach, the janitor has to take the turns back instead.
	giveUp := time.AfterFunc(handBackTimeout, m.abort)
	<-finished
	giveUp.Stop()
	m.abort()
	m.clock.stop()
}

const handBackTimeout = 8 * time.Second

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
