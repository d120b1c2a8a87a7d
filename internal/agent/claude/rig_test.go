package claude

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	dummyKey     = "dummy-key"
	defaultReply = mockmodel.DefaultReply
	// forever runs until it is ended. Claude Code refuses a long sleep.
	forever = "tail -f /dev/null"
)

type play = mockmodel.Play

// A rig is the real Claude Code on an empty machine, with a mock for its model.
type rig struct {
	provider
	t         *testing.T
	machine   agent.Machine
	model     *mockmodel.Server
	workspace string
}

func (p provider) rig(t *testing.T, script mockmodel.Script) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{provider: p, t: t, workspace: agenttest.Folder(t), machine: agenttest.Machine(t), model: mockmodel.Start(t, script)}
	p.configure(t, r.machine, r.model.URL, dummyKey)
	return r
}

func (r *rig) launch(mode turn.Mode) *agenttest.Session {
	r.t.Helper()
	return agenttest.Launch(r.t, r.new(r.machine), agent.Spec{Workspace: r.workspace, Mode: mode})
}

// trusting launches an agent whose user allows everything.
func (r *rig) trusting() *agenttest.Session {
	r.t.Helper()
	s := r.launch(turn.ModeAgent)
	s.Respond(agenttest.Allow)
	return s
}

func (r *rig) lastRequest() mockmodel.Request {
	r.t.Helper()
	requests := r.model.Requests()
	require.NotEmpty(r.t, requests)
	return requests[len(requests)-1]
}

func put(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

// awaiting is a command that ends once the file exists in the workspace.
func awaiting(file string) string { return "sh -c 'until [ -e " + file + " ]; do sleep 0.05; done'" }

func steer(t *testing.T, s *agenttest.Session, turnID string, prompt agent.Prompt) string {
	t.Helper()
	require.NoError(t, s.Agent.(agent.Steerer).Steer(t.Context(), turnID, prompt))
	return prompt.ID
}
