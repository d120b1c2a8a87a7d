package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

// serveOnRedis runs the API and the worker as processes of their own, and returns the worker.
func (r *rig) serveOnRedis() *relaytest.Process {
	r.t.Helper()
	r.with(relaytest.Env{"OAR_REDIS_URL": relaytest.StartRedis(r.t).URL})
	r.Process = r.host.Start("api")
	return r.host.Start("worker")
}

func TestThreePromptsSentAtOnceAreAnsweredInOrder(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(*rig){
		"on the embedded store":         func(r *rig) { r.serve() },
		"on Redis, with api and worker": func(r *rig) { r.serveOnRedis() },
	} {
		t.Run(name, func(t *testing.T) {
			seen := make(chan struct{})
			r := prepare(t, claudeAPI, play{
				"Write the log.": {write("log.txt", "Fair winds.\n"), {Text: []string{"The log "}, Hold: seen, Rest: []string{"is written."}}},
				"Count to two.":  {mockmodel.Say("One, ", "two.")},
				"Say farewell.":  {mockmodel.Say("Fare", "well.")},
			}.Script)
			serve(r)
			c := r.open(turn.ModeAgent)
			stream := c.Events("")
			sent := []turn.Message{c.Queue("Write the log."), c.Queue("Count to two."), c.Queue("Say farewell.")}

			// The model holds the rest back, so this text can only have been streamed.
			var events []relaytest.Event
			for relaytest.Streamed(events, sent[0]) != "The log " {
				events = append(events, stream.Next())
			}
			assert.Equal(t, turn.Counts{Pending: 2, Processing: 1}, r.Counts())
			close(seen)
			events = append(events, stream.Through(sent[2])...)

			assert.Equal(t, "Fair winds.\n", read(t, r.path("log.txt")))
			var speakers, tools []string
			for _, event := range events {
				switch event.Type {
				case turn.EventDelta:
					speakers = append(speakers, relaytest.As[turn.Delta](event).MessageID)
				case turn.EventActivity:
					activity := relaytest.As[turn.Activity](event)
					assert.Equal(t, sent[0].ID, activity.MessageID)
					assert.Contains(t, activity.Summary, "log.txt")
					tools = append(tools, activity.Tool+" "+activity.Status)
				}
			}
			assert.Equal(t, []string{"Write running", "Write done"}, tools)
			assert.Equal(t, []string{sent[0].ID, sent[1].ID, sent[2].ID}, slices.Compact(speakers))

			transcript := c.Transcript()
			require.Len(t, transcript, 3)
			for i, reply := range []string{"The log is written.", "One, two.", "Farewell."} {
				assert.Equal(t, reply, relaytest.Streamed(events, sent[i]))
				assert.Equal(t, reply, transcript[i].Reply)
				assert.Equal(t, turn.Done, transcript[i].State)
				assert.Equal(t, 1, transcript[i].Attempts)
			}
			assert.Zero(t, r.Counts())
		})
	}
}

func TestOneWarmProcessServesTurnAfterTurn(t *testing.T) {
	r := start(t, play{})
	c := r.open(turn.ModeAgent)
	say(c, "The password is oarlock.")
	first := r.agent()
	say(c, "What was the password?")

	assert.Equal(t, first, r.agent())
	assert.Contains(t, r.lastRequest().Text, "oarlock")
}
