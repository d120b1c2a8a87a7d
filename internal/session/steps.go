package session

import (
	"maps"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// maxSteps bounds the tool calls whose place an agent's session remembers.
const maxSteps = 4 * turn.MaxActivity

// keepsSteps spares the store the activity of a flood, which it would not keep.
func (s *session) keepsSteps() bool {
	return s.attempt != nil && s.state.Turn.Activity < turn.MaxActivity
}

func (s *session) toolStarted(event agent.ToolStarted) {
	a, call := s.attempt, turn.Call{ID: event.ID, Name: event.Name, Summary: event.Summary, Input: event.Input}
	var outcome *turn.Outcome
	if parent, nested := s.live.steps[event.Parent]; nested {
		outcome = s.commit(turn.OpenSubagentTool{Subagent: turn.Subagent{SeatID: s.seat, Parent: parent}, Call: call})
	} else if a != nil && event.Parent == "" {
		a.endParagraph()
		if a.silence.OpenTool(event.ID, event.Name); s.keepsSteps() {
			outcome = s.commit(turn.OpenTool{Attempt: a.Attempt, Offset: len(a.text), Call: call})
		}
	}
	if outcome != nil && outcome.Step != nil && s.live != nil && event.ID != "" && len(s.live.steps) < maxSteps {
		s.live.steps[event.ID] = *outcome.Step
	}
}

func (s *session) toolEnded(event agent.ToolEnded) {
	result := turn.Result(event)
	if a := s.attempt; a != nil && a.silence.CloseTool(event.ID) {
		s.commit(turn.CloseTool{Attempt: a.Attempt, Result: result})
	} else if s.state.Seat.RunsTool(event.ID) {
		s.commit(turn.CloseSubagentTool{SeatID: s.seat, Result: result})
	}
}

// notice adds a line of the relay's own to the turn.
func (s *session) notice(text string) { s.remark("", turn.Remark{Text: text}) }

// remark records a remark under the call that started its subagent, or else in the running turn.
func (s *session) remark(parentID string, remark turn.Remark) {
	if parentID == "" && s.keepsSteps() {
		s.commit(turn.Note{Attempt: s.attempt.Attempt, Offset: len(s.attempt.text), Remark: remark})
	} else if s.live != nil {
		if parent, nested := s.live.steps[parentID]; nested {
			s.commit(turn.SubagentNote{Subagent: turn.Subagent{SeatID: s.seat, Parent: parent}, Remark: remark})
		}
	}
}

// think gathers reasoning until its thinker does something else, or until it fills a step.
func (s *session) think(event agent.Thinking) {
	if _, known := s.live.steps[event.Parent]; !known && event.Parent != "" {
		return
	}
	if len(s.live.thoughts[event.Parent])+len(event.Text) > turn.MaxStepBytes {
		s.saveThought(event.Parent)
	}
	if s.live != nil {
		s.live.thoughts[event.Parent] = append(s.live.thoughts[event.Parent], event.Text...)
	}
}

// saveThoughtBefore keeps thinking ahead of what it led to.
func (s *session) saveThoughtBefore(event any) {
	if len(s.live.thoughts) == 0 {
		return
	}
	switch event := event.(type) {
	case agent.Text, agent.ModelRequest, *ask:
		s.saveThought("")
	case agent.ToolStarted:
		s.saveThought(event.Parent)
	case agent.Notice:
		s.saveThought(event.Parent)
	case agent.ToolEnded:
		s.saveThought(event.ID)
	case agent.TaskEnded, agent.Continued:
		s.saveThoughts()
	}
}

func (s *session) saveThoughts() {
	if s.live != nil {
		for _, parentID := range slices.Sorted(maps.Keys(s.live.thoughts)) {
			s.saveThought(parentID)
		}
	}
}

func (s *session) saveThought(parentID string) {
	if s.live == nil {
		return
	}
	text := strings.TrimSpace(string(s.live.thoughts[parentID]))
	if delete(s.live.thoughts, parentID); text != "" {
		s.remark(parentID, turn.Remark{Text: text, Thinking: true})
	}
}
