package acp

import (
	"cmp"
	"context"
)

// A subagent works on a task for the agent, and may outlast the turn that started it.
type subagent struct {
	task string
	// parent is the ID of the call that started it, and run the turn. Either may be unknown.
	parent string
	run    *run
	// ctx bounds its requests.
	ctx  context.Context
	stop context.CancelFunc
}

// subagent returns the one with an ID, which need not have been announced.
func (s *session) subagent(id string) *subagent {
	if s.subagents[id] == nil {
		sub := &subagent{task: "A subagent's task"}
		sub.ctx, sub.stop = context.WithCancel(s.life)
		s.subagents[id] = sub
	}
	return s.subagents[id]
}

// subagentIn returns the subagent that has a protocol session, or nil if that is the agent's own.
func (s *session) subagentIn(sessionID string) *subagent {
	if sessionID == "" || sessionID == string(s.sessionID()) {
		return nil
	}
	return s.subagent(sessionID)
}

func (s *session) subagentStarted(id, task, parent string) {
	sub := s.subagent(id)
	sub.task, sub.parent, sub.run = cmp.Or(task, sub.task), cmp.Or(parent, sub.parent), s.running()
}

// subagentStopped withdraws its requests. A message from the agent can set it to work again.
func (s *session) subagentStopped(sub *subagent) {
	sub.stop()
	sub.ctx, sub.stop = context.WithCancel(s.life)
}

// step returns the call under which to show what the subagent does, or "" for the agent itself.
// ok is false if there is none to show it under.
func (sub *subagent) step() (parent string, ok bool) {
	if sub == nil {
		return "", true
	}
	return sub.parent, sub.parent != ""
}
