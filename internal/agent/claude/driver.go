// Package claude drives the Claude Code CLI over its stream-json protocol: on its own login, on an
// Anthropic API key, or on DeepSeek's endpoint.
package claude

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/turn"
)

const pathVariable = "OAR_CLAUDE_PATH"

type driver struct {
	machine agent.Machine
	account account
}

// Login is the provider claude, which runs on the subscription that Claude Code is signed in to.
func Login(machine agent.Machine) agent.Driver { return driver{machine, loginAccount(machine)} }

// APIKey is the provider claude-api, which runs on ANTHROPIC_API_KEY.
func APIKey(machine agent.Machine) agent.Driver { return driver{machine, keyAccount(machine)} }

// DeepSeek is the provider deepseek, which runs on DEEPSEEK_API_KEY.
func DeepSeek(machine agent.Machine) agent.Driver { return driver{machine, deepSeekAccount(machine)} }

// program also looks where Anthropic's installer puts it, which a service's PATH tends to lack.
func (d driver) program() string {
	names := []string{"claude"}
	if home := d.machine.Home(); home != "" {
		names = append(names, filepath.Join(home, ".local", "bin", "claude"))
	}
	return d.machine.Find(pathVariable, names...)
}

// lacks reports what can be seen to be missing without starting the program.
func (d driver) lacks() error {
	const install = "Install Claude Code with `npm install -g @anthropic-ai/claude-code`, or set " + pathVariable + " to its program."
	keyless := d.account.keyVariable != "" && d.machine.Get(d.account.keyVariable) == ""
	setKey := "Set " + d.account.keyVariable + " in the worker's environment."
	if d.program() != "" {
		if keyless {
			return turn.Faultf(turn.CodeBadKey, "%s", setKey)
		}
		return nil
	}
	fault := turn.Faultf(turn.CodeNotInstalled, "%s", install)
	if path := d.machine.Get(pathVariable); path != "" {
		fault.Detail = fmt.Sprintf("There is no program at %s. %s", path, install)
	}
	if keyless {
		fault.Detail += " " + setKey
	}
	return fault
}

func (d driver) Watched() []string {
	var files []string
	if program := d.program(); program != "" {
		files = append(files, program)
	}
	if d.account.keyVariable != "" {
		return files
	}
	keychain := filepath.Join(d.machine.Home(), "Library", "Keychains", "login.keychain-db") // holds the login on macOS
	return append(files, filepath.Join(d.configDir(), ".credentials.json"), keychain)
}

func (d driver) Check(ctx context.Context) agent.Status {
	hello, err := d.inquire(ctx)
	if err != nil {
		return agent.Status{Lacks: err.Error(), Version: hello.Version}
	}
	status := agent.Status{Ready: true, Version: hello.Version, Models: d.account.models}
	if status.Models == nil {
		for _, model := range hello.Models {
			status.Models = append(status.Models, model.Value)
		}
	}
	return status
}

// inquire starts the program just for its greeting, without the user's hooks and MCP servers.
func (d driver) inquire(ctx context.Context) (greeting, error) {
	if err := d.lacks(); err != nil {
		return greeting{}, err
	}
	dir, err := proc.MkdirTemp()
	if err != nil {
		return greeting{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	l := d.prepare(agent.Spec{Workspace: dir, Scratch: dir}, func(agent.Event) {})
	l.settings["disableAllHooks"] = true
	c, hello, err := l.start(ctx, "--no-session-persistence", "--strict-mcp-config")
	if err == nil {
		c.close()
	}
	return hello, err
}

func (d driver) Launch(ctx context.Context, spec agent.Spec, host agent.Host) (agent.Agent, agent.Start, error) {
	if err := d.lacks(); err != nil {
		return nil, agent.Start{}, err
	}
	var (
		l     = d.prepare(spec, host.Emit)
		c     *conn
		hello greeting
		id    = spec.Handle
		err   = errNoSession
	)
	if uuid.Validate(id) == nil {
		c, hello, err = l.start(ctx, "--resume="+id)
	}
	resumed := err == nil
	if errors.Is(err, errNoSession) {
		id = uuid.NewString() // the old one may count as used although it holds nothing to resume
		c, hello, err = l.start(ctx, "--session-id="+id)
	}
	if err != nil {
		return nil, agent.Start{}, err
	}
	if err := host.Remember(ctx, id); err != nil {
		c.close()
		return nil, agent.Start{}, fmt.Errorf("store the session's id: %w", err)
	}
	s := newSession(c, host, l, hello, id)
	s.start(resumed)
	return s, agent.Start{Resumed: resumed, Process: c.process.ID()}, nil
}
