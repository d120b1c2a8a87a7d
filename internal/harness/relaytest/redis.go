package relaytest

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/process"
)

// A Redis is a real redis-server on loopback, with an append-only file.
type Redis struct {
	*process.Process
	URL, Dir string
	Client   *redis.Client
	tb       testing.TB
	args     []string
}

// StartRedis runs a redis-server until the test ends. args add to its configuration.
func StartRedis(tb testing.TB, args ...string) *Redis {
	tb.Helper()
	agenttest.Need(tb, "redis-server")
	addr := "127.0.0.1:" + FreePort(tb)
	client := redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, DialerRetries: 1})
	r := &Redis{URL: "redis://" + addr, Dir: tb.TempDir(), Client: client, tb: tb, args: args}
	tb.Cleanup(func() {
		r.Kill()
		require.NoError(tb, client.Close())
	})
	r.Start()
	return r
}

// Start starts the server again after Kill, on the same port and files.
func (r *Redis) Start() {
	r.tb.Helper()
	var err error
	r.Process, err = process.StartRedis(r.tb.Context(), r.Client.Options().Addr, r.Dir, nil, r.args...)
	require.NoError(r.tb, err)
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(tb testing.TB) string {
	tb.Helper()
	addr, err := process.FreeAddr(tb.Context())
	require.NoError(tb, err)
	_, port, _ := strings.Cut(addr, ":")
	return port
}
