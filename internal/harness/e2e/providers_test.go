package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestEachProgramStreamsRunsAToolRemembersAndStops(t *testing.T) {
	t.Parallel()
	for _, p := range []provider{deepSeek, copilot, openAI, extension, grok, acp} {
		t.Run(p.id, func(t *testing.T) {
			const command = "echo afloat > launched.txt"
			seen := make(chan struct{})
			r := prepare(t, p, play{
				"Launch the boat.": {p.shell(command), {Text: []string{"She is "}, Hold: seen, Rest: []string{"afloat."}}},
				"How did it go?":   {mockmodel.Say("It went well.")},
				dig:                {p.shell(forever)},
				"Still there?":     {mockmodel.Say("Aye.")},
			}.Script).serve()
			report := r.report(p.id)
			require.True(t, report.Ready, report.Lacks)
			c := r.open(turn.ModeAgent)
			stream := c.Events("")

			launch := c.Reach(c.Queue("Launch the boat."), turn.Waiting)
			assert.Equal(t, command, launch.Card.Permission.Command)
			assert.NoFileExists(t, r.path("launched.txt"))
			c.Answer(launch, object{"allow": true})
			awaitReply(c, launch, "She is")
			close(seen)
			assert.Equal(t, "She is afloat.", relaytest.Streamed(stream.Through(launch), launch))
			c.Reach(launch, turn.Done)
			assert.Equal(t, "afloat\n", read(t, r.path("launched.txt")))
			assert.True(t, slices.ContainsFunc(c.Activity(launch), func(a turn.Activity) bool { return a.Kind == "tool" && a.Status == "done" }))

			assert.Equal(t, "It went well.", say(c, "How did it go?").Reply)
			assert.Contains(t, r.lastRequest().Text, "She is afloat.")

			c.Update(object{"mode": "autopilot"})
			digging := c.Queue(dig)
			r.awaitForever(1)
			c.Act("stop", digging)
			c.Reach(digging, turn.Stopped)
			r.awaitForever(0)
			assert.Equal(t, "Aye.", say(c, "Still there?").Reply)
		})
	}
}

func TestEachProgramIsUpBeforeTheFirstMessageAndMayEndUnused(t *testing.T) {
	t.Parallel()
	for _, p := range []provider{claudeAPI, copilot, extension, grok, acp} {
		t.Run(p.id, func(t *testing.T) {
			r := prepare(t, p, play{}.Script).serve()
			require.True(t, r.report(p.id).Ready)
			c := r.open(turn.ModeAgent)
			relaytest.Eventually(t, "the agent has a session", func() bool {
				return strings.Contains(string(r.Do(http.MethodGet, "/v1/export", nil).Body), `"handle":`)
			})
			assert.Empty(t, r.model.Requests(), "waiting costs no tokens")

			relaytest.Call[turn.Conversation](r.Client, http.MethodPost, c.Path+"/kill", nil)
			message := say(c, "Anybody there?")
			assert.Equal(t, defaultReply, message.Reply)
			assert.Empty(t, message.Earlier)
			assert.Empty(t, c.Activity(message))
		})
	}
}

func TestEachEngineUsesTheRelaysToolsAndResumesAfterOarIsKilled(t *testing.T) {
	t.Parallel()
	for _, p := range []provider{copilot, extension, grok, acp} {
		t.Run(p.id, func(t *testing.T) {
			turns := play{"Look around.": {p.relay("relay_tool", object{"action": "list"})}}
			r := prepare(t, p, func(request mockmodel.Request) mockmodel.Reply {
				switch {
				case strings.Contains(request.Text, cutOff):
					return mockmodel.Say("Picked it up.")
				case strings.Contains(request.Prompt, dig):
					return p.shell(forever)
				}
				return turns.Script(request)
			}).serve()
			c, other := r.open(turn.ModeAgent), r.Create(nil)
			assert.Equal(t, []string{"relay_tool"}, allowAll(c, c.Queue(rememberThis+" Look around.")))
			assert.Contains(t, r.lastRequest().Text, other.ID)

			c.Update(object{"mode": "autopilot"})
			cut := c.Queue(dig)
			c.AwaitTool(cut)
			r.awaitForever(1)
			r.Kill()
			r.awaitOnly()
			r.assertRetriedAfterADeath(r.serve().Conversation(c.ID), cut)
		})
	}
}
