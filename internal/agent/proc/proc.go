// Package proc runs an agent's program so that nothing it starts is left behind.
//
// Agents' shells leave their process group, and closing an agent's stdin does not stop it. So each
// runs under a keeper: this executable, started again, which ends the whole tree when asked, when
// the worker dies or when the agent exits. On Linux the keeper adopts orphans, so none escapes. On
// macOS a process that left both its parent and its group does. Windows uses a job object instead.
package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// drainTime is how long output may stay silent, once the tree is gone, before it counts as ended.
// Without it a process that escaped with the pipe would hold the reader for ever.
const drainTime = time.Second

// A Command says what to run.
type Command struct {
	// Path is the program's absolute path.
	Path string
	Args []string
	Dir  string
	// Env is the whole environment. Nothing is inherited.
	Env []string
	// Terminal runs the program on a pseudo-terminal in place of pipes. Stdout then carries stderr
	// too, and has to be drained. Windows does not support it.
	Terminal bool
}

// A Process is a running program with all that it starts. It must be closed.
type Process struct {
	Stdin io.WriteCloser
	// Stdout can be read to its end after the program has exited, until Close.
	Stdout io.Reader

	tree   *tree
	stdout *os.File
	stderr tail
	done   chan struct{}
	err    error
}

// Start runs a command. ctx bounds the start only.
func Start(ctx context.Context, command Command) (*Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	open := openPipes
	if command.Terminal {
		open = openTerminal
	}
	ours, theirs, err := open()
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", command.Path, err)
	}
	defer theirs.close()

	p := &Process{Stdin: ours.in, stdout: ours.out, done: make(chan struct{})}
	p.Stdout = output{p}
	cmd := &exec.Cmd{
		Path:      command.Path,
		Args:      append([]string{command.Path}, command.Args...),
		Dir:       command.Dir,
		Env:       append([]string{}, command.Env...), // nil would inherit everything
		Stdin:     theirs.in,
		Stdout:    theirs.out,
		Stderr:    &p.stderr,
		WaitDelay: drainTime,
	}
	if command.Terminal {
		cmd.Stderr = theirs.out
	}
	if p.tree, err = startTree(ctx, cmd, command.Terminal); err != nil {
		ours.close()
		return nil, fmt.Errorf("start %s: %w", command.Path, err)
	}
	go func() {
		p.err = p.tree.wait()
		close(p.done)
		p.limitRead()
	}()
	return p, nil
}

// Output runs a command with no input and returns up to a megabyte of what it printed. If it
// fails, the error includes the end of its stderr.
func Output(ctx context.Context, command Command) ([]byte, error) {
	p, err := Start(ctx, command)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	defer context.AfterFunc(ctx, p.Close)()
	_ = p.Stdin.Close()
	printed, _ := io.ReadAll(io.LimitReader(p.Stdout, 1<<20)) // fails only once ctx has ended
	_, _ = io.Copy(io.Discard, p.Stdout)
	err = p.Err()
	if ctx.Err() != nil {
		return printed, ctx.Err()
	}
	if said := p.Stderr(); err != nil && said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return printed, err
}

// ID names the process for Gone and End. It is gone only when its whole tree is.
func (p *Process) ID() string { return p.tree.id }

// PID is the program's own process id.
func (p *Process) PID() int { return p.tree.pid }

// Done is closed once the program has exited and all that it started has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err waits for Done and says how the program ended: nil for exit status 0.
func (p *Process) Err() error {
	<-p.done
	return p.err
}

// Stderr is the end of what the program has written there.
func (p *Process) Stderr() string { return p.stderr.String() }

// Close ends the tree, waits for it and closes the pipes. It may be called often and concurrently.
func (p *Process) Close() {
	p.tree.end()
	<-p.done
	_ = p.Stdin.Close()
	_ = p.stdout.Close()
}

func (p *Process) limitRead() { _ = p.stdout.SetReadDeadline(time.Now().Add(drainTime)) }

// output reports every way in which a program's output can end as io.EOF.
type output struct{ *Process }

func (o output) Read(buffer []byte) (int, error) {
	select {
	case <-o.done:
		o.limitRead()
	default:
	}
	n, err := o.stdout.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, os.ErrClosed) || errors.Is(err, syscall.EIO) {
		err = io.EOF
	}
	return n, err
}

// ends is one side of a program's stdin and stdout.
type ends struct{ in, out *os.File }

func (e ends) close() {
	_ = e.in.Close()
	_ = e.out.Close()
}

func openPipes() (ours, theirs ends, err error) {
	if theirs.in, ours.in, err = os.Pipe(); err != nil {
		return ours, theirs, err
	}
	if ours.out, theirs.out, err = os.Pipe(); err != nil {
		ours.close()
		theirs.close()
	}
	return ours, theirs, err
}

const tailBytes = 4 << 10

// tail keeps the last bytes written to it.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-tailBytes):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.kept), ""))
}
