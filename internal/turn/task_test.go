package turn_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

// leaveTask ends the turn with a background task running.
func (w *world) leaveTask(id string) {
	w.do(turn.StartTask{SeatID: w.seat(), ID: id, Description: "npm run dev"})
	w.succeed()
}

func (w *world) taskToldToStop() bool { return w.view().Tasks[0].Stopping != "" }

func TestBackgroundTasksTimeOutFourHoursAfterTheReply(t *testing.T) {
	w := busyWorld(t, "claude")
	w.do(turn.StartTask{SeatID: w.seat(), ID: "t"})
	w.wait(30 * time.Minute)
	w.succeed()
	w.takes(4*time.Hour, w.taskToldToStop)
	w.do(turn.EndTask{SeatID: w.seat(), ID: "t", Status: turn.TaskStopped})
	require.Equal(t, turn.TaskTimedOut, w.view().Tasks[0].Status)
	w.are(turn.Done)
}

func TestTheBackgroundTimeoutNeverLimitsATurnAndStartsOverAfterIt(t *testing.T) {
	w := busyWorld(t, "claude", "OAR_MAX_TURN_DURATION=0")
	w.leaveTask("t")
	w.wait(3 * time.Hour)
	w.send("next")
	w.claim()
	w.wait(5 * time.Hour)
	w.succeed()
	w.takes(4*time.Hour, w.taskToldToStop)
}

func TestTheBackgroundTimeoutChangesUnderRunningTasks(t *testing.T) {
	w := busyWorld(t, "claude")
	w.leaveTask("t")
	w.set(turn.Settings{BackgroundTimeout: new(time.Duration(0))})
	w.wait(9 * time.Hour)
	w.set(turn.Settings{BackgroundTimeout: new(10 * time.Hour)})
	w.takes(time.Hour, w.taskToldToStop)
}

func TestEachTaskHasItsOwnStop(t *testing.T) {
	w := busyWorld(t, "claude")
	start := turn.StartTask{SeatID: w.seat(), ID: "a"}
	w.do(start)
	w.leaveTask("b")
	require.Equal(t, []string{"w1"}, w.do(turn.StopTask{ID: "a"}).Wake)
	w.do(start)
	require.True(t, w.taskToldToStop(), "a repeated start does not undo the Stop")
	w.do(turn.EndTask{SeatID: w.seat(), ID: "a", Status: turn.TaskFailed})
	require.Equal(t, turn.TaskStopped, w.view().Tasks[0].Status)
	require.Equal(t, turn.TaskRunning, w.view().Tasks[1].Status)
	w.refuses(turn.StopTask{ID: "a"}, turn.Conflict, "already ended")
	w.refuses(turn.StopTask{ID: "c"}, turn.NotFound, "no background task")
}

func TestATaskIsLostWithItsAgent(t *testing.T) {
	for name, end := range map[string]func(w *world){
		"it ended":         func(w *world) { w.do(turn.Vacate{SeatID: w.seat()}) },
		"it was succeeded": func(w *world) { w.do(turn.Record{SeatID: w.seat(), Launched: true}) },
		"its worker died":  func(w *world) { w.leave("w1") },
	} {
		w := busyWorld(t, "claude")
		w.leaveTask("t")
		end(w)
		require.Equal(t, turn.TaskLost, w.view().Tasks[0].Status, name)
		require.Zero(t, w.state().Due, name)
	}
}

func TestOnlyTheLatestEndedTasksStayListed(t *testing.T) {
	w := busyWorld(t, "claude")
	w.leaveTask("server")
	for i := range 50 {
		w.do(turn.StartTask{SeatID: w.seat(), ID: fmt.Sprint(i)})
		w.do(turn.EndTask{SeatID: w.seat(), ID: fmt.Sprint(i), Status: turn.TaskCompleted})
	}
	tasks := w.view().Tasks
	require.Less(t, len(tasks), 25)
	require.Equal(t, "server", tasks[0].ID)
	require.Equal(t, "49", tasks[len(tasks)-1].ID)
}

func TestAContinuationIsATurnWithNoPrompt(t *testing.T) {
	w := busyWorld(t, "claude")
	w.leaveTask("t")
	w.send("next")
	task, begin := w.state().Dispatch, turn.Continue{SeatID: w.seat(), Token: "own"}
	message := w.do(begin).Message
	require.True(t, message.Continuation)
	require.Empty(t, message.Text)
	require.Equal(t, message.ID, w.do(begin).Message.ID, "a repeat is the same turn")
	w.do(w.claimOf(task))
	w.are(turn.Done, turn.Queued, turn.Running)
	w.succeed()
	require.Equal(t, []string{"next"}, w.drain())
}

func TestAContinuationIsNeverReplayed(t *testing.T) {
	for code, want := range map[turn.Code]turn.MessageState{turn.CodeAgentError: turn.Cancelled, turn.CodeLaunchFailed: turn.Failed} {
		w := busyWorld(t, "claude")
		w.leaveTask("t")
		w.do(turn.Continue{SeatID: w.seat(), Token: "own"})
		w.fault(code, "No.")
		w.are(turn.Done, want)
		w.refuses(turn.Resend{MessageID: w.id(2)}, turn.Conflict, "Only a prompt")
		w.refuses(turn.RetryNow{MessageID: w.id(2)}, turn.Conflict, "not waiting for a retry")
	}
}
