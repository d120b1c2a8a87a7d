package turn

import (
	"fmt"
	"slices"
	"strings"
)

// How much of the transcript an agent gets in place of a session that is lost.
const (
	transcriptBytes = 200 << 10
	transcriptPart  = 16 << 10
)

// A Briefing is what an agent has been told so far.
type Briefing struct {
	KnowsHistory bool
	Mode         Mode
}

func (s *State) isFirstPrompt(message *Message) bool {
	return s.Totals.Turns == 0 && message.Attempt == 1
}

// TranscriptRoom is how many bytes of the transcript the agent needs with a message, or 0.
func (b Briefing) TranscriptRoom(state *State, message *Message) int {
	if b.KnowsHistory || state.isFirstPrompt(message) {
		return 0
	}
	// If one session after another is too long, the transcript itself may be the cause.
	return transcriptBytes >> (2 * max(state.Spoiled-1, 0))
}

// Preamble returns what the relay has to say before a message, and what the agent then knows.
func (b Briefing) Preamble(state *State, message *Message, transcript string) (string, Briefing) {
	var parts []string
	if transcript != "" {
		parts = append(parts, "You have no memory of this conversation so far. This is its transcript:\n\n"+transcript)
	}
	if prompted := slices.DeleteFunc(slices.Clone(message.Earlier), func(e Earlier) bool { return e.Phase == PhasePrepare }); len(prompted) > 0 {
		note := "Your last attempt at the message below was cut off and may have been partly done. " +
			"Check what is already done, and do not repeat it."
		if last := prompted[len(prompted)-1]; !b.KnowsHistory && last.Reply != "" {
			note += " You had written:\n\n" + ClipMiddle(last.Reply, transcriptPart)
		}
		parts = append(parts, note)
	}
	// Agent mode is how agents behave anyway, so a new one needs no word about it.
	if state.Mode != b.Mode && (!state.isFirstPrompt(message) || state.Mode != ModeAgent) {
		parts = append(parts, state.Mode.Guidance())
	}
	told := Briefing{KnowsHistory: true, Mode: state.Mode}
	if len(parts) == 0 {
		return "", told
	}
	return "<relay-note>\n" + strings.Join(parts, "\n\n") + "\n</relay-note>", told
}

// Exchange is the message as the transcript has it. It is empty if no agent has finished with the
// message, or if a hook of the user's has kept it from the model.
func (m *Message) Exchange() (text string) {
	blocked := m.Failure != nil && m.Failure.Code == CodeHook && m.Reply == ""
	if !m.Final() || m.Attempt == 0 && m.State != Steered || blocked || m.Text+m.Reply == "" {
		return ""
	}
	if m.Text != "" {
		text += fmt.Sprintf("User: %s\n", ClipMiddle(m.Text, transcriptPart))
	}
	if m.State != Steered {
		text += fmt.Sprintf("You (%s): %s\n", m.State, ClipMiddle(m.Reply, transcriptPart))
	}
	return text
}
