package claude

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/turn"
)

// longestTimer is the most milliseconds that a JavaScript timer can wait: 24 days.
const longestTimer = math.MaxInt32

// bashTimeout is the default limit of both foreground and background commands. The relay times
// each kind itself, so it lifts this.
const bashTimeout = "BASH_DEFAULT_TIMEOUT_MS"

// userSettings is the part of Claude Code's settings that the relay's own have to agree with.
type userSettings struct {
	Env            map[string]scalar
	Model          string
	PlansDirectory string
}

// appliedSettings is what a running Claude Code has made of all its settings.
type appliedSettings struct {
	Effective userSettings
	Applied   struct{ Model string }
}

// A scalar is the value of a variable, which a settings file may give as a number too.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) != nil {
		*s = scalar(data)
	}
	return nil
}

func (d driver) configDir() string {
	return cmp.Or(d.machine.Get("CLAUDE_CONFIG_DIR"), filepath.Join(d.machine.Home(), ".claude"))
}

// readSettings merges the settings files, later over earlier. Claude Code cannot be asked for them
// yet: it connects to its MCP servers before it answers anything.
func (d driver) readSettings(workspace string) (merged userSettings) {
	for _, path := range []string{
		filepath.Join(cmp.Or(d.machine.Get("CLAUDE_CONFIG_DIR"), d.machine.Home()), ".claude.json"),
		filepath.Join(d.configDir(), "settings.json"),
		filepath.Join(workspace, ".claude", "settings.json"),
		filepath.Join(workspace, ".claude", "settings.local.json"),
	} {
		if text, ok := readText(path); ok {
			_ = json.Unmarshal([]byte(turn.Tidy(text)), &merged) // Claude Code skips a broken file too
		}
	}
	return merged
}

// variable is the value that Claude Code would have in the user's terminal.
func (l *launch) variable(name string) string {
	return cmp.Or(string(l.user.Env[name]), l.machine.Get(name))
}

func (l *launch) foregroundLimit() time.Duration {
	if set, _ := strconv.Atoi(l.variable(bashTimeout)); set > 0 {
		return time.Duration(min(set, longestTimer)) * time.Millisecond
	}
	return 2 * time.Minute // Claude Code's own default
}

// ownSettings outrank the user's and the workspace's, which otherwise stay in force.
func (l *launch) ownSettings() object {
	noProxy := launcher.NoProxy(l.variable("NO_PROXY"), l.variable("no_proxy"))
	env := map[string]string{
		"CLAUDE_CODE_DISABLE_CRON": "1", // a schedule is written unasked, and would not outlast an idle agent
		"NO_PROXY":                 noProxy,
		"no_proxy":                 noProxy,
		headersVariable:            l.headers(),
	}
	if off, _ := strconv.ParseBool(l.variable("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS")); !off {
		env[bashTimeout] = strconv.Itoa(longestTimer)
	}
	maps.Copy(env, l.account.pinned)
	return object{
		"env":          env,
		"apiKeyHelper": "",
		// Or a classifier would decide on commands during planning, in place of the relay.
		"useAutoModeDuringPlan": false,
	}
}

var credentialHeader = regexp.MustCompile(`(?im)^\s*(authorization|x-api-key)\s*:.*$`)

// headers keeps those of the settings if they were written for this endpoint, less any that name
// another payer.
func (l *launch) headers() string {
	meantFor := cmp.Or(string(l.user.Env[urlVariable]), anthropicURL(l.machine))
	set := string(l.user.Env[headersVariable])
	if set == "" || strings.TrimRight(meantFor, "/") != strings.TrimRight(l.account.pinned[urlVariable], "/") {
		return l.account.defaults[headersVariable]
	}
	return strings.TrimSpace(credentialHeader.ReplaceAllString(set, ""))
}

// environment is what the program gets besides the worker's.
func (l *launch) environment() map[string]string {
	// Of a command that fails, Claude Code reads only so much. This is the most that it accepts.
	const outputLength = "BASH_MAX_OUTPUT_LENGTH"
	env := map[string]string{outputLength: cmp.Or(l.machine.Get(outputLength), "150000")}
	maps.Copy(env, l.account.defaults)
	maps.Copy(env, l.account.pinned)
	return env
}

// tempDir is where Claude Code keeps the output of running commands.
func (l *launch) tempDir() string {
	root := cmp.Or(l.variable("CLAUDE_CODE_TMPDIR"), l.variable("TMPDIR"), "/tmp")
	return filepath.Join(root, "claude-"+strconv.Itoa(os.Getuid()))
}

// plansDir is where Claude Code writes plans, which it may do in any mode.
func (l *launch) plansDir() string {
	switch dir := l.user.PlansDirectory; {
	case dir == "":
		return filepath.Join(l.configDir(), "plans")
	case filepath.IsAbs(dir):
		return filepath.Clean(dir)
	default:
		return filepath.Join(l.spec.Workspace, dir)
	}
}
