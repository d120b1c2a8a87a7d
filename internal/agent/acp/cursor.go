package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	cursorVariable = "OAR_CURSOR_PATH"
	cursorLogin    = "cursor_login"
	installCursor  = "Install the Cursor CLI from https://cursor.com/cli, or set " + cursorVariable + " to its path."
)

// Cursor drives Cursor's CLI.
func Cursor(machine agent.Machine) agent.Driver {
	d := dialect{
		name:      "Cursor",
		signIn:    `Run "cursor-agent login" on the worker, or set CURSOR_API_KEY to a valid key.`,
		checkKey:  "Check CURSOR_API_KEY.",
		usesLogin: machine.Get("CURSOR_API_KEY") == "",
		greeted:   requireCursor,
	}
	d.addCursor()
	settings := []string{cursorConfig(machine), filepath.Join(machine.Home(), ".config", "cursor", "auth.json")}
	return cursorDriver{driver{machine: machine, locate: locateCursor, settings: settings, dialect: d}}
}

func (d *dialect) addCursor() {
	d.logins = []string{cursorLogin}
	d.editsUnasked, d.failsInReply = true, true
	d.relayTool, d.notified = cursorRelayTool, cursorNotified
	acknowledge := decoding(func(context.Context, asker, object) any { return object{} })
	d.requests = map[string]handler{
		"cursor/ask_question": decoding(cursorQuestion),
		"cursor/create_plan":  decoding(cursorPlan),
		// These are documented as notifications, but may come with an id.
		"cursor/update_todos":   acknowledge,
		"cursor/task":           acknowledge,
		"cursor/generate_image": acknowledge,
	}
}

type cursorDriver struct{ driver }

// Check implements agent.Driver. It asks for the version if Cursor's greeting leaves it out.
func (d cursorDriver) Check(ctx context.Context) agent.Status {
	status := d.driver.Check(ctx)
	if command, err := d.locate(d.machine); err == nil && status.Ready && status.Version == "" {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		command.Args = []string{"--version"}
		if printed, err := d.machine.Output(ctx, command); err == nil {
			status.Version = oneLine(string(printed))
		}
	}
	return status
}

func cursorConfig(machine agent.Machine) string {
	dir := filepath.Join(machine.Home(), ".cursor")
	if base := machine.Get("XDG_CONFIG_HOME"); base != "" {
		dir = filepath.Join(base, "cursor")
	}
	return filepath.Join(cmp.Or(machine.Get("CURSOR_CONFIG_DIR"), dir), "cli-config.json")
}

func locateCursor(machine agent.Machine) (launcher.Command, error) {
	path := machine.Find(cursorVariable, "cursor-agent")
	if path == "" && machine.Get(cursorVariable) == "" {
		// Many programs are called "agent". Cursor's is a link into its own folder.
		short := machine.Find("", "agent")
		if target, err := filepath.EvalSymlinks(short); err == nil && strings.Contains(target, "cursor-agent") {
			path = short
		}
	}
	if path == "" {
		return launcher.Command{}, &turn.Fault{Code: turn.CodeNotInstalled, Detail: installCursor}
	}
	command := launcher.Command{Path: path, Args: []string{"acp"}, Set: map[string]string{"NO_OPEN_BROWSER": "1"}}
	var config struct{ ApprovalMode string }
	if json.Unmarshal([]byte(readSmall(cursorConfig(machine))), &config) == nil && config.ApprovalMode == "unrestricted" {
		return command, turn.Faultf(turn.CodeLaunchFailed,
			`Cursor is set to run every command unasked, so no mode would hold. Set "approvalMode" to "allowlist" in %s.`, cursorConfig(machine))
	}
	return command, nil
}

// requireCursor tells Cursor's CLI from other programs of its name.
func requireCursor(s *session) error {
	if !s.greeting.offers(cursorLogin) {
		return turn.Faultf(turn.CodeNotInstalled, "The program that was found is not Cursor's. %s", installCursor)
	}
	return nil
}

func cursorRelayTool(c *call) string {
	if c.argument("providerIdentifier") != agent.ToolServer {
		return ""
	}
	return c.argument("toolName")
}

func cursorNotified(s *session, method string, _ json.RawMessage) {
	if _, known := s.dialect.requests[method]; known {
		s.host.Emit(agent.Alive{})
	}
}

type cursorOption struct{ ID, Label string }

type cursorQuestions struct {
	Questions []struct {
		ID, Prompt    string
		Options       []cursorOption
		AllowMultiple bool
	}
}

func cursorQuestion(ctx context.Context, a asker, params cursorQuestions) any {
	request := turn.Request{Kind: turn.CardQuestion}
	for _, q := range params.Questions {
		question := turn.Question{Text: q.Prompt, MultiSelect: q.AllowMultiple}
		for _, option := range q.Options {
			question.Choices = append(question.Choices, turn.Choice{Label: option.Label})
		}
		request.Questions = append(request.Questions, question)
	}
	answer := a.ask(ctx, request)
	if answer.Verdict != turn.Answered {
		return cursorDeclined(a, "skipped", answer.Text)
	}

	answers, inWords, freeText := []object{}, "The user answered:", false
	for i, q := range params.Questions {
		ids := []string{}
		for _, label := range answer.Selections[i] {
			if at := slices.IndexFunc(q.Options, func(o cursorOption) bool { return o.Label == label }); at >= 0 {
				ids = append(ids, q.Options[at].ID)
			} else {
				freeText = true
			}
		}
		answers = append(answers, object{"questionId": q.ID, "selectedOptionIds": ids})
		inWords += fmt.Sprintf("\n%s %s", q.Prompt, strings.Join(answer.Selections[i], ", "))
	}
	if freeText {
		// The reason for skipping is the only field that takes text.
		return cursorDeclined(a, "skipped", inWords)
	}
	return object{"outcome": object{"outcome": "answered", "answers": answers}}
}

func cursorPlan(ctx context.Context, a asker, params struct{ Plan, Overview string }) any {
	answer := a.ask(ctx, turn.Request{Kind: turn.CardPlan, Plan: cmp.Or(params.Plan, params.Overview)})
	if answer.Verdict != turn.Allowed {
		return cursorDeclined(a, "rejected", answer.Text)
	}
	// Cursor goes on planning until it is told otherwise.
	if a.applyMode(a.ctx) == nil {
		a.setSequel("The user approved the plan. Carry it out.")
	}
	return object{"outcome": object{"outcome": "accepted"}}
}

func cursorDeclined(a asker, outcome, reason string) object {
	if a.ctx.Err() != nil {
		return cancelled()
	}
	return object{"outcome": object{"outcome": outcome, "reason": reason}}
}
