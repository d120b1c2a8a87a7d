package session

import (
	"container/list"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/wake"
)

// A session is one conversation on this worker. One goroutine runs it and owns its fields. That
// goroutine waits for the store, but never for an agent or for git.
type session struct {
	m   *Manager
	id  string
	log *slog.Logger

	// woken is signalled for all but the agent's events and a job's end, and reasons says why. A
	// select over a channel for each reason would cost more than all else that a chunk of text needs.
	woken   chan struct{}
	reasons atomic.Uint32
	done    chan struct{}

	// state is the conversation as last seen. It is the zero State once that is gone.
	state *turn.State
	// seat is the one under which the session has its agent or finalizes, if it does either.
	seat     turn.SeatID
	live     *liveAgent
	attempt  *attempt
	job      *job
	spending spending
	// taskDone is closed for the task that started the present turn, if one did, once that is over.
	taskDone  chan struct{}
	idleSince time.Duration
	reported  status

	// Guarded by the manager's mutex.
	claims    []claim
	status    status
	idleEntry *list.Element
}

// The reasons to wake a session.
const (
	forClaims = 1 << iota
	forReread
	forEviction
)

// A status is what the manager knows of a session.
type status struct {
	token string
	// working holds a slot, and busy one of the places for agents.
	working, busy bool
	// An unprompted session is idle, with an agent that has had no turn.
	idle, unprompted bool
}

func newSession(m *Manager, id string) *session {
	return &session{
		m: m, id: id, log: m.Log.With("conversation", id), state: &turn.State{},
		woken: make(chan struct{}, 1), done: make(chan struct{}),
	}
}

// wake makes the session see to the reasons, if any, and then look at its timers and its worker.
func (s *session) wake(reasons uint32) {
	s.reasons.Or(reasons)
	wake.Signal(s.woken)
}

func (s *session) run() {
	defer close(s.done)
	timer := time.AfterFunc(time.Hour, func() { s.wake(0) })
	defer timer.Stop()
	for {
		s.handleNext()
		s.follow()
		timer.Reset(s.runTimers())
		if !s.report(s.live == nil && s.attempt == nil && s.job == nil) {
			return
		}
	}
}

// handleNext waits for something to happen. The agent's events wait for a job, since what the agent
// does next belongs after the snapshot or the list that the job makes.
func (s *session) handleNext() {
	var (
		events  chan any
		jobDone chan func()
	)
	if s.job != nil {
		jobDone = s.job.done
	} else if s.live != nil {
		events = s.live.events
	}
	select {
	case event := <-events:
		s.handle(event)
		caughtUp := func() bool { return len(events) == 0 || s.job != nil || s.attempt.unsaved() >= maxChunkBytes }
		if caughtUp() && s.confirmChunk() && caughtUp() { // more may have come during the wait
			s.streamReply()
		}
	case then := <-jobDone:
		s.cancelJob()
		then()
	case <-s.woken:
		s.handleReasons(s.reasons.Swap(0))
	}
}

func (s *session) handleReasons(reasons uint32) {
	if reasons&forClaims != 0 {
		for _, request := range s.m.takeClaims(s) {
			s.claim(request)
		}
	}
	if reasons&forReread != 0 {
		s.reread()
	}
	if reasons&forEviction != 0 && s.idle() {
		s.vacate()
	}
}

// report tells the manager what the session is doing, and returns false once that has let it go.
func (s *session) report(empty bool) (stays bool) {
	a, idle := s.attempt, s.idle()
	now := status{busy: s.live != nil && !idle, idle: idle, unprompted: idle && s.live.lastMessage == ""}
	if a != nil || s.job != nil {
		// A turn holds a slot just while it is at work, and not while it waits for others.
		now.token, now.working = s.state.Fence(), a == nil || len(a.asks) == 0 && len(a.awaits) == 0
	} else {
		s.releaseTask()
	}
	if !empty && now == s.reported {
		return true
	}
	s.m.Capacity.change(s.reported, now)
	s.reported = now
	return s.m.report(s, now, empty)
}

func (s *session) releaseTask() {
	if s.taskDone != nil {
		close(s.taskDone)
		s.taskDone = nil
	}
}

func (s *session) idle() bool {
	return s.live != nil && s.attempt == nil && s.job == nil && !s.state.RunsTasks()
}
