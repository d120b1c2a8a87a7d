package agenttest

import (
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
)

func (r *rig) streamedReply() {
	const prompt = "Tell the tide, «ebb» or \"flood\" 🌊."
	release := make(chan struct{})
	s := r.start(play{prompt: {{Text: []string{"The tide ", "is "}, Hold: release, Rest: []string{"höch ", "🌊."}}}})
	assert.False(r.t, s.Start.Resumed)

	first := NewPrompt(prompt)
	first.Preamble = "The relay speaks first."
	s.Send(first)
	s.AwaitText("The tide")
	assert.Empty(r.t, All[agent.Ended](s.Events()), "the turn ended while the model was still writing")
	close(release)

	assert.Equal(r.t, "The tide is höch 🌊.", strings.TrimSpace(s.Finish(first.ID).Text()))
	assert.Contains(r.t, r.seen(prompt).Text, first.Preamble)
}

func (r *rig) usage() {
	spending := func(input, output int64) []mockmodel.Reply {
		return []mockmodel.Reply{{Text: []string{"Spent."}, Usage: mockmodel.Usage{Input: input, Output: output}}}
	}
	s := r.start(play{"Spend much.": spending(9000, 900), "Spend little.": spending(3000, 300)})
	s.Turn("Spend much.")
	usage := s.Turn("Spend little.").Usage

	require.NotNil(r.t, usage.InputTokens)
	require.NotNil(r.t, usage.OutputTokens)
	const sideCalls = 5 // that an agent may count in
	assert.InDelta(r.t, 3000, *usage.InputTokens, float64(sideCalls*mockmodel.DefaultUsage.Input))
	assert.InDelta(r.t, 300, *usage.OutputTokens, float64(sideCalls*mockmodel.DefaultUsage.Output))
}

func (r *rig) toolActivity() {
	const prompt, command = "Sound the depth.", "echo fathoms | tr a-z A-Z"
	sounding := r.run(command)
	sounding.Text = []string{"Sounding."}
	s := r.start(play{prompt: {sounding, mockmodel.Say("Deep enough.")}})
	s.Respond(Allow)
	outcome := s.Turn(prompt)

	started, ended := All[agent.ToolStarted](outcome.Events), All[agent.ToolEnded](outcome.Events)
	require.Len(r.t, started, 1, "%v", outcome.Events)
	require.Len(r.t, ended, 1, "%v", outcome.Events)
	assert.NotEmpty(r.t, started[0].Name)
	assert.Contains(r.t, started[0].Summary+started[0].Input, command)
	assert.Equal(r.t, started[0].ID, ended[0].ID)
	assert.Contains(r.t, ended[0].Output, "FATHOMS")
	assert.False(r.t, ended[0].Failed)
	assert.Regexp(r.t, `^Sounding\.\n\n+Deep enough\.\s*$`, outcome.Text())
}

const (
	firstPrompt = "Stow the marlinspike."
	firstReply  = "Stowed in the locker."
)

func (r *rig) remembers(s *Session) {
	r.t.Helper()
	r.greets(s)
	history := r.seen(greetPrompt).Text
	assert.Contains(r.t, history, firstPrompt, "the model was not shown the first prompt")
	assert.Contains(r.t, history, firstReply, "the model was not shown its first reply")
}

func (r *rig) memory() {
	s := r.start(play{firstPrompt: {mockmodel.Say(firstReply)}})
	s.Turn(firstPrompt)
	r.remembers(s)
}

func (r *rig) stop() {
	const prompt = "Recite the whole almanac."
	s := r.start(play{prompt: {{Text: []string{"January ", "first "}, Hold: mockmodel.Forever}}})
	id := s.Begin(prompt)
	s.AwaitText("January")
	s.Interrupt(id)

	assert.Contains(r.t, s.Finish(id).Text(), "January")
	r.greets(s)
}

// longCommand runs until it is ended. It is no plain sleep, which some agents refuse.
const longCommand = "tail -f /dev/null"

// beginLongCommand begins a turn whose play runs longCommand, and waits until that runs.
func (r *rig) beginLongCommand(s *Session, prompt string) string {
	r.t.Helper()
	s.Respond(Allow)
	id := s.Begin(prompt)
	r.awaitLongCommand(s, true)
	return id
}

func (r *rig) awaitLongCommand(s *Session, running bool) {
	r.t.Helper()
	isLong := func(p Process) bool { return p.Command == longCommand }
	deadline := time.After(patience)
	for slices.ContainsFunc(Processes(r.t, r.machine), isLong) != running {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-deadline:
			r.t.Fatalf("the command's running is not %t after:%v", running, s.Events())
		}
	}
}

func (r *rig) stopShell() {
	const prompt = "Keep the night watch."
	s := r.start(play{prompt: {r.run(longCommand)}})
	id := r.beginLongCommand(s, prompt)
	s.Interrupt(id)

	s.Finish(id)
	r.awaitLongCommand(s, false)
	r.greets(s)
}

func (r *rig) lateStop() {
	const prompt = "Count the bells."
	release := make(chan struct{})
	s := r.start(play{prompt: {{Text: []string{"One bell, "}, Hold: release, Rest: []string{"two bells."}}}})
	over := s.Turn(greetPrompt).TurnID
	s.Interrupt(over)
	id := s.Begin(prompt)
	s.AwaitText("One bell")
	s.Interrupt(over)
	close(release)

	assert.Equal(r.t, "One bell, two bells.", strings.TrimSpace(s.Finish(id).Text()))
	assert.Len(r.t, All[agent.Ended](s.Events()), 2)
}
