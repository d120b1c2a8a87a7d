package relaytest

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/agent/demo"
	"github.com/oar-relay/oar/internal/config"
	"github.com/oar-relay/oar/internal/harness/process"
	"github.com/oar-relay/oar/internal/server"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/store/embedded"
)

// A World is one Redis, and the processes on it, on a virtual clock.
type World struct {
	// Env and Drivers apply to the nodes that are started from now on.
	Env     Env
	Drivers map[string]agent.Driver
	// Hook, if set, is added to every Redis client of those nodes.
	Hook redis.Hook
	// Outbound, if set, stands in for the network when they send a notification.
	Outbound http.RoundTripper
	// Redis sees the data directly.
	Redis *redis.Client

	t       *testing.T
	backend store.Backend
}

// Virtual runs a test on a virtual clock, with the relay's real defaults and the demo agent.
func Virtual(t *testing.T, test func(t *testing.T, world *World)) {
	t.Helper()
	if racing() {
		// The detector itself can crash on a virtual clock (golang/go#78156). One thread at a time keeps
		// it from running the clock's timers at once, and it finds races by order, not by overlap.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	synctest.Test(t, func(t *testing.T) {
		// Time stops when a test ends, so the libraries' last sleepers have to be waited for.
		t.Cleanup(func() { time.Sleep(time.Minute) })
		memory, err := embedded.Open(filepath.Join(t.TempDir(), "oar.db"))
		require.NoError(t, err)
		world := &World{
			Env:     Env{"OAR_TOKEN": Token, "OAR_POOL": "test", "OAR_DATA_DIR": t.TempDir(), "OAR_WORKSPACES_DIR": t.TempDir()},
			Drivers: map[string]agent.Driver{"demo": demo.New(agent.Machine{})},
			Redis:   memory.Backend().Connect(), t: t, backend: store.Backend{Connect: memory.Backend().Connect},
		}
		t.Cleanup(func() { require.NoError(t, errors.Join(world.Redis.Close(), memory.Close())) })
		test(t, world)
	})
}

// Tests cut connections on purpose, and go-redis would report each.
func init() { redis.SetLogger(silent{}) }

type silent struct{}

func (silent) Printf(context.Context, string, ...any) {}

// A Node is what one process would run. Its Client is nil for a worker.
type Node struct {
	*Client
	*server.Server
	// Tools is where a worker serves its agents' tools.
	Tools *agenttest.Listener

	t        *testing.T
	link     link
	log      process.Buffer
	shutDown bool
}

// Backend returns the world's Redis. It has no journal, since several nodes share it.
func (w *World) Backend() store.Backend { return w.backend }

// Serve starts a node with an API and a worker.
func (w *World) Serve() *Node { return w.start(true, true) }

// API starts a node with only an API.
func (w *World) API() *Node { return w.start(true, false) }

// Worker starts a node with only a worker.
func (w *World) Worker() *Node { return w.start(false, true) }

func (w *World) start(api, worker bool) *Node {
	w.t.Helper()
	c, err := config.Load(w.Env)
	require.NoError(w.t, err)
	n, hook := &Node{t: w.t}, w.Hook
	options := server.Options{
		Config: c, Outbound: w.Outbound, Log: slog.New(slog.NewTextHandler(&n.log, nil)),
		Backend: store.Backend{Connect: func() *redis.Client {
			client := w.backend.Connect()
			if client.AddHook(&n.link); hook != nil {
				client.AddHook(hook)
			}
			return client
		}},
	}
	if api {
		listener := agenttest.NewListener()
		options.API, n.Client = listener, &Client{URL: "http://127.0.0.1", HTTP: listener.Client(), tb: w.t, patience: 10 * time.Hour}
	}
	if worker {
		n.Tools = agenttest.NewListener()
		options.Drivers, options.Tools, options.Launcher.Env = maps.Clone(w.Drivers), n.Tools, map[string]string{"OAR_TOKEN": Token}
	}
	n.Server, err = server.Start(w.t.Context(), options)
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		n.Stop(0)
		if w.t.Failed() {
			w.t.Logf("the node logged:\n%s", n.Log())
		}
	})
	synctest.Wait()
	return n
}

// Log is all that the node has logged.
func (n *Node) Log() string { return n.log.String() }

// Cut cuts the node off from Redis. To the other nodes, that is its death.
func (n *Node) Cut() { n.link.set(true) }

// Mend undoes Cut.
func (n *Node) Mend() { n.link.set(false) }

// Stop shuts the node down as a signal would.
func (n *Node) Stop(grace time.Duration) {
	n.t.Helper()
	if n.shutDown {
		return
	}
	n.shutDown = true
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	require.NoError(n.t, n.Shutdown(ctx))
}
