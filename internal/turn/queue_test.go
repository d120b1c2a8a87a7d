package turn_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func TestMessagesRunOneAtATimeOldestFirst(t *testing.T) {
	w := newWorld(t, "demo")
	w.send("a", "b", "c")
	require.False(t, w.view().Busy)
	require.Equal(t, "a", w.claim().Text)
	w.are(turn.Running, turn.Queued, turn.Queued)
	require.True(t, w.view().Busy)
	require.Nil(t, w.state().Dispatch)
	w.succeed()
	require.Equal(t, []string{"b", "c"}, w.drain())
	w.are(turn.Done, turn.Done, turn.Done)
	require.Zero(t, w.state().Due, "an idle conversation costs the janitor nothing")
}

func TestAQueuedMessageSaysWhatItWaitsFor(t *testing.T) {
	w := newWorld(t, "demo")
	w.queue("a", "b")
	require.Equal(t, "slot", w.get(1).WaitsFor)
	require.True(t, w.view().WaitsForSlot)
	require.Equal(t, "turn", w.get(2).WaitsFor)
	require.Equal(t, 1, *w.get(2).Position)
	w.claim()
	w.send("c")
	require.Equal(t, "turn", w.get(2).WaitsFor)
	require.Equal(t, "steer", w.get(3).WaitsFor)
	w.fault(turn.CodeAgentError, "Overloaded.")
	require.Equal(t, "retry", w.get(1).WaitsFor)
	require.False(t, w.view().WaitsForSlot)
}

func TestTheSameKeyIsTheSameMessageEvenAfterAnEdit(t *testing.T) {
	w := newWorld(t, "demo")
	first := w.do(turn.Send{Key: "k", Text: "hello"}).Message
	w.do(turn.Edit{MessageID: w.id(1), Text: new("edited")})
	again := w.do(turn.Send{Key: "k", Text: "hello"})
	require.Equal(t, first.ID, again.Message.ID)
	require.Empty(t, again.Events)
	w.refuses(turn.Send{Key: "k", Text: "other"}, turn.Invalid, "already used for a different text")
	w.are(turn.Queued)
}

func TestTheSameTextUnderAnotherKeyOrNoneIsANewMessage(t *testing.T) {
	w := newWorld(t, "demo")
	for _, key := range []string{"a", "b", "", ""} {
		w.do(turn.Send{Key: key, Text: "hello"})
	}
	w.counts(4, 0, 0)
}

func TestTextMustBeNeitherBlankNorOverOneMebibyte(t *testing.T) {
	w := newWorld(t, "demo")
	longest := strings.Repeat("x", 1<<20)
	w.send(longest)
	for text, notice := range map[string]string{"": "is empty", "\ufeff \r\n": "is empty", longest + "x": "limit is 1 MiB"} {
		w.refuses(turn.Send{Text: text}, turn.Invalid, notice)
		w.refuses(turn.Edit{MessageID: w.id(1), Text: &text}, turn.Invalid, notice)
	}
}

func TestTextIsTidiedAndTheFirstLineBecomesTheTitle(t *testing.T) {
	w := newWorld(t, "demo")
	w.send("\ufeffFix the cart\r\nin detail", "later")
	require.Equal(t, "Fix the cart\nin detail", w.get(1).Text)
	require.Equal(t, "Fix the cart", w.view().Title)
}

func TestAQueueHoldsAThousandMessages(t *testing.T) {
	w := newWorld(t, "demo")
	for range 1000 {
		w.send("x")
	}
	w.refuses(turn.Send{Text: "x"}, turn.Conflict, "already has 1000 queued messages")
	w.claim()
	w.queue("fits again")
	require.Equal(t, 1001, w.do(turn.Empty{}).Dropped)
}

func TestUnknownIDsAreNotFound(t *testing.T) {
	w := busyWorld(t, "demo")
	for _, id := range []string{"", "-", "m", "m0-x", "m1-other", "m2-x", "m-1", "m99999999999999999999-x", "é"} {
		w.refuses(turn.Cancel{MessageID: turn.MessageID(id)}, turn.NotFound, "no message")
		w.refuses(turn.AnswerCard{ID: id}, turn.NotFound, "no card")
	}
}

func TestCancelThatBeatsThePickupKeepsTheMessageFromRunning(t *testing.T) {
	w := newWorld(t, "demo")
	w.send("a", "b")
	task := w.state().Dispatch
	outcome := w.do(turn.Cancel{MessageID: w.id(1)})
	require.Equal(t, "Queued message cancelled.", outcome.Message.Notice)
	require.Equal(t, task, outcome.Revoked)
	w.do(w.claimOf(task))
	w.are(turn.Cancelled, turn.Queued)
	require.Empty(t, w.do(turn.Cancel{MessageID: w.id(1)}).Events, "a repeat changes nothing")
	require.Equal(t, []string{"b"}, w.drain())
}

func TestCancelAfterThePickupIsRefused(t *testing.T) {
	w := busyWorld(t, "demo")
	w.refuses(turn.Cancel{MessageID: w.id(1)}, turn.Conflict, "Message is already being processed. Use Stop on the thinking bubble instead.")
}

func TestEachUnfinishedMessageIsCountedOnce(t *testing.T) {
	w := busyWorld(t, "demo")
	w.fold("folded")
	w.counts(0, 1, 0)
	w.send("offered")
	w.offered()
	w.queue("queued")
	w.counts(2, 1, 0)
	w.ask(question())
	w.counts(2, 1, 0)
	w.do(turn.Update{Paused: new(true)})
	w.counts(1, 1, 1)
}

func TestEmptyCancelsTheQueueAndLetsTheRunningTurnEnd(t *testing.T) {
	w := busyWorld(t, "demo")
	w.queue("b", "c")
	require.Equal(t, 3, w.do(turn.Empty{}).Dropped)
	w.are(turn.Running, turn.Cancelled, turn.Cancelled)
	require.True(t, w.get(1).Dropped)
	w.counts(0, 0, 0)
	require.Zero(t, w.do(turn.Empty{}).Dropped)

	w.send("next")
	require.Empty(t, w.offered())
	require.Nil(t, w.state().Dispatch, "the next message waits for the dropped turn")
	w.succeed()
	require.Equal(t, turn.Done, w.get(1).State)
	require.Equal(t, []string{"next"}, w.drain())
}

func TestEmptyDropsParkedMessagesAndRetries(t *testing.T) {
	w := busyWorld(t, "demo")
	w.fault(turn.CodeAgentError, "Overloaded.")
	w.do(turn.Update{Paused: new(true)})
	w.send("b")
	require.Equal(t, 2, w.do(turn.Empty{}).Dropped)
	w.are(turn.Cancelled, turn.Cancelled)
	require.Nil(t, w.state().Retry)
}

func TestADroppedTurnIsNeverRetried(t *testing.T) {
	w := busyWorld(t, "demo")
	w.do(turn.Empty{})
	w.fault(turn.CodeAgentError, "Overloaded.")
	w.are(turn.Failed)
	require.Equal(t, turn.CodeDroppedRetry, w.failure(1).Code)
}

func TestStopReachesADroppedTurnAndItsDroppedSteerNeverRuns(t *testing.T) {
	w := busyWorld(t, "demo")
	w.send("steer")
	w.offered()
	require.Equal(t, 2, w.do(turn.Empty{}).Dropped)
	w.do(turn.Stop{MessageID: w.id(1)})
	w.succeed()
	w.are(turn.Stopped, turn.Cancelled)
}

func TestAnEditRacingThePickupEitherRunsOrIsRefused(t *testing.T) {
	w := newWorld(t, "demo")
	w.send("old")
	claim := w.claimOf(w.state().Dispatch)
	w.do(turn.Edit{MessageID: w.id(1), Text: new("new")})
	require.Equal(t, "new", w.do(claim).Message.Text)

	tooLate := turn.Edit{MessageID: w.id(1), Text: new("newer")}
	w.refuses(tooLate, turn.Conflict, "The agent already has this message")
	w.fault(turn.CodeAgentError, "Overloaded.")
	w.refuses(tooLate, turn.Conflict, "The agent already has this message")
	w.do(turn.Cancel{MessageID: w.id(1)})
	w.refuses(tooLate, turn.Conflict, "was cancelled")
}

func TestAQueuedMessageMovesWithinItsQueue(t *testing.T) {
	w := newWorld(t, "demo")
	w.send("a", "b", "c", "d")
	w.do(turn.Edit{MessageID: w.id(3), Position: new(0)})
	w.do(turn.Edit{MessageID: w.id(1), Position: new(99)})
	w.refuses(turn.Edit{MessageID: w.id(2), Position: new(-1)}, turn.Invalid, "counts from 0")
	require.Equal(t, []string{"c", "b", "d", "a"}, w.drain())
}

func TestAnEditThatIsPartlyRefusedChangesNothing(t *testing.T) {
	w := newWorld(t, "demo")
	w.send("old")
	w.refuses(turn.Edit{MessageID: w.id(1), Text: new("new"), Steer: true}, turn.Conflict, "no running turn")
	require.Equal(t, []string{"old"}, w.drain())
}

func TestInterruptStopsTheTurnAndRunsNext(t *testing.T) {
	w := busyWorld(t, "demo")
	w.queue("later")
	w.deliver(turn.DeliverInterrupt, "urgent", "also urgent")
	require.True(t, w.get(1).Stopping)
	w.succeed()
	require.Equal(t, turn.Stopped, w.get(1).State)
	require.Equal(t, []string{"urgent", "also urgent", "later"}, w.drain())
}

func TestRejectIsRefusedUnlessTheMessageWouldRunAtOnce(t *testing.T) {
	w := newWorld(t, "demo")
	reject := turn.Send{Key: "k", Text: "a", Delivery: turn.DeliverReject}
	w.do(reject)
	w.refuses(turn.Send{Text: "b", Delivery: turn.DeliverReject}, turn.Conflict, "busy")
	w.claim()
	w.refuses(turn.Send{Text: "b", Delivery: turn.DeliverReject}, turn.Conflict, "busy")
	require.Equal(t, turn.Running, w.do(reject).Message.State, "its own repeat is no second message")
}

func TestAMessageWithoutADeliveryTakesTheConversationsDefault(t *testing.T) {
	w := busyWorld(t, "demo")
	w.deliver("", "steers")
	w.do(turn.Update{Delivery: new(turn.DeliverQueue)})
	w.deliver("", "waits")
	require.Equal(t, []string{"steers"}, w.offered())
}

func TestAMessageThatHasNotStartedByItsDeadlineIsCancelled(t *testing.T) {
	w := busyWorld(t, "demo")
	w.do(turn.Send{Text: "b", Delivery: turn.DeliverQueue, Deadline: w.now.Add(5 * time.Minute)})
	w.do(turn.Update{Paused: new(true)})
	w.takes(5*time.Minute, func() bool { return w.get(2).State == turn.Cancelled })
	require.Equal(t, "Cancelled because it had not started by its deadline, 2030-01-02T03:05:00Z.", w.get(2).Notice)
}

func TestADeadlineHoldsBeforeTheJanitorLooks(t *testing.T) {
	w := newWorld(t, "demo")
	w.do(turn.Send{Text: "a", Deadline: w.now.Add(time.Second)})
	w.now = w.now.Add(time.Second)
	w.do(w.claimOf(w.state().Dispatch))
	w.send("b")
	w.claim()
	w.do(turn.Send{Text: "steer", Deadline: w.now.Add(time.Second)})
	w.now = w.now.Add(time.Second)
	require.Empty(t, w.offered())
	w.do(turn.Send{Text: "too late to interrupt", Delivery: turn.DeliverInterrupt, Deadline: w.now})
	w.succeed()
	w.are(turn.Cancelled, turn.Done, turn.Cancelled, turn.Cancelled)
}

func TestADeadlineSparesAMessageThatHasStarted(t *testing.T) {
	w := newWorld(t, "demo")
	w.do(turn.Send{Text: "a", Deadline: w.now.Add(time.Second)})
	w.claim()
	w.fault(turn.CodeAgentError, "Overloaded.")
	require.Equal(t, []string{"a"}, w.drain())
}
