package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

// awaitTask returns a conversation's only background task once it has a status.
func awaitTask(c *relaytest.Conversation, status turn.TaskStatus) (task turn.Task) {
	c.Until("the task is "+string(status), func() bool {
		tasks := c.Get().Tasks
		if len(tasks) == 1 {
			task = tasks[0]
		}
		return task.Status == status
	})
	return task
}

func TestABackgroundTaskEndsWithAContinuation(t *testing.T) {
	r := start(t, play{
		"Stand watch.":      {inBackground(awaiting("dawn")), mockmodel.Say("Watching.")},
		"<status>completed": {mockmodel.Say("The watch is over.")},
	})
	c := r.open(turn.ModeAutopilot)
	assert.Equal(t, "Watching.", say(c, "Stand watch.").Reply)
	assert.Equal(t, "Keep watch", awaitTask(c, turn.TaskRunning).Description)
	assert.False(t, c.Get().Busy)

	put(t, r.path("dawn"), "")
	awaitTask(c, turn.TaskCompleted)
	c.Until("the continuation begins", func() bool { return len(c.Transcript()) == 2 })
	continuation := c.Reach(c.Transcript()[1], turn.Done)
	assert.True(t, continuation.Continuation)
	assert.Empty(t, continuation.Text)
	assert.Equal(t, "The watch is over.", continuation.Reply)
}

func TestABackgroundTaskIsStoppedAtItsTimeout(t *testing.T) {
	r := prepare(t, claudeAPI, play{"Stand watch.": {inBackground(forever), bash(awaiting("go"))}, "Still there?": {mockmodel.Say("Aye.")}}.Script)
	c := r.with(relaytest.Env{"OAR_BACKGROUND_TIMEOUT": "1s"}).serve().open(turn.ModeAutopilot)
	message := c.Queue("Stand watch.")
	r.awaitForever(1)
	put(t, r.path("go"), "")
	c.Reach(message, turn.Done)

	awaitTask(c, turn.TaskTimedOut)
	r.awaitForever(0)
	assert.Equal(t, "Aye.", say(c, "Still there?").Reply)
	assert.Len(t, c.Transcript(), 2, "a task that was stopped has no continuation")
}

func TestStopClosesTheCardAndLeavesTheBackgroundTaskItsOwnStop(t *testing.T) {
	r := start(t, play{"Stand watch.": {inBackground(forever), whereTo}})
	c := r.open(turn.ModeAutopilot)
	message := c.Reach(c.Send("Stand watch."), turn.Waiting)
	r.awaitForever(1)
	c.Act("stop", message)

	message = c.Reach(message, turn.Stopped)
	require.Len(t, message.Cards, 1)
	assert.Equal(t, turn.Withdrawn, message.Cards[0].Answer.Verdict)
	task := awaitTask(c, turn.TaskRunning)
	assert.NotEmpty(t, r.processes(forever))

	relaytest.Call[turn.Conversation](r.Client, http.MethodPost, c.Path+"/tasks/"+task.ID+"/stop", nil)
	awaitTask(c, turn.TaskStopped)
	r.awaitForever(0)
}
