package claude

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// A session is one warm Claude Code process. Its methods only change state and queue lines, and
// the host is never called under the lock, so neither side can hold up the other.
type session struct {
	conn            *conn
	host            agent.Host
	spec            agent.Spec
	account         account
	foregroundLimit int
	// id is the handle that the host has. Only listen uses it.
	id string

	mu sync.Mutex
	// events are yet to be emitted.
	events []agent.Event
	// waiting is a prompt that Claude Code has not begun, and current is the turn that it works on.
	waiting, current *run
	// ending is a finished turn whose steers are not all accounted for. It holds back later events.
	ending *ending
	// spent is the usage since the last turn that was reported.
	spent    turn.Usage
	limit    rateLimit
	commands []command
	tasks    tasks
	// asks withdraws the open requests, by id.
	asks map[string]context.CancelFunc
}

var (
	_ agent.Steerer     = (*session)(nil)
	_ agent.TaskStopper = (*session)(nil)
)

func (s *session) start() {
	s.asks = map[string]context.CancelFunc{}
	s.conn.routines.Go(s.listen)
}

func (s *session) Close() { s.conn.close() }

func (s *session) Prompt(_ context.Context, prompt agent.Prompt) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = &run{id: prompt.ID, prompted: true}
	s.say(prompt)
	return nil
}

func (s *session) Interrupt(_ context.Context, turnID string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.find(turnID); r != nil {
		r.stopping = true
		s.interrupt(r)
	}
	return nil
}

func (s *session) SetMode(_ context.Context, mode turn.Mode) error {
	s.control(object{"subtype": "set_permission_mode", "mode": permissionMode(mode)})
	return nil
}

// control sends a request whose effect shows in later messages, so its answer does not matter.
func (s *session) control(request object) { s.conn.request(uuid.NewString(), request) }

// say sends a prompt. Claude Code looks for a slash command in the last block only.
func (s *session) say(prompt agent.Prompt) {
	var blocks []object
	if prompt.Preamble != "" {
		blocks = append(blocks, object{"type": "text", "text": prompt.Preamble})
	}
	blocks = append(blocks, object{"type": "text", "text": prompt.Text})
	line := object{"type": "user", "uuid": prompt.ID, "message": object{"role": "user", "content": blocks}}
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

func (s *session) listen() {
	for {
		var overdue <-chan time.Time
		if s.ending != nil { // which only this goroutine changes
			overdue = s.ending.overdue
		}
		select {
		case <-overdue:
			s.update(s.settle)
		case m, open := <-s.conn.messages:
			if !open {
				s.update(s.died)
				return
			}
			if m.Type == "system" && m.Subtype == "init" {
				s.remember(m.SessionID)
			}
			s.update(func() { s.handle(m) })
		}
	}
}

// update changes the state and then emits the events that this led to.
func (s *session) update(change func()) {
	s.mu.Lock()
	change()
	events := s.events
	s.events = nil
	s.mu.Unlock()
	for _, event := range events {
		s.host.Emit(event)
	}
}

func (s *session) emit(events ...agent.Event) {
	if s.ending != nil {
		s.ending.held = append(s.ending.held, events...)
		return
	}
	s.events = append(s.events, events...)
}

// remember follows the session to the new id that /clear gives it. A failure is mended next turn.
func (s *session) remember(id string) {
	if id != "" && id != s.id && s.host.Remember(s.conn.open, id) == nil {
		s.id = id
	}
}

func (s *session) died() {
	for _, withdraw := range s.asks {
		withdraw()
	}
	if s.conn.open.Err() == nil {
		s.settle()
		s.emit(agent.Died{Err: errors.New(s.account.redact(s.conn.obituary("")))})
	}
}

func (s *session) handle(m message) {
	switch m.Type {
	case "control_request":
		s.answer(m.RequestID, m.Request)
	case "control_cancel_request":
		if withdraw, open := s.asks[m.RequestID]; open {
			withdraw()
		}
	case "control_response":
		s.withdrawalAnswered(m)
	case "command_lifecycle":
		s.promptMoved(m.PromptID, m.State)
	case "rate_limit_event":
		s.limit = m.Limit
	case "system":
		s.system(m)
	case "stream_event", "assistant", "user":
		s.converse(m)
	case "tool_progress":
		if !m.Heartbeat {
			s.show(agent.Alive{})
		}
	case "conversation_reset":
		s.show(agent.Notice{Text: "Claude Code cleared its memory of this conversation."})
	case "result":
		s.finish(m)
	}
}

func (s *session) system(m message) {
	switch m.Subtype {
	case "status":
		s.status(m)
	case "api_retry":
		s.retrying(m)
	case "background_tasks_changed":
		s.emit(s.tasks.replace(m.Tasks)...)
	case "task_updated":
		s.emit(s.tasks.end(m.TaskID, m.Patch.Status)...)
	case "task_notification":
		s.emit(s.tasks.end(m.TaskID, m.Status)...)
	case "task_progress", "thinking_tokens":
		s.show(agent.Alive{})
	case "commands_changed":
		s.commands = m.Commands
	case "informational":
		if m.Level == "warning" {
			s.show(agent.Notice{Text: m.Content})
		}
	}
}
