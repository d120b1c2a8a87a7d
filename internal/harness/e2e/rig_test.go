package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/functions"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

type object = relaytest.JSON

const (
	dummyKey     = "dummy-key"
	defaultReply = mockmodel.DefaultReply
	// forever runs until it is ended. Claude Code refuses a long sleep.
	forever = "tail -f /dev/null"
	// cutOff is in the note that a retry brings.
	cutOff = "was cut off and may have been partly done"
	// sessionLost is in the note that brings the transcript.
	sessionLost = "You have no memory of this conversation"
)

type play = mockmodel.Play

// A rig is one machine with oar, one provider's program and a mock for its model.
type rig struct {
	*relaytest.Process
	t         *testing.T
	provider  provider
	host      *relaytest.Host
	model     *mockmodel.Server
	workspace string
}

// prepare sets a machine up and leaves it to the caller to serve.
func prepare(t *testing.T, provider provider, script mockmodel.Script) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, provider: provider, workspace: agenttest.Folder(t), model: mockmodel.Start(t, script)}
	r.host = relaytest.NewHost(t, relaytest.Env{
		"HTTPS_PROXY": r.model.URL, "NO_PROXY": "127.0.0.1", // the mock refuses whatever would leave the machine
		"OAR_HEARTBEAT_INTERVAL": "1s", "OAR_JANITOR_INTERVAL": "1s", "OAR_RETRY_DIED": "10ms", "OAR_RETRY_EARLY_FAILURE": "10ms",
	})
	provider.install(r)
	return r
}

// start serves a machine that has Claude Code on an API key.
func start(t *testing.T, p play) *rig {
	t.Helper()
	return prepare(t, claudeAPI, p.Script).serve()
}

func (r *rig) with(env relaytest.Env) *rig {
	maps.Copy(r.host.Env, env)
	return r
}

func (r *rig) serve() *rig {
	r.t.Helper()
	r.Process = r.host.Start("serve")
	return r
}

func (r *rig) shutDown() {
	r.t.Helper()
	r.Signal(syscall.SIGTERM)
	require.Zero(r.t, r.ExitCode())
}

// open creates a conversation in the rig's workspace.
func (r *rig) open(mode turn.Mode) *relaytest.Conversation {
	r.t.Helper()
	return r.Create(object{"provider": r.provider.id, "workspace": r.workspace, "mode": mode})
}

// say runs one turn to its end.
func say(c *relaytest.Conversation, text string) turn.Message {
	return c.Reach(c.Queue(text), turn.Done)
}

func awaitReply(c *relaytest.Conversation, message turn.Message, text string) turn.Message {
	return c.Await(message, func(m turn.Message) bool { return strings.Contains(m.Reply, text) })
}

// lastRequest skips side calls, which offer no tools.
func (r *rig) lastRequest() mockmodel.Request {
	r.t.Helper()
	requests := slices.DeleteFunc(r.model.Requests(), func(request mockmodel.Request) bool { return len(request.Tools) == 0 })
	require.NotEmpty(r.t, requests)
	return requests[len(requests)-1]
}

func (r *rig) report(id string) functions.Provider {
	r.t.Helper()
	all := relaytest.Call[functions.List[functions.Provider]](r.Client, http.MethodGet, "/v1/providers", nil).Items
	i := slices.IndexFunc(all, func(p functions.Provider) bool { return p.ID == id })
	require.GreaterOrEqual(r.t, i, 0, "%s is not listed", id)
	return all[i]
}

// processes lists the machine's processes whose command line starts with prefix.
func (r *rig) processes(prefix string) []agenttest.Process {
	r.t.Helper()
	return slices.DeleteFunc(agenttest.Processes(r.t, r.host.Machine), func(p agenttest.Process) bool { return !strings.HasPrefix(p.Command, prefix) })
}

// agent returns the one Claude Code that serves a conversation, and not a provider's check.
func (r *rig) agent() agenttest.Process {
	r.t.Helper()
	all := r.processes(agenttest.Program(r.t, "claude"))
	found := slices.DeleteFunc(slices.Clone(all), func(p agenttest.Process) bool {
		forked := slices.ContainsFunc(all, func(parent agenttest.Process) bool { return parent.PID == p.Parent })
		return forked || !strings.Contains(p.Command, "--mcp-config")
	})
	require.Len(r.t, found, 1)
	return found[0]
}

// awaitForever waits until just so many commands that never end are running.
func (r *rig) awaitForever(count int) {
	r.t.Helper()
	relaytest.Eventually(r.t, fmt.Sprint(count, " endless commands run"), func() bool { return len(r.processes(forever)) == count })
}

// awaitOnly waits until the machine has no other processes than these.
func (r *rig) awaitOnly(pids ...int) {
	r.t.Helper()
	relaytest.Eventually(r.t, "no other process is left", func() bool {
		return !slices.ContainsFunc(r.processes(""), func(p agenttest.Process) bool { return !slices.Contains(pids, p.PID) })
	})
}

func (r *rig) path(name string) string { return filepath.Join(r.workspace, name) }

// awaiting is a command that ends once the file exists in the workspace.
func awaiting(file string) string { return "sh -c 'until [ -e " + file + " ]; do sleep 0.05; done'" }

func put(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func buttons(message turn.Message) (labels []string) {
	for _, action := range message.Failure.Actions {
		labels = append(labels, action.Label)
	}
	return labels
}

func assertRanInOrder(t *testing.T, messages []turn.Message) {
	t.Helper()
	for i, message := range messages[1:] {
		require.False(t, message.StartedAt.Before(messages[i].FinishedAt), "%q began before %q ended", message.Text, messages[i].Text)
	}
}
