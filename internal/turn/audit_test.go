package turn_test

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/oar-relay/oar/internal/turn"
)

// An audit checks the relay's promises after every command, against books of its own.
type audit struct {
	*world
	stored   *turn.State
	messages []*turn.Message
	history  []turn.Command

	// reordered holds the messages that may run out of the order in which they were sent.
	reordered map[int]bool
	// retrying is the message that was requeued and has not run again, or 0.
	retrying int
	// offers holds each steer's number with the token of each attempt that it was offered to.
	offers map[turn.Attempt]bool
}

func newAudit(w *world) *audit {
	return &audit{world: w, stored: w.state(), reordered: map[int]bool{}, offers: map[turn.Attempt]bool{}}
}

func (a *audit) holds(ok bool, promise string) {
	if ok {
		return
	}
	for _, command := range a.history[max(len(a.history)-20, 0):] {
		a.Logf("%T%+v", command, command)
	}
	a.Fatalf("broken: %s\n%s", promise, a.fields["state"])
}

func (a *audit) run(command turn.Command) {
	a.history = append(a.history, command)
	replaced := a.isReplaced(command)
	outcome, err := a.try(command)
	a.holds(!replaced || errors.Is(err, turn.ErrReplaced), "a replaced attempt changes nothing")
	if err != nil {
		_, refused := errors.AsType[*turn.Refusal](err)
		a.holds(refused && outcome == nil, "a refusal leaves nothing to store, send or enqueue")
		return
	}
	if edit, ok := command.(turn.Edit); ok && edit.Position != nil {
		a.reordered[outcome.Message.Seq] = true
	}
	before := slices.Clone(a.messages)
	a.checkPhase(a.stored.Turn, a.state())
	a.stored = a.state()
	for _, changed := range outcome.Messages {
		if changed.Seq > len(a.messages) {
			a.messages, before = append(a.messages, nil), append(before, &turn.Message{State: turn.Queued})
		}
		a.messages[changed.Seq-1] = a.message(changed.Seq)
	}
	for _, changed := range outcome.Messages {
		was, is := before[changed.Seq-1], a.messages[changed.Seq-1]
		a.checkChange(command, was, is)
		a.checkOrder(command, was, is)
	}
	a.checkPlaces()
	a.checkSums()
	a.checkProgress()
}

// repeat runs a worker's command a second time.
func (a *audit) repeat(command turn.Command) {
	before := maps.Clone(a.fields)
	a.run(command)
	a.holds(reflect.DeepEqual(before, a.fields), "a worker's command is safe to repeat")
}

func (a *audit) isReplaced(command turn.Command) bool {
	switch command := command.(type) {
	case turn.Claim:
		return false
	case turn.Finish:
		return command.Token != a.stored.Fence() && command.NextToken != a.stored.Fence()
	}
	if _, several := command.(turn.Together); several {
		return false
	}
	token := reflect.ValueOf(command).FieldByName("Attempt")
	return token.IsValid() && token.FieldByName("Token").String() != a.stored.Fence()
}

func (a *audit) checkPhase(was *turn.Turn, state *turn.State) {
	is := state.Turn
	switch {
	case was != nil && is != nil && is.Token == was.Token:
		a.holds(slices.Index(was.Phase.Values(), was.Phase) <= slices.Index(is.Phase.Values(), is.Phase), "a turn never goes back a phase")
	case was != nil && was.Ending != nil && was.Ending.Cause == "":
		a.holds(a.message(was.Seq).Final(), "a turn that its agent finished is never run again")
	case is != nil && was == nil:
		a.holds(a.stored.Finalizing() == 0, "nothing starts before the last turn is finalized")
	}
	a.holds(is == nil || (is.Phase == turn.PhaseFinalize) == (is.Ending != nil), "a turn has an ending just while it is finalized")
	a.holds(len(state.Seat.Tools) == 0 || is != nil || state.RunsTasks(), "no step runs on without a turn or a task")
}

func working(message *turn.Message) bool {
	return message.State == turn.Running || message.State == turn.Waiting
}

func (a *audit) checkChange(command turn.Command, was, is *turn.Message) {
	_, retried := command.(turn.RetryNow)
	revived := retried && was.Failure != nil && was.Failure.Code == turn.CodeLaunchFailed && !was.Continuation && was.ResentAs == ""
	if revived || is.Offered || is.Delivery == turn.DeliverInterrupt {
		a.reordered[is.Seq] = true
	}
	a.holds(!was.Final() || revived || is.State == was.State && is.FinishedAt.Equal(was.FinishedAt), "a final state is never left")
	a.holds(was.State != turn.Steered || is.State == turn.Steered || is.State == turn.Failed, "a folded message is never replayed")
	a.holds(is.Attempts >= 0 && is.Attempts <= 5, "a message gets five attempts")
	a.holds((is.State == turn.Failed) == (is.Failure != nil), "a failed message has a note, and no other")
	if is.State == turn.Cancelled && !was.Final() && !is.Continuation {
		_, givenBack := command.(turn.GiveBack)
		a.holds(givenBack || was.State == turn.Queued && (is.Attempt == was.Attempt || was.Offered), "a cancelled message was not running")
		_, byUser := command.(turn.Cancel)
		a.holds(!byUser || !was.Offered, "an offered steer is cancelled only once the agent has given it back")
	}
}

func (a *audit) checkOrder(command turn.Command, was, is *turn.Message) {
	_, claimed := command.(turn.Claim)
	if is.Offered && !was.Offered && !working(was) {
		offer := turn.Attempt{Seq: is.Seq, Token: a.stored.Fence()}
		a.holds(!a.offers[offer], "a steer is offered to a turn once")
		a.offers[offer] = true
		a.holds(a.retrying == 0, "no steer overtakes a retry")
		a.holds(!a.overtakes(is, turn.DeliverAuto), "no steer overtakes an older auto message")
	}
	if is.Attempt > was.Attempt && !is.Continuation {
		a.holds(a.retrying == 0 || a.retrying == is.Seq, "nothing overtakes a retry")
		a.holds(a.reordered[is.Seq] || !a.overtakes(is, is.Delivery.Values()...), "the oldest message runs first")
		a.holds(!claimed || !a.stored.Paused && !a.relay.Settings.Paused, "nothing is picked up during a pause")
		a.holds(was.Offered || was.Attempt > 0 || is.Deadline.IsZero() || is.Deadline.After(a.now), "nothing starts after its deadline")
	}
	switch {
	case is.State == turn.Queued && working(was):
		a.holds(!is.Continuation && (!is.Dropped || is.Offered) && !was.Stopping, "no continuation, dropped or stopped turn is requeued")
		a.retrying = is.Seq
	case is.State != turn.Queued && a.retrying == is.Seq:
		a.retrying = 0
	}
}

// overtakes reports whether an older message with one of the deliveries is still queued.
func (a *audit) overtakes(message *turn.Message, deliveries ...turn.Delivery) bool {
	return slices.ContainsFunc(a.messages[:message.Seq-1], func(older *turn.Message) bool {
		return older.State == turn.Queued && !older.Offered && !a.reordered[older.Seq] && slices.Contains(deliveries, older.Delivery)
	})
}

func (a *audit) checkPlaces() {
	places := map[int]int{}
	for _, place := range a.stored.Queue {
		places[place.Seq]++
		a.holds(a.messages[place.Seq-1].State == turn.Queued, "only queued messages are in the queue")
	}
	if running := a.stored.Turn; running != nil {
		places[running.Seq]++
		for _, steer := range running.Steers {
			places[steer.Seq]++
		}
	}
	a.holds(a.stored.LastSeq == len(a.messages), "every message is stored")
	for _, message := range a.messages {
		a.holds(message.Final() && places[message.Seq] == 0 || !message.Final() && places[message.Seq] == 1,
			"an unfinished message is in one place, and a final one in none")
		a.holds(working(message) == a.stored.Runs(message.Seq), "one turn runs at a time")
		open := slices.ContainsFunc(message.Cards, func(card turn.Card) bool { return card.Answer == nil })
		a.holds(open == (message.State == turn.Waiting), "a message waits just while it has an open card")
	}
}

func (a *audit) checkSums() {
	var counts turn.Counts
	var duration, tokens int64
	for _, message := range a.messages {
		switch {
		case message.Dropped:
		case working(message):
			counts.Processing++
		case a.stored.Show(message).Parked != nil:
			counts.Parked++
		case message.State == turn.Queued:
			counts.Pending++
		}
		if spent := a.stored.Show(message).Usage.InputTokens; spent != nil {
			tokens += *spent
		}
		if message.DurationMS != nil {
			duration += *message.DurationMS
		}
	}
	a.holds(counts == a.stored.Counts(), "the counts add up")
	a.holds(duration == a.stored.Totals.DurationMS && tokens == *cmp.Or(a.stored.Totals.InputTokens, new(int64)), "the totals add up")
}

func (a *audit) checkProgress() {
	state := a.stored
	switch {
	case state.Finalizing() != 0:
		served := slices.ContainsFunc(a.relay.Workers, func(w turn.Worker) bool { return !w.Draining })
		a.holds(state.Seat.ID == "" || state.Dispatch == nil, "only one worker finalizes")
		a.holds(state.Seat.ID != "" || state.Dispatch != nil || !served, "what is to be finalized has a worker or a task")
		a.holds(!state.Due.IsZero() || state.Turn == nil && !served, "finalizing has a deadline")
	case state.Turn != nil:
		_, alive := a.relay.Worker(state.Seat.Worker)
		a.holds(alive && !state.Due.IsZero() && state.Dispatch == nil, "a turn has a worker and a deadline, and nothing else a task")
	case len(state.Queue) > 0 && (state.Parked == nil || state.Parked.Reason == turn.ParkUsageLimit):
		a.holds(state.Dispatch != nil && state.Dispatch.Seq == state.Queue[0].Seq && !state.Due.IsZero(), "a head that can run has a task and a deadline")
	}
}
