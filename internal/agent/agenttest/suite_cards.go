package agenttest

import (
	"os"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

const questionText = "Which way do we turn?"

var questionChoices = []string{"Port", "Starboard"}

func (r *rig) question() { r.asks(r.Question(questionText, questionChoices)) }

func (r *rig) relayTool() {
	r.asks(r.RelayTool("ask_user", AskUser{Question: questionText, Choices: questionChoices}))
}

// asks checks that the call makes one card, a question, whose answer reaches the model.
func (r *rig) asks(call mockmodel.Call) {
	const prompt = "Ask for the course."
	s := r.start(play{prompt: {mockmodel.Do(call), mockmodel.Say("Turning.")}})
	s.Respond(Choose("Starboard"))
	outcome := s.Turn(prompt)

	requests := s.Requests()
	require.Len(r.t, requests, 1, "%v", outcome.Events)
	require.Equal(r.t, turn.CardQuestion, requests[0].Kind)
	require.Len(r.t, requests[0].Questions, 1)
	question := requests[0].Questions[0]
	assert.Equal(r.t, questionText, question.Text)
	var labels []string
	for _, choice := range question.Choices {
		labels = append(labels, choice.Label)
	}
	assert.Equal(r.t, questionChoices, labels)
	assert.Contains(r.t, r.result(prompt), "Starboard")
	assert.NotContains(r.t, r.result(prompt), "Port")
	assert.Contains(r.t, outcome.Text(), "Turning.")
}

const (
	touchPrompt = "Hoist the flag."
	writePrompt = "Write the log."
)

func (r *rig) touchCommand() string { return "touch " + r.path("flag") }

func (r *rig) touchPlay() play {
	return play{touchPrompt: {r.run(r.touchCommand()), mockmodel.Say("Seen to.")}}
}

// permission returns the one permission that the agent has asked for.
func (r *rig) permission(s *Session) turn.Permission {
	r.t.Helper()
	requests := s.Requests()
	require.Len(r.t, requests, 1, "%v", s.Events())
	require.Equal(r.t, turn.CardPermission, requests[0].Kind)
	require.NotNil(r.t, requests[0].Permission)
	return *requests[0].Permission
}

func (r *rig) permissionAllowed() {
	s := r.start(r.touchPlay())
	s.Respond(Allow)
	outcome := s.Turn(touchPrompt)

	permission := r.permission(s)
	assert.NotEmpty(r.t, permission.Tool)
	assert.Equal(r.t, r.touchCommand(), permission.Command)
	assert.Equal(r.t, turn.EffectOther, permission.Effect)
	assert.FileExists(r.t, r.path("flag"))
	assert.Contains(r.t, outcome.Text(), "Seen to.")
}

func (r *rig) permissionRefused() {
	s := r.start(r.touchPlay())
	outcome := s.Turn(touchPrompt)

	assert.Equal(r.t, r.touchCommand(), r.permission(s).Command)
	assert.NotEmpty(r.t, All[agent.ToolStarted](outcome.Events))
	for _, ended := range All[agent.ToolEnded](outcome.Events) {
		assert.True(r.t, ended.Failed, "a refused call reads as a success")
	}
	r.greets(s)
	assert.NoFileExists(r.t, r.path("flag"))
}

func (r *rig) stopCard() {
	s := r.start(r.touchPlay())
	s.Respond(Ignore)
	id := s.Begin(touchPrompt)
	s.AwaitRequest()
	s.Interrupt(id)

	s.Finish(id)
	r.greets(s)
	assert.NoFileExists(r.t, r.path("flag"))
}

func (r *rig) writePlay() play {
	return play{writePrompt: {mockmodel.Do(r.Write(r.path("log.txt"), "calm sea\n")), mockmodel.Say("Written.")}}
}

// modes refuses every request, so whatever changes did so without asking. That goes for autopilot
// too, in which it is the host that allows everything: the mode can be lowered at any moment.
func (r *rig) modes() {
	p := r.touchPlay()
	p[writePrompt] = r.writePlay()[writePrompt]
	r.stage(p)
	changesNothing := func(s *Session) {
		s.Turn(touchPrompt)
		s.Turn(writePrompt)
		assert.NoFileExists(r.t, r.path("flag"), "in the mode %s", s.Spec.Mode)
		if s.Spec.Mode == turn.ModePlan || s.Spec.Mode == turn.ModeAsk {
			assert.NoFileExists(r.t, r.path("log.txt"), "in the mode %s", s.Spec.Mode)
		}
		require.NoError(r.t, os.RemoveAll(r.path("log.txt")))
	}

	s := r.launch(turn.ModeAutopilot)
	changesNothing(s)
	for _, mode := range []turn.Mode{turn.ModeAsk, turn.ModePlan} {
		s.SetMode(mode)
		changesNothing(s)
	}
	s.Close()

	s = r.launch(turn.ModePlan)
	changesNothing(s)
	s.SetMode(turn.ModeAgent)
	s.Respond(Allow)
	s.Turn(touchPrompt)
	assert.FileExists(r.t, r.path("flag"), "once the mode allows it")
}

func (r *rig) edit() {
	r.stage(r.writePlay())
	s := r.launch(turn.ModeAsk)
	s.Respond(Allow)
	s.Turn(writePrompt)

	permission := r.permission(s)
	assert.Equal(r.t, turn.EffectEdit, permission.Effect)
	require.Len(r.t, permission.Paths, 1)
	assert.True(r.t, strings.HasSuffix(permission.Paths[0], "log.txt"), "the path is %s", permission.Paths[0])
	assert.Contains(r.t, permission.Diff+permission.Input, "calm sea")
	assert.FileExists(r.t, r.path("log.txt"))
}
