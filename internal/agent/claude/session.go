package claude

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
)

// A session is one warm Claude Code process. Its methods only change state and queue lines, and
// the host is never called under the lock, so neither side can hold up the other.
type session struct {
	conn            *conn
	host            agent.Host
	spec            agent.Spec
	account         account
	foregroundLimit time.Duration
	plansDir        string
	// id is the handle that the host has. Only listen uses it.
	id string
	// changed wakes listen, which alone emits.
	changed chan struct{}

	mu sync.Mutex
	// events are yet to be emitted, and notices wait for a turn to show them.
	events, notices []agent.Event
	// waiting is a prompt that Claude Code has not begun, and current is the turn that it works on.
	waiting, current *run
	// ending is a finished turn that cannot be reported yet. It holds back later events.
	ending *ending
	// withdrawing lists the prompts that the host has asked to have back.
	withdrawing []string
	// guarded is set in the modes in which nothing may change unasked.
	guarded  bool
	history  history
	model    modelChoice
	ledger   ledger
	limit    rateLimit
	commands []command
	tasks    tasks
	outputs  outputs

	// These hold what is open, by its id.
	calls     map[string]*call
	subagents map[string]subagent
	hooks     map[string]*hook
	// asks withdraws Claude Code's requests, and requests takes the responses to the adapter's.
	asks     map[string]context.CancelFunc
	requests map[string]func(response)
}

var (
	_ agent.Steerer     = (*session)(nil)
	_ agent.Withdrawer  = (*session)(nil)
	_ agent.ModelSetter = (*session)(nil)
	_ agent.TaskStopper = (*session)(nil)
)

func newSession(c *conn, host agent.Host, l *launch, hello greeting, id string) *session {
	return &session{
		conn: c, host: host, spec: l.spec, account: l.account, id: id,
		foregroundLimit: l.foregroundLimit(), plansDir: l.plansDir(), outputs: outputs{tempDir: l.tempDir()},
		notices: l.notices, commands: hello.Commands, model: l.modelChoice(hello),
		changed: make(chan struct{}, 1),
		calls:   map[string]*call{}, subagents: map[string]subagent{}, hooks: map[string]*hook{},
		asks: map[string]context.CancelFunc{}, requests: map[string]func(response){},
	}
}

func (s *session) start(resumed bool) {
	s.history.empty = !resumed
	s.setMode(s.spec.Mode)
	if resumed {
		s.askStartingTotals()
	}
	s.conn.routines.Go(s.listen)
}

func (s *session) Close() {
	s.conn.close()
	s.outputs.unwatch()
}

// request sends a control request. then, if set, gets the response under the lock.
func (s *session) request(request object, then func(response)) {
	id := uuid.NewString()
	if then != nil {
		s.requests[id] = then
	}
	s.conn.request(id, request)
}

// await is request for a goroutine beside the session. The response is empty if ctx ends first.
func (s *session) await(ctx context.Context, subtype string) response {
	answered := make(chan response, 1)
	s.change(func() { s.request(object{"subtype": subtype}, func(r response) { answered <- r }) })
	select {
	case r := <-answered:
		return r
	case <-ctx.Done():
		return response{}
	}
}

// change applies a change under the lock, and has the events that it leads to emitted.
func (s *session) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	if len(s.events) > 0 {
		select {
		case s.changed <- struct{}{}:
		default:
		}
	}
}

func (s *session) after(wait time.Duration, apply func()) *time.Timer {
	return time.AfterFunc(wait, func() { s.change(apply) })
}

func (s *session) listen() {
	for {
		select {
		case <-s.changed:
			s.update(func() {})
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

// update is change for listen, which emits the events itself.
func (s *session) update(apply func()) {
	s.mu.Lock()
	apply()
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
		s.reportEnd()
		s.emit(agent.Died{Err: errors.New(s.conn.exitReason(""))})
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
		if then, open := s.requests[m.Response.RequestID]; open {
			delete(s.requests, m.Response.RequestID)
			then(m.Response)
		}
	case "command_lifecycle":
		if m.State != "queued" {
			s.promptLeftQueue(m.PromptID, m.State == "started")
		}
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
	case "init":
		if slices.Contains(m.Servers, server{Name: agent.ToolServer, Status: "failed"}) {
			s.show(agent.Notice{Text: "Claude Code could not reach the relay's tools, and works without them."})
		}
	case "status":
		s.status(m)
	case "api_retry":
		s.retrying(m)
	case "background_tasks_changed":
		s.emit(s.tasks.replace(m.Tasks)...)
	case "task_started":
		s.taskBegan(m)
	case "task_updated":
		s.taskChanged(m.TaskID, m.Patch.Status)
	case "task_notification":
		s.taskChanged(m.TaskID, m.Status)
	case "task_progress", "thinking_tokens":
		s.show(agent.Alive{})
	case "hook_started":
		s.hookStarted(m)
	case "hook_response":
		s.hookEnded(m)
	case "commands_changed":
		s.commands = m.Commands
	case "model_refusal_fallback":
		s.modelFellBack(m)
	case "informational":
		if m.HookEnded {
			s.promptRefused(m)
		} else if m.Level != "info" { // which the terminal hides too
			s.notify(agent.Notice{Text: m.Content})
		}
	}
}
