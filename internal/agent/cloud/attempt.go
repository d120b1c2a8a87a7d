package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	// defaultBackgroundTimeout stands in for no limit, since an open turn holds up the queue.
	defaultBackgroundTimeout = 60 * time.Minute
	// restTimeout ends a turn whose agent has had its say, in a session that does not go idle
	// because an earlier turn's background work goes on.
	restTimeout = 30 * time.Second
	// startTimeout is how long a message may stay queued. The service can drop one unannounced.
	startTimeout = 5 * time.Minute
)

var (
	errStopped              = errors.New("the turn was stopped")
	errInterruptedElsewhere = turn.Faultf(turn.CodeCutShort, "The remote turn was interrupted, and not by the relay.")
	errNeverStarted         = turn.Faultf(turn.CodeAgentError, "Claude Cloud did not take up the message within %.0f minutes.", startTimeout.Minutes())
)

// An attempt is one try at a message. It sends the message, unless an earlier attempt has, and
// follows the remote turn to its end.
type attempt struct {
	*session
	prompt agent.Prompt
	// stop ends the attempt's context, with the reason.
	stop context.CancelCauseFunc
	done chan struct{}

	feed    *feed
	helpers sync.WaitGroup
	// answering withdraws the answer to each call that is being seen to.
	answering map[string]context.CancelFunc
	// inherited holds the calls that were open before the attempt began.
	inherited map[string]*call
	// remote is nil until the attempt has a remote turn of its own.
	remote *remoteTurn
}

// run returns the event that ends the turn.
func (a *attempt) run(ctx context.Context) agent.Event {
	a.answering = map[string]context.CancelFunc{}
	a.feed = newFeed(a.api, a.id, a.handle.Mark)
	a.helpers.Go(func() { a.stop(a.feed.run(ctx)) })
	err := a.work(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errStopped) {
		err = errStopped
	}
	a.stop(nil)
	a.helpers.Wait()

	ended := agent.Ended{TurnID: a.prompt.ID}
	switch {
	case errors.Is(err, errSessionOver):
		return agent.Died{Err: err}
	case errors.Is(err, errStopped):
		a.interrupt()
	case errors.Is(err, errOutage):
		ended.Fault = turn.Faultf(turn.CodeAgentError, "The relay lost sight of the remote turn: %v.", err)
		return ended
	case errors.Is(err, errNeverStarted):
		a.interrupt()
		ended.Fault = errNeverStarted
	case err != nil:
		ended.Fault = faultOf(err)
		return ended
	default:
		ended.Fault = a.remote.fault
		if ended.Fault == nil && a.remote.interrupted {
			ended.Fault = errInterruptedElsewhere
		}
	}
	if a.remote != nil {
		a.account(a.remote.requests, a.finalCost())
	}
	return ended
}

func (a *attempt) work(ctx context.Context) error {
	var history []event
	select {
	case history = <-a.feed.batches:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	earlier := newRemoteTurn(a.handle.Mark, func(agent.Event) {})
	earlier.apply(history...)
	a.inherited = maps.Clone(earlier.calls)

	if a.handle.Message == a.prompt.MessageID && earlier.sent && !earlier.spoiled() && !a.handle.Stopped {
		a.host.Emit(agent.Notice{Text: "Following the remote turn that an earlier attempt began."})
		a.remote = newRemoteTurn(a.handle.Mark, a.host.Emit)
		a.remote.apply(history...)
	} else {
		if err := a.outwait(ctx, earlier); err != nil {
			return err
		}
		if err := a.send(ctx, earlier); err != nil {
			return err
		}
	}
	if err := a.follow(ctx, a.remote, a.remote.finished); err != nil {
		return err
	}
	if a.remote.over && a.remote.fault == nil {
		return errSessionOver
	}
	return nil
}

// outwait lets an earlier turn end, or the service could fold this message into it.
func (a *attempt) outwait(ctx context.Context, earlier *remoteTurn) error {
	switch stopped := a.handle.Stopped || earlier.interrupted; {
	case earlier.settled():
	case !stopped:
		a.host.Emit(agent.Notice{Text: "Waiting for an earlier turn that still runs in the remote session."})
	case !earlier.interrupted || earlier.awaitsAnswer():
		if err := a.stopAgain(ctx, earlier); err != nil {
			return err
		}
	}
	err := a.follow(ctx, earlier, earlier.settled)
	switch {
	case earlier.over:
		return errSessionOver
	case errors.Is(err, errNeverStarted):
		return nil
	}
	return err
}

// stopAgain ends a stopped turn that still runs or still waits for answers, as it does when the
// interrupt was lost.
func (a *attempt) stopAgain(ctx context.Context, earlier *remoteTurn) error {
	for _, c := range earlier.calls {
		if c.due {
			c.due = false
			// The service refuses this if the interrupt has closed the call meanwhile.
			_ = a.api.send(ctx, a.id, c.refusal("The user stopped the turn."))
		}
	}
	return a.api.send(ctx, a.id, userInterrupt())
}

// send does not try again. A request that fails may have arrived, and the next attempt finds out.
func (a *attempt) send(ctx context.Context, earlier *remoteTurn) error {
	state, err := a.api.session(ctx, a.id)
	if err != nil {
		return err
	}
	if a.handle.Message == a.prompt.MessageID {
		a.account(earlier.requests, state.Usage.Cost) // what the last attempt spent unobserved
	}
	next := handle{Session: a.id, Model: a.handle.Model, Message: a.prompt.MessageID, Mark: earlier.mark}
	if state.Usage.Cost != nil {
		next.Cents = state.Usage.Cost.Cents
	}
	if err := a.remember(ctx, func(h *handle) { *h = next }); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	a.remote = newRemoteTurn(earlier.mark, a.host.Emit)
	a.remote.sent = true
	// A stop waits for the answer, so that its interrupt cannot overtake the message.
	return a.api.send(a.alive, a.id, userMessage(a.prompt.Full()))
}

// follow applies events to a remote turn and answers its calls, until it is done or times out.
func (a *attempt) follow(ctx context.Context, t *remoteTurn, done func() bool) error {
	clock := time.NewTicker(time.Second) // no timer, because the background timeout can change
	defer clock.Stop()
	began := time.Now()
	restingSince := began
	for !done() {
		if t == a.remote {
			a.account(t.requests, t.cost)
		}
		a.answerCalls(ctx, t)
		wasBusy, runs := t.busy(), len(t.runs)
		select {
		case events := <-a.feed.batches:
			t.apply(events...)
		case <-clock.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if wasBusy || t.busy() || runs > 0 && len(t.runs) == 0 {
			restingSince = time.Now()
		}

		// That nothing happened is known only up to the time when the service was last heard.
		heard := a.feed.heardAt()
		timeout := cmp.Or(a.host.BackgroundTimeout(), defaultBackgroundTimeout)
		switch {
		case t.sent && !t.started && heard.Sub(began) >= startTimeout:
			return errNeverStarted
		case len(t.runs) == 0 && heard.Sub(restingSince) >= restTimeout:
			return nil
		case len(t.runs) > 0 && time.Since(restingSince) >= timeout:
			t.emit(agent.Notice{Text: fmt.Sprintf(
				"Background work was still running after %s. Send a message to see how the work went.", spell(timeout))})
			return nil
		}
	}
	return nil
}

func spell(d time.Duration) string {
	if d%time.Minute != 0 {
		return d.String()
	}
	return fmt.Sprintf("%d min", d/time.Minute)
}

// interrupt ends whatever runs remotely. Either step alone keeps the turn from being followed again.
func (a *attempt) interrupt() {
	a.helpers.Go(func() { _ = a.remember(a.alive, func(h *handle) { h.Stopped = true }) })
	defer a.helpers.Wait()
	if err := a.api.send(a.alive, a.id, userInterrupt()); err != nil {
		a.host.Emit(agent.Notice{Text: "The remote turn may go on until the next message. " + faultOf(err).Detail})
	}
}
