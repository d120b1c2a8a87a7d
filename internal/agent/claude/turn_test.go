package claude_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/agent/claude"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
)

func TestTextOfACutStreamIsTakenBack(t *testing.T) {
	var tries atomic.Int32
	cut := make(chan struct{})
	r := onKey.rig(t, func(mockmodel.Request) mockmodel.Reply {
		if tries.Add(1) == 1 {
			return mockmodel.Reply{Text: []string{"Fälse ", "start"}, Hold: cut, Cut: true}
		}
		return mockmodel.Say("True ", "start.")
	})
	s := r.trusting()
	id := s.Begin("Begin.")
	s.AwaitText("Fälse start")
	close(cut)
	outcome := s.Finish(id)

	assert.Equal(t, []agent.Retract{{Bytes: len("Fälse start")}}, agenttest.All[agent.Retract](outcome.Events))
	assert.Equal(t, "True start.", outcome.Text())
}

func TestSteersAreFoldedInAfterAToolCall(t *testing.T) {
	release := make(chan struct{})
	r := onKey.rig(t, play{
		"Row.":  {{Text: []string{"Rowing."}, Hold: release, Calls: []mockmodel.Call{bash(awaiting("go"))}}},
		"Left!": {mockmodel.Say("Turned.")},
	}.Script)
	s := r.trusting()
	id := s.Begin("Row.")
	s.AwaitText("Rowing.")
	early := steer(t, s, id, agenttest.NewPrompt("Faster!"))
	close(release)
	agenttest.Await[agent.ToolStarted](s.Host, nil)
	during := steer(t, s, id, agenttest.NewPrompt("Left!"))
	s.AwaitRequest()
	put(t, r.workspace, "go", "")
	outcome := s.Finish(id)

	assert.Equal(t, []agent.SteerTaken{{ID: early}, {ID: during}}, agenttest.All[agent.SteerTaken](outcome.Events))
	assert.Equal(t, "Rowing.\n\nTurned.", outcome.Text())
	assert.Contains(t, r.lastRequest().Text, "Faster!")
}

func TestASteerThatWasNotTakenNeverRuns(t *testing.T) {
	release := make(chan struct{})
	r := onKey.rig(t, play{
		"Talk.": {{Text: []string{"Talking."}, Hold: release}},
		"Work.": {mockmodel.Do(bash(forever))},
	}.Script)
	s := r.trusting()

	talk := s.Begin("Talk.")
	s.AwaitText("Talking.")
	steer(t, s, talk, agenttest.NewPrompt("Unheard, during the last words."))
	close(release)
	finished := s.Finish(talk)
	steer(t, s, talk, agenttest.NewPrompt("Unheard, after the end."))

	work := s.Begin("Work.")
	s.AwaitRequest()
	steer(t, s, work, agenttest.NewPrompt("Unheard, before a stop."))
	s.Interrupt(work)
	stopped := s.Finish(work)

	s.Turn("Next.")
	assert.Empty(t, append(finished.Begun, stopped.Begun...))
	assert.Empty(t, append(finished.Unknown, stopped.Unknown...))
	assert.Empty(t, agenttest.All[agent.SteerTaken](s.Events()))
	assert.NotContains(t, r.lastRequest().Text, "Unheard")
}

func TestASteerThatMissesTheToolCallIsAccountedFor(t *testing.T) {
	release := make(chan struct{})
	r := onKey.rig(t, play{"Talk.": {{Text: []string{"Talking."}, Hold: release}}, "Late.": {mockmodel.Say("Heard.")}}.Script)
	s := r.trusting()
	id := s.Begin("Talk.")
	s.AwaitText("Talking.")
	claude.PretendOpenCall(s.Agent) // as if a tool had just ended, and word of it were still on its way
	late := steer(t, s, id, agenttest.NewPrompt("Late."))
	close(release)
	outcome := s.Finish(id)

	assert.Equal(t, "Talking.", outcome.Text())
	assert.Empty(t, outcome.Unknown)
	if len(outcome.Begun) == 0 { // the withdrawal won the race
		s.Turn("Next.")
		assert.NotContains(t, r.lastRequest().Text, "Late.")
		return
	}
	assert.Equal(t, []string{late}, outcome.Begun)
	assert.Equal(t, "Heard.", s.Finish(late).Text())
}

func TestAStopRightAfterThePromptEndsIt(t *testing.T) {
	r := onKey.rig(t, play{"Hang.": {{Hold: mockmodel.Forever}}, "Next.": {mockmodel.Say("Here.")}}.Script)
	s := r.trusting()
	for range 5 {
		id := s.Begin("Hang.")
		s.Interrupt(id)
		s.Finish(id)
		assert.Equal(t, "Here.", s.Turn("Next.").Text())
	}
}

func TestAPromptThatOnlyLooksLikeACommandReachesTheModel(t *testing.T) {
	s := onKey.rig(t, func(r mockmodel.Request) mockmodel.Reply { return mockmodel.Say("Got " + r.Prompt) }).trusting()
	for _, text := range []string{"/etc/hosts is broken", "/login returns 500", "/compat is a folder", "/", "!ls"} {
		assert.Equal(t, "Got "+text, s.Turn(text).Text())
	}
}

func TestCommandsRunAfterAPreamble(t *testing.T) {
	r := onKey.rig(t, play{}.Script)
	s := r.trusting()
	s.Turn("Something to sum up.")
	assert.Contains(t, s.Turn("/usage").Text(), "100 input")

	compact := agenttest.NewPrompt("/compact")
	compact.Preamble = "The mode is ask."
	outcome := s.Finish(s.Send(compact))
	assert.Equal(t, []agent.Compaction{{Active: true}, {}}, agenttest.All[agent.Compaction](outcome.Events))
	assert.Empty(t, outcome.Text())

	s.Turn("Next.")
	assert.Contains(t, r.lastRequest().Text, compact.Preamble)
}

func TestAFullContextIsCompactedWithinTheTurn(t *testing.T) {
	var requests atomic.Int32
	s := onKey.rig(t, func(mockmodel.Request) mockmodel.Reply {
		reply := mockmodel.Say("<summary>So far.</summary>")
		if requests.Add(1) == 2 {
			reply.Usage = mockmodel.Usage{Input: 990_000, Output: 10}
		}
		return reply
	}).trusting()
	s.Turn("Begin.")
	s.Turn("Fill up.")
	outcome := s.Turn("Go on.")

	assert.Equal(t, []agent.Compaction{{Active: true}, {}}, agenttest.All[agent.Compaction](outcome.Events))
	assert.Equal(t, 1, strings.Count(outcome.Text(), "So far."), "the summary is no reply")
	assert.Empty(t, agenttest.All[agent.Continued](s.Events()))
}

func TestClearOutlastsTheProcess(t *testing.T) {
	r := onKey.rig(t, play{}.Script)
	s := r.trusting()
	s.Turn("To be forgotten.")
	before := s.Handle()
	s.Turn("/clear")
	assert.NotEqual(t, before, s.Handle())

	next := s.Relaunch()
	assert.True(t, next.Start.Resumed)
	next.Turn("Afresh.")
	assert.NotContains(t, r.lastRequest().Text, "To be forgotten.")
}

func TestASessionThatNeverHadAPromptIsNotResumed(t *testing.T) {
	next := onKey.rig(t, play{}.Script).trusting().Relaunch()
	assert.False(t, next.Start.Resumed)
	assert.Equal(t, defaultReply, next.Turn("Hello.").Text())
}

func TestAWaitingSteerIsGivenBack(t *testing.T) {
	release := make(chan struct{})
	r := onKey.rig(t, play{"Row.": {{Text: []string{"Rowing."}, Hold: release, Calls: []mockmodel.Call{bash(awaiting("go"))}}}}.Script)
	s := r.trusting()
	id := s.Begin("Row.")
	s.AwaitText("Rowing.")
	withdraw(t, s, steer(t, s, id, agenttest.NewPrompt("Unheard, and never sent.")))
	close(release)
	s.AwaitRequest()
	withdraw(t, s, steer(t, s, id, agenttest.NewPrompt("Unheard, though queued.")))
	kept := steer(t, s, id, agenttest.NewPrompt("Left!"))
	put(t, r.workspace, "go", "")
	outcome := s.Finish(id)
	require.NoError(t, s.Agent.(agent.Withdrawer).Withdraw(t.Context(), kept))
	s.Turn("Next.")

	assert.Equal(t, []agent.SteerTaken{{ID: kept}}, agenttest.All[agent.SteerTaken](outcome.Events))
	assert.Len(t, agenttest.All[agent.Withdrawn](s.Events()), 2)
	assert.NotContains(t, r.lastRequest().Text, "Unheard")
}

func TestLongOutputKeepsBothEnds(t *testing.T) {
	for name, command := range map[string]string{
		"of a success":           "seq 1 300000; echo verdict",
		"of a failure":           "seq 1 20000; echo verdict; exit 1",
		"of a very long failure": "seq 1 300000; sleep 2; echo verdict; exit 1", // a test run takes its time
	} {
		t.Run(name, func(t *testing.T) {
			s := onKey.rig(t, play{"Test.": {mockmodel.Do(bash(command))}}.Script).trusting()
			output := agenttest.All[agent.ToolEnded](s.Turn("Test.").Events)[0].Output
			assert.Contains(t, output[:30], "1\n2\n3\n")
			assert.Contains(t, output[len(output)-30:], "0000\nverdict")
		})
	}
}
