package claude

import (
	"slices"

	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// A run is one turn of Claude Code.
type run struct {
	id       string
	prompted bool
	// hidden marks a continuation about a task that was stopped, which nobody wants.
	hidden   bool
	stopping bool
	// fault is why the adapter itself gave the turn up.
	fault *turn.Fault
	// errorKind is Claude Code's name for the API error that ended the turn.
	errorKind string

	// unsent are the steers that wait for a tool call, and offered those that Claude Code has queued.
	unsent  []agent.Prompt
	offered []string

	// unconfirmed is streamed text that no finished block has repeated yet.
	unconfirmed agent.Draft
	spoke       bool
	compacting  bool
	openTools   []string
	// plan is the one that the model passed to ExitPlanMode, which drops it from its request.
	plan string
}

func (s *session) find(turnID string) *run {
	for _, r := range []*run{s.current, s.waiting} {
		if r != nil && r.id == turnID {
			return r
		}
	}
	return nil
}

// show emits events that only make sense within a turn.
func (s *session) show(events ...agent.Event) {
	if s.current != nil && !s.current.hidden {
		s.emit(events...)
	}
}

// interrupt also cancels what is queued, or a steer would run at once as a new turn. It spares a
// prompt that waits behind a continuation.
func (s *session) interrupt(r *run) {
	s.control(object{"subtype": "interrupt", "cancel_queued": s.waiting == nil || s.waiting == r})
	if r == s.waiting && s.current != nil {
		s.current.stopping = true
	}
}

// promptMoved follows a prompt or a steer through Claude Code's queue.
func (s *session) promptMoved(id, state string) {
	if state == "queued" {
		return
	}
	started := state == "started"
	switch {
	case s.waiting != nil && s.waiting.id == id && started:
		s.begin()
	case s.waiting != nil && s.waiting.id == id:
		ended := agent.Ended{TurnID: id}
		if !s.waiting.stopping {
			ended.Fault = turn.Faultf(turn.CodeAgentError, "Claude Code dropped the prompt without running it.")
		}
		s.waiting = nil
		s.emit(ended)
	default:
		s.steerMoved(id, started)
	}
}

// begin makes the waiting prompt the current turn. A continuation that took it in goes on as that.
func (s *session) begin() {
	r := s.waiting
	if taker := s.current; taker != nil && !taker.hidden {
		r.unconfirmed, r.spoke, r.compacting, r.openTools = taker.unconfirmed, taker.spoke, taker.compacting, taker.openTools
		r.offered = taker.offered
	}
	s.waiting, s.current = nil, r
}

// working is called when Claude Code turns to the model. With no turn open, that is a continuation.
// Its init message would not do as a sign: one also precedes the empty result after a resume.
func (s *session) working() {
	if s.current == nil {
		unwanted := s.tasks.told()
		s.current = &run{id: uuid.NewString(), hidden: unwanted, stopping: unwanted && s.waiting == nil}
		s.show(agent.Continued{TurnID: s.current.id})
	}
	// A stop may have come before there was anything to interrupt. With a prompt waiting, though,
	// an interrupt could arrive late and hit that.
	if s.current.stopping && s.waiting == nil {
		s.interrupt(s.current)
	}
}

func (s *session) finish(result message) {
	s.spent = s.spent.Plus(s.account.usage(result.Spent))
	if s.waiting != nil && slices.Contains(result.PromptIDs, s.waiting.id) {
		s.begin()
	}
	r := s.current
	if r == nil || r.prompted && result.Origin.Kind == "task-notification" && !slices.Contains(result.PromptIDs, r.id) {
		return // the empty result for a task that was lost with the previous process
	}
	if r.hidden {
		s.current = nil
		return
	}
	for _, id := range result.PromptIDs {
		s.steerMoved(id, true)
	}
	s.compact(false)
	if !r.spoke && !result.IsError && result.Result != "" {
		s.emit(agent.Text{Text: result.Result}) // what a slash command printed
	}

	s.emit(agent.Spent{Usage: s.spent})
	ended := agent.Ended{TurnID: r.id}
	switch {
	case result.IsError && r.stopping:
		ended.Fault = r.fault
	case result.IsError:
		ended.Fault = s.account.fault(result, r.errorKind, s.limit)
	}
	s.current, s.spent = nil, turn.Usage{}
	s.end(ended, r.offered)
}

func (a account) usage(spent map[string]modelUsage) (total turn.Usage) {
	priced := a.models == nil
	for _, model := range spent {
		priced = priced && model.CostBasis != "unknown"
		total = total.Plus(turn.Usage{
			InputTokens:      &model.InputTokens,
			OutputTokens:     &model.OutputTokens,
			CacheReadTokens:  &model.CacheReadInputTokens,
			CacheWriteTokens: &model.CacheCreationInputTokens,
			CostUSD:          &model.CostUSD,
		})
	}
	if !priced {
		total.CostUSD = nil // Claude Code has guessed it from another model's price
	}
	return total
}
