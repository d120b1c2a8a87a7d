package acp_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func TestMain(m *testing.M) {
	proc.Main()
	if os.Getenv(fakeModelVariable) != "" {
		runFake()
		return
	}
	goleak.VerifyTestMain(m)
}

const (
	testKey = "dummy-key-for-the-mock-model"
	task    = "Do the task."

	grokVariable, grokKey           = "OAR_GROK_PATH", "XAI_API_KEY"
	cursorVariable, commandVariable = "OAR_CURSOR_PATH", "OAR_ACP_COMMAND"
)

type object = map[string]any

func encode(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// A bench is a machine on which one provider talks to a scripted model.
type bench struct {
	t       *testing.T
	fixture agenttest.Fixture
	machine agent.Machine
	model   *mockmodel.Server
	spec    agent.Spec
}

// newBench scripts the replies to task: one more after each tool result, and then "Done.".
func newBench(t *testing.T, fixture agenttest.Fixture, replies ...mockmodel.Reply) *bench {
	return scriptedBench(t, fixture, func(request mockmodel.Request) mockmodel.Reply {
		if said, results := request.Latest(task); said != "" && len(results) < len(replies) {
			return replies[len(results)]
		}
		return mockmodel.Say("Done.")
	})
}

func scriptedBench(t *testing.T, fixture agenttest.Fixture, script mockmodel.Script) *bench {
	b := &bench{t: t, fixture: fixture, machine: agenttest.Machine(t), spec: agent.Spec{Workspace: agenttest.Folder(t)}}
	b.model = mockmodel.Start(t, func(request mockmodel.Request) mockmodel.Reply {
		if isSideCall(request) {
			return mockmodel.Say("A title")
		}
		return script(request)
	})
	fixture.Configure(t, b.machine, b.model.URL, testKey)
	return b
}

func isSideCall(request mockmodel.Request) bool { return len(request.Tools) < 2 }

func (b *bench) driver() agent.Driver { return b.fixture.New(b.machine) }

func (b *bench) check() agent.Status { return b.driver().Check(b.t.Context()) }

func (b *bench) launch(mode turn.Mode) *agenttest.Session {
	b.t.Helper()
	b.spec.Mode = mode
	return agenttest.Launch(b.t, b.driver(), b.spec)
}

func (b *bench) launchFault() *turn.Fault {
	b.t.Helper()
	_, err := agenttest.TryLaunch(b.t, b.driver(), b.spec)
	var fault *turn.Fault
	require.ErrorAs(b.t, err, &fault)
	return fault
}

// lastRequest is the last that the model saw of the conversation.
func (b *bench) lastRequest() mockmodel.Request {
	b.t.Helper()
	requests := slices.DeleteFunc(b.model.Requests(), func(r mockmodel.Request) bool {
		return isSideCall(r) || r.Prompt == ""
	})
	require.NotEmpty(b.t, requests)
	return requests[len(requests)-1]
}

// A gate is a file for which another process waits.
type gate string

func newGate(t *testing.T) gate { return gate(filepath.Join(agenttest.Folder(t), "gate")) }

// command waits in a shell.
func (g gate) command() string { return "until test -e " + string(g) + "; do sleep 0.05; done" }

func (g gate) wait() { _ = exec.CommandContext(context.Background(), "sh", "-c", g.command()).Run() }

func (g gate) open(t *testing.T) { writeFile(t, string(g), "") }

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o700))
}
