package agent

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/oar-relay/oar/internal/config"
	"github.com/oar-relay/oar/internal/launcher"
)

// Machine is what a driver may know of the worker's machine. Drivers read the environment and start
// programs only through it, so that tests can give them an empty one.
type Machine struct {
	launcher.Launcher
	DataDir string
}

// NewMachine returns a machine with an environment of which nothing is any provider's yet.
func NewMachine(env map[string]string, dataDir string) Machine {
	return Machine{Launcher: launcher.Launcher{Env: env}, DataDir: dataDir}
}

// Get returns a variable without the spaces and quotes that pasting and env files leave around it.
func (m Machine) Get(name string) string { return config.Clean(m.Env[name]) }

// CommandLine is Get for a variable that holds one. The quotes around a program's path are its own.
func (m Machine) CommandLine(name string) string {
	if m.Find(name) != "" {
		return strings.TrimSpace(m.Env[name])
	}
	return m.Get(name)
}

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
