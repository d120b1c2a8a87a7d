package agent

import "github.com/oar-relay/oar/internal/turn"

// An Event is something that an agent did. Every event counts as a sign of life, so a keep-alive
// that shows no progress is not reported. The worker clips text that is too long, and strikes
// secrets from notices, faults and errors, so an adapter passes on whole what its agent said.
type Event interface{ event() }

type (
	// Text is more of the reply, in whole characters.
	Text struct{ Text string }
	// Retract takes back the last Bytes of Text, as when a model request starts over.
	Retract struct{ Bytes int }
	// Paragraph makes the next Text start a new paragraph. ToolStarted implies it.
	Paragraph struct{}

	// ToolStarted opens a tool call. Summary is one line, such as the command or the file.
	//
	// Parent, here and below, is set on what a subagent does: the ID of the call that started it.
	// Such events are no part of any reply, and may come during a later turn or between turns.
	ToolStarted struct{ ID, Name, Summary, Input, Parent string }
	// ToolEnded closes a tool call. One that was refused has Failed. The end of the turn closes the
	// agent's own calls that are still open.
	ToolEnded struct {
		ID, Output string
		Failed     bool
	}
	// Notice is a line for the turn's activity.
	Notice struct{ Text, Parent string }
	// Thinking is more of the model's reasoning, in whole characters. Pieces in a row make one step.
	Thinking struct{ Text, Parent string }
	// Spent adds to the usage, as soon as that is known: a turn may be killed at any moment. A figure
	// is negative where it corrects an estimate.
	Spent struct {
		Usage  turn.Usage
		Parent string
	}

	// ModelRequest marks the start or the end of a model request.
	ModelRequest struct{ Open bool }
	// Compaction marks the start or the end of a compaction.
	Compaction struct{ Active bool }
	// Alive is progress that no other event covers, such as tool output.
	Alive struct{}
	// Launching names what a launch is waiting for, as in "the SessionStart hook", or says with ""
	// that this is over. A launch with such a reason is given more time.
	Launching struct{ WaitsFor string }
	// ModelChanged says that the agent now uses another model than it was given, as after a slash
	// command. Model is as Spec.Model would have it.
	ModelChanged struct{ Model string }

	// SteerTaken says that the running turn took in the prompt with this ID.
	SteerTaken struct{ ID string }
	// Withdrawn answers Withdraw: the prompt with this ID has not run, and never will.
	Withdrawn struct{ ID string }

	// TaskStarted says that work goes on in the background.
	TaskStarted struct{ ID, Description string }
	// TaskEnded follows each TaskStarted once, unless the agent ends first.
	TaskEnded struct {
		ID     string
		Status turn.TaskStatus
	}
	// Continued begins a turn that nobody prompted, under an ID that the adapter makes up. A prompt
	// that crosses it waits: its turn follows this one's Ended, unless it is Withdrawn first. If the
	// agent takes the prompt into this turn all the same, that is a SteerTaken.
	Continued struct{ TurnID string }

	// Ended ends a turn and leaves the agent ready for the next. A steer that was neither taken nor
	// listed here is certain never to run: the adapter has withdrawn or dropped it.
	Ended struct {
		TurnID string
		// Fault is nil if the turn succeeded or was interrupted on request.
		Fault *turn.Fault
		// Begun lists the steers with which the agent has already begun its next turn, in order.
		// That turn goes by the first one's ID, and its events follow.
		Begun []string
		// Unknown lists the steers whose fate the adapter could not learn.
		Unknown []string
	}
	// Died says that the agent is gone, other than through Close. Err is read by users.
	Died struct{ Err error }
)

func (Text) event()         {}
func (Retract) event()      {}
func (Paragraph) event()    {}
func (ToolStarted) event()  {}
func (ToolEnded) event()    {}
func (Notice) event()       {}
func (Thinking) event()     {}
func (Spent) event()        {}
func (ModelRequest) event() {}
func (Compaction) event()   {}
func (Alive) event()        {}
func (Launching) event()    {}
func (ModelChanged) event() {}
func (SteerTaken) event()   {}
func (Withdrawn) event()    {}
func (TaskStarted) event()  {}
func (TaskEnded) event()    {}
func (Continued) event()    {}
func (Ended) event()        {}
func (Died) event()         {}
