package relaytest

import (
	"context"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
)

// A Redis is a real redis-server on loopback, with an append-only file.
type Redis struct {
	URL, Dir string
	Client   *redis.Client
	tb       testing.TB
	args     []string
	server   *exec.Cmd
}

// StartRedis runs a redis-server until the test ends. args add to its configuration.
func StartRedis(tb testing.TB, args ...string) *Redis {
	tb.Helper()
	agenttest.Need(tb, "redis-server")
	port := FreePort(tb)
	r := &Redis{URL: "redis://127.0.0.1:" + port, Client: redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + port, MaxRetries: -1, DialerRetries: 1}), tb: tb}
	r.Dir = tb.TempDir()
	r.args = append([]string{"--bind", "127.0.0.1", "--port", port, "--dir", r.Dir, "--save", "", "--appendonly", "yes"}, args...)
	tb.Cleanup(func() {
		r.Kill()
		require.NoError(tb, r.Client.Close())
	})
	r.Start()
	return r
}

// Start starts the server again after Kill, on the same port and files.
func (r *Redis) Start() {
	r.tb.Helper()
	r.server = exec.CommandContext(context.WithoutCancel(r.tb.Context()), "redis-server", r.args...)
	require.NoError(r.tb, r.server.Start())
	Eventually(r.tb, "Redis answers", func() bool { return r.Client.DBSize(r.tb.Context()).Err() == nil })
}

// Signal sends the server a signal.
func (r *Redis) Signal(signal os.Signal) {
	r.tb.Helper()
	require.NoError(r.tb, r.server.Process.Signal(signal))
}

// Kill ends the server as kill -9 does.
func (r *Redis) Kill() {
	if r.server != nil {
		_ = r.server.Process.Kill() // it may have ended by itself
		_ = r.server.Wait()
		r.server = nil
	}
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(tb testing.TB) string {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	require.NoError(tb, listener.Close())
	return strconv.Itoa(int(netip.MustParseAddrPort(listener.Addr().String()).Port()))
}
