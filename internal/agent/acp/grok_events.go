package acp

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// A grokEvent has the fields that the relay reads of any kind of Grok's session notifications.
type grokEvent struct {
	Kind                               string `json:"sessionUpdate"`
	Type, Reason, Message, Description string
	Status                             string
	Usage                              json.RawMessage
	Tasks                              []grokCommand

	PromptID     string         `json:"prompt_id"`
	StopReason   sdk.StopReason `json:"stop_reason"`
	Result       string         `json:"agent_result"`
	ChildSession string         `json:"child_session_id"`
	Hook         string         `json:"event_name"`
}

// grok is what has to be kept between Grok's messages.
type grok struct {
	// spawning lists the calls whose subagents have yet to appear, oldest first.
	spawning []*call
	// working lists the subagents that have yet to finish.
	working []string
	tasks   map[string]taskKind
}

func (g *grok) shown(c *call) {
	if c.tool == "spawn_subagent" {
		g.spawning = append(g.spawning, c)
	}
}

func (g *grok) notified(s *session, method string, params json.RawMessage) {
	var note struct {
		SessionID, RunningPromptID, Phase string
		Update                            grokEvent
	}
	if json.Unmarshal(params, &note) != nil {
		return
	}
	switch {
	case !s.launched:
		if method == "_x.ai/session/setup" {
			s.host.Emit(agent.Launching{WaitsFor: "Grok to open its session, at the step " + note.Phase})
		}
	case method == "_x.ai/queue/changed":
		ours := s.awaiting != nil && s.awaiting.promptID == note.RunningPromptID || s.last != nil && s.last.promptID == note.RunningPromptID
		if note.RunningPromptID != "" && !ours && s.subagentIn(note.SessionID) == nil {
			s.continues()
		}
	case method == "_x.ai/session_notification":
		g.report(s, s.subagentIn(note.SessionID), note.Update)
	}
}

// report deals with an event of the agent's or of a subagent's.
func (g *grok) report(s *session, sub *subagent, e grokEvent) {
	switch e.Kind {
	case "tool_call_delta_chunk":
		s.host.Emit(agent.Alive{})
	case "subagent_spawned":
		c := g.spawningCall(e.Description)
		s.subagentStarted(e.ChildSession, e.Description, c.id)
		if g.working = append(g.working, e.ChildSession); c.input["run_in_background"] == true {
			g.startTask(s, e.ChildSession, e.Description, subagentTask)
		}
	case "subagent_finished":
		s.subagentStopped(s.subagent(e.ChildSession))
		g.working = slices.DeleteFunc(g.working, func(id string) bool { return id == e.ChildSession })
		g.endTask(s, e.ChildSession, e.Status)
	case "background_tasks":
		if sub == nil {
			g.listCommands(s, e.Tasks)
		}
	case "response_completed":
		grokSpent(s, grokRequestUsage(e.Usage), sub)
	case "turn_completed":
		if total := grokTotal(e.Usage); sub == nil {
			s.settleUsage(total)
		} else {
			grokSpent(s, turn.Usage{CostUSD: total.CostUSD}, sub)
		}
		if sub == nil && e.StopReason != sdk.StopReasonCancelled {
			g.listSubagents(s)
		}
	case "hook_annotation":
		if parent, ok := sub.step(); ok {
			s.host.Emit(agent.Notice{Text: oneLine(strings.TrimPrefix(e.Message, "⚠")), Parent: parent})
		}
	}
	if r := s.running(); r != nil && sub == nil {
		e.reportInTurn(r)
	}
}

func (e grokEvent) reportInTurn(r *run) {
	switch {
	case e.Kind == "response_completed":
		r.paragraph()
	case e.Kind == "retry_state" && e.Type == "retrying":
		r.retrying("Grok is trying again after: " + e.Reason)
	case strings.HasPrefix(e.Kind, "auto_compact_"):
		r.host.Emit(agent.Compaction{Active: e.Kind == "auto_compact_started"})
	case e.Kind == "hook_run_started":
		r.beginWait(e.Hook, "the "+e.Hook+" hook")
	case e.Kind == "hook_execution":
		r.endWait(e.Hook)
	case e.Kind == "turn_completed" && r == r.awaiting:
		r.answerDue = e.PromptID == r.promptID
	case e.Kind == "turn_completed" && e.StopReason == "error":
		r.endContinuation(ending{err: r.classify(cmp.Or(e.Result, "none given"), turn.CodeAgentError)})
	case e.Kind == "turn_completed":
		r.endContinuation(ending{StopReason: e.StopReason})
	}
}

// spawningCall finds the call that started a subagent, of which Grok tells only the description.
// The call may have ended by then, and so may its turn.
func (g *grok) spawningCall(description string) *call {
	for i, c := range g.spawning {
		if c.argument("description") == description && !c.failed {
			g.spawning = slices.Delete(g.spawning, i, i+1)
			return c
		}
	}
	return &call{}
}

// grokSpent reports usage as it comes. A turn's total covers only the subagents that began in it.
func grokSpent(s *session, usage turn.Usage, sub *subagent) {
	if sub == nil || sub.run != nil && sub.run == s.running() {
		s.count(usage, sub)
	} else {
		s.spend(usage, sub)
	}
}

// grokRequestUsage reads the tokens of one model request, whose input leaves out the cached ones.
func grokRequestUsage(raw json.RawMessage) turn.Usage {
	var tokens struct {
		Input      *int64 `json:"input_tokens"`
		Output     *int64 `json:"output_tokens"`
		CacheRead  *int64 `json:"cache_read_input_tokens"`
		CacheWrite *int64 `json:"cache_creation_input_tokens"`
	}
	_ = json.Unmarshal(raw, &tokens) // an endpoint may report none
	return turn.Usage{InputTokens: tokens.Input, OutputTokens: tokens.Output, CacheReadTokens: tokens.CacheRead, CacheWriteTokens: tokens.CacheWrite}
}

// grokTotal reads what a whole turn spent.
func grokTotal(raw json.RawMessage) turn.Usage {
	const ticksPerUSD = 1e10
	var spent *struct {
		totals
		CacheCreationTokens *int64
		CostUsdTicks        *float64
		CostIsPartial       bool
	}
	if json.Unmarshal(raw, &spent) != nil || spent == nil {
		return turn.Usage{}
	}
	spent.CachedWriteTokens = spent.CacheCreationTokens
	spent.TotalTokens = 0 // here the input always includes the cached tokens
	usage := spent.usage()
	if spent.CostUsdTicks != nil && !spent.CostIsPartial {
		usage.CostUSD = new(*spent.CostUsdTicks / ticksPerUSD)
	}
	return usage
}
