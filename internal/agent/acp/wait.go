package acp

import (
	"time"

	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
)

// noticeable is how long a wait lasts before the user is told of it.
const noticeable = 2 * time.Second

// A wait is time that an agent spends on neither the model nor a tool, such as on a user's hook. A
// long one shows as a step, which also gives it as much time as a tool has.
type wait struct {
	timer *time.Timer
	// step is the ID under which it is shown, once it is.
	step string
}

// beginWait takes what to wait for in words that follow "Waiting for".
func (s *session) beginWait(key, what string) {
	s.endWait(key)
	w := &wait{}
	s.waits[key] = w
	w.timer = time.AfterFunc(noticeable, func() {
		s.locked(func() {
			if r := s.running(); r != nil && s.waits[key] == w {
				w.step, r.draft = uuid.NewString(), draft{}
				s.host.Emit(agent.ToolStarted{ID: w.step, Name: "wait", Summary: "Waiting for " + what})
			}
		})
	})
}

func (s *session) endWait(key string) {
	w := s.waits[key]
	if w == nil {
		return
	}
	w.timer.Stop()
	delete(s.waits, key)
	if w.step != "" {
		s.host.Emit(agent.ToolEnded{ID: w.step})
	}
}

func (s *session) endWaits() {
	for key := range s.waits {
		s.endWait(key)
	}
}
