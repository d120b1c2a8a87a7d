package turn_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/config"
	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	year    = 365 * 24 * time.Hour
	instant = time.Millisecond
)

// A world is one conversation with its relay, its janitor and a virtual clock. The test plays the
// user and the worker. Messages are named by their numbers.
type world struct {
	*testing.T
	storage
	rules *turn.Rules
	relay turn.Relay
	now   time.Time
	ids   int
	// unreported keeps the worker from reporting the running turn.
	unreported bool
	// snapshot is what the worker finds in the workspace. It is empty where there is no git.
	snapshot string
}

// newWorld returns an idle conversation and one worker. Settings are written as "OAR_NAME=value".
func newWorld(t *testing.T, provider string, settings ...string) *world {
	t.Helper()
	w := emptyWorld(t, settings...)
	w.join("w1", "home", provider)
	w.do(turn.Create{Profile: turn.Profile{ID: "c1", Provider: provider}})
	return w
}

// busyWorld returns a conversation whose message 1 is running.
func busyWorld(t *testing.T, provider string, settings ...string) *world {
	t.Helper()
	w := newWorld(t, provider, settings...)
	w.send("first")
	w.claim()
	return w
}

func emptyWorld(t *testing.T, settings ...string) *world {
	t.Helper()
	return &world{T: t, storage: storage{fields: map[string][]byte{}}, rules: rulesWith(t, settings...), now: time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)}
}

func rulesWith(t *testing.T, settings ...string) *turn.Rules {
	t.Helper()
	environ := map[string]string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		environ[name] = value
	}
	loaded, err := config.Load(environ)
	require.NoError(t, err)
	return loaded.Rules(providers.Traits())
}

func (w *world) nonce() string {
	w.ids++
	return fmt.Sprintf("n%d", w.ids)
}

func (w *world) try(command turn.Command) (*turn.Outcome, error) {
	return w.apply(command, turn.Env{Now: w.now, Nonce: w.nonce(), Rules: w.rules, Relay: &w.relay})
}

func (w *world) do(command turn.Command) *turn.Outcome {
	w.Helper()
	outcome, err := w.try(command)
	require.NoError(w, err)
	return outcome
}

func (w *world) refuses(command turn.Command, kind turn.RefusalKind, notice string) {
	w.Helper()
	_, err := w.try(command)
	var refusal *turn.Refusal
	require.ErrorAs(w, err, &refusal)
	require.Contains(w, refusal.Notice, notice)
	require.Equal(w, kind, refusal.Kind)
}

// What clients see.

func (w *world) view() turn.Conversation      { return w.state().View(w.rules) }
func (w *world) get(seq int) *turn.Message    { return w.state().Show(w.message(seq)) }
func (w *world) id(seq int) turn.MessageID    { return turn.MessageID(w.message(seq).ID) }
func (w *world) attempt() turn.Attempt        { return w.state().Turn.Attempt }
func (w *world) seat() turn.SeatID            { return turn.SeatID(w.state().Seat.ID) }
func (w *world) idle() bool                   { return w.state().Turn == nil }
func (w *world) failure(seq int) turn.Failure { return *w.message(seq).Failure }

// are checks the state of every message.
func (w *world) are(want ...turn.MessageState) {
	w.Helper()
	var got []turn.MessageState
	for seq := range w.state().LastSeq {
		got = append(got, w.message(seq+1).State)
	}
	require.Equal(w, want, got)
}

func (w *world) counts(pending, processing, parked int) {
	w.Helper()
	require.Equal(w, turn.Counts{Pending: pending, Processing: processing, Parked: parked}, w.state().Counts())
}

func (w *world) buttons(seq int) (labels []string) {
	for _, action := range w.failure(seq).Actions {
		labels = append(labels, action.Label)
	}
	return labels
}

// What users do.

func (w *world) send(texts ...string) { w.Helper(); w.deliver(turn.DeliverAuto, texts...) }

func (w *world) queue(texts ...string) { w.Helper(); w.deliver(turn.DeliverQueue, texts...) }

func (w *world) deliver(delivery turn.Delivery, texts ...string) {
	w.Helper()
	for _, text := range texts {
		w.do(turn.Send{Key: w.nonce(), Text: text, Delivery: delivery})
	}
}

func (w *world) set(settings turn.Settings) {
	w.relay.Settings = settings
	w.do(turn.Refresh{})
}

// What workers do.

func (w *world) join(worker, pool string, ready ...string) {
	w.relay.Workers = append(w.relay.Workers, turn.Worker{ID: worker, Pool: pool, Ready: ready})
	w.refresh()
}

func (w *world) leave(worker string) {
	w.relay.Workers = slices.DeleteFunc(w.relay.Workers, func(other turn.Worker) bool { return other.ID == worker })
	w.refresh()
}

// refresh is the relay's, which tells only active conversations of a change.
func (w *world) refresh() {
	if w.state().Active() {
		w.do(turn.Refresh{})
	}
}

// claimOf returns what the worker that gets a task would commit.
func (w *world) claimOf(task *turn.Dispatch) turn.Claim {
	claim := turn.Claim{Attempt: turn.Attempt{Seq: task.Seq, Token: w.nonce()}, Dispatch: task.ID, Worker: task.Worker}
	for _, worker := range w.relay.Workers {
		if claim.Worker == "" && worker.Pool == task.Pool && !worker.Draining {
			claim.Worker = worker.ID
		}
	}
	return claim
}

// claim waits until the dispatched task is due, and starts its turn.
func (w *world) claim() *turn.Message {
	w.Helper()
	require.NotNil(w, w.state().Dispatch, "nothing is dispatched")
	w.wait(max(w.state().Dispatch.At.Sub(w.now), 0))
	claim := w.claimOf(w.state().Dispatch)
	outcome := w.do(claim)
	require.Equal(w, claim.Token, outcome.State.Fence(), "the claim started nothing")
	w.do(turn.Prepared{Attempt: claim.Attempt, Snapshot: w.snapshot})
	return outcome.Message
}

func (w *world) finish(finish turn.Finish) {
	w.Helper()
	finish.Attempt = w.attempt()
	w.do(finish)
}

func (w *world) spend(seq int, usage turn.Usage) *turn.Outcome {
	w.Helper()
	return w.do(turn.Spend{SeatID: w.seat(), Number: w.state().Seat.Spends + 1, MessageID: w.id(seq), Usage: usage})
}

func (w *world) succeed() { w.Helper(); w.finish(turn.Finish{Reply: "done"}) }

func (w *world) fault(code turn.Code, detail string) {
	w.Helper()
	w.finish(turn.Finish{Fault: &turn.Fault{Code: code, Detail: detail}})
}

// drain runs the queue to its end, and returns the prompts in the order that they ran.
func (w *world) drain() (texts []string) {
	w.Helper()
	for len(w.state().Queue) > 0 {
		texts = append(texts, w.claim().Text)
		w.succeed()
	}
	return texts
}

// offered returns the steers that the worker gets when it rereads its attempt.
func (w *world) offered() (texts []string) {
	w.Helper()
	for _, steer := range w.do(turn.Sync{Attempt: w.attempt(), Offer: true}).Steers {
		texts = append(texts, steer.Text)
	}
	return texts
}

// fold sends a steer, which the turn takes in.
func (w *world) fold(text string) {
	w.Helper()
	w.send(text)
	w.offered()
	w.do(turn.Fold{Attempt: w.attempt(), Steer: w.state().LastSeq})
}

func (w *world) ask(request turn.Request) *turn.Card {
	w.Helper()
	return w.do(turn.OpenCard{Attempt: w.attempt(), ID: turn.CardID(w.attempt(), w.nonce()), Request: request}).Card
}

func question(choices ...string) turn.Request {
	asked := turn.Question{Text: "Which?"}
	for _, label := range choices {
		asked.Choices = append(asked.Choices, turn.Choice{Label: label})
	}
	return turn.Request{Kind: turn.CardQuestion, Questions: []turn.Question{asked}}
}

func plan() turn.Request { return turn.Request{Kind: turn.CardPlan, Plan: "1. Do it."} }

func call(effect turn.Effect, command string) turn.Request {
	return turn.Request{Kind: turn.CardPermission, Permission: &turn.Permission{Tool: "Bash", Effect: effect, Command: command}}
}

// What time does.

func (w *world) tick() {
	tick := turn.Tick{At: w.now}
	if !w.unreported {
		tick.Token, tick.ReportedAt = w.state().Fence(), w.now
	}
	w.do(tick)
}

// wait lets time pass. The janitor looks only when the conversation says that it is due.
func (w *world) wait(d time.Duration) {
	end := w.now.Add(d)
	for looks := 0; ; looks++ {
		due := w.state().Due
		if due.IsZero() || due.After(end) {
			break
		}
		if due.After(w.now) {
			w.now, looks = due, 0
		}
		require.Less(w, looks, 10, "the conversation stays due, whatever the janitor does")
		w.tick()
	}
	w.now = end
}

// sleep lets time pass in which nothing runs, the janitor included.
func (w *world) sleep(d time.Duration) {
	w.relay.Gaps = append(w.relay.Gaps, turn.Gap{From: w.now, To: w.now.Add(d)})
	w.now = w.now.Add(d)
}

// takes checks that something happens after just this long, and not an instant before.
func (w *world) takes(d time.Duration, happened func() bool) {
	w.Helper()
	w.wait(d - instant)
	w.tick()
	require.False(w, happened(), "it happened before %s", d)
	w.wait(instant)
	require.True(w, happened(), "it had not happened after %s", d)
}
