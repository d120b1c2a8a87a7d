// Package copilot drives GitHub's Copilot CLI through its Go SDK: headless, on a Copilot login or
// an OpenAI-compatible endpoint, or interactive, through an extension.
package copilot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	pathVariable = "OAR_COPILOT_PATH"
	installHint  = "Install it with `npm install -g @github/copilot`, or set " + pathVariable + " to the program."
)

// Login runs the headless CLI on the machine's Copilot login.
func Login(machine agent.Machine) agent.Driver {
	return driver{machine, loginAccount(machine), openHeadless}
}

// OpenAI runs the headless CLI on an OpenAI-compatible endpoint.
func OpenAI(machine agent.Machine) agent.Driver {
	return driver{machine, openAIAccount(machine), openHeadless}
}

// Extension runs the interactive CLI on the machine's Copilot login, and joins it as an extension.
func Extension(machine agent.Machine) agent.Driver {
	account := loginAccount(machine)
	if runtime.GOOS == "windows" {
		account.lacks = turn.Faultf(turn.CodeNotInstalled, "The extension needs a Linux or macOS worker. On Windows, use the provider copilot.")
	}
	return driver{machine, account, openInteractive}
}

type driver struct {
	machine agent.Machine
	account account
	// open starts the CLI and gives the session its link and its remote end.
	open func(ctx context.Context, s *session, l launch) (agent.Agent, error)
}

// A launch is what an engine needs to start the CLI.
type launch struct {
	agent.Spec
	machine   agent.Machine
	account   account
	program   string
	sessionID string
	resume    bool
}

func (d driver) program() string { return d.machine.Find(pathVariable, "copilot") }

// home is where the CLI keeps its login and its sessions.
func (d driver) home() string {
	return cmp.Or(d.machine.Get("COPILOT_HOME"), filepath.Join(d.machine.Home(), ".copilot"))
}

// sessionFolder holds a session's log, its plan and its scratch files.
func (d driver) sessionFolder(sessionID string) string {
	return filepath.Join(d.home(), "session-state", sessionID)
}

func (d driver) Watched() []string {
	var files []string
	if program := d.program(); program != "" {
		files = append(files, program)
	}
	if d.account.hosted() {
		// The CLI falls back on the login of the GitHub CLI.
		gh := filepath.Join(cmp.Or(d.machine.Get("XDG_CONFIG_HOME"), filepath.Join(d.machine.Home(), ".config")), "gh")
		files = append(files, filepath.Join(d.home(), "config.json"), filepath.Join(cmp.Or(d.machine.Get("GH_CONFIG_DIR"), gh), "hosts.yml"))
	}
	return files
}

func (d driver) Check(ctx context.Context) agent.Status {
	var status agent.Status
	if err := d.inspect(ctx, &status); err != nil {
		status.Lacks = err.Error()
	}
	status.Ready = status.Lacks == ""
	return status
}

func (d driver) inspect(ctx context.Context, status *agent.Status) error {
	program, err := d.prerequisites()
	if err != nil {
		return err
	}
	cli, err := startHeadless(ctx, launch{machine: d.machine, account: d.account, program: program})
	if err != nil {
		return err
	}
	defer cli.close()
	status.Version = cli.version
	if !d.account.hosted() {
		if d.account.model != "" {
			status.Models = []string{d.account.model}
		}
		return nil
	}
	models, _ := cli.client.ListModels(ctx) // the list is a courtesy, and a turn may work without it
	for _, model := range models {
		status.Models = append(status.Models, model.ID)
	}
	return nil
}

// prerequisites returns the program, or what is missing that shows without starting it.
func (d driver) prerequisites() (program string, err error) {
	if program = d.program(); program == "" {
		return "", turn.Faultf(turn.CodeNotInstalled, "The Copilot CLI was not found. %s", installHint)
	}
	return program, d.account.lacks
}

func (d driver) Launch(ctx context.Context, spec agent.Spec, host agent.Host) (agent.Agent, agent.Start, error) {
	program, err := d.prerequisites()
	if err != nil {
		return nil, agent.Start{}, err
	}
	if spec.Model, err = d.account.chooseModel(spec.Model); err != nil {
		return nil, agent.Start{}, err
	}
	l := launch{Spec: spec, machine: d.machine, account: d.account, program: program}
	if d.remembers(spec.Handle) {
		l.sessionID, l.resume = spec.Handle, true
		live, start, err := d.launch(ctx, l, host)
		if !errors.Is(err, errCannotResume) {
			return live, start, err
		}
	}
	l.sessionID, l.resume = uuid.NewString(), false
	return d.launch(ctx, l, host)
}

// errCannotResume says that the CLI runs, but cannot go on with a stored session.
var errCannotResume = errors.New("the stored session cannot be resumed")

func (d driver) launch(ctx context.Context, l launch, host agent.Host) (agent.Agent, agent.Start, error) {
	s := newSession(d.account, l.Workspace, d.sessionFolder(l.sessionID), host)
	live, err := d.open(ctx, s, l)
	if err == nil {
		err = s.begin(ctx, l)
	}
	if err != nil {
		s.Close()
		return nil, agent.Start{}, err
	}
	return live, agent.Start{Resumed: l.resume, Process: s.link.process.ID()}, nil
}

// remembers says whether the CLI has stored a prompt of this session. Asking the CLI would not do:
// the interactive one takes an unknown id for a new session, and either resumes an empty one.
func (d driver) remembers(sessionID string) bool {
	if uuid.Validate(sessionID) != nil {
		return false
	}
	log, err := os.Open(filepath.Join(d.sessionFolder(sessionID), "events.jsonl"))
	if err != nil {
		return false
	}
	defer log.Close()
	for lines := agent.NewLines(log, agent.MaxLine); ; {
		line, err := lines.Next()
		if bytes.Contains(line, []byte(`"type":"user.message"`)) {
			return true
		}
		if err != nil && !errors.Is(err, agent.ErrLineTooLong) {
			return false
		}
	}
}
