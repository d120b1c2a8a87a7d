// Package agent is the contract between a worker and the coding agents that it drives. Each
// subpackage adapts one vendor's program or service to it.
package agent

import (
	"context"
	"time"

	"github.com/oar-relay/oar/internal/turn"
)

// A Driver starts the agents of one provider.
type Driver interface {
	// Check says whether the provider can run here. It may start the program, never a model request.
	Check(ctx context.Context) Status
	// Watched lists the files that Check's answer depends on, such as the program and its stored
	// login. It is called every few seconds, and Check runs again when one appears, goes or changes.
	Watched() []string
	// Launch starts an agent and returns once it can take a prompt. ctx bounds the launch only.
	// An error that is no *turn.Fault counts as turn.CodeLaunchFailed.
	Launch(ctx context.Context, spec Spec, host Host) (Agent, Start, error)
}

// Status is what a driver found on this machine.
type Status struct {
	Ready   bool     `json:"ready"`
	Lacks   string   `json:"lacks,omitempty" doc:"What to install or set to make the provider ready."`
	Version string   `json:"version,omitempty"`
	Models  []string `json:"models,omitempty" doc:"The models that the agent reports."`
	Fix     Fix      `json:"fix,omitempty" enum:"install,sign_in" doc:"What the relay can do about it."`
}

// Spec describes the agent to launch.
type Spec struct {
	Workspace string
	Mode      turn.Mode
	// Model is empty for the provider's default, whatever a resumed session used before.
	Model string
	// Handle is what the conversation's last agent passed to Host.Remember, or empty.
	Handle string
	// Scratch is a private folder that is removed once the agent is closed.
	Scratch string
	Tools   Tools
}

// Tools is the relay's MCP server, reached over streamable HTTP. It serves ask_user and relay_tool
// and asks for permission itself, so an adapter lets calls to it through. URL may be empty.
type Tools struct {
	URL string
	// Token is sent as a bearer token and must stay out of process arguments.
	Token string
}

// ToolServer is the name under which an agent knows Tools.
const ToolServer = "relay"

// Start describes a launched agent.
type Start struct {
	// Resumed is set if the agent remembers the conversation that Spec.Handle names. If not, its
	// first prompt carries the transcript.
	Resumed bool
	// Process is the proc.ID of the agent, or empty if it has no process.
	Process string
}

// An Agent is one live agent, serving one conversation turn after turn. Its methods are called one
// at a time, except Close and Probe, and return when ctx ends. An error from one of them ends the
// attempt: with that fault if it is a *turn.Fault, else as the agent's death.
type Agent interface {
	// Prompt begins a turn and returns without waiting for it. Ended or Died follows.
	Prompt(ctx context.Context, prompt Prompt) error
	// Interrupt asks the named turn to end. It does nothing if that turn is over.
	Interrupt(ctx context.Context, turnID string) error
	// SetMode changes the mode, during a turn too. Host.Ask applies the mode to every request, so
	// an adapter only has to make its agent ask, and plan in turn.ModePlan.
	SetMode(ctx context.Context, mode turn.Mode) error
	// Close ends the agent and every process that it started, and waits for them and for the
	// adapter's goroutines. A turn that runs on another machine goes on.
	Close()
}

// A Steerer takes prompts during a turn.
type Steerer interface {
	// Steer offers a prompt to the named turn, and drops it if that turn is over. See Ended for
	// how its fate is reported.
	Steer(ctx context.Context, turnID string, prompt Prompt) error
}

// A Withdrawer can give back a prompt that it has not begun: a steer, or one that crossed a
// continuation.
type Withdrawer interface {
	// Withdraw leads to Withdrawn if it comes in time, and else to nothing.
	Withdraw(ctx context.Context, promptID string) error
}

// A ModelSetter changes its model between turns. Any other agent is launched again for that.
type ModelSetter interface {
	// SetModel takes "" for the provider's default. It holds from the next Prompt on.
	SetModel(ctx context.Context, model string) error
}

// A TaskStopper can stop its background tasks.
type TaskStopper interface {
	// StopTask leads to a TaskEnded, and to no continuation turn.
	StopTask(ctx context.Context, taskID string) error
}

// A Prober can be asked whether it is still there.
type Prober interface {
	Probe(ctx context.Context) error
}

// A Prompt is one thing said to an agent.
type Prompt struct {
	// ID is a UUID that is never used again. The turn that the prompt begins goes by it.
	ID string
	// MessageID is the same in every attempt at a message.
	MessageID string
	// Preamble is what the relay has to say first, if anything: the mode's guidance, that the last
	// attempt was cut off, or the transcript.
	Preamble string
	Text     string
}

// Full is the preamble followed by the text.
func (p Prompt) Full() string {
	if p.Preamble == "" {
		return p.Text
	}
	return p.Preamble + "\n\n" + p.Text
}

// Host is the worker as an agent sees it. It is safe for concurrent use, and once the agent is
// being closed its methods return at once.
type Host interface {
	// Emit reports an event, in order. It blocks while the worker catches up with a flood.
	Emit(event Event)
	// Ask returns the answer to a request, from the mode, a grant or the user; that can take hours.
	// Ending ctx withdraws the request. When a plan is allowed, the mode becomes turn.ModeAgent.
	// Background work may ask at any time, and its request outlasts the turn during which it came.
	Ask(ctx context.Context, request turn.Request) turn.Answer
	// Remember durably stores what a later agent needs to resume this conversation.
	Remember(ctx context.Context, handle string) error
	// BackgroundTimeout is the setting's present value, or 0 for no limit.
	BackgroundTimeout() time.Duration
}

// Fix names something that a driver can do to make itself ready.
type Fix string

// The fixes.
const (
	FixInstall Fix = "install"
	FixSignIn  Fix = "sign_in"
)

// A Fixer is a driver that can install its program or sign it in.
type Fixer interface {
	// Fix runs a fixed command to its end, and reports what the user has to see on the way.
	Fix(ctx context.Context, fix Fix, report func(Progress)) error
}

// Progress is the latest word from a running fix.
type Progress struct {
	Text string `json:"text,omitempty"`
	URL  string `json:"url,omitempty" doc:"The page on which to sign in."`
	Code string `json:"code,omitempty" doc:"The code to enter there."`
}
