package turn

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Activity is one step of a turn: a tool call, a notice or the model's thinking.
type Activity struct {
	MessageID string    `json:"message_id"`
	Index     int       `json:"index" doc:"Counts the message's entries from 0. A later event with the same index replaces the entry."`
	Parent    *int      `json:"parent,omitempty" doc:"On a subagent's step, the index of the tool call that started the subagent."`
	Attempt   int       `json:"attempt"`
	Offset    int       `json:"offset" doc:"How long the attempt's reply was when this began, in bytes. A subagent's step has its parent's."`
	Kind      string    `json:"kind" enum:"tool,notice,thinking"`
	Tool      string    `json:"tool,omitempty"`
	Summary   string    `json:"summary"`
	Input     string    `json:"input,omitempty"`
	Output    string    `json:"output,omitempty" doc:"A tool's output, or the whole text where the summary is only its start. Of a long one, both ends."`
	Status    string    `json:"status,omitempty" enum:"running,done,failed,interrupted"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// What is kept of a step.
const (
	maxSummaryBytes = 500
	// MaxStepBytes is for each of its input and its output.
	MaxStepBytes = 16 << 10
)

// A Step says where an entry is.
type Step struct {
	MessageID string `json:"message_id"`
	Index     int    `json:"index"`
	Attempt   int    `json:"attempt"`
	Offset    int    `json:"offset"`
}

// A Call is a tool call as it starts.
type Call struct{ ID, Name, Summary, Input string }

func (c Call) entry() Activity {
	return Activity{
		Kind: "tool", Status: "running",
		Tool: Clip(c.Name, 100), Summary: Clip(c.Summary, maxSummaryBytes), Input: ClipMiddle(c.Input, MaxStepBytes),
	}
}

// A Result is how a tool call ended.
type Result struct {
	ID, Output string
	Failed     bool
}

// A Remark is a notice, or a stretch of the model's thinking.
type Remark struct {
	Text     string
	Thinking bool
}

func (r Remark) entry() Activity {
	entry := Activity{Kind: "notice", Summary: Clip(r.Text, maxSummaryBytes)}
	if r.Thinking {
		entry.Kind, entry.Summary = "thinking", Clip(firstLine(r.Text), 100)
	}
	if r.Thinking || entry.Summary != r.Text {
		entry.Output = ClipMiddle(r.Text, MaxStepBytes)
	}
	return entry
}

// OpenTool records the start of a tool call.
type OpenTool struct {
	Attempt
	Offset int
	Call
}

func (c OpenTool) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	turn, key := m.Turn, digest(c.ID)
	if _, open := turn.Tools[key]; !open {
		entry := m.record(m.here(c.Offset), c.entry())
		if entry == nil {
			return nil
		}
		if turn.Tools == nil {
			turn.Tools = map[string]int{}
		}
		turn.Tools[key] = entry.Index
	}
	m.out.Step = &Step{MessageID: turn.MessageID, Index: turn.Tools[key], Attempt: turn.Number, Offset: c.Offset}
	return nil
}

// CloseTool records the end of a tool call.
type CloseTool struct {
	Attempt
	Result
}

func (c CloseTool) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	turn := m.Turn
	if index, open := turn.Tools[digest(c.ID)]; open {
		delete(turn.Tools, digest(c.ID))
		turn.ToolWorked, turn.ToolFailed = turn.ToolWorked || !c.Failed, turn.ToolFailed || c.Failed
		m.closeTool(turn.MessageID, index, &c.Result)
	}
	return nil
}

// closeTool takes a nil result for a call that was interrupted.
func (m *machine) closeTool(messageID string, index int, result *Result) {
	entry := m.changeActivity(messageID, index)
	entry.Status, entry.EndedAt = "interrupted", m.env.Now
	if result != nil {
		entry.Status, entry.Output = "done", ClipMiddle(result.Output, MaxStepBytes)
		if result.Failed {
			entry.Status = "failed"
		}
	}
}

// changeActivity returns an entry, which this very command may have added, and marks it as changed.
func (m *machine) changeActivity(messageID string, index int) *Activity {
	for _, entry := range m.out.Activity {
		if entry.MessageID == messageID && entry.Index == index {
			return entry
		}
	}
	entry := m.transcript.Activity(SeqOf(messageID), index)
	m.out.Activity = append(m.out.Activity, entry)
	return entry
}

func (m *machine) closeTools() {
	for _, index := range slices.Sorted(maps.Values(m.Turn.Tools)) {
		m.closeTool(m.Turn.MessageID, index, nil)
	}
	m.Turn.Tools = nil
}

// Note adds a remark to the turn's activity, unless that remark was the last thing to happen.
type Note struct {
	Attempt
	Offset int
	Remark
}

func (c Note) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	if noted := digest(fmt.Sprint(c.Offset, " ", c.Text)); noted != m.Turn.Noted {
		m.record(m.here(c.Offset), c.entry())
		m.Turn.Noted = noted
	}
	return nil
}

// Compact marks the start or the end of a compaction, during which steers are held.
type Compact struct {
	Attempt
	Offset int
	Active bool
}

func (c Compact) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	if c.Active && !m.Turn.Compacting {
		m.notice(m.Turn.Seq, c.Offset, "Compacting the conversation.")
	}
	m.Turn.Compacting = c.Active
	return nil
}

// notice adds a word of the relay's own to a message's latest attempt.
func (m *machine) notice(seq, offset int, text string) {
	if message := m.read(seq); message.ID != "" { // a blank one has no room yet
		m.record(Step{MessageID: message.ID, Attempt: message.Attempt, Offset: offset}, Remark{Text: text}.entry())
	}
}

// here is the running turn's reply at an offset.
func (m *machine) here(offset int) Step {
	return Step{MessageID: m.Turn.MessageID, Attempt: m.Turn.Number, Offset: offset}
}

// record adds an entry at a point of a reply and returns it, or nil if the message has no room left.
func (m *machine) record(at Step, entry Activity) *Activity {
	seq := SeqOf(at.MessageID)
	var count *int
	if m.Runs(seq) {
		count, m.Turn.Noted = &m.Turn.Activity, ""
	} else {
		count = &m.change(seq).ActivityCount
	}
	if *count >= MaxActivity {
		return nil
	}
	last := *count == MaxActivity-1
	if last {
		entry = Remark{Text: "Further activity of this turn is not kept."}.entry()
	}
	entry.MessageID, entry.Index, entry.Attempt, entry.Offset, entry.StartedAt = at.MessageID, *count, at.Attempt, at.Offset, m.env.Now
	*count++
	m.out.Activity = append(m.out.Activity, &entry)
	if last {
		return nil
	}
	return &entry
}
