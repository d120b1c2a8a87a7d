package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/functions"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestTheNight(t *testing.T) {
	const check = "sh check.sh"
	task := func(n int) string { return fmt.Sprintf("Do task %02d.", n) }
	tasks := play{}
	for n := 1; n <= 10; n++ {
		tasks[task(n)] = []mockmodel.Reply{
			write(fmt.Sprintf("task-%02d.txt", n), "done\n"),
			mockmodel.Use("Bash", object{"command": check, "description": fmt.Sprint("Check step ", n)}), // a model varies its wording
			mockmodel.Say("Finished."),
		}
	}
	tasks[task(4)] = []mockmodel.Reply{mockmodel.Fail(http.StatusInternalServerError, "The model is down")}
	r := prepare(t, claudeAPI, tasks.Script).with(relaytest.Env{"CLAUDE_CODE_MAX_RETRIES": "0", "OAR_RETRY_FAILURE": "10ms"}).serve()
	put(t, r.path("check.sh"), "echo checked >> checks.log\n")
	r.makeRepository()
	c := r.Create(object{"provider": claudeAPI.id, "repo": r.workspace, "ref": "main", "pause_on_failure": true, "max_attempts": 2})
	var sent []turn.Message
	for n := 1; n <= 10; n++ {
		sent = append(sent, c.Queue(task(n)))
	}

	approval := c.Reach(sent[0], turn.Waiting)
	require.Equal(t, check, approval.Card.Permission.Command)
	c.Answer(approval, object{"allow": true, "remember": true})

	failed := c.Reach(sent[3], turn.Failed)
	assert.Equal(t, 2, failed.Attempts)
	assert.Contains(t, failed.Failure.Note, "The model is down")
	paused := c.Get()
	assert.True(t, paused.Paused)
	assert.Equal(t, failed.ID, paused.PausedBy)
	assert.Equal(t, turn.Counts{Parked: 6}, r.Counts())
	assert.NoFileExists(t, filepath.Join(paused.Workspace, "task-05.txt"))

	c.Update(object{"paused": false})
	c.Reach(sent[9], turn.Done)
	transcript := c.Transcript()
	require.Len(t, transcript, 10)
	assertRanInOrder(t, transcript)
	assert.Equal(t, []turn.FileChange{{Path: "checks.log", Change: "added"}, {Path: "task-01.txt", Change: "added"}}, transcript[0].ChangedFiles)
	for i, message := range transcript[1:] {
		assert.Empty(t, message.Cards, message.Text)
		if message.ID == failed.ID {
			assert.Empty(t, message.ChangedFiles)
			continue
		}
		assert.Equal(t, turn.Done, message.State)
		assert.Equal(t, []turn.FileChange{
			{Path: "checks.log", Change: "modified"}, {Path: fmt.Sprintf("task-%02d.txt", i+2), Change: "added"},
		}, message.ChangedFiles)
	}
	assert.Equal(t, strings.Repeat("checked\n", 9), read(t, filepath.Join(paused.Workspace, "checks.log")))
	assert.Empty(t, r.git("status", "--porcelain"), "the user's own checkout is untouched")
}

func TestTheCIJob(t *testing.T) {
	const jobs = 20
	// Each job adds a file and looks around. Most commit it, and every fourth takes it back.
	keepsWork := func(job int) bool { return job%4 != 0 }
	var begun atomic.Int32
	r := prepare(t, claudeAPI, func(request mockmodel.Request) mockmodel.Reply {
		if len(request.Results) > 0 {
			return mockmodel.Say(request.Results[0].Text)
		}
		begun.Add(1)
		_, command, _ := strings.Cut(request.Prompt, "Run: ")
		return bash(command)
	}).with(relaytest.Env{"OAR_CONCURRENCY": "4"}).serve()
	r.makeRepository()

	submit := func(job int) (*relaytest.Conversation, turn.Message) {
		key, finish := fmt.Sprint("build-7-job-", job), "git add . && git commit --quiet --message work"
		if !keepsWork(job) {
			finish = "git clean --quiet --force"
		}
		c := r.Conversation(relaytest.Call[turn.Conversation](r.Client, http.MethodPost, "/v1/conversations", object{
			"provider": claudeAPI.id, "repo": r.workspace, "mode": "autopilot", "labels": object{"build": "7"},
		}, "Idempotency-Key", key).ID)
		text := fmt.Sprintf("Run: touch job-%d && ls && %s", job, finish)
		return c, relaytest.Call[turn.Message](r.Client, http.MethodPost, c.Path+"/messages", object{"text": text}, "Idempotency-Key", key)
	}
	labelled := func() []turn.Conversation {
		return relaytest.Call[functions.List[turn.Conversation]](r.Client, http.MethodGet, "/v1/conversations?limit=500&label=build=7", nil).Items
	}
	bystander := r.Create(object{"labels": object{"build": "6"}})
	for job := range jobs {
		submit(job)
	}
	var unmerged []string
	for job := range jobs {
		c, message := submit(job)
		assert.Equal(t, fmt.Sprint("job-", job), c.Reach(message, turn.Done).Reply, "it sees its own file and no other")
		assert.Len(t, c.Transcript(), 1)
		if keepsWork(job) {
			unmerged = append(unmerged, c.Get().Branch)
		}
	}
	require.Len(t, labelled(), jobs)
	assert.EqualValues(t, jobs, begun.Load())
	assert.Len(t, r.branches(), jobs)

	for _, conversation := range labelled() {
		r.delete(r.Conversation(conversation.ID))
	}
	assert.Empty(t, labelled())
	assert.Equal(t, bystander.ID, bystander.Get().ID)
	r.awaitOnly(r.PID())
	r.awaitClearUp(len(unmerged), 0, len(unmerged))
	assert.ElementsMatch(t, unmerged, r.branches())
}

func TestTurnsRecordWhatTheAgentReportedAndNothingElse(t *testing.T) {
	r := start(t, play{
		"Spend some.": {{Text: []string{"Spent."}, Usage: mockmodel.Usage{Input: 1000, Output: 200, CacheRead: 30, CacheWrite: 4}}},
		"Spend more.": {bash("true"), mockmodel.Say("Spent.")},
	})
	c := r.open(turn.ModeAutopilot)
	first, second := say(c, "Spend some."), say(c, "Spend more.")

	tokens := func(u turn.Usage) []int64 {
		return []int64{*u.InputTokens, *u.OutputTokens, *u.CacheReadTokens, *u.CacheWriteTokens}
	}
	assert.Equal(t, []int64{1000, 200, 30, 4}, tokens(first.Usage))
	assert.Equal(t, []int64{200, 20, 0, 0}, tokens(second.Usage))
	assert.Positive(t, *second.Usage.CostUSD)
	assert.Less(t, *second.Usage.CostUSD, *first.Usage.CostUSD, "a turn's cost is not the session's")
	totals := c.Get().Totals
	assert.Equal(t, []int64{1200, 220, 30, 4}, tokens(totals.Usage))
	assert.InDelta(t, *first.Usage.CostUSD+*second.Usage.CostUSD, *totals.CostUSD, 1e-9)
	assert.Equal(t, 2, totals.Turns)
	assert.Equal(t, *first.DurationMS+*second.DurationMS, totals.DurationMS)

	scripted := r.Create(nil)
	echo := say(scripted, "Spend nothing.")
	assert.NotNil(t, echo.DurationMS)
	for _, path := range []string{scripted.Path, scripted.Path + "/messages/" + echo.ID} {
		assert.NotRegexp(t, "_tokens|cost_usd|changed_files", string(r.Do(http.MethodGet, path, nil).Body))
	}
}
