package claude

import (
	"cmp"
	"context"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	questionTool = "AskUserQuestion"
	planTool     = "ExitPlanMode"
	relayTools   = "mcp__" + agent.ToolServer
)

// answer handles a request, for which Claude Code waits.
func (s *session) answer(id string, req request) {
	switch {
	case req.Subtype == "hook_callback" && req.Callback == "PreCompact":
		s.conn.respond(id, s.beforeCompaction(req.Input))
	case req.Subtype == "hook_callback":
		s.beforeTool(id, req)
	case req.Subtype != "can_use_tool":
		s.conn.refuse(id, "The relay does not support "+req.Subtype+".")
	case s.spec.Tools.URL != "" && strings.HasPrefix(req.Tool, relayTools+"__") && !req.insisted():
		s.conn.respond(id, object{"behavior": "allow"})
	default:
		s.askUsage() // a subagent's request has just ended
		var plan string
		if s.current != nil {
			plan = s.current.plan
		}
		c := s.calls[req.ToolUseID]
		approved := c != nil && c.approved != nil && c.approved.equal(req.Input)
		subagent := s.subagentTask(req.AgentID)
		s.respondLater(id, func(ctx context.Context) object {
			decision := object{"behavior": "allow"}
			if !approved {
				decision = s.decide(ctx, req, subagent, plan)
			}
			if decision["behavior"] == "allow" {
				s.awaitPermissionHooks(ctx, req.Tool)
			}
			return decision
		})
	}
}

// respondLater works out a response beside the session. ctx ends if the request is withdrawn.
func (s *session) respondLater(id string, work func(ctx context.Context) object) {
	ctx, withdraw := context.WithCancel(s.conn.open)
	s.asks[id] = withdraw
	s.conn.routines.Go(func() {
		defer withdraw()
		if response := work(ctx); ctx.Err() == nil {
			s.conn.respond(id, response)
		}
		s.change(func() { delete(s.asks, id) })
	})
}

func (s *session) decide(ctx context.Context, req request, subagent, plan string) object {
	var answer turn.Answer
	switch req.Tool {
	case questionTool:
		questions := questionsIn(req.Input)
		answer = s.host.Ask(ctx, turn.Request{Kind: turn.CardQuestion, Questions: questions, Subagent: subagent})
		if answer.Verdict == turn.Answered && len(questions) > 0 {
			answers := map[string]string{}
			for i, selection := range answer.Selections {
				answers[questions[i].Text] = strings.Join(selection, ", ")
			}
			req.Input["answers"] = encode(answers)
			return object{"behavior": "allow", "updatedInput": req.Input}
		}
	case planTool:
		plan = cmp.Or(field[string](req.Input, "plan"), plan, "The agent wrote no plan of its own. See its reply.")
		answer = s.host.Ask(ctx, turn.Request{Kind: turn.CardPlan, Plan: plan, Subagent: subagent})
		if answer.Verdict == turn.Allowed {
			s.change(func() { s.setMode(turn.ModeAgent) })
			leave := object{"type": "setMode", "mode": permissionMode(turn.ModeAgent), "destination": "session"}
			return object{"behavior": "allow", "updatedPermissions": []object{leave}}
		}
	default:
		answer = s.host.Ask(ctx, turn.Request{Kind: turn.CardPermission, Permission: describe(s.spec.Workspace, req), Subagent: subagent})
		if answer.Verdict == turn.Allowed {
			return object{"behavior": "allow"}
		}
	}
	return object{"behavior": "deny", "message": answer.Text}
}

func questionsIn(in input) (questions []turn.Question) {
	type question struct {
		Question, Header string
		Options          []turn.Choice
		MultiSelect      bool
	}
	for _, q := range field[[]question](in, "questions") {
		questions = append(questions, turn.Question{Text: q.Question, Header: q.Header, Choices: q.Options, MultiSelect: q.MultiSelect})
	}
	return questions
}
