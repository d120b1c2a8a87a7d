package claude

import (
	"context"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// When Claude Code takes a prompt from its queue.
const (
	afterNextTool = "next"
	// inOwnTurn also waits for the continuations that are due.
	inOwnTurn = "later"
)

func (s *session) Prompt(_ context.Context, prompt agent.Prompt) error {
	s.change(func() {
		if !strings.Contains(prompt.Preamble, s.history.unheard) {
			prompt.Preamble = strings.TrimSpace(s.history.unheard + "\n\n" + prompt.Preamble)
		}
		r := &run{id: prompt.ID, prompted: true, prompt: prompt}
		s.waiting, s.history.unheard = r, prompt.Preamble
		s.switchModel(func(fault *turn.Fault) {
			switch {
			case s.waiting != r: // it was stopped or withdrawn meanwhile
			case fault != nil:
				s.waiting = nil
				s.emit(agent.Ended{TurnID: r.id, Fault: fault})
			default:
				r.sent = true
				s.say(prompt, inOwnTurn)
			}
		})
	})
	return nil
}

// say sends a prompt. Claude Code looks for a slash command in the last block only.
func (s *session) say(prompt agent.Prompt, priority string) {
	var blocks []object
	if prompt.Preamble != "" {
		blocks = append(blocks, object{"type": "text", "text": prompt.Preamble})
	}
	blocks = append(blocks, object{"type": "text", "text": prompt.Text})
	line := object{"type": "user", "uuid": prompt.ID, "priority": priority, "message": object{"role": "user", "content": blocks}}
	if strings.HasPrefix(strings.TrimSpace(prompt.Text), "/") && !s.isCommand(prompt.Text) {
		line["client_composed"] = true // plain text; not the rule, since it also turns off @file mentions
	}
	s.conn.send(line)
}

// isCommand reports whether text starts with a slash command that can run here.
func (s *session) isCommand(text string) bool {
	for word := range strings.FieldsSeq(text) {
		name, slashed := strings.CutPrefix(word, "/")
		return slashed && slices.ContainsFunc(s.commands, func(c command) bool { return c.Name == name || slices.Contains(c.Aliases, name) })
	}
	return false
}

// promptLeftQueue records that a prompt or a steer has begun, or never will.
func (s *session) promptLeftQueue(id string, started bool) {
	withdrawn := remove(&s.withdrawing, id) && !started
	if withdrawn {
		s.events = append(s.events, agent.Withdrawn{ID: id}) // ahead of an ending that waits for this
	}
	r := s.waiting
	if r == nil || r.id != id {
		s.steerLeftQueue(id, started)
		return
	}
	s.waiting = nil
	switch {
	case started:
		s.begin(r)
	case withdrawn:
	case r.stopping:
		s.emit(agent.Ended{TurnID: id})
	default:
		s.emit(agent.Ended{TurnID: id, Fault: turn.Faultf(turn.CodeAgentError, "Claude Code dropped the prompt without running it.")})
	}
}
