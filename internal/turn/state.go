package turn

import (
	"cmp"
	"time"
)

// Profile is the part of a conversation that is stored just as clients see it.
type Profile struct {
	ID                 string            `json:"id"`
	Provider           string            `json:"provider"`
	Title              string            `json:"title" doc:"Unless set, the start of the first message."`
	Pool               string            `json:"pool,omitempty" doc:"Absent until a worker that has the provider takes the first turn."`
	Workspace          string            `json:"workspace,omitempty" doc:"The folder on the worker. One that the relay makes shows once the first agent is launched."`
	Repo               string            `json:"repo,omitempty"`
	Ref                string            `json:"ref,omitempty"`
	Branch             string            `json:"branch,omitempty" doc:"The branch of the conversation's own worktree."`
	Mode               Mode              `json:"mode"`
	Model              string            `json:"model,omitempty"`
	Delivery           Delivery          `json:"delivery" doc:"Applies to a message that names none."`
	Labels             map[string]string `json:"labels,omitempty"`
	Paused             bool              `json:"paused"`
	PausedBy           string            `json:"paused_by,omitempty" doc:"The message whose failure or Stop paused the queue."`
	PauseOnFailure     bool              `json:"pause_on_failure,omitempty"`
	MaxAttempts        int               `json:"max_attempts,omitempty" doc:"Lowers the relay's limit."`
	CardTimeoutSeconds *int              `json:"card_timeout_seconds,omitempty" doc:"Shortens the relay's timeout."`
	Parked             *Parked           `json:"parked,omitempty" doc:"Why every queued message is held back."`
	LastTurn           MessageState      `json:"last_turn,omitempty" doc:"How the latest finished turn ended."`
	Grants             []Grant           `json:"grants,omitempty" doc:"What was allowed for this conversation."`
	Tasks              []Task            `json:"tasks,omitempty" doc:"Background tasks: those running and the latest that ended."`
	Totals             Totals            `json:"totals"`
	CreatedAt          time.Time         `json:"created_at"`
	UpdatedAt          time.Time         `json:"updated_at" doc:"When a message was last sent or a turn last ended."`
}

// Totals add up a conversation's turns.
type Totals struct {
	Turns      int   `json:"turns"`
	DurationMS int64 `json:"duration_ms"`
	Usage
}

// State is all that the rules need to know of a conversation, less its transcript.
type State struct {
	Profile
	// Origin fingerprints the request that created the conversation.
	Origin string `json:"origin,omitempty"`
	// Home names the folder and the branch that the relay makes. It is empty for a named folder.
	Home string `json:"home,omitempty"`

	LastSeq   int               `json:"last_seq"`
	Queue     Queue             `json:"queue,omitempty"`
	Deadlines map[int]time.Time `json:"deadlines,omitempty"`
	// Retry is the wait of the queue's head.
	Retry        *Retry    `json:"retry,omitempty"`
	LimitedUntil time.Time `json:"limited_until,omitzero"`
	Dispatch     *Dispatch `json:"dispatch,omitempty"`
	Turn         *Turn     `json:"turn,omitempty"`
	// Routing is what became of the head's earlier tasks.
	Routing Routing `json:"routing,omitzero"`

	Seat Seat `json:"seat,omitzero"`
	// Handle lets a new agent resume the last one's session.
	Handle string `json:"handle,omitempty"`
	// Spoiled counts the sessions that had to be given up since a turn last ended well.
	Spoiled int `json:"spoiled,omitempty"`
	// Process is the last agent that was launched, which its successor must not run beside.
	Process string `json:"process,omitempty"`
	// Baseline is the workspace as it was before a message's first attempt.
	Baseline Baseline `json:"baseline,omitzero"`
	// Halted is the token of the last attempt whose work must be interrupted, not just let go.
	Halted string `json:"halted,omitempty"`
	// RepliedAt is when the last attempt ended. The background task timeout counts from it.
	RepliedAt time.Time `json:"replied_at,omitzero"`

	// Due is when the janitor must look next, and Checked when it last did.
	Due     time.Time `json:"due,omitzero"`
	Checked time.Time `json:"checked,omitzero"`
}

// A Seat is a worker's right to keep the conversation's one live agent.
type Seat struct {
	ID     string `json:"id"`
	Worker string `json:"worker"`
	// Tools maps the id of each open tool call of a subagent to its entry.
	Tools map[string]Step `json:"tools,omitempty"`
	// Spends is the number of the last Spend, and Noted fingerprints the last SubagentNote.
	Spends int    `json:"spends,omitempty"`
	Noted  string `json:"noted,omitempty"`
}

// A Turn is the attempt that is running or waiting, on the worker that holds the seat.
type Turn struct {
	Attempt
	MessageID string `json:"message_id"`
	Number    int    `json:"number"`
	Phase     Phase  `json:"phase,omitempty"`
	// Ending is set in the last phase.
	Ending *Ending `json:"ending,omitempty"`
	// ForCards marks a turn that only holds the cards of background work. The agent is idle.
	ForCards bool `json:"for_cards,omitempty"`
	// Overtook is the message that gave way to this turn, if one did.
	Overtook int `json:"overtook,omitempty"`
	// Usage is the message's, over all its attempts.
	Usage     Usage     `json:"usage,omitzero"`
	StartedAt time.Time `json:"started_at"`
	// ReportedAt is the last sign of life that the janitor has taken note of.
	ReportedAt time.Time `json:"reported_at"`
	// ResumedAt is the later of the start and the close of the last card.
	ResumedAt time.Time `json:"resumed_at"`
	// Excused is the time in finished waits for other conversations, which the max turn duration
	// leaves out.
	Excused time.Duration `json:"excused,omitempty"`
	// CardSince is when the oldest open card was opened.
	CardSince time.Time `json:"card_since,omitzero"`
	// Awaits lists the conversations that the agent waits for, since AwaitsSince.
	Awaits      []string  `json:"awaits,omitempty"`
	AwaitsSince time.Time `json:"awaits_since,omitzero"`
	StoppedAt   time.Time `json:"stopped_at,omitzero"`
	Dropped     bool      `json:"dropped,omitempty"`
	Compacting  bool      `json:"compacting,omitempty"`
	// Activity counts the message's entries, of which the first Inherited came before the prompt.
	Activity  int `json:"activity,omitempty"`
	Inherited int `json:"inherited,omitempty"`
	// Noted fingerprints the latest entry if it is a notice, so that a repeated Note adds nothing.
	Noted string `json:"noted,omitempty"`
	// Tools maps the id of each open tool call to its entry.
	Tools map[string]int `json:"tools,omitempty"`
	// ToolWorked and ToolFailed say that at least one of its calls ended that way.
	ToolWorked bool    `json:"tool_worked,omitempty"`
	ToolFailed bool    `json:"tool_failed,omitempty"`
	Steers     []Steer `json:"steers,omitempty"`
}

// An Attempt names one try at a message. Its token fences every write.
type Attempt struct {
	Seq   int    `json:"seq"`
	Token string `json:"token"`
}

// Reads names the message that a command on this attempt is likely to need.
func (a Attempt) Reads() (seq int, key string) { return a.Seq, "" }

// Stopping reports whether the turn was told to stop.
func (t *Turn) Stopping() bool { return !t.StoppedAt.IsZero() }

// Waiting reports whether the turn has an open card.
func (t *Turn) Waiting() bool { return !t.CardSince.IsZero() }

// account brings a message up to date with what its turn keeps for it.
func (t *Turn) account(message *Message) {
	message.ActivityCount, message.Usage = t.Activity, cmp.Or(t.Usage, message.Usage)
}

// Fence is the token that may write, or empty between turns.
func (s *State) Fence() string {
	if s.Turn == nil {
		return ""
	}
	return s.Turn.Token
}

// Runs reports whether the turn is that of the given message.
func (s *State) Runs(seq int) bool { return s.Turn != nil && s.Turn.Seq == seq }

// Streams reports whether the given message's reply is still being written, apart from the message.
func (s *State) Streams(seq int) bool { return s.Runs(seq) && s.Turn.Phase != PhaseFinalize }

// Interrupted reports whether a message that interrupted a turn is about to run.
func (s *State) Interrupted() bool { return s.Queue.leading(urgent) > 0 && s.Parked == nil }

// Head returns the message that runs, or else the one that is next, or 0.
func (s *State) Head() int {
	switch {
	case s.Turn != nil:
		return s.Turn.Seq
	case len(s.Queue) > 0:
		return s.Queue[0].Seq
	}
	return 0
}

// Active reports whether the conversation has anything unfinished or holds an agent.
func (s *State) Active() bool {
	return s.Turn != nil || len(s.Queue) > 0 || s.Seat.ID != "" || s.Finalizing() != 0
}

// Counts are the unfinished messages, each counted once.
type Counts struct {
	Pending    int `json:"pending" doc:"Messages that wait for their turn or their retry."`
	Processing int `json:"processing" doc:"Messages that are running, or waiting on a card."`
	Parked     int `json:"parked" doc:"Queued messages that are held back."`
}

// Total is the sum of the counts.
func (c Counts) Total() int { return c.Pending + c.Processing + c.Parked }

// Counts returns this conversation's share of the relay's counts.
func (s *State) Counts() Counts {
	var counts Counts
	if s.Parked != nil {
		counts.Parked = len(s.Queue)
	} else {
		counts.Pending = len(s.Queue)
	}
	if s.Turn == nil {
		return counts
	}
	if !s.Turn.Dropped {
		counts.Processing = 1
	}
	for _, steer := range s.Turn.Steers {
		if !steer.Folded && !steer.Dropped {
			counts.Pending++
		}
	}
	return counts
}
