package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	grokVariable = "OAR_GROK_PATH"
	grokKey      = "XAI_API_KEY"
	// Grok's authentication methods that need no user.
	grokByKey, grokByLogin = "xai.api_key", "cached_token"
	// relayToolWait outlasts any card. Grok's own limit on a tool call is 100 minutes.
	relayToolWait = 30 * 24 * time.Hour
)

// Grok drives xAI's Grok CLI. The driver is also an agent.Fixer.
func Grok(machine agent.Machine) agent.Driver {
	home := cmp.Or(machine.Get("GROK_HOME"), filepath.Join(machine.Home(), ".grok"))
	d := dialect{
		name:     "Grok",
		signIn:   `Run "grok login" on the worker, or set ` + grokKey + ".",
		checkKey: "Check " + grokKey + ".",
		logins:   []string{grokByLogin, grokByKey},
		greeted:  func(s *session) error { return grokGreeted(s, machine) },
		modes:    []string{"default", "plan"},
		sessionMeta: object{
			// These overrule a configuration that would keep Grok from asking.
			"yoloMode": false, "autoMode": false,
			"mcpConfig":  object{agent.ToolServer: object{"toolTimeoutMs": relayToolWait.Milliseconds()}},
			"x.ai/hooks": grokHooks,
		},
		requests: map[string]handler{
			"_x.ai/ask_user_question": handle(grokQuestion),
			"_x.ai/exit_plan_mode":    handle(grokPlan),
			"_x.ai/hooks/run":         handle(grokGate),
		},
		notified:  grokNotified,
		relayTool: grokRelayTool,
		refusal:   func(reason string) object { return object{"followup_message": reason} },
		usage:     grokUsage,
	}
	settings := []string{filepath.Join(home, "auth.json"), filepath.Join(home, "config.toml")}
	return grokDriver{driver{machine: machine, locate: locateGrok, settings: settings, dialect: d}}
}

type grokDriver struct{ driver }

// Check implements agent.Driver.
func (d grokDriver) Check(ctx context.Context) agent.Status {
	status, code := d.check(ctx)
	switch {
	case code == turn.CodeNotInstalled && d.machine.Get(grokVariable) == "":
		status.Fix = agent.FixInstall
	case code == turn.CodeNotSignedIn:
		status.Fix = agent.FixSignIn
	}
	return status
}

func locateGrok(machine agent.Machine) (program, error) {
	path := machine.Find(grokVariable, "grok", filepath.Join(grokFolder(machine), "grok"))
	switch {
	case path == "" && machine.Get(grokVariable) != "":
		return program{}, turn.Faultf(turn.CodeNotInstalled,
			"%s names no program. Install the Grok CLI there, or correct or unset the variable.", grokVariable)
	case path == "":
		return program{}, turn.Faultf(turn.CodeNotInstalled,
			`Install the Grok CLI with "npm install -g %s", or set %s to its path.`, grokPackage, grokVariable)
	}
	return program{
		path: path,
		args: []string{"agent", "--no-leader", "stdio"},
		env: append(machine.Environ("XAI_", "GROK_"),
			"GROK_ASK_USER_QUESTION_TIMEOUT_ENABLED=false",        // the relay times its cards itself
			"GROK_AUTO_WAKE=false",                                // a finished background task starts no unseen turn
			"GROK_TURN_SUMMARY=false", "GROK_TITLE_REFRESH=false", // model requests for text that nobody would see
			"GROK_DISABLE_AUTOUPDATER=1",
		),
		secrets: []string{machine.Get(grokKey)},
	}, nil
}

// grokGreeted reads from the methods on offer whether Grok is signed in. Some versions open a
// session even if it is not.
func grokGreeted(s *session, machine agent.Machine) error {
	s.dialect.lax = inheritsLaxMode(machine.Home(), s.spec.Workspace)
	s.dialect.usesLogin = s.greeting.Meta.DefaultAuthMethodID == grokByLogin
	switch g := s.greeting; {
	case g.offers(grokByKey) || g.offers(grokByLogin):
		return nil
	case machine.Get(grokKey) != "":
		return turn.Faultf(turn.CodeBadKey, "Grok does not accept its key. %s", s.dialect.checkKey)
	}
	return s.signedOut()
}

func grokRelayTool(c *call) string {
	name, ours := strings.CutPrefix(c.argument("tool_name"), agent.ToolServer+"__")
	if !ours || c.tool != "use_tool" {
		return ""
	}
	return name
}

type grokQuestions struct {
	Questions []struct {
		Question    string
		Options     []turn.Choice
		MultiSelect bool
	}
}

func grokQuestion(ctx context.Context, r *run, params grokQuestions) any {
	request := turn.Request{Kind: turn.CardQuestion}
	for _, q := range params.Questions {
		request.Questions = append(request.Questions, turn.Question{Text: q.Question, Choices: q.Options, MultiSelect: q.MultiSelect})
	}
	answer := r.ask(ctx, request)
	if r.ctx.Err() != nil {
		return object{"outcome": "cancelled"}
	}
	answers := map[string][]string{}
	for i, q := range params.Questions {
		// No other outcome carries the reason why there is no answer.
		answers[q.Question] = []string{answer.Text}
		if answer.Verdict == turn.Answered {
			answers[q.Question] = answer.Selections[i]
		}
	}
	return object{"outcome": "accepted", "answers": answers}
}

func grokPlan(ctx context.Context, r *run, params struct{ PlanContent string }) any {
	plan := cmp.Or(params.PlanContent, "Grok wants to start work, and has written no plan.")
	answer := r.ask(ctx, turn.Request{Kind: turn.CardPlan, Plan: plan})
	if answer.Verdict == turn.Allowed {
		return object{"outcome": "approved"}
	}
	return object{"outcome": "cancelled", "feedback": answer.Text}
}

func grokNotified(r *run, method string, params json.RawMessage) {
	var note struct {
		SessionID string
		Update    struct{ SessionUpdate, Type, Reason string }
	}
	if method != "_x.ai/session_notification" || json.Unmarshal(params, &note) != nil {
		return
	}
	switch u, own := note.Update, note.SessionID == string(r.sessionID()); {
	case u.SessionUpdate == "tool_call_delta_chunk":
		r.host.Emit(agent.Alive{})
	case !own:
	case u.SessionUpdate == "response_completed":
		r.paragraph()
	case u.SessionUpdate == "retry_state" && u.Type == "retrying":
		r.retrying("Grok is trying again after: " + u.Reason)
	case strings.HasPrefix(u.SessionUpdate, "auto_compact_"):
		r.host.Emit(agent.Compaction{Active: u.SessionUpdate == "auto_compact_started"})
	}
}

func grokUsage(meta json.RawMessage) turn.Usage {
	const ticksPerUSD = 1e10
	var report struct {
		Usage *struct {
			totals
			CacheCreationTokens *int64
			CostUsdTicks        *float64
			CostIsPartial       bool
		}
	}
	if json.Unmarshal(meta, &report) != nil || report.Usage == nil {
		return turn.Usage{}
	}
	spent := report.Usage
	spent.CachedWriteTokens = spent.CacheCreationTokens
	spent.TotalTokens = 0 // Grok's input always includes the cached tokens
	usage := spent.usage()
	if spent.CostUsdTicks != nil && !spent.CostIsPartial {
		usage.CostUSD = new(*spent.CostUsdTicks / ticksPerUSD)
	}
	return usage
}
