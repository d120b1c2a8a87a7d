package relaytest

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
)

var (
	plainBuild = sync.OnceValues(func() (string, error) { return build("oar-under-test", false) })
	raceBuild  = sync.OnceValues(func() (string, error) { return build("oar-under-test-race", true) })
)

func build(name string, race bool) (string, error) {
	_, file, _, _ := runtime.Caller(0)
	root := filepath.Join(filepath.Dir(file), "..", "..", "..")
	// A fixed place lets the packages' tests share one build.
	path := filepath.Join(root, "bin", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.CommandContext(context.Background(), "go", "build", fmt.Sprint("-race=", race), "-o", path, "./cmd/oar")
	if cmd.Dir = root; !race {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0") // as in a release
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
}

// Binary returns the path of the built program, which has the race detector if the test has.
func Binary(tb testing.TB) string {
	tb.Helper()
	return binary(tb, racing())
}

func binary(tb testing.TB, race bool) string {
	tb.Helper()
	built := plainBuild
	if race {
		built = raceBuild
	}
	path, err := built()
	require.NoError(tb, err)
	return path
}

// Env is a set of environment variables.
type Env = map[string]string

// A Host is a machine to run the binary on: an empty environment, a temporary home, and no agent
// on its PATH. When the test ends, no process may be left on it, and none may have found a race.
type Host struct {
	agent.Machine
	// Plain leaves the race detector out, as it multiplies the memory that a process needs.
	Plain bool
	tb    testing.TB
}

// NewHost returns a host whose processes all get env.
func NewHost(tb testing.TB, env Env) *Host {
	tb.Helper()
	races := watchRaces(tb) // first, so that it looks last
	h := &Host{Machine: agenttest.Machine(tb), tb: tb}
	maps.Copy(h.Env, Env{"OAR_ADDR": "127.0.0.1:0", "OAR_TOKEN": Token, "OAR_DATA_DIR": h.DataDir, "GORACE": races})
	maps.Copy(h.Env, env)
	return h
}

// Command returns a command that runs the binary on the host.
func (h *Host) Command(args ...string) *exec.Cmd {
	h.tb.Helper()
	cmd := exec.CommandContext(context.WithoutCancel(h.tb.Context()), binary(h.tb, racing() && !h.Plain), args...)
	cmd.Dir = h.Home()
	for name, value := range h.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// A Process is a running oar. Its Client is nil for a worker.
type Process struct {
	*Client
	tb     testing.TB
	cmd    *exec.Cmd
	output lockedBuffer
	exited chan struct{}
}

var ready = regexp.MustCompile(`listening on (\S+)\n|Providers in pool`)

// Start runs oar serve, api or worker until the test ends, and returns once it is ready.
func (h *Host) Start(role string) *Process {
	h.tb.Helper()
	p := &Process{tb: h.tb, cmd: h.Command(role), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = &p.output, &p.output, time.Second
	require.NoError(h.tb, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // ExitCode tells
	}()
	h.tb.Cleanup(p.cleanUp)
	Eventually(h.tb, "oar is ready", func() bool {
		require.False(h.tb, p.hasExited(), "oar %s exited", role)
		return ready.MatchString(p.Output())
	})
	if url := ready.FindStringSubmatch(p.Output())[1]; url != "" {
		p.Client = &Client{URL: url, HTTP: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}, tb: h.tb, patience: Patience}
		h.tb.Cleanup(p.HTTP.CloseIdleConnections)
	}
	return p
}

func (p *Process) cleanUp() {
	for deadline := time.Now().Add(Patience); !p.hasExited(); { // the second signal ends the grace
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have exited meanwhile
		select {
		case <-p.exited:
		case <-time.After(100 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			p.tb.Error("oar did not shut down")
			p.Kill()
		}
	}
	if p.tb.Failed() {
		p.tb.Logf("oar printed:\n%s", p.Output())
	}
}

func (p *Process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output is all that the process has printed.
func (p *Process) Output() string { return p.output.String() }

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) {
	p.tb.Helper()
	require.NoError(p.tb, p.cmd.Process.Signal(signal))
}

// Kill ends the process as kill -9 does.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have exited already
	<-p.exited
}

// ExitCode waits for the process to end.
func (p *Process) ExitCode() int {
	p.tb.Helper()
	Eventually(p.tb, "oar exits", p.hasExited)
	return p.cmd.ProcessState.ExitCode()
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
