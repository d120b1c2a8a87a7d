package session

import (
	"container/list"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/wake"
)

// A session is one conversation on this worker. One goroutine runs it and owns its fields, and that
// goroutine never waits for an agent to answer.
type session struct {
	m   *Manager
	id  string
	log *slog.Logger

	// attention is signalled for all but the agent's events, and errands says why. A select over a
	// channel for each reason would cost more than all else that a chunk of text needs.
	attention chan struct{}
	errands   atomic.Uint32
	done      chan struct{}

	// state is the conversation as last seen. It is the zero State once that is gone.
	state     *turn.State
	live      *live
	attempt   *attempt
	holdsSlot bool
	idleSince time.Duration
	reported  status

	// Guarded by the manager's mutex.
	claims    []claim
	status    status
	idleEntry *list.Element
}

// Errands.
const (
	doClaims = 1 << iota
	doReread
	doEvict
)

// A status is what the manager knows of a session.
type status struct {
	token string
	// working holds a slot. An unprompted session is idle, with an agent that has had no turn.
	working, idle, unprompted bool
}

type claim struct {
	Task
	// early asks for the agent alone.
	early        bool
	taken, ended chan struct{}
}

func newSession(m *Manager, id string) *session {
	return &session{
		m: m, id: id, log: m.Log.With("conversation", id), state: &turn.State{},
		attention: make(chan struct{}, 1), done: make(chan struct{}),
	}
}

// nudge makes the session run some errands, if any, and then look at its timers and its worker.
func (s *session) nudge(errands uint32) {
	s.errands.Or(errands)
	wake.Signal(s.attention)
}

func (s *session) run() {
	defer close(s.done)
	timer := time.AfterFunc(time.Hour, func() { s.nudge(0) })
	defer timer.Stop()
	for {
		var events chan any
		if s.live != nil {
			events = s.live.events
		}
		select {
		case event := <-events:
			s.handle(event)
			caughtUp := func() bool { return len(events) == 0 || s.attempt.unsaved() >= maxChunkBytes }
			if caughtUp() && s.confirmChunk() && caughtUp() { // more may have come during the wait
				s.streamReply()
			}
		case <-s.attention:
			s.runErrands(s.errands.Swap(0))
		}
		s.follow()
		timer.Reset(s.runTimers())
		if !s.report(s.live == nil && s.attempt == nil) {
			return
		}
	}
}

func (s *session) runErrands(errands uint32) {
	if errands&doClaims != 0 {
		for _, request := range s.m.takeClaims(s) {
			s.claim(request)
		}
	}
	if errands&doReread != 0 {
		s.reread()
	}
	if errands&doEvict != 0 && s.idle() {
		s.vacate()
	}
}

func (s *session) report(empty bool) (stays bool) {
	s.countSlot()
	idle := s.idle()
	now := status{working: s.holdsSlot, idle: idle, unprompted: idle && !s.live.used}
	if s.attempt != nil {
		now.token = s.attempt.Token
	}
	if !empty && now == s.reported {
		return true
	}
	s.reported = now
	return s.m.report(s, now, empty)
}

// countSlot holds a slot just while the turn is at work, and not while it waits for others.
func (s *session) countSlot() {
	working := s.attempt != nil && len(s.attempt.asks) == 0 && len(s.attempt.awaits) == 0
	switch {
	case working && !s.holdsSlot:
		s.m.Slots.seize()
	case !working && s.holdsSlot:
		s.m.Slots.Release()
	}
	s.holdsSlot = working
}

func (s *session) idle() bool {
	return s.live != nil && s.attempt == nil &&
		!slices.ContainsFunc(s.state.Tasks, func(t turn.Task) bool { return t.Status == turn.TaskRunning })
}

// follow does whatever the stored state asks for and has not been done. It compares states, so a
// wake-up that is lost or comes twice does no harm.
func (s *session) follow() {
	s.letGoIfReplaced()
	if s.attempt == nil && s.state.Turn != nil && s.state.Seat.Worker == s.m.Worker {
		s.handBackOrphan()
	}
	if s.attempt != nil && s.live.ready && s.state.HasSteers(s.m.Store.Rules()) {
		s.reread()
	}
	if s.attempt != nil && s.state.Turn.Stopping() {
		s.stop()
	}
	if isClosed(s.m.draining) {
		s.windDown()
	}
	if s.live != nil {
		s.live.setMode(s.state.Mode)
		s.stopTasks()
	}
}

// letGoIfReplaced ends an agent whose attempt or seat has been taken from it.
func (s *session) letGoIfReplaced() {
	replaced := s.attempt != nil && s.state.Fence() != s.attempt.Token
	if replaced {
		s.attempt.log.Info("attempt was replaced")
		if s.state.Halted == s.attempt.Token || s.state.ID == "" {
			s.live.interruptNow(s.attempt.turnID)
		}
		s.forgetAttempt()
	}
	if s.live != nil && (replaced || s.state.Seat.ID != string(s.live.seat)) {
		s.endAgent()
	}
}

// handBackOrphan ends an attempt that the store says runs here, and that does not. That happens when
// Redis loses its latest writes, and would otherwise hold the queue until the turn counts as stuck.
func (s *session) handBackOrphan() {
	finish := turn.Finish{Attempt: s.state.Turn.Attempt, Cause: turn.CauseWorkerDied, Detail: "The store lost the end of this attempt.", AgentGone: true}
	for _, steer := range s.state.Turn.Steers {
		finish.Unknown = append(finish.Unknown, steer.Seq)
	}
	if s.live != nil {
		s.endAgent()
	}
	s.commit(finish)
}

func (s *session) windDown() {
	switch {
	case s.attempt == nil && s.live != nil:
		s.vacate()
	case s.attempt != nil && (s.state.Turn.Waiting() || isClosed(s.m.graceOver)):
		s.handBack()
	}
}

func (s *session) handBack() {
	s.abandon(turn.Finish{Cause: turn.CauseRestart, Detail: "The worker was shut down."})
}

// vacate ends an agent between turns.
func (s *session) vacate() {
	seat := s.live.seat
	s.endAgent()
	s.commit(turn.Vacate{SeatID: seat})
}

func (s *session) endAgent() {
	s.live.close()
	s.live = nil
}

// reread fetches the conversation, and passes on the answers and steers that are there.
func (s *session) reread() {
	if s.attempt == nil {
		s.readState()
		return
	}
	if outcome := s.commit(turn.Sync{Attempt: s.attempt.Attempt, Offer: s.live.ready}); outcome != nil {
		steered := s.deliverSteers(outcome.Steers)
		s.deliverAnswers(outcome.Message, steered)
		s.reopenLostCards(outcome.Message)
	}
}

func (s *session) readState() {
	state, err := persist(s.m.ctx, s.log, func() (*turn.State, error) { return s.m.Store.State(s.m.ctx, s.id) })
	if s.state = state; err != nil {
		s.state = &turn.State{}
	}
}

// commit applies a command, after any reply text that came before it. It returns nil if the
// command was refused or the attempt turned out to be replaced, and by then has let go of that.
func (s *session) commit(command turn.Command) *turn.Outcome {
	if !s.saveReply() {
		return nil
	}
	outcome, err := persist(s.m.ctx, s.log, func() (*turn.Outcome, error) { return s.m.Store.Apply(s.m.ctx, s.id, command) })
	if err != nil {
		s.refused()
		return nil
	}
	attempt := s.attempt
	s.state = outcome.State
	if s.letGoIfReplaced(); s.attempt != attempt {
		return nil
	}
	return outcome
}

func (s *session) refused() {
	s.readState()
	if s.attempt != nil && s.state.Fence() == s.attempt.Token {
		s.state = &turn.State{} // the store will not take this attempt's writes, so it cannot go on
	}
	s.letGoIfReplaced()
}

// persist repeats a call until the store has answered it. An outage must not end a healthy turn,
// and all that a session writes is safe to repeat.
func persist[T any](ctx context.Context, log *slog.Logger, call func() (T, error)) (T, error) {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		result, err := call()
		var refusal *turn.Refusal
		switch {
		case err == nil, errors.As(err, &refusal), ctx.Err() != nil:
			return result, err
		case errors.Is(err, store.ErrCorrupt):
			log.Error("cannot use the conversation", "error", err)
			return result, err
		case pause == 50*time.Millisecond:
			log.Warn("waiting for the store", "error", err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}
