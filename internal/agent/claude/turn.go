package claude

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// taskNotification is the origin of what Claude Code does because a background task has ended.
const taskNotification = "task-notification"

// A run is one turn of Claude Code.
type run struct {
	id     string
	prompt agent.Prompt
	// sent is set once Claude Code has the prompt.
	prompted, sent bool
	// hidden marks a continuation about a task that was stopped, which nobody wants.
	hidden   bool
	stopping bool
	// fault is why the adapter itself gave the turn up.
	fault *turn.Fault
	// errorKind is Claude Code's name for the API error that ended the turn.
	errorKind string
	// hookStop and hookBlock tell of the last hook that asked to end the turn, or blocked something.
	hookStop, hookBlock string
	refusedByHook       bool

	// unsent are the steers that wait for a tool call, and offered those that Claude Code has queued.
	unsent  []agent.Prompt
	offered []string

	// unconfirmed and thinking are what was streamed, and no finished block has repeated yet.
	unconfirmed, thinking          agent.Draft
	reachedModel, spoke, usedTools bool
	compacting                     bool
	// tasks lists those that began during the turn.
	tasks []string
	// plan is the one that the model passed to ExitPlanMode, which drops it from its request.
	plan string
}

func (s *session) runs() []*run {
	return slices.DeleteFunc([]*run{s.current, s.waiting}, func(r *run) bool { return r == nil })
}

func (s *session) find(turnID string) *run {
	for _, r := range s.runs() {
		if r.id == turnID {
			return r
		}
	}
	return nil
}

func (s *session) inTurn() bool { return s.current != nil && !s.current.hidden }

// show emits events that only make sense within a turn.
func (s *session) show(events ...agent.Event) {
	if s.inTurn() {
		s.emit(events...)
	}
}

// maxNotices bounds those that wait for a turn.
const maxNotices = 20

// notify shows notices in this turn, or else in the next.
func (s *session) notify(notices ...agent.Event) {
	s.notices = append(s.notices, notices...)
	if s.inTurn() {
		s.emit(s.notices...)
		s.notices = nil
	}
	s.notices = s.notices[max(len(s.notices)-maxNotices, 0):]
}

func (s *session) Interrupt(_ context.Context, turnID string) error {
	s.change(func() {
		if r := s.find(turnID); r != nil {
			r.stopping = true
			s.interrupt(r)
		}
	})
	return nil
}

// interrupt ends one turn, and spares the other if a prompt has crossed a continuation.
func (s *session) interrupt(r *run) {
	if r == s.waiting {
		s.cancel(r.id)
		return
	}
	s.cancelSteers(r.offered) // or they would run at once, as a new turn
	s.request(object{"subtype": "interrupt"}, nil)
}

// begin makes a prompt that Claude Code has started the current turn.
func (s *session) begin(r *run) {
	s.history.unheard = ""
	if s.inTurn() { // not seen to happen, but the contract has a word for it
		s.emit(agent.SteerTaken{ID: r.id})
		return
	}
	s.current = r
	s.notify()
	if r.stopping {
		s.interrupt(r)
	}
}

// working is called when Claude Code turns to the model. With no turn open, that is a continuation.
// Its init message would not do as a sign: one also precedes the empty result after a resume.
func (s *session) working() {
	if s.current == nil {
		unwanted := s.tasks.told()
		s.current = &run{id: uuid.NewString(), hidden: unwanted, stopping: unwanted && s.waiting == nil}
		s.show(agent.Continued{TurnID: s.current.id})
		s.notify()
	}
	s.current.reachedModel = true
	// A stop may have come before there was anything to interrupt. With a prompt waiting, though,
	// an interrupt could arrive late and hit that.
	if s.current.stopping && s.waiting == nil {
		s.interrupt(s.current)
	}
}

func (s *session) finish(result message) {
	for _, id := range result.PromptIDs {
		s.promptLeftQueue(id, true)
	}
	s.resultSpent(result)
	r := s.current
	if r == nil || r.prompted && result.Origin.Kind == taskNotification && !slices.Contains(result.PromptIDs, r.id) {
		return // the empty result for a task that was lost with the previous process
	}
	s.forgetOwnCalls()
	if r.hidden {
		s.current = nil
		return
	}
	s.compact(false)
	e := &ending{Ended: agent.Ended{TurnID: r.id, Fault: s.outcome(r, result), Unknown: r.offered}}
	if e.Fault == nil && !r.stopping {
		s.succeeded(r, result)
	}
	s.mendHistory(r, result, e)
	s.current = nil
	s.end(e)
}

func (s *session) succeeded(r *run, result message) {
	if !r.spoke && result.Result != "" {
		s.emit(agent.Text{Text: result.Result}) // what a slash command printed
	}
	if r.hookStop != "" {
		s.emit(agent.Notice{Text: "Claude Code went on, as not every hook can end a turn. " + r.hookStop})
	}
	if result.Command == "model" {
		s.modelCommandRan(r.prompt.Text, result.Result)
	}
}
