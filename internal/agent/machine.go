package agent

import (
	"cmp"
	"maps"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Machine is what a driver may know of the worker's machine. Drivers read the environment only
// through it, so that tests can give them an empty one.
type Machine struct {
	Env     map[string]string
	DataDir string
}

// withheld starts the name of every variable that belongs to the relay or to one provider.
var withheld = []string{
	"OAR_", "ANTHROPIC_", "CLAUDE_CODE_OAUTH_", "DEEPSEEK_", "OPENAI_", "COPILOT_", "XAI_", "GROK_", "CURSOR_",
}

// Environ is the environment of a child process: the worker's, less all that belongs to the relay
// or to any provider, plus the variables whose names start with one of own.
func (m Machine) Environ(own ...string) []string {
	environ := []string{} // nil would make a child inherit everything
	for _, name := range slices.Sorted(maps.Keys(m.Env)) {
		starts := func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(name), prefix) }
		if !m.holdsRelaySecret(name) && (slices.ContainsFunc(own, starts) || !slices.ContainsFunc(withheld, starts)) {
			environ = append(environ, name+"="+m.Env[name])
		}
	}
	return environ
}

// holdsRelaySecret catches copies under other names, such as the REDIS_URL that a host provides.
func (m Machine) holdsRelaySecret(name string) bool {
	return slices.ContainsFunc([]string{"OAR_TOKEN", "OAR_REDIS_URL"}, func(secret string) bool {
		value := m.Get(secret)
		return value != "" && strings.Contains(m.Env[name], value)
	})
}

// Get returns a variable without the spaces and line ends that pasting leaves around it.
func (m Machine) Get(name string) string { return strings.TrimSpace(m.Env[name]) }

// Home is the user's home folder.
func (m Machine) Home() string { return cmp.Or(m.Get("HOME"), m.Get("USERPROFILE")) }

// Find returns the absolute path of a program: the one that the variable names if it is set, else
// the first of names on the PATH. It returns "" if there is none.
func (m Machine) Find(variable string, names ...string) string {
	if set := m.Get(variable); set != "" {
		names = []string{set}
	}
	for _, name := range names {
		for _, candidate := range m.candidates(name) {
			if path, err := exec.LookPath(candidate); err == nil {
				return path
			}
		}
	}
	return ""
}

func (m Machine) candidates(name string) []string {
	if filepath.Base(name) != name {
		path, _ := filepath.Abs(name) // fails only without a working folder, and "" is then not found
		return []string{path}
	}
	search := m.Env["PATH"]
	if runtime.GOOS == "windows" {
		search = cmp.Or(search, m.Env["Path"])
	}
	var paths []string
	for _, dir := range filepath.SplitList(search) {
		if filepath.IsAbs(dir) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}
