package copilot_test

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

const key = "dummy-key-for-the-mock-model"

// A play gives the model's replies to each phrase: one more after each tool result.
type play map[string][]mockmodel.Reply

func (p play) script(request mockmodel.Request) mockmodel.Reply {
	phrase, results := request.Latest(slices.Collect(maps.Keys(p))...)
	if len(results) < len(p[phrase]) {
		return p[phrase][len(results)]
	}
	return mockmodel.Say("Nothing more.")
}

// A rig is a machine with the real CLI on it, pointed at a mock model.
type rig struct {
	t         *testing.T
	fixture   agenttest.Fixture
	model     *mockmodel.Server
	machine   agent.Machine
	workspace string
}

func newRig(t *testing.T, fixture agenttest.Fixture, script mockmodel.Script) *rig {
	r := &rig{t, fixture, mockmodel.Start(t, script), agenttest.Machine(t), agenttest.Folder(t)}
	fixture.Configure(t, r.machine, r.model.URL, key)
	return r
}

func (r *rig) driver() agent.Driver { return r.fixture.New(r.machine) }

func (r *rig) spec(mode turn.Mode) agent.Spec {
	return agent.Spec{Workspace: r.workspace, Mode: mode, Model: r.fixture.Model}
}

// launch starts an agent whose user allows everything.
func (r *rig) launch(mode turn.Mode) *agenttest.Session {
	s := agenttest.Launch(r.t, r.driver(), r.spec(mode))
	s.Respond(agenttest.Allow)
	return s
}

func (r *rig) home(names ...string) string {
	return filepath.Join(append([]string{r.machine.Home(), ".copilot"}, names...)...)
}

func (r *rig) lastRequest() mockmodel.Request {
	requests := r.model.Requests()
	return requests[len(requests)-1]
}

func start(t *testing.T, fixture agenttest.Fixture, p play) (*rig, *agenttest.Session) {
	r := newRig(t, fixture, p.script)
	return r, r.launch(turn.ModeAgent)
}

func onBothEngines(t *testing.T, test func(t *testing.T, fixture agenttest.Fixture)) {
	t.Run("headless", func(t *testing.T) { test(t, login) })
	t.Run("extension", func(t *testing.T) { test(t, extension) })
}

// awaitGate is a command that runs until the workspace has a file called gate.
const awaitGate = "until test -e gate; do sleep 0.05; done"
