package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestAnACPAgentsFollowUpStaysOutOfTheNextReply(t *testing.T) {
	for _, test := range []struct {
		provider provider
		start    mockmodel.Reply
		// news is in what the agent tells its model about the end of the command.
		news string
	}{
		{grok, mockmodel.Use("run_terminal_command", object{"command": "sleep 0.1", "description": "Watch", "is_background": true}), "to see the full output"},
		{acp, mockmodel.Use("bash", object{"command": "sleep 0.1", "description": "Watch", "mode": "async"}), "completed with exit code"},
	} {
		t.Run(test.provider.id, func(t *testing.T) {
			release := make(chan struct{})
			r := prepare(t, test.provider, func(request mockmodel.Request) mockmodel.Reply {
				switch said, results := request.Latest("Stand watch.", "Next.", test.news); {
				case said == test.news || len(results) > 0 && strings.Contains(results[len(results)-1].Text, test.news):
					return mockmodel.Say("The watch is over.")
				case said == "Next.":
					return mockmodel.Say("Aye.")
				case len(results) == 0:
					return test.start
				}
				return mockmodel.Reply{Text: []string{"Watching"}, Hold: release, Rest: []string{" now."}}
			}).serve()
			c := r.open(turn.ModeAutopilot)
			first := awaitReply(c, c.Queue("Stand watch."), "Watching")
			second := c.Queue("Next.")
			relaytest.Eventually(t, "the command has ended", func() bool { return len(r.processes("sleep")) == 0 })
			close(release)

			assert.Equal(t, "Watching now.", c.Reach(first, turn.Done).Reply)
			assert.Equal(t, "Aye.", c.Reach(second, turn.Done).Reply)
			c.Until("the follow-up is a turn of its own", func() bool {
				return slices.ContainsFunc(c.Transcript(), func(m turn.Message) bool {
					return m.Continuation && m.State == turn.Done && m.Reply == "The watch is over."
				})
			})
		})
	}
}

func TestGroksBackgroundSubagentGetsACardAfterTheReply(t *testing.T) {
	replied := make(chan struct{})
	work := grok.shell("echo > flag")
	work.Wait = replied
	r := prepare(t, grok, play{
		"Delegate.":       {mockmodel.Use("spawn_subagent", object{"prompt": "Raise the flag.", "description": "Flag", "background": true})},
		"Raise the flag.": {work},
	}.Script).serve()
	c := r.open(turn.ModeAutopilot)
	first := say(c, "Delegate.")
	awaitTask(c, turn.TaskRunning)
	c.Update(object{"mode": turn.ModeAsk})
	close(replied)

	c.Until("a card opens", func() bool { return len(c.Transcript()) == 2 })
	waiting := c.Reach(c.Transcript()[1], turn.Waiting)
	assert.Equal(t, "Flag", waiting.Cards[0].Subagent)
	c.Answer(waiting, object{"allow": true})

	awaitTask(c, turn.TaskCompleted)
	assert.FileExists(t, r.path("flag"))
	assert.True(t, slices.ContainsFunc(c.Activity(first), func(step turn.Activity) bool { return step.Parent != nil }))
}

func TestAnACPAgentGoesOnAfterAMessageThatDoesNotFit(t *testing.T) {
	const cargo = "ballast-that-does-not-fit "
	for _, provider := range []provider{grok, acp} {
		t.Run(provider.id, func(t *testing.T) {
			r := prepare(t, provider, func(request mockmodel.Request) mockmodel.Reply {
				if strings.Count(request.Text, cargo) > 1000 {
					return mockmodel.Fail(http.StatusBadRequest, "prompt is too long: 250000 tokens > 200000 maximum")
				}
				return mockmodel.Say("Aye.")
			}).serve()
			c := r.open(turn.ModeAgent)
			say(c, "Remember the albatross.")

			failed := c.Reach(c.Queue(strings.Repeat(cargo, 35_000)), turn.Failed)
			assert.Equal(t, turn.CodeRejected, failed.Failure.Code)
			assert.Equal(t, 1, failed.Attempt)
			assert.Equal(t, "Aye.", say(c, "Still there?").Reply)
			assert.Contains(t, r.lastRequest().Text, "albatross")
		})
	}
}

func TestAFailureInCursorsReplyIsRetriedAndNamed(t *testing.T) {
	const key = "a-key-in-the-command"
	// The fake answers each request by its method, with the id that it came with.
	const fake = `#!/bin/sh
while read -r request; do
	id=$(printf %s "$request" | sed 's/.*"id":\([0-9]*\).*/\1/')
	case $request in
	*'"initialize"'*) result='{"protocolVersion":1,"authMethods":[{"id":"cursor_login"}]}' ;;
	*'"session/new"'*) result='{"sessionId":"s"}' ;;
	*) result='{"stopReason":"end_turn"}'
		printf '%s\n' '{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"text":"\n\nError: RetriableError: [unavailable] no route for '"$KEY"'"}}}}' ;;
	esac
	echo '{"jsonrpc":"2.0","id":'"$id"',"result":'"$result"'}'
done
`
	r := prepare(t, provider{id: "acp", install: func(r *rig) {
		script := filepath.Join(r.host.Machine.Home(), "fake")
		put(t, script, fake)
		r.host.Env["OAR_ACP_COMMAND"] = fmt.Sprintf("KEY=%s sh '%s'", key, script)
	}}, play{}.Script).serve()
	c := r.open(turn.ModeAgent)
	failed := c.Reach(c.Queue("Go."), turn.Failed)

	assert.Equal(t, 5, failed.Attempt)
	assert.Empty(t, failed.Reply)
	require.NotNil(t, failed.Failure)
	assert.Contains(t, failed.Failure.Note, "RetriableError: [unavailable] no route for [hidden]")
}
