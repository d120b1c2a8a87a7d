// Package process builds and starts the programs that the harnesses need: oar, Redis and any other.
package process

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// A Process is one life of a program.
type Process struct {
	cmd    *exec.Cmd
	output Buffer
	exited chan struct{}
}

// Start runs cmd, and keeps what it prints to any stream that cmd does not redirect. A log, if
// there is one, gets a copy.
func Start(cmd *exec.Cmd, log io.Writer) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	output := io.MultiWriter(&p.output, cmp.Or(log, io.Discard))
	cmd.Stdout, cmd.Stderr = cmp.Or(cmd.Stdout, output), cmp.Or(cmd.Stderr, output)
	cmd.SysProcAttr, cmd.WaitDelay = attributes, time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Wait tells how it ended
	}()
	return p, nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output is all that the process has printed.
func (p *Process) Output() string { return p.output.String() }

// Signal sends the process a signal, unless it has exited.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process, if there is one, as kill -9 does.
func (p *Process) Kill() {
	if p != nil {
		p.Signal(os.Kill)
		p.Wait()
	}
}

// Wait returns how the process ended, once it has.
func (p *Process) Wait() *os.ProcessState {
	<-p.exited
	return p.cmd.ProcessState
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// A Buffer can be read while it is written to.
type Buffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
