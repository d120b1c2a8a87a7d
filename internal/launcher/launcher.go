// Package launcher starts every program that runs a workspace's code. It alone builds their
// environment, and knows the secrets to strike from what they say about a failure.
package launcher

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/config"
)

// A Launcher starts programs in the worker's environment, less what is not theirs to see.
type Launcher struct {
	// Env is the worker's environment.
	Env map[string]string
	// Withheld starts the names of the variables that belong to some provider, and Passed the names
	// of those among them that this launcher's programs get all the same.
	Withheld, Passed []string
	// Secrets are the values that Redact strikes, besides the relay's own.
	Secrets []string
}

// A Command says what to run.
type Command struct {
	// Path is the program's absolute path.
	Path string
	Args []string
	Dir  string
	// Set changes variables for this program. An empty value removes one.
	Set map[string]string
	// Terminal runs the program on a pseudo-terminal; see proc.Command.
	Terminal bool
}

// Start runs a command under a keeper. ctx bounds the start only.
func (l Launcher) Start(ctx context.Context, command Command) (*proc.Process, error) {
	return proc.Start(ctx, l.complete(command))
}

// Output runs a command to its end, and returns what it printed.
func (l Launcher) Output(ctx context.Context, command Command) ([]byte, error) {
	return proc.Output(ctx, l.complete(command))
}

func (l Launcher) complete(command Command) proc.Command {
	env := l.visible()
	for name, value := range command.Set {
		if env[name] = value; value == "" {
			delete(env, name)
		}
	}
	noProxy := NoProxy(env["NO_PROXY"], env["no_proxy"]) // programs differ on which they read
	env["NO_PROXY"], env["no_proxy"] = noProxy, noProxy
	return proc.Command{Path: command.Path, Args: command.Args, Dir: command.Dir, Env: environ(env), Terminal: command.Terminal}
}

// Environ is the environment for a program of the relay's own, such as git.
func (l Launcher) Environ() []string { return environ(l.visible()) }

// accessSetting matches the names of keys, addresses and paths, for which quotes around the value
// can only come from an env file. In any other variable they may be meant.
var accessSetting = regexp.MustCompile(`(?i)_(KEY|TOKEN|URL|HOST|PROXY|CERTS|FILE|DIR|HOME)$`)

func (l Launcher) visible() map[string]string {
	env := map[string]string{}
	for name, value := range l.Env {
		starts := func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(name), prefix) }
		owned := slices.ContainsFunc(l.Withheld, starts)
		if (owned || accessSetting.MatchString(name)) && !strings.Contains(strings.TrimSpace(value), "\n") { // a PEM key needs its last line end
			value = config.Clean(value)
		}
		withheld := starts("OAR_") || owned && !slices.ContainsFunc(l.Passed, starts)
		if !withheld && !l.holdsRelaySecret(value) {
			env[name] = value
		}
	}
	return env
}

func environ(env map[string]string) []string {
	entries := []string{} // nil would make a child inherit everything
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

// NoProxy joins lists of hosts that bypass a proxy, and adds the address of the relay's tools. A
// proxy could not reach those, and would be sent the agent's credential for them.
func NoProxy(lists ...string) string {
	var hosts []string
	for host := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(lists, ",")+",127.0.0.1", ",", " ")) {
		if host == "*" {
			return host // some programs know it only when it stands alone
		}
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return strings.Join(hosts, ",")
}
