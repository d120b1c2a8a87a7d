package acp

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	grokVariable = "OAR_GROK_PATH"
	grokKey      = "XAI_API_KEY"
	// oldestGrok is the oldest version on which the modes were seen to hold.
	oldestGrok = "1.0.41"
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
		greeted:  func(s *session) error { return grokGreeted(s, machine) },
	}
	settings := []string{filepath.Join(home, "auth.json"), filepath.Join(home, "config.toml")}
	return grokDriver{driver{machine: machine, locate: locateGrok, settings: settings, dialect: d}}
}

func (d *dialect) addGrok() {
	d.logins, d.modes = []string{grokByLogin, grokByKey}, []string{"default", "plan"}
	d.namesPrompts, d.marksTurns, d.announcesEarly = true, true, true
	d.sessionMeta = object{
		// These overrule a configuration that would keep Grok from asking.
		"yoloMode": false, "autoMode": false,
		"mcpConfig":  object{agent.ToolServer: object{"toolTimeoutMs": relayToolWait.Milliseconds()}},
		"x.ai/hooks": grokHooks,
	}
	d.requests = map[string]handler{
		"_x.ai/ask_user_question": decoding(grokQuestion),
		"_x.ai/exit_plan_mode":    decoding(grokPlan),
		"_x.ai/hooks/run":         decoding(grokGate),
	}
	g := &grok{tasks: map[string]taskKind{}}
	d.notified, d.shown, d.stopTask, d.relayTool = g.notified, g.shown, g.stopTask, grokRelayTool
	d.refusal = func(reason string) object { return object{"followup_message": reason} }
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

func locateGrok(machine agent.Machine) (launcher.Command, error) {
	path := machine.Find(grokVariable, "grok", filepath.Join(grokFolder(machine), "grok"))
	switch {
	case path == "" && machine.Get(grokVariable) != "":
		return launcher.Command{}, turn.Faultf(turn.CodeNotInstalled,
			"%s names no program. Install the Grok CLI there, or correct or unset the variable.", grokVariable)
	case path == "":
		return launcher.Command{}, turn.Faultf(turn.CodeNotInstalled,
			`Install the Grok CLI with "npm install -g %s", or set %s to its path.`, grokPackage, grokVariable)
	}
	return launcher.Command{Path: path, Args: []string{"agent", "--no-leader", "stdio"}, Set: map[string]string{
		"GROK_ASK_USER_QUESTION_TIMEOUT_ENABLED": "false", // the relay times its cards itself
		"GROK_DISABLE_AUTOUPDATER":               "1",
		// These would be model requests for text that nobody sees.
		"GROK_TURN_SUMMARY": "false", "GROK_TITLE_REFRESH": "false",
	}}, nil
}

// grokGreeted checks Grok's version, and reads from the methods on offer whether it is signed in.
// Some versions open a session even if it is not.
func grokGreeted(s *session, machine agent.Machine) error {
	if version := s.greeting.version(); semver.Compare("v"+version, "v"+oldestGrok) < 0 {
		return turn.Faultf(turn.CodeLaunchFailed, `The relay needs Grok %s or later, and found %s. Run "grok update" on the worker.`,
			oldestGrok, cmp.Or(version, "a program that gives no version"))
	}
	s.dialect.addGrok()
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

func grokQuestion(ctx context.Context, a asker, params grokQuestions) any {
	request := turn.Request{Kind: turn.CardQuestion}
	for _, q := range params.Questions {
		request.Questions = append(request.Questions, turn.Question{Text: q.Question, Choices: q.Options, MultiSelect: q.MultiSelect})
	}
	answer := a.ask(ctx, request)
	if a.ctx.Err() != nil {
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

func grokPlan(ctx context.Context, a asker, params struct{ PlanContent string }) any {
	plan := cmp.Or(params.PlanContent, "Grok wants to start work, and has written no plan.")
	answer := a.ask(ctx, turn.Request{Kind: turn.CardPlan, Plan: plan})
	if answer.Verdict == turn.Allowed {
		return object{"outcome": "approved"}
	}
	return object{"outcome": "cancelled", "feedback": answer.Text}
}
