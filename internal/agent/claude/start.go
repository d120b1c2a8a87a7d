package claude

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/turn"
)

// minimumVersion is the one that the tests run. Older ones lack parts of the protocol, such as usage.
const minimumVersion = "2.1.328"

// A launch is what it takes to start the program in one workspace.
type launch struct {
	driver
	spec     agent.Spec
	user     userSettings
	settings object
	emit     func(agent.Event)
	// notices are what the start-up hooks had to say, for the first turn to show.
	notices []agent.Event
}

func (d driver) prepare(spec agent.Spec, emit func(agent.Event)) *launch {
	l := &launch{driver: d, spec: spec, user: d.readSettings(spec.Workspace), emit: emit}
	l.settings = l.ownSettings()
	return l
}

// permissionMode never grants anything: every request comes to the host, which applies the mode.
func permissionMode(mode turn.Mode) string {
	if mode == turn.ModePlan {
		return "plan"
	}
	return "default"
}

func (l *launch) arguments() ([]string, error) {
	args := []string{
		"--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
		"--include-partial-messages", "--include-hook-events", "--replay-user-messages",
		"--permission-prompt-tool=stdio", "--permission-mode=" + permissionMode(l.spec.Mode),
		// These act unasked on what is the user's to choose: the mode, the folder, and when a turn runs.
		"--disallowedTools=EnterPlanMode,EnterWorktree,ScheduleWakeup",
	}
	if l.spec.Model != "" {
		args = append(args, "--model="+l.spec.Model)
	}
	files := map[string]object{"settings": l.settings}
	if tools := l.spec.Tools; tools.URL != "" {
		args = append(args, "--allowedTools="+relayTools)
		files["mcp-config"] = object{"mcpServers": object{agent.ToolServer: object{
			"type":       "http",
			"url":        tools.URL,
			"headers":    object{"Authorization": "Bearer " + tools.Token},
			"timeout":    longestTimer, // a call may wait for a person; the server must also report progress
			"alwaysLoad": true,
		}}}
	}
	for flag, content := range files {
		path := filepath.Join(l.spec.Scratch, flag+".json")
		if err := os.WriteFile(path, encode(content), 0o600); err != nil {
			return nil, err
		}
		args = append(args, "--"+flag+"="+path)
	}
	return args, nil
}

var errNoSession = errors.New("there is no such session to resume")

// start runs the program until it is ready for a prompt on the right account.
func (l *launch) start(ctx context.Context, flags ...string) (*conn, greeting, error) {
	args, err := l.arguments()
	if err != nil {
		return nil, greeting{}, err
	}
	process, err := l.machine.Start(ctx, launcher.Command{
		Path: l.program(), Args: append(args, flags...), Dir: l.spec.Workspace, Set: l.environment(),
	})
	if err != nil {
		return nil, greeting{}, err
	}
	c := connect(process)
	hello, err := l.greet(ctx, c)
	if err == nil {
		err = l.account.verify(hello)
	}
	if err != nil {
		c.close()
		return nil, hello, err
	}
	return c, hello, nil
}

func (l *launch) greet(ctx context.Context, c *conn) (greeting, error) {
	answer, err := l.call(ctx, c, "initialize", object{
		"perTaskStopAffordance": true, // or Stop would kill background subagents along with the turn
		"forwardSubagentText":   true,
		"hooks":                 object{"PreToolUse": []object{guardHook}, "PreCompact": []object{compactionHook}},
	})
	hello := body[greeting](answer)
	if err != nil {
		return hello, err
	}
	if semver.Compare("v"+hello.Version, "v"+minimumVersion) < 0 {
		found := strings.Join(strings.Fields("Claude Code "+hello.Version+" is too old."), " ")
		return hello, turn.Faultf(turn.CodeNotInstalled,
			"%s The relay needs %s or later. Update it with `claude update`, or `npm install -g @anthropic-ai/claude-code@latest`.",
			cmp.Or(answer.Error, found), minimumVersion)
	}
	answer, err = l.call(ctx, c, "get_settings", object{})
	hello.settings = body[appliedSettings](answer)
	return hello, err
}

// call makes a request before there is a session, and reports the hooks that hold up its answer.
func (l *launch) call(ctx context.Context, c *conn, subtype string, request object) (response, error) {
	request["subtype"] = subtype
	c.request(subtype, request)
	var complaint, waitsFor string
	for {
		select {
		case <-ctx.Done():
			return response{}, fmt.Errorf("wait for %s: %w", cmp.Or(waitsFor, "Claude Code to start"), ctx.Err())
		case m, open := <-c.messages:
			switch {
			case !open:
				return response{}, turn.Faultf(turn.CodeLaunchFailed, "%s", c.exitReason(complaint))
			case m.Type == "result":
				if complaint = strings.Join(m.Errors, " "); strings.Contains(complaint, "No conversation found") {
					return response{}, errNoSession
				}
			case m.Subtype == "hook_started":
				waitsFor = "the " + m.HookEvent + " hook"
				l.emit(agent.Launching{WaitsFor: waitsFor})
			case m.Subtype == "hook_response":
				l.notices = append(l.notices, hookNotices(m)...)
			case m.Type == "control_response" && m.Response.RequestID == subtype:
				if waitsFor != "" {
					l.emit(agent.Launching{})
				}
				return m.Response, nil
			}
		}
	}
}
