package claude

import (
	"context"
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
		if r == s.current && len(s.openCalls("")) > 0 {
			s.offerSteers(r)
		}
	}
	return nil
}

func (s *session) offerSteers(r *run) {
	for len(r.unsent) > 0 && !r.stopping && !s.isCommand(r.unsent[0].Text) { // a command needs a turn of its own
		r.offered = append(r.offered, r.unsent[0].ID)
		s.say(r.unsent[0], afterNextTool)
		r.unsent = r.unsent[1:]
	}
}

// Withdraw takes back a steer or a waiting prompt: at once if Claude Code does not have it yet.
func (s *session) Withdraw(_ context.Context, promptID string) error {
	s.change(func() {
		for _, r := range s.runs() {
			if i := slices.IndexFunc(r.unsent, func(p agent.Prompt) bool { return p.ID == promptID }); i >= 0 {
				r.unsent = slices.Delete(r.unsent, i, i+1)
				s.emit(agent.Withdrawn{ID: promptID})
			} else if slices.Contains(r.offered, promptID) || r == s.waiting && r.id == promptID {
				s.withdrawing = append(s.withdrawing, promptID)
				s.cancel(promptID)
			}
		}
	})
	return nil
}

// cancel takes a prompt out of Claude Code's queue, if it is still there.
func (s *session) cancel(promptID string) {
	if r := s.waiting; r != nil && r.id == promptID && !r.sent {
		s.promptLeftQueue(promptID, false)
		return
	}
	s.request(object{"subtype": "cancel_async_message", "message_uuid": promptID}, func(r response) {
		if body[struct{ Cancelled bool }](r).Cancelled {
			s.promptLeftQueue(promptID, false)
		}
	})
}

// cancelSteers goes newest first, so that none can overtake an older one.
func (s *session) cancelSteers(ids []string) {
	for _, id := range slices.Backward(ids) {
		s.cancel(id)
	}
}

// steerLeftQueue records that a steer has begun, or never will.
func (s *session) steerLeftQueue(id string, started bool) {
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
	s.reportEndIfKnown()
}

// endingPatience is how long the end of a turn waits for Claude Code's answers.
const endingPatience = 10 * time.Second

// An ending is the end of a turn that cannot be reported yet. A steer that came too late for the
// turn counts as unknown until it has been withdrawn or has begun.
type ending struct {
	agent.Ended
	rewinding bool
	// held are the events that follow it.
	held []agent.Event
}

func (s *session) end(e *ending) {
	s.reportEnd()
	s.ending = e
	s.cancelSteers(e.Unknown)
	if s.reportEndIfKnown(); s.ending == e {
		s.after(endingPatience, func() {
			if s.ending == e {
				s.reportEnd()
			}
		})
	}
}

func (s *session) reportEndIfKnown() {
	if e := s.ending; e != nil && len(e.Unknown) == 0 && !e.rewinding {
		s.reportEnd()
	}
}

// reportEnd reports the ending turn, if there is one, as far as it is known.
func (s *session) reportEnd() {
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
