//go:build linux

package faults

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// command prepares a program that gets nothing but env.
func (r *run) command(env []string, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), path, args...)
	cmd.Dir, cmd.Env = r.Dir, append([]string{}, env...)
	return cmd
}

// A logFile is the path of all that a program prints, through all its restarts.
type logFile string

func (r *run) logOf(name string) logFile { return logFile(filepath.Join(r.Dir, name+".log")) }

func (l logFile) Write(data []byte) (int, error) {
	file, err := os.OpenFile(string(l), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.Write(data)
}

// A descendant is a keeper, an agent or an agent's child.
type descendant struct {
	pid, parent int
	command     string
}

// descendants finds all that the run's workers have started, by a variable that only they pass on.
func (r *run) descendants() (found []descendant) {
	all, _ := procfs.AllProcs() // Linux has /proc
	for _, p := range all {
		if env, _ := p.Environ(); !slices.Contains(env, r.recordsSetting()) { // empty once it has ended
			continue
		}
		args, _ := p.CmdLine()
		if stat, err := p.Stat(); err == nil && stat.PPID != os.Getpid() {
			found = append(found, descendant{pid: p.PID, parent: stat.PPID, command: strings.Join(args, " ")})
		}
	}
	return found
}

// promptedAgents lists the agents that have had a prompt, which is when they start their child.
func (r *run) promptedAgents() []int {
	all := r.descendants()
	agents := map[int]bool{}
	for _, d := range all {
		agents[d.pid] = strings.HasPrefix(d.command, r.recorder())
	}
	var pids []int
	for _, d := range all {
		if agents[d.parent] {
			pids = append(pids, d.parent)
		}
	}
	return pids
}
