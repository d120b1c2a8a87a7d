package relaytest

import (
	"context"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/process"
)

// builds has the program with and without the race detector.
var builds = map[bool]func() (string, error){
	false: sync.OnceValues(func() (string, error) { return build("oar-under-test") }),
	true:  sync.OnceValues(func() (string, error) { return build("oar-under-test-race", "-race=true") }),
}

// build uses a fixed place, so that the packages' tests share one build.
func build(name string, flags ...string) (string, error) {
	path := filepath.Join(process.Root(), "bin", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	return path, process.Build(context.Background(), path, process.RelayPackage, flags...)
}

// Binary returns the path of the built program, which has the race detector if the test has.
func Binary(tb testing.TB) string {
	tb.Helper()
	return binary(tb, racing())
}

func binary(tb testing.TB, race bool) string {
	tb.Helper()
	path, err := builds[race]()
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
	*process.Process
	tb testing.TB
}

// Start runs oar serve, api or worker until the test ends, and returns once it is ready.
func (h *Host) Start(role string) *Process {
	h.tb.Helper()
	started, addr, err := process.StartRelay(h.tb.Context(), h.Command(role), nil)
	require.NoError(h.tb, err)
	p := &Process{Process: started, tb: h.tb}
	h.tb.Cleanup(p.cleanUp)
	if addr != "" {
		p.Client = &Client{URL: "http://" + addr, HTTP: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}, tb: h.tb, patience: Patience}
		h.tb.Cleanup(p.HTTP.CloseIdleConnections)
	}
	return p
}

func (p *Process) cleanUp() {
	assert.NoError(p.tb, process.Await(context.Background(), Patience, "oar shuts down", func() bool {
		p.Signal(syscall.SIGTERM) // the second one ends the grace
		return p.Exited()
	}))
	if p.Kill(); p.tb.Failed() {
		p.tb.Logf("oar printed:\n%s", p.Output())
	}
}

// ExitCode waits for the process to end.
func (p *Process) ExitCode() int {
	p.tb.Helper()
	Eventually(p.tb, "oar exits", p.Exited)
	return p.Wait().ExitCode()
}
