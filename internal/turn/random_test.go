package turn_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

// FuzzRandomCommands keeps the relay's promises under a random life of one conversation. Plain
// go test runs the seeds below; with -fuzz it goes on to others.
func FuzzRandomCommands(f *testing.F) {
	for seed := range uint64(60) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		providers := []string{"claude", "copilot", "demo", "grok", "copilot-extension"}
		r := &randomRun{audit: newAudit(newWorld(t, providers[seed%5])), rand: rand.New(rand.NewPCG(seed, 0))}
		r.backlog = oneOf(r, 1, 1, 2, 10)
		for range 250 {
			r.step()
		}
		r.fallSilent()
	})
}

// A randomRun plays users, workers and an unreliable network.
type randomRun struct {
	*audit
	rand *rand.Rand
	// backlog is how long users let the queue grow. Only a short one leaves room for steers.
	backlog int
	// sent holds what workers have committed, any of which may arrive again.
	sent []turn.Command
	// lost is the id of a dispatch whose task went missing.
	lost string
}

func oneOf[T any](r *randomRun, values ...T) T { return values[r.rand.IntN(len(values))] }

func (r *randomRun) oneIn(n int) bool { return r.rand.IntN(n) == 0 }

func (r *randomRun) step() {
	switch roll := r.rand.IntN(100); {
	case r.stored.Parked != nil && r.oneIn(5): // little happens while parked
		r.unpark()
	case roll < 20 && (len(r.stored.Queue) < r.backlog || r.oneIn(20)):
		if r.run(r.randomSend()); r.stored.Turn != nil && !r.oneIn(4) {
			r.run(turn.Sync{Attempt: r.stored.Turn.Attempt, Offer: true}) // the send woke the worker
		}
	case roll >= 20 && roll < 38:
		r.run(r.randomUserCommand())
	case roll < 82:
		r.work()
	case roll < 87 && len(r.sent) > 0:
		r.run(oneOf(r, r.sent...))
	case roll < 91:
		r.changeRelay()
	default:
		r.now = r.now.Add(oneOf(r, time.Second, 20*time.Second, 3*time.Minute, 11*time.Minute, 2*time.Hour, 9*time.Hour))
		if !r.oneIn(4) {
			r.look(!r.oneIn(4))
		}
	}
}

func (r *randomRun) randomSend() turn.Command {
	send := turn.Send{Key: fmt.Sprint(r.rand.IntN(200)), Text: "hello"}
	if r.oneIn(2) {
		send.Delivery = oneOf(r, send.Delivery.Values()...)
	}
	if r.oneIn(8) {
		send.Deadline = r.now.Add(oneOf(r, 0, time.Minute, time.Hour))
	}
	return send
}

func (r *randomRun) randomUserCommand() turn.Command {
	id, card, grant := turn.MessageID("none"), "none", "none"
	if len(r.messages) > 0 {
		message := oneOf(r, r.messages...)
		if unfinished := slices.DeleteFunc(slices.Clone(r.messages), (*turn.Message).Final); len(unfinished) > 0 && !r.oneIn(3) {
			message = oneOf(r, unfinished...)
		}
		id = turn.MessageID(message.ID)
	}
	if cards := r.cards(); len(cards) > 0 {
		card = oneOf(r, cards...).ID
	}
	if len(r.stored.Grants) > 0 {
		grant = r.stored.Grants[0].ID
	}
	answer := turn.AnswerCard{ID: card, Text: "This.", Allow: new(!r.oneIn(3)), Remember: r.oneIn(3)}
	resume, retry := turn.Update{Paused: new(false)}, turn.RetryNow{MessageID: id}
	return oneOf[turn.Command](r,
		answer, answer, answer, resume, resume, resume, retry, retry,
		turn.Cancel{MessageID: id}, turn.Resend{MessageID: id}, turn.Stop{MessageID: id, Pause: r.oneIn(4)},
		turn.Edit{MessageID: id, Text: new("edited")}, turn.Edit{MessageID: id, Steer: true},
		turn.Edit{MessageID: id, Position: new(r.rand.IntN(4))},
		turn.Revoke{ID: grant}, turn.StopTask{ID: oneOf(r, "a", "b")}, oneOf[turn.Command](r, turn.Kill{}, turn.Empty{}),
		oneOf[turn.Command](r, turn.Create{}, turn.Delete{IdleSince: r.stored.CreatedAt.Add(-instant)}),
		oneOf(r, turn.Update{Paused: new(true)}, turn.Update{PauseOnFailure: new(r.oneIn(2))},
			turn.Update{Mode: new(oneOf(r, turn.ModePlan.Values()...))}, turn.Update{MaxAttempts: new(r.rand.IntN(7))},
			turn.Update{CardTimeoutSeconds: new(oneOf(r, -1, 0, 60))}),
	)
}

func (r *randomRun) cards() []turn.Card {
	if r.stored.Turn == nil {
		return nil
	}
	return r.messages[r.stored.Turn.Seq-1].Cards
}

// work has a worker commit something, and now and then commit it again as if the reply were lost.
func (r *randomRun) work() {
	var command turn.Command
	switch task := r.stored.Dispatch; {
	case r.stored.Finalizing() != 0 && r.stored.Seat.ID != "" && !r.oneIn(3):
		command = turn.Finalize{SeatID: turn.SeatID(r.stored.Seat.ID), Token: r.stored.Fence(), Problem: oneOf(r, "", "", "git failed.")}
	case r.stored.Turn != nil && task == nil && !r.oneIn(10):
		command = r.randomTurnCommand(r.stored.Turn)
	case task == nil || task.ID == r.lost || r.oneIn(5):
		seat, name := turn.SeatID(r.stored.Seat.ID), oneOf(r, "a", "b")
		command = oneOf[turn.Command](r,
			turn.StartTask{SeatID: seat, ID: name}, turn.EndTask{SeatID: seat, ID: name, Status: turn.TaskCompleted},
			turn.Continue{SeatID: seat, Token: r.nonce(), ForCards: r.oneIn(3)}, r.randomAgentCommand(), turn.Vacate{SeatID: seat}, turn.Record{SeatID: seat, Launched: r.oneIn(2)},
			turn.Warm{SeatID: turn.SeatID(r.nonce()), Worker: oneOf(r, "w1", "w2")},
		)
	case r.stored.Retry != nil && r.oneIn(3):
		command = turn.Continue{SeatID: turn.SeatID(r.stored.Seat.ID), Token: r.nonce()}
	case r.oneIn(10):
		command = turn.PassOn{Dispatch: task.ID}
	case r.oneIn(12):
		r.lost = task.ID
		return
	default:
		if task.At.After(r.now) && !r.oneIn(3) {
			r.now = task.At
		}
		claim := r.claimOf(task)
		claim.NoRoom = r.oneIn(15)
		command = claim
	}
	r.sent = append(r.sent, command)
	if r.run(command); r.oneIn(3) {
		r.repeat(command)
	}
}

func (r *randomRun) randomTurnCommand(running *turn.Turn) turn.Command {
	attempt, tool, card, steer := running.Attempt, oneOf(r, "a", "b"), "none", 0
	if cards := r.cards(); len(cards) > 0 {
		card = oneOf(r, cards...).ID
	}
	if len(running.Steers) > 0 {
		steer = oneOf(r, running.Steers...).Seq
	}
	sync, fold, finish := turn.Sync{Attempt: attempt, Offer: !r.oneIn(10)}, turn.Fold{Attempt: attempt, Steer: steer}, r.randomFinish(running)
	prepared := turn.Prepared{Attempt: attempt, Snapshot: oneOf(r, "", "tree", "tree")}
	crossing := turn.Continue{SeatID: turn.SeatID(r.stored.Seat.ID), Token: r.nonce(), Crossed: attempt.Token}
	return oneOf[turn.Command](r,
		sync, sync, sync, sync, fold, fold, finish, finish, finish,
		turn.OpenCard{Attempt: attempt, ID: turn.CardID(attempt, r.nonce()), Request: oneOf(r, question(), plan(), call(turn.EffectOther, tool))},
		turn.WithdrawCard{Attempt: attempt, ID: card},
		turn.OpenTool{Attempt: attempt, Call: turn.Call{ID: tool}}, turn.CloseTool{Attempt: attempt, Result: turn.Result{ID: tool}},
		turn.Note{Attempt: attempt, Remark: turn.Remark{Text: tool}}, turn.Compact{Attempt: attempt, Active: r.oneIn(3)},
		turn.Await{Attempt: attempt, Conversations: oneOf(r, nil, []string{"c2"})},
		prepared, prepared, prepared, turn.Withdraw{Attempt: attempt, Steer: steer}, r.randomAgentCommand(), r.randomAgentCommand(),
		oneOf[turn.Command](r, crossing, crossing, crossing, turn.Disown{Attempt: attempt}, turn.GiveBack{Attempt: attempt}),
	)
}

// randomAgentCommand is about any message, as background work outlasts its turn.
func (r *randomRun) randomAgentCommand() turn.Command {
	seat, tool := turn.SeatID(r.stored.Seat.ID), oneOf(r, "x", "y")
	hosts := slices.DeleteFunc(slices.Clone(r.messages), func(m *turn.Message) bool { return r.stored.Show(m).ActivityCount == 0 })
	if len(hosts) == 0 {
		return turn.CloseSubagentTool{SeatID: seat, Result: turn.Result{ID: tool}}
	}
	subagent := turn.Subagent{SeatID: seat, Parent: turn.Step{MessageID: oneOf(r, hosts...).ID}}
	spend := turn.Spend{
		SeatID: seat, Number: r.stored.Seat.Spends + 1, MessageID: turn.MessageID(subagent.Parent.MessageID), Usage: turn.Usage{InputTokens: new(int64(7))},
	}
	return oneOf[turn.Command](r,
		spend, turn.Together{spend, turn.StartTask{SeatID: seat, ID: "a"}},
		turn.OpenSubagentTool{Subagent: subagent, Call: turn.Call{ID: tool}}, turn.CloseSubagentTool{SeatID: seat, Result: turn.Result{ID: tool}},
		turn.SubagentNote{Subagent: subagent, Remark: turn.Remark{Text: tool, Thinking: r.oneIn(2)}},
	)
}

func (r *randomRun) randomFinish(running *turn.Turn) turn.Finish {
	finish := turn.Finish{Attempt: running.Attempt, Reply: oneOf(r, "", "text"), Aftermath: turn.Aftermath{NextToken: r.nonce()}}
	switch r.rand.IntN(5) {
	case 0:
		finish.Cause, finish.AgentGone = oneOf(r, turn.CauseWorkerDied, turn.CauseRestart), true
	case 1:
		finish.Fault = &turn.Fault{Code: turn.CodeAgentError}
	case 2:
		finish.Fault = &turn.Fault{Code: oneOf(r, turn.CodeUsageLimit, turn.CodeLaunchFailed, turn.CodeSilent), Until: r.now.Add(oneOf(r, 0, time.Hour))}
	}
	for _, steer := range running.Steers {
		fate := oneOf(r, &finish.Unknown, &finish.Begun, nil)
		if fate == &finish.Begun && steer.For != 0 && steer.For != steer.Seq {
			continue // it is for a turn that has yet to begin
		}
		if fate != nil && !steer.Folded {
			*fate = append(*fate, steer.Seq)
		}
	}
	return finish
}

func (r *randomRun) changeRelay() {
	workers := r.relay.Workers
	switch roll := r.rand.IntN(8); {
	case roll < 2 || len(workers) == 0:
		r.addWorker()
	case roll < 4:
		r.relay.Workers = workers[1:]
	case roll < 5:
		workers[r.rand.IntN(len(workers))].Draining = true
	case roll < 6:
		r.sleep(9 * time.Hour)
	default:
		limit := oneOf(r, nil, new(time.Duration(0)), new(5*time.Minute))
		r.relay.Settings = turn.Settings{MaxTurn: limit, BackgroundTimeout: limit, Paused: r.oneIn(4)}
	}
	if !r.oneIn(5) { // else other commands come first
		r.run(turn.Refresh{})
	}
}

// look is a pass of the janitor.
func (r *randomRun) look(reported bool) {
	tick := turn.Tick{At: r.now, Lost: r.lost}
	if reported {
		tick.Token, tick.ReportedAt = r.stored.Fence(), r.now
	}
	r.run(tick)
}

func (r *randomRun) addWorker() {
	r.relay.Workers = append(r.relay.Workers, turn.Worker{ID: r.nonce(), Pool: "home", Ready: []string{r.stored.Provider}})
}

func (r *randomRun) unpark() {
	r.relay.Settings.Paused = false
	if !slices.ContainsFunc(r.relay.Workers, func(w turn.Worker) bool { return !w.Draining }) {
		r.addWorker()
	}
	r.run(turn.Update{Paused: new(false), PauseOnFailure: new(false)})
}

// fallSilent leaves workers that take tasks and are never heard of again. The janitor, looking only
// when the conversation is due, has to finish everything.
func (r *randomRun) fallSilent() {
	r.unpark()
	for steps := 0; r.stored.Turn != nil || len(r.stored.Queue) > 0 || r.stored.Finalizing() != 0; steps++ {
		require.Less(r, steps, 20*len(r.messages), "the conversation never comes to rest")
		if task := r.stored.Dispatch; task != nil && task.ID != r.lost && !task.At.After(r.stored.Due) {
			r.now = slices.MaxFunc([]time.Time{r.now, task.At}, time.Time.Compare)
			r.run(r.claimOf(task))
		} else {
			r.now = slices.MaxFunc([]time.Time{r.now, r.stored.Due}, time.Time.Compare)
			r.look(false)
		}
	}
	for _, message := range r.messages {
		require.True(r, message.Final(), "message %d is left %s", message.Seq, message.State)
	}
}
