package turn_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func TestAFailureThatNoRetryCuresIsFinalAtOnceAndHasItsButtons(t *testing.T) {
	for _, test := range []struct {
		provider string
		code     turn.Code
		buttons  []string
	}{
		{"claude", turn.CodeNotInstalled, []string{"Claude settings"}},
		{"claude", turn.CodeNotSignedIn, []string{"Claude settings"}},
		{"claude-api", turn.CodeBadKey, []string{"Claude settings"}},
		{"claude-api", turn.CodeNoBalance, []string{"Claude settings"}},
		{"deepseek", turn.CodeNoBalance, []string{"Top up DeepSeek", "DeepSeek settings"}},
		{"deepseek", turn.CodeBadKey, []string{"DeepSeek settings"}},
		{"grok", turn.CodeNotInstalled, []string{"Install Grok CLI", "Grok settings"}},
		{"grok", turn.CodeNotSignedIn, []string{"Sign in to Grok", "Grok settings"}},
		{"openai", turn.CodeRejected, []string{"OpenAI settings"}},
		{"cursor", turn.CodeLaunchFailed, []string{"Retry"}},
		{"demo", turn.CodeNoWorkspace, []string{"Retry"}},
		{"demo", turn.CodeCloneFailed, []string{"Retry"}},
		{"copilot", turn.CodeSilent, nil},
	} {
		t.Run(test.provider+" "+string(test.code), func(t *testing.T) {
			w := busyWorld(t, test.provider)
			w.fault(test.code, "It went wrong")
			w.are(turn.Failed)
			require.Regexp(t, `^It went wrong\. [A-Z].+\.\n\nError code: relay\.`+string(test.code)+`\.$`, w.failure(1).Note)
			require.Equal(t, test.buttons, w.buttons(1))
			for _, action := range w.failure(1).Actions {
				require.Equal(t, action.Kind == turn.ActionTopUp, strings.HasPrefix(action.URL, "https://"))
			}
		})
	}
}

func TestANoteWithoutADetailStillReadsWell(t *testing.T) {
	w := busyWorld(t, "demo")
	w.fault(turn.CodeLaunchFailed, "")
	require.Equal(t, "Fix the cause on the worker, then retry.\n\nError code: relay.launch_failed.", w.failure(1).Note)
}

func TestRetryLaunchesTheMessageAgainAheadOfLaterOnes(t *testing.T) {
	w := busyWorld(t, "demo")
	w.do(turn.Update{PauseOnFailure: new(true)})
	w.queue("next")
	w.fault(turn.CodeLaunchFailed, "No.")
	message := w.do(turn.RetryNow{MessageID: w.id(1)}).Message
	require.False(t, message.Final())
	require.Nil(t, message.Failure)
	require.Zero(t, message.Attempts)
	require.Equal(t, []string{"first", "next"}, w.drain())
	require.Equal(t, 2, w.view().Totals.Turns)
}

func TestRetryPutsADroppedMessageBackInTheCounts(t *testing.T) {
	w := busyWorld(t, "demo")
	w.do(turn.Empty{})
	w.fault(turn.CodeLaunchFailed, "No.")
	w.do(turn.RetryNow{MessageID: w.id(1)})
	w.claim()
	w.counts(0, 1, 0)
}

func TestARetriedMessageThatWasOfferedAsASteerCannotBeStoppedAlone(t *testing.T) {
	w := busyWorld(t, "demo")
	w.fault(turn.CodeLaunchFailed, "No.")
	w.send("next")
	w.claim()
	w.do(turn.RetryNow{MessageID: w.id(1)})
	w.do(turn.Edit{MessageID: w.id(1), Steer: true})
	w.offered()
	w.refuses(turn.Stop{MessageID: w.id(1)}, turn.Conflict, "Use Cancel instead")
}

func TestAResentMessageLosesItsRetryButton(t *testing.T) {
	w := busyWorld(t, "demo")
	w.fault(turn.CodeLaunchFailed, "No.")
	w.do(turn.Resend{MessageID: w.id(1)})
	require.Empty(t, w.buttons(1))
	w.refuses(turn.RetryNow{MessageID: w.id(1)}, turn.Conflict, "not waiting for a retry")
}

func TestPauseOnFailureNamesTheTurnAndResumesWithOneCall(t *testing.T) {
	w := busyWorld(t, "demo")
	w.do(turn.Update{PauseOnFailure: new(true)})
	w.queue("b", "c", "d")
	w.do(turn.Stop{MessageID: w.id(1)})
	w.succeed()
	w.claim()
	w.fault(turn.CodeAgentError, "Overloaded.")
	require.False(t, w.view().Paused, "neither a Stop nor a requeue is a failure")
	w.claim()
	w.fault(turn.CodeRejected, "No.")
	w.counts(0, 0, 2)
	require.Equal(t, w.get(2).ID, w.view().PausedBy)
	w.do(turn.Update{Paused: new(false)})
	require.Empty(t, w.view().PausedBy)
	require.Equal(t, []string{"c", "d"}, w.drain())
}

func TestTheManualHasARowForEveryFailureCodeAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../docs/failures.md")
	require.NoError(t, err)
	var rows []turn.Code
	for line := range strings.Lines(string(page)) {
		if rest, ok := strings.CutPrefix(line, "| `"); ok {
			code, _, _ := strings.Cut(rest, "`")
			rows = append(rows, turn.Code(code))
		}
	}
	require.ElementsMatch(t, turn.Code("").Values(), rows)
}
