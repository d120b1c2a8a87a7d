//go:build linux

package faults

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A process is one life of a program that the harness runs.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}

	mu      sync.Mutex
	log     *os.File
	printed bytes.Buffer
}

// spawn runs a program with nothing but env, and appends what it prints to the log of that name.
func (r *run) spawn(name string, env []string, path string, args ...string) (*process, error) {
	log, err := os.OpenFile(filepath.Join(r.Dir, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.CommandContext(context.Background(), path, args...), exited: make(chan struct{}), log: log}
	p.cmd.Dir, p.cmd.Env = r.Dir, append([]string{}, env...)
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = p, p, time.Second
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		_ = log.Close() // nothing was written
		return nil, err
	}
	go func() {
		defer close(p.exited)
		fmt.Fprintf(log, "--- %d ended: %v\n", p.pid(), p.cmd.Wait())
		_ = log.Close() // the log is only for reading up on a violation
	}()
	return p, nil
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.printed.Write(data)
	return p.log.Write(data)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.String()
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) } // it may have exited

func (p *process) gone() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	if p != nil {
		p.signal(syscall.SIGKILL)
		<-p.exited
	}
}

// A descendant is a keeper, an agent or an agent's child.
type descendant struct {
	pid, parent int
	command     string
}

// descendants finds all that the run's workers have started, by a variable that only they pass on.
func (r *run) descendants() []descendant {
	folders, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	var found []descendant
	for _, folder := range folders {
		read := func(name string) string {
			content, _ := os.ReadFile(filepath.Join(folder, name)) // empty once the process has ended
			return string(content)
		}
		if !strings.Contains(read("environ"), r.recordsSetting()+"\x00") {
			continue
		}
		d := descendant{command: strings.ReplaceAll(read("cmdline"), "\x00", " ")}
		d.pid, _ = strconv.Atoi(filepath.Base(folder))
		_, parent, _ := strings.Cut(read("status"), "\nPPid:")
		if _, err := fmt.Sscan(parent, &d.parent); err == nil && d.parent != os.Getpid() {
			found = append(found, d)
		}
	}
	return found
}

// promptedAgents lists the agents that have had a prompt, which is when they start their child.
func (r *run) promptedAgents() []int {
	all := r.descendants()
	agents := map[int]bool{}
	for _, d := range all {
		agents[d.pid] = strings.HasPrefix(d.command, r.Recorder)
	}
	var pids []int
	for _, d := range all {
		if agents[d.parent] {
			pids = append(pids, d.parent)
		}
	}
	return pids
}
