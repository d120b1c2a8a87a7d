package claude_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	pathVariable = "OAR_CLAUDE_PATH"
	dummyKey     = "dummy-key"
	defaultReply = mockmodel.DefaultReply
	// forever runs until it is ended. Claude Code refuses a long sleep.
	forever = "tail -f /dev/null"
)

type (
	object = map[string]any
	play   = mockmodel.Play
)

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

// set writes the user's settings.
func (r *rig) set(settings object) {
	r.t.Helper()
	put(r.t, r.machine.Home(), ".claude/settings.json", toJSON(settings))
}

func (r *rig) path(name string) string { return filepath.Join(r.workspace, name) }

func toJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// hooks are the settings that run commands at an event.
func hooks(event string, commands ...string) object {
	var list []object
	for _, command := range commands {
		list = append(list, object{"type": "command", "command": command})
	}
	return object{"hooks": object{event: []object{{"hooks": list}}}}
}

// prints is a hook's command that gives this answer.
func prints(answer object) string { return "echo '" + toJSON(answer) + "'" }

// notices joins the notices among the events.
func notices(events agenttest.Events) string {
	var lines []string
	for _, notice := range agenttest.All[agent.Notice](events) {
		lines = append(lines, notice.Text)
	}
	return strings.Join(lines, "\n")
}

func failure(t *testing.T, s *agenttest.Session, text string) *turn.Fault {
	t.Helper()
	outcome := s.AwaitEnd(s.Begin(text))
	require.NotNil(t, outcome.Fault, "the turn succeeded:%v", outcome.Events)
	return outcome.Fault
}

func withdraw(t *testing.T, s *agenttest.Session, promptID string) {
	t.Helper()
	require.NoError(t, s.Agent.(agent.Withdrawer).Withdraw(t.Context(), promptID))
	agenttest.Await(s.Host, func(e agent.Withdrawn) bool { return e.ID == promptID })
}
