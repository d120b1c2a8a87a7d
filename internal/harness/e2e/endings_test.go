package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

// onEachProgram runs a test on one provider of each real program.
func onEachProgram(t *testing.T, test func(t *testing.T, p provider)) {
	t.Helper()
	t.Parallel()
	for _, p := range []provider{claudeAPI, copilot, grok} {
		t.Run(p.id, func(t *testing.T) { test(t, p) })
	}
}

// inWorktree opens a conversation on autopilot in a worktree of the rig's repository.
func (r *rig) inWorktree() *relaytest.Conversation {
	r.t.Helper()
	r.makeRepository()
	return r.Create(object{"provider": r.provider.id, "repo": r.workspace, "mode": turn.ModeAutopilot})
}

func TestAKilledTurnKeepsItsUsageAndItsChangedFiles(t *testing.T) {
	onEachProgram(t, func(t *testing.T, p provider) {
		r := prepare(t, p, play{dig: {p.shell("echo sand > hole.txt"), p.shell(forever)}}.Script).serve()
		c := r.inWorktree()
		digging := c.Queue(dig)
		r.awaitForever(1)
		c.Until("usage shows", func() bool {
			spent := c.Get().TurnUsage.InputTokens
			return spent != nil && *spent >= 2*mockmodel.DefaultUsage.Input
		})
		r.Do(http.MethodPost, c.Path+"/kill", nil)

		killed := c.Await(digging, func(m turn.Message) bool { return len(m.ChangedFiles) > 0 })
		assert.Equal(t, turn.CodeKilled, killed.Failure.Code)
		assert.Equal(t, []turn.FileChange{{Path: "hole.txt", Change: "added"}}, killed.ChangedFiles)
		assert.GreaterOrEqual(t, *killed.Usage.OutputTokens, 2*mockmodel.DefaultUsage.Output)
		assert.Equal(t, killed.Usage, c.Get().Totals.Usage)
	})
}

func TestAWorktreeThatWasRemovedUnderAWarmAgentIsMadeAgain(t *testing.T) {
	onEachProgram(t, func(t *testing.T, p provider) {
		r := prepare(t, p, play{
			"Commit.": {p.shell("echo kept > kept.txt && git add . && git commit -qm Keep")},
			"Copy.":   {p.shell("cp kept.txt copy.txt")},
		}.Script).serve()
		c := r.inWorktree()
		say(c, "Commit.")
		r.git("worktree", "remove", "--force", c.Get().Workspace)

		copied := say(c, "Copy.")
		assert.Equal(t, []turn.FileChange{{Path: "copy.txt", Change: "added"}}, copied.ChangedFiles)
		assert.Contains(t, c.Activity(copied)[0].Summary, "made it again")
		assert.Equal(t, 1, copied.Attempts)
	})
}

func TestATurnWhoseCommandsNobodyAllowedFails(t *testing.T) {
	onEachProgram(t, func(t *testing.T, p provider) {
		r := prepare(t, p, play{"Build.": {p.shell("touch built"), mockmodel.Say("All done!")}}.Script).serve()
		c := r.Create(object{"provider": p.id, "workspace": r.workspace, "card_timeout_seconds": 0})

		failure := c.Reach(c.Queue("Build."), turn.Failed).Failure
		assert.Equal(t, turn.CodeUnanswered, failure.Code)
		assert.Contains(t, failure.Note, "touch built")
	})
}

func TestAProviderWhoseKeyWasRefusedIsNotReady(t *testing.T) {
	onEachProgram(t, func(t *testing.T, p provider) {
		r := prepare(t, p, func(request mockmodel.Request) mockmodel.Reply {
			return mockmodel.Fail(http.StatusUnauthorized, "Incorrect API key provided: "+request.Key)
		}).serve()
		require.True(t, r.report(p.id).Ready)
		c := r.open(turn.ModeAgent)

		note := c.Reach(c.Queue("Hello."), turn.Failed).Failure.Note
		report := r.report(p.id)
		assert.False(t, report.Ready)
		assert.True(t, report.Lacks != "" && strings.HasPrefix(note, report.Lacks), report.Lacks)
		assert.NotContains(t, note, dummyKey)
	})
}

func TestTheEndOfALongOutputIsKept(t *testing.T) {
	onEachProgram(t, func(t *testing.T, p provider) {
		r := prepare(t, p, play{"Test.": {p.shell("seq 1 5000; echo 3 failed | tr a-z A-Z")}}.Script).serve()
		c := r.open(turn.ModeAutopilot)

		activity := c.Activity(say(c, "Test."))
		assert.Contains(t, activity[len(activity)-1].Output, "3 FAILED")
	})
}
