package turn_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func TestCreatingAgainChangesNothingAndMustAskForTheSame(t *testing.T) {
	w := emptyWorld(t)
	w.refuses(turn.Send{Text: "a"}, turn.NotFound, "no conversation")
	w.refuses(turn.Create{Profile: turn.Profile{ID: "c1", Provider: "hal"}}, turn.Invalid, `no provider "hal"`)
	create := turn.Create{Profile: turn.Profile{ID: "c1", Provider: "demo"}, Request: "this"}
	w.do(create)
	require.Equal(t, turn.ModeAgent, w.view().Mode)
	require.Equal(t, turn.DeliverAuto, w.view().Delivery)
	w.do(turn.Update{Title: new("Renamed")})
	require.Equal(t, "Renamed", w.do(create).State.Title)
	create.Request = "that"
	w.refuses(create, turn.Invalid, "already used for a different conversation")
}

func TestAConversationMadeAgainUnderItsOldIDGetsANewFolder(t *testing.T) {
	w := newWorld(t, "demo")
	home := w.state().Home
	w.do(turn.Delete{})
	require.NotContains(t, []string{"", home}, w.do(turn.Create{Profile: turn.Profile{ID: "c1", Provider: "demo"}}).State.Home)
	w.do(turn.Delete{})
	require.Empty(t, w.do(turn.Create{Profile: turn.Profile{ID: "c1", Provider: "demo", Workspace: "/src"}}).State.Home)
}

func TestALimitThatTheOperatorLoweredWinsAndBlocksNoRename(t *testing.T) {
	w := busyWorld(t, "demo")
	w.do(turn.Update{MaxAttempts: new(4)})
	w.rules = rulesWith(t, "OAR_MAX_ATTEMPTS=1")
	w.do(turn.Update{Title: new("Renamed")})
	w.fault(turn.CodeAgentError, "Overloaded.")
	w.are(turn.Failed)
}

func TestDeleteRevokesTheTaskAndTellsTheWorkerAndTheWatchers(t *testing.T) {
	w := busyWorld(t, "demo")
	w.succeed()
	w.send("next")
	task := w.state().Dispatch
	outcome := w.do(turn.Delete{})
	require.Equal(t, task, outcome.Revoked)
	require.Equal(t, []string{"w1"}, outcome.Wake)
	require.Equal(t, []turn.Event{{Type: turn.EventDeleted, Data: turn.Deletion{ID: "c1"}}}, outcome.Events)
}

func TestRetentionSparesAConversationWithWorkOrRecentUse(t *testing.T) {
	w := newWorld(t, "demo")
	deletes := func(since time.Time) bool { return w.do(turn.Delete{IdleSince: since}).Deleted }
	w.send("a")
	require.False(t, deletes(w.now), "queued")
	w.claim()
	require.False(t, deletes(w.now), "running")
	w.wait(time.Minute)
	w.leaveTask("t")
	require.False(t, deletes(w.now), "a background task")
	w.do(turn.Kill{})
	require.False(t, deletes(w.now.Add(-instant)), "used since")
	require.True(t, deletes(w.now))
}

func TestATurnRecordsWhatAllItsAttemptsSpentAndTheConversationAddsItUp(t *testing.T) {
	w := busyWorld(t, "claude")
	w.wait(time.Second)
	w.spend(1, turn.Usage{InputTokens: new(int64(10))})
	w.finish(turn.Finish{Cause: turn.CauseWorkerDied})
	w.claim()
	w.wait(2 * time.Second)
	w.spend(1, turn.Usage{InputTokens: new(int64(5)), CostUSD: new(0.25)})
	w.succeed()
	require.Equal(t, turn.Usage{InputTokens: new(int64(15)), CostUSD: new(0.25)}, w.get(1).Usage, "what was not reported is absent")
	require.Equal(t, int64(3000), *w.get(1).DurationMS)

	w.send("next")
	w.claim()
	w.wait(time.Second)
	w.spend(2, turn.Usage{OutputTokens: new(int64(0)), CostUSD: new(0.5)})
	w.succeed()
	usage := turn.Usage{InputTokens: new(int64(15)), OutputTokens: new(int64(0)), CostUSD: new(0.75)}
	require.Equal(t, turn.Totals{Turns: 2, DurationMS: 4000, Usage: usage}, w.view().Totals)
	require.Equal(t, turn.Done, w.view().LastTurn)
}

func TestWatchersAreToldOfWhatChangedAndNothingElse(t *testing.T) {
	w := newWorld(t, "demo")
	told := func(command turn.Command) (events []string) {
		for _, event := range w.do(command).Events {
			if events = append(events, string(event.Type)); event.Streaming {
				events = append(events, "with the reply so far")
			}
		}
		return events
	}
	require.Equal(t, []string{"message", "conversation"}, told(turn.Send{Text: "a"}))
	require.Equal(t, []string{"message", "conversation"}, told(w.claimOf(w.state().Dispatch)))
	require.Equal(t, []string{"activity"}, told(turn.OpenTool{Attempt: w.attempt(), Call: turn.Call{ID: "t"}}))
	require.Empty(t, told(turn.Tick{At: w.now}))
	require.Equal(t, []string{"message", "with the reply so far", "conversation"}, told(turn.Stop{MessageID: w.id(1)}))
	require.Equal(t, []string{"activity", "message", "conversation"}, told(turn.Finish{Attempt: w.attempt()}))
}

func TestAToolCallIsOneEntryClippedToSize(t *testing.T) {
	w := busyWorld(t, "demo")
	huge := strings.Repeat("é", 1<<15)
	for _, command := range []turn.Command{
		turn.OpenTool{Attempt: w.attempt(), Offset: 7, Call: turn.Call{ID: "t", Name: "build", Input: huge}},
		turn.CloseTool{Attempt: w.attempt(), Result: turn.Result{ID: "t", Output: huge, Failed: true}},
	} {
		w.do(command)
		require.Empty(t, w.do(command).Events, "a repeat changes nothing")
	}
	entry := w.activity(0)
	require.Equal(t, 1, w.get(1).ActivityCount)
	require.Equal(t, "failed", entry.Status)
	require.Equal(t, 7, entry.Offset)
	require.LessOrEqual(t, len(entry.Input), 16<<10)
	require.LessOrEqual(t, len(entry.Output), 16<<10)
}

func TestANoticeIsKeptAgainOnlyIfSomethingCameBetween(t *testing.T) {
	w := busyWorld(t, "demo")
	note := turn.Note{Attempt: w.attempt(), Remark: turn.Remark{Text: "Retrying."}}
	w.do(note)
	require.Empty(t, w.do(note).Activity)
	w.do(turn.OpenTool{Attempt: w.attempt(), Call: turn.Call{ID: "t"}})
	require.Len(t, w.do(note).Activity, 1)
	note.Offset = 10
	require.Len(t, w.do(note).Activity, 1)
}

func TestAFloodOfActivityEndsWithANotice(t *testing.T) {
	w := busyWorld(t, "demo")
	attempt := w.attempt()
	for offset := range turn.MaxActivity + 5 {
		w.do(turn.Note{Attempt: attempt, Offset: offset, Remark: turn.Remark{Text: "More."}})
	}
	require.Equal(t, 5000, w.get(1).ActivityCount)
	require.Equal(t, "Further activity of this turn is not kept.", w.activity(4999).Summary)
}

func TestClipCutsBetweenCharacters(t *testing.T) {
	const text = "aé世🙂aé世🙂"
	for limit := 3; limit < len(text); limit++ {
		clipped := turn.Clip(text, limit)
		require.True(t, utf8.ValidString(clipped) && len(clipped) <= limit && strings.HasSuffix(clipped, "…"), clipped)
	}
	require.Equal(t, text, turn.Clip(text, len(text)))
}
