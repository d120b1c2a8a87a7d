package agenttest

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

// A Fixture tells the conformance suite how to run one provider.
type Fixture struct {
	// New is the Driver method of the provider's row.
	New func(agent.Machine) agent.Driver
	// Configure sets a new machine up, through its Env and the files in its home, so that the
	// provider is ready and talks to the mock model at url with key.
	Configure func(t *testing.T, machine agent.Machine, url, key string)
	// Uninstall undoes the part of Configure that lets the driver find its program.
	Uninstall func(t *testing.T, machine agent.Machine)
	// Model is Spec.Model.
	Model string

	// Shell is how the model runs a command in the foreground.
	Shell func(command string) mockmodel.Call
	// Write is how the model creates a file, given its absolute path.
	Write func(path, content string) mockmodel.Call
	// Question is how the model asks the user: with the agent's own tool, or else with ask_user.
	Question func(text string, choices []string) mockmodel.Call
	// RelayTool is how the model calls a tool of the relay's MCP server.
	RelayTool func(name string, input any) mockmodel.Call

	// Kill makes the agent die. It is KillProgram unless set.
	Kill func(t *testing.T, machine agent.Machine)
	// Forget makes the agent lose its stored sessions. Unless it is set, the conversation moves to
	// another machine.
	Forget func(t *testing.T, machine agent.Machine)

	// Omit gives the reason for each case that cannot apply to the provider.
	Omit map[Case]string
}

// A Case is one test of the conformance suite.
type Case string

// The cases.
const (
	Ready             Case = "check finds it ready without a model request"
	StreamedReply     Case = "the reply streams"
	Usage             Case = "usage covers one turn"
	UsageAsItComes    Case = "usage is reported while the turn runs"
	Thinking          Case = "thinking is reported apart from the reply"
	LongOutput        Case = "long tool output keeps its last line"
	Overload          Case = "an endpoint that keeps failing is a fault, not a reply"
	Truncation        Case = "a reply that keeps being cut off is a fault"
	PromptTooLong     Case = "a prompt that does not fit fails alone"
	Proxy             Case = "the relay's tools bypass a proxy"
	ToolActivity      Case = "tool activity is reported"
	Memory            Case = "a second turn remembers the first"
	Stop              Case = "stop keeps the partial reply and the agent"
	StopShell         Case = "stop ends a shell command"
	StopCard          Case = "stop ends a turn that waits for a permission"
	LateStop          Case = "a late stop spares the next turn"
	Question          Case = "a question is answered"
	RelayTool         Case = "the relay's tools are called without a permission"
	PermissionAllowed Case = "an allowed command runs"
	PermissionRefused Case = "a refused command does not run"
	Modes             Case = "no mode changes anything unasked"
	Edit              Case = "an edit in the workspace is classed as one"
	Resume            Case = "a closed agent is resumed with its history"
	Death             Case = "an agent that died mid-turn is resumed with its history"
	LostSession       Case = "a lost session starts afresh"
	WrongKey          Case = "a wrong key is a final fault"
	MissingProgram    Case = "a missing program is named"
	Secrets           Case = "no secret of the relay or of another provider reaches a shell"
	NoProcessLeft     Case = "close ends every process"
)

var cases = map[Case]func(*rig){
	Ready:             (*rig).ready,
	StreamedReply:     (*rig).streamedReply,
	Usage:             (*rig).usage,
	UsageAsItComes:    (*rig).usageAsItComes,
	Thinking:          (*rig).thinking,
	LongOutput:        (*rig).longOutput,
	Overload:          (*rig).overload,
	Truncation:        (*rig).truncation,
	PromptTooLong:     (*rig).promptTooLong,
	Proxy:             (*rig).proxy,
	ToolActivity:      (*rig).toolActivity,
	Memory:            (*rig).memory,
	Stop:              (*rig).stop,
	StopShell:         (*rig).stopShell,
	StopCard:          (*rig).stopCard,
	LateStop:          (*rig).lateStop,
	Question:          (*rig).question,
	RelayTool:         (*rig).relayTool,
	PermissionAllowed: (*rig).permissionAllowed,
	PermissionRefused: (*rig).permissionRefused,
	Modes:             (*rig).modes,
	Edit:              (*rig).edit,
	Resume:            (*rig).resume,
	Death:             (*rig).death,
	LostSession:       (*rig).lostSession,
	WrongKey:          (*rig).wrongKey,
	MissingProgram:    (*rig).missingProgram,
	Secrets:           (*rig).secrets,
	NoProcessLeft:     (*rig).noProcessLeft,
}

// Run runs the conformance suite. Every case also checks that it leaves no process behind.
func Run(t *testing.T, fixture Fixture) {
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		if reason, omitted := fixture.Omit[name]; omitted {
			require.NotEmpty(t, reason, "why is %q left out?", name)
			t.Logf("left out: %s (%s)", name, reason)
			continue
		}
		t.Run(string(name), func(t *testing.T) {
			cases[name](&rig{Fixture: fixture, t: t, workspace: Folder(t), key: Key})
		})
	}
}

// Key is the only key that the suite's model accepts.
const Key = "dummy-key-for-the-mock-model"

// A rig is what one case runs on.
type rig struct {
	Fixture
	t         *testing.T
	workspace string
	key       string
	model     *mockmodel.Server
	machine   agent.Machine
}

// A play gives, for each prompt, the model's replies in order: one more after each tool result.
type play map[string][]mockmodel.Reply

// Every play has this exchange, which shows that an agent works.
const (
	greetPrompt = "Greet the harbour master."
	greetReply  = "Ahoy, harbour master."
)

func (p play) script(request mockmodel.Request) mockmodel.Reply {
	if request.Key != Key {
		return mockmodel.Fail(http.StatusUnauthorized, "Invalid API key")
	}
	prompt, results := request.Latest(append(slices.Collect(maps.Keys(p)), greetPrompt)...)
	switch {
	case isSideCall(request):
		return mockmodel.Say("A side call")
	case prompt == greetPrompt:
		return mockmodel.Say(greetReply)
	case len(results) < len(p[prompt]):
		return p[prompt][len(results)]
	}
	return mockmodel.Say("The script has no more to say.")
}

// isSideCall spots a request for a title or a summary, which offers at most a tool to return it in.
func isSideCall(request mockmodel.Request) bool { return len(request.Tools) < 2 }

// stage starts the model and configures a machine for it.
func (r *rig) stage(p play) {
	r.model = mockmodel.Start(r.t, p.script)
	r.newMachine()
}

func (r *rig) newMachine() {
	r.machine = Machine(r.t)
	r.Configure(r.t, r.machine, r.model.URL, r.key)
}

func (r *rig) spec(mode turn.Mode) agent.Spec {
	return agent.Spec{Workspace: r.workspace, Mode: mode, Model: r.Model}
}

func (r *rig) launch(mode turn.Mode) *Session {
	r.t.Helper()
	return Launch(r.t, r.New(r.machine), r.spec(mode))
}

// start stages the play and launches an agent in the default mode.
func (r *rig) start(p play) *Session {
	r.t.Helper()
	r.stage(p)
	return r.launch(turn.ModeAgent)
}

func (r *rig) path(name string) string { return filepath.Join(r.workspace, name) }

func (r *rig) run(command string) mockmodel.Reply { return mockmodel.Do(r.Shell(command)) }

// greets checks that the agent takes a turn, and that nothing of an earlier turn spills into it.
func (r *rig) greets(s *Session) {
	r.t.Helper()
	require.Equal(r.t, greetReply, strings.TrimSpace(s.Turn(greetPrompt).Text()))
}

// seen returns the last request in which the model worked on the prompt.
func (r *rig) seen(prompt string) mockmodel.Request {
	r.t.Helper()
	for _, request := range slices.Backward(r.model.Requests()) {
		if !isSideCall(request) && strings.Contains(request.Text, prompt) {
			return request
		}
	}
	require.FailNow(r.t, "the model never saw the prompt", prompt)
	return mockmodel.Request{}
}

// result returns what the model was told of the first tool that it called for the prompt.
func (r *rig) result(prompt string) string {
	r.t.Helper()
	_, results := r.seen(prompt).Latest(prompt)
	require.NotEmpty(r.t, results, "the model got no tool result")
	return results[0].Text
}

// fault launches an agent and prompts it, and returns the fault with which either step fails.
func (r *rig) fault() *turn.Fault {
	r.t.Helper()
	s, err := TryLaunch(r.t, r.New(r.machine), r.spec(turn.ModeAgent))
	if err == nil {
		ctx, cancel := context.WithTimeout(r.t.Context(), patience)
		defer cancel()
		prompt := NewPrompt(greetPrompt)
		if err = s.Agent.Prompt(ctx, prompt); err == nil {
			outcome := s.AwaitEnd(prompt.ID)
			require.NotNil(r.t, outcome.Fault, "the turn succeeded:%v", outcome.Events)
			return outcome.Fault
		}
	}
	fault, ok := errors.AsType[*turn.Fault](err)
	require.True(r.t, ok, "the error is no fault: %v", err)
	return fault
}
