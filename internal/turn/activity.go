package turn

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Activity is one tool call or notice of a turn.
type Activity struct {
	MessageID string    `json:"message_id"`
	Index     int       `json:"index" doc:"Counts the message's entries from 0. A later event with the same index replaces the entry."`
	Attempt   int       `json:"attempt"`
	Offset    int       `json:"offset" doc:"How long the attempt's reply was when this began, in bytes."`
	Kind      string    `json:"kind" enum:"tool,notice"`
	Tool      string    `json:"tool,omitempty"`
	Summary   string    `json:"summary"`
	Input     string    `json:"input,omitempty"`
	Output    string    `json:"output,omitempty"`
	Status    string    `json:"status,omitempty" enum:"running,done,failed,interrupted"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// What is kept of a tool call.
const (
	maxSummaryBytes = 500
	maxToolIOBytes  = 16 << 10
)

// OpenTool records the start of a tool call.
type OpenTool struct {
	Attempt
	Offset                   int
	ID, Name, Summary, Input string
}

func (c OpenTool) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	if _, open := m.Turn.Tools[digest(c.ID)]; open {
		return nil
	}
	entry := m.record(Activity{
		Kind: "tool", Offset: c.Offset, Status: "running",
		Tool: Clip(c.Name, 100), Summary: Clip(c.Summary, maxSummaryBytes), Input: Clip(c.Input, maxToolIOBytes),
	})
	if entry != nil {
		if m.Turn.Tools == nil {
			m.Turn.Tools = map[string]int{}
		}
		m.Turn.Tools[digest(c.ID)] = entry.Index
	}
	return nil
}

// CloseTool records the end of a tool call.
type CloseTool struct {
	Attempt
	ID, Output string
	Failed     bool
}

func (c CloseTool) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	index, open := m.Turn.Tools[digest(c.ID)]
	if !open {
		return nil
	}
	delete(m.Turn.Tools, digest(c.ID))
	status := "done"
	if c.Failed {
		status = "failed"
	}
	m.closeTool(index, status).Output = Clip(c.Output, maxToolIOBytes)
	return nil
}

func (m *machine) closeTool(index int, status string) *Activity {
	entry := m.changeActivity(index)
	entry.Status, entry.EndedAt = status, m.env.Now
	return entry
}

// changeActivity returns an entry of the turn, which this very command may have added, and marks it
// as changed.
func (m *machine) changeActivity(index int) *Activity {
	for _, entry := range m.out.Activity {
		if entry.MessageID == m.Turn.MessageID && entry.Index == index {
			return entry
		}
	}
	entry := m.transcript.Activity(m.Turn.Seq, index)
	m.out.Activity = append(m.out.Activity, entry)
	return entry
}

func (m *machine) closeTools() {
	for _, index := range slices.Sorted(maps.Values(m.Turn.Tools)) {
		m.closeTool(index, "interrupted")
	}
}

// Note adds a line to the turn's activity, unless that line was the last thing to happen.
type Note struct {
	Attempt
	Offset int
	Text   string
}

func (c Note) apply(m *machine) error {
	if err := m.checkFence(c.Attempt); err != nil {
		return err
	}
	if noted := digest(fmt.Sprint(c.Offset, " ", c.Text)); noted != m.Turn.Noted {
		m.record(Activity{Kind: "notice", Offset: c.Offset, Summary: Clip(c.Text, maxSummaryBytes)})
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
		m.record(Activity{Kind: "notice", Offset: c.Offset, Summary: "Compacting the conversation."})
	}
	m.Turn.Compacting = c.Active
	return nil
}

// record adds an entry and returns it, or nil if the message has no room left.
func (m *machine) record(entry Activity) *Activity {
	turn := m.Turn
	if turn.Activity >= MaxActivity {
		return nil
	}
	last := turn.Activity == MaxActivity-1
	if last {
		entry = Activity{Kind: "notice", Offset: entry.Offset, Summary: "Further activity of this turn is not kept."}
	}
	entry.MessageID, entry.Index, entry.Attempt, entry.StartedAt = turn.MessageID, turn.Activity, turn.Number, m.env.Now
	turn.Activity, turn.Noted = turn.Activity+1, ""
	m.out.Activity = append(m.out.Activity, &entry)
	if last {
		return nil
	}
	return &entry
}
