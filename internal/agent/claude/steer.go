package claude

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/oar-relay/oar/internal/agent"
)

// Steer keeps the prompt back until a tool is called. Claude Code only folds a steer in after one,
// and would otherwise run it as the next turn: ahead of the retry, if this one fails.
func (s *session) Steer(_ context.Context, turnID string, prompt agent.Prompt) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.find(turnID); r != nil {
		r.unsent = append(r.unsent, prompt)
		if len(r.openTools) > 0 {
			s.offerSteers(r)
		}
	}
	return nil
}

func (s *session) offerSteers(r *run) {
	for len(r.unsent) > 0 && !r.stopping && !s.isCommand(r.unsent[0].Text) { // a command needs a turn of its own
		r.offered = append(r.offered, r.unsent[0].ID)
		s.say(r.unsent[0])
		r.unsent = r.unsent[1:]
	}
}

// steerMoved records that a steer has left Claude Code's queue: to run, or for good.
func (s *session) steerMoved(id string, started bool) {
	if s.current != nil && remove(&s.current.offered, id) && started {
		s.emit(agent.SteerTaken{ID: id})
	}
	e := s.ending
	if e == nil || !remove(&e.Unknown, id) {
		return
	}
	if started {
		e.Begun = append(e.Begun, id)
		if s.current == nil {
			s.current = &run{id: id, prompted: true}
		}
	}
	if len(e.Unknown) == 0 {
		s.settle()
	}
}

// withdrawalPatience is how long the end of a turn waits to learn what became of its steers.
const withdrawalPatience = 10 * time.Second

// An ending is the end of a turn with steers that came too late for it. Each counts as unknown
// until it has been withdrawn or has begun.
type ending struct {
	agent.Ended
	held    []agent.Event
	overdue <-chan time.Time
}

func (s *session) end(ended agent.Ended, late []string) {
	s.settle()
	if len(late) == 0 {
		s.emit(ended)
		return
	}
	ended.Unknown = late
	s.ending = &ending{Ended: ended, overdue: time.After(withdrawalPatience)}
	for _, id := range slices.Backward(late) { // newest first, so that none can overtake an older one
		s.conn.request(id, object{"subtype": "cancel_async_message", "message_uuid": id})
	}
}

func (s *session) withdrawalAnswered(m message) {
	var answer struct{ Cancelled bool }
	if json.Unmarshal(m.Response.Response, &answer) == nil && answer.Cancelled {
		s.steerMoved(m.Response.RequestID, false)
	}
}

// settle reports the ending turn, if there is one, as far as it is known.
func (s *session) settle() {
	if e := s.ending; e != nil {
		s.ending = nil
		s.emit(e.Ended)
		s.emit(e.held...)
	}
}

// remove takes id out of the list, and reports whether it was there.
func remove(list *[]string, id string) bool {
	i := slices.Index(*list, id)
	if i >= 0 {
		*list = slices.Delete(*list, i, i+1)
	}
	return i >= 0
}
