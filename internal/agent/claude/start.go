package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/turn"
)

// longestTimer is the most milliseconds that a JavaScript timer can wait: 24 days.
const longestTimer = math.MaxInt32

// bashTimeout is the default limit of both foreground and background commands. The relay times
// background ones itself, so it lifts this, and a hook gives foreground ones their limit back.
const bashTimeout = "BASH_DEFAULT_TIMEOUT_MS"

func (d driver) foregroundLimit() int {
	if set, _ := strconv.Atoi(d.machine.Get(bashTimeout)); set > 0 {
		return set
	}
	return 120_000 // Claude Code's own default
}

// settings outrank the user's and the workspace's, whose permission rules stay in force.
func (d driver) settings() object {
	env := map[string]string{
		bashTimeout:                strconv.Itoa(longestTimer),
		"CLAUDE_CODE_DISABLE_CRON": "1", // a schedule is written unasked, and would not outlast an idle agent
	}
	maps.Copy(env, d.account.overrides)
	return object{
		"env":          env,
		"apiKeyHelper": "",
		// Or a classifier would decide on commands during planning, in place of the relay.
		"useAutoModeDuringPlan": false,
	}
}

// permissionMode never grants anything: every request comes to the host, which applies the mode.
func permissionMode(mode turn.Mode) string {
	if mode == turn.ModePlan {
		return "plan"
	}
	return "default"
}

func arguments(spec agent.Spec, settings object) ([]string, error) {
	args := []string{
		"--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json", "--include-partial-messages",
		"--permission-prompt-tool=stdio", "--permission-mode=" + permissionMode(spec.Mode),
		// These act unasked on what is the user's to choose: the mode, the folder, and when a turn runs.
		"--disallowedTools=EnterPlanMode,EnterWorktree,ScheduleWakeup",
	}
	if spec.Model != "" {
		args = append(args, "--model="+spec.Model)
	}
	files := map[string]object{"settings": settings}
	if spec.Tools.URL != "" {
		args = append(args, "--allowedTools="+relayTools)
		files["mcp-config"] = object{"mcpServers": object{agent.ToolServer: object{
			"type":       "http",
			"url":        spec.Tools.URL,
			"headers":    object{"Authorization": "Bearer " + spec.Tools.Token},
			"timeout":    longestTimer, // a call may wait for a person; the server must also report progress
			"alwaysLoad": true,
		}}}
	}
	for flag, content := range files {
		path := filepath.Join(spec.Scratch, flag+".json")
		if err := os.WriteFile(path, encode(content), 0o600); err != nil {
			return nil, err
		}
		args = append(args, "--"+flag+"="+path)
	}
	return args, nil
}

var errNoSession = errors.New("there is no such session to resume")

// start runs the program until it is ready for a prompt on the right account.
func (d driver) start(ctx context.Context, spec agent.Spec, settings object, flags ...string) (*conn, greeting, error) {
	args, err := arguments(spec, settings)
	if err != nil {
		return nil, greeting{}, err
	}
	process, err := proc.Start(ctx, proc.Command{
		Path: d.program(), Args: append(args, flags...), Dir: spec.Workspace, Env: d.account.environ(d.machine),
	})
	if err != nil {
		return nil, greeting{}, err
	}
	c := connect(process)
	hello, err := d.greet(ctx, c)
	if err == nil {
		err = d.account.verify(hello.Account)
	}
	if err != nil {
		c.close()
		return nil, hello, err
	}
	return c, hello, nil
}

func (d driver) greet(ctx context.Context, c *conn) (hello greeting, err error) {
	const requestID = "initialize"
	c.request(requestID, object{
		"subtype":               "initialize",
		"perTaskStopAffordance": true, // or Stop would kill background subagents along with the turn
		"hooks":                 object{"PreToolUse": []object{{"matcher": "Bash|PowerShell|Agent", "hookCallbackIds": []string{"relay"}}}},
	})
	var complaint string
	for {
		select {
		case <-ctx.Done():
			return hello, fmt.Errorf("wait for Claude Code to start: %w", ctx.Err())
		case m, open := <-c.messages:
			switch {
			case !open:
				return hello, turn.Faultf(turn.CodeLaunchFailed, "%s", d.account.redact(c.obituary(complaint)))
			case m.Type == "result":
				if complaint = strings.Join(m.Errors, " "); strings.Contains(complaint, "No conversation found") {
					return hello, errNoSession
				}
			case m.Type == "control_response" && m.Response.RequestID == requestID:
				_ = json.Unmarshal(m.Response.Response, &hello) // a field of another type stays empty
				if hello.Version == "" {
					return hello, turn.Faultf(turn.CodeNotInstalled, "%s Install the latest version, with `claude update`.",
						cmp.Or(m.Response.Error, "This Claude Code is too old."))
				}
				return hello, nil
			}
		}
	}
}
