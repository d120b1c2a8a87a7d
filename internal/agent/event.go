package agent

import "github.com/oar-relay/oar/internal/turn"

// An Event is something that an agent did. Every event counts as a sign of life, so a keep-alive
// that shows no progress is not reported. The worker clips text that is too long.
type Event interface{ event() }

type (
	// Text is more of the reply, in whole characters.
	Text struct{ Text string }
	// Retract takes back the last Bytes of Text, as when a model request starts over.
	Retract struct{ Bytes int }
	// Paragraph makes the next Text start a new paragraph. ToolStarted implies it.
	Paragraph struct{}

	// ToolStarted opens a tool call. Summary is one line, such as the command or the file.
	ToolStarted struct{ ID, Name, Summary, Input string }
	// ToolEnded closes a tool call. The end of the turn closes those still open.
	ToolEnded struct {
		ID, Output string
		Failed     bool
	}
	// Notice is a line for the turn's activity.
	Notice struct{ Text string }

	// ModelRequest marks the start or the end of a model request.
	ModelRequest struct{ Open bool }
	// Compaction marks the start or the end of a compaction.
	Compaction struct{ Active bool }
	// Alive is progress that no other event covers: thinking, tool output, a subagent's work.
	Alive struct{}

	// SteerTaken says that the running turn took in the prompt with this ID.
	SteerTaken struct{ ID string }

	// TaskStarted says that work goes on in the background.
	TaskStarted struct{ ID, Description string }
	// TaskEnded follows each TaskStarted once, unless the agent ends first.
	TaskEnded struct {
		ID     string
		Status turn.TaskStatus
	}
	// Continued begins a turn that nobody prompted, under an ID that the adapter makes up. If a
	// prompt that came meanwhile is taken into it, Ended names that prompt instead.
	Continued struct{ TurnID string }

	// Ended ends a turn and leaves the agent ready for the next. A steer that was neither taken nor
	// listed here is certain never to run: the adapter has withdrawn or dropped it.
	Ended struct {
		TurnID string
		// Fault is nil if the turn succeeded or was interrupted on request.
		Fault *turn.Fault
		// Usage covers this turn alone.
		Usage turn.Usage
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
func (ModelRequest) event() {}
func (Compaction) event()   {}
func (Alive) event()        {}
func (SteerTaken) event()   {}
func (TaskStarted) event()  {}
func (TaskEnded) event()    {}
func (Continued) event()    {}
func (Ended) event()        {}
func (Died) event()         {}
