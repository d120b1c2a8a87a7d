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
	case req.Subtype == "hook_callback":
		s.conn.respond(id, s.beforeTool(field[string](req.Input, "tool_name"), field[input](req.Input, "tool_input")))
	case req.Subtype != "can_use_tool":
		s.conn.refuse(id, "The relay does not support "+req.Subtype+".")
	case s.spec.Tools.URL != "" && strings.HasPrefix(req.Tool, relayTools+"__") && !req.insisted():
		s.conn.respond(id, object{"behavior": "allow"})
	default:
		var plan string
		if s.current != nil {
			plan = s.current.plan
		}
		ctx, withdraw := context.WithCancel(s.conn.open)
		s.asks[id] = withdraw
		s.conn.routines.Go(func() {
			defer withdraw()
			if decision := s.decide(ctx, req, plan); ctx.Err() == nil {
				s.conn.respond(id, decision)
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.asks, id)
		})
	}
}

// beforeTool answers the hook that precedes each shell command and subagent.
func (s *session) beforeTool(tool string, in input) object {
	verdict := object{"hookEventName": "PreToolUse"}
	switch {
	case field[string](in, "isolation") != "":
		verdict["permissionDecision"] = "ask" // the subagent would get a git worktree or a cloud session unasked
	case tool != "Agent" && in != nil && field[float64](in, "timeout") <= 0 && !field[bool](in, "run_in_background"):
		in["timeout"] = encode(s.foregroundLimit) // see bashTimeout
		verdict["updatedInput"] = in
	}
	return object{"hookSpecificOutput": verdict}
}

func (s *session) decide(ctx context.Context, req request, plan string) object {
	var answer turn.Answer
	switch req.Tool {
	case questionTool:
		questions := questionsIn(req.Input)
		answer = s.host.Ask(ctx, turn.Request{Kind: turn.CardQuestion, Questions: questions})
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
		answer = s.host.Ask(ctx, turn.Request{Kind: turn.CardPlan, Plan: plan})
		if answer.Verdict == turn.Allowed {
			leave := object{"type": "setMode", "mode": permissionMode(turn.ModeAgent), "destination": "session"}
			return object{"behavior": "allow", "updatedPermissions": []object{leave}}
		}
	default:
		answer = s.host.Ask(ctx, turn.Request{Kind: turn.CardPermission, Permission: describe(s.spec.Workspace, req)})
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
