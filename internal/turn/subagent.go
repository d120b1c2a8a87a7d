package turn

import (
	"fmt"
	"maps"
	"slices"
)

// A Subagent is work that a tool call started. Its steps go under that call, even once the turn has
// ended, so the seat fences them and no attempt does.
type Subagent struct {
	SeatID
	Parent Step
}

// maxSubagentTools bounds the open calls that a seat keeps track of.
const maxSubagentTools = 200

// recordUnder returns nil if there is no room, or if the store has lost the parent.
func (m *machine) recordUnder(parent Step, entry Activity) *Activity {
	if m.Turn == nil || m.Turn.MessageID != parent.MessageID {
		if message := m.lookUp(parent.MessageID); message == nil || message.ActivityCount <= parent.Index {
			return nil
		}
	}
	entry.Parent = &parent.Index
	return m.record(parent, entry)
}

// OpenSubagentTool records the start of a subagent's tool call.
type OpenSubagentTool struct {
	Subagent
	Call
}

func (c OpenSubagentTool) apply(m *machine) error {
	if err := m.checkSeat(c.SeatID); err != nil {
		return err
	}
	step, open := m.Seat.Tools[digest(c.ID)]
	if !open {
		if len(m.Seat.Tools) >= maxSubagentTools || !m.mayRunSubagents() {
			return nil
		}
		entry := m.recordUnder(c.Parent, c.entry())
		if entry == nil {
			return nil
		}
		if m.Seat.Tools == nil {
			m.Seat.Tools = map[string]Step{}
		}
		step = c.Parent
		step.Index = entry.Index
		m.Seat.Tools[digest(c.ID)], m.Seat.Noted = step, ""
	}
	m.out.Step = &step
	return nil
}

// RunsTool reports whether a subagent's tool call is open.
func (s Seat) RunsTool(id string) bool {
	_, open := s.Tools[digest(id)]
	return open
}

// CloseSubagentTool records the end of a subagent's tool call.
type CloseSubagentTool struct {
	SeatID
	Result
}

func (c CloseSubagentTool) apply(m *machine) error {
	if err := m.checkSeat(c.SeatID); err != nil {
		return err
	}
	if step, open := m.Seat.Tools[digest(c.ID)]; open {
		delete(m.Seat.Tools, digest(c.ID))
		m.closeTool(step.MessageID, step.Index, &c.Result)
	}
	return nil
}

// SubagentNote adds a subagent's remark, unless it was the last one.
type SubagentNote struct {
	Subagent
	Remark
}

func (c SubagentNote) apply(m *machine) error {
	if err := m.checkSeat(c.SeatID); err != nil {
		return err
	}
	if noted := digest(fmt.Sprint(c.Parent, c.Text)); noted != m.Seat.Noted {
		m.recordUnder(c.Parent, c.entry())
		m.Seat.Noted = noted
	}
	return nil
}

func (s *State) mayRunSubagents() bool { return s.Turn != nil || s.RunsTasks() }

// closeAbandonedSteps closes the calls that no subagent is left to end.
func (m *machine) closeAbandonedSteps() {
	if !m.mayRunSubagents() {
		m.closeSubagentTools()
	}
}

func (m *machine) closeSubagentTools() {
	for _, key := range slices.Sorted(maps.Keys(m.Seat.Tools)) {
		m.closeTool(m.Seat.Tools[key].MessageID, m.Seat.Tools[key].Index, nil)
	}
	m.Seat.Tools = nil
}
