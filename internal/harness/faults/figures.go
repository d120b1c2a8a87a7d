//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/oar-relay/oar/internal/harness/faults/history"
	"github.com/oar-relay/oar/internal/harness/process"
)

// A Figure is a recovery time, measured several times.
type Figure struct {
	Name    string
	Limit   time.Duration
	Samples []time.Duration
}

// Met reports whether every sample is within the limit.
func (f Figure) Met() bool { return slices.Max(f.Samples) <= f.Limit }

func (f Figure) String() string {
	sorted := slices.Sorted(slices.Values(f.Samples))
	return fmt.Sprintf("%s: median %.2f s, worst %.2f s of %d (limit %s)",
		f.Name, sorted[len(sorted)/2].Seconds(), sorted[len(sorted)-1].Seconds(), len(sorted), f.Limit)
}

// Measure times the relay's recovery with its default settings.
func Measure(ctx context.Context, options Options, rounds int) ([]Figure, error) {
	r := newRun(options, nil)
	defer r.close()
	if err := r.setUp(ctx); err != nil {
		return nil, err
	}
	trials := []struct {
		Figure
		errand history.Errand
		// harm is given the turn's first record, and a way to wait for the start of its retry.
		harm func(ctx context.Context, began history.Record, retried func() (time.Time, error)) (time.Duration, error)
	}{
		{Figure{Name: "from an agent's death until its turn runs again", Limit: 3500 * time.Millisecond}, history.Work, r.timeAgentDeath},
		{Figure{Name: "from the restart of a killed worker until its turn runs again", Limit: 5 * time.Second}, history.Work, r.timeRestart},
		{Figure{Name: "from a worker's death until an agent and child that ignore SIGTERM are gone", Limit: 5 * time.Second}, history.Cling, r.timeOrphans},
	}
	var figures []Figure
	for i, trial := range trials {
		for round := range rounds {
			script := history.Script{Conversation: fmt.Sprintf("f%d-%d", i, round), Errand: trial.errand, Millis: int(time.Hour.Milliseconds())}
			path, err := r.create(ctx, script.Conversation, "")
			if err == nil {
				err = r.call(ctx, post(path+"/messages", script.String(), object{"text": script.String()}), nil)
			}
			if err != nil {
				return nil, err
			}
			began, err := r.awaitAttempt(ctx, script, 1)
			if err != nil {
				return nil, err
			}
			process.Sleep(ctx, time.Duration(round)*time.Second/time.Duration(rounds)) // retries start on a tick of one second
			took, err := trial.harm(ctx, began, func() (time.Time, error) {
				again, err := r.awaitAttempt(ctx, script, 2)
				return again.At, err
			})
			if err = errors.Join(err, r.remove(ctx, path), r.awaitNoAgents(ctx)); err != nil {
				return nil, err
			}
			trial.Samples = append(trial.Samples, took)
		}
		figures = append(figures, trial.Figure)
	}
	return figures, nil
}

// awaitAttempt returns the record with which the n-th agent began a conversation's only message.
func (r *run) awaitAttempt(ctx context.Context, script history.Script, n int) (history.Record, error) {
	var (
		records []history.Record
		err     error
	)
	gaveUp := await(ctx, "an agent begins "+script.String(), func() bool {
		records, err = history.ReadRecords(r.recordsOf(script.Conversation))
		records = slices.DeleteFunc(records, func(record history.Record) bool { return record.Deed != history.Began })
		return err != nil || len(records) >= n
	})
	if err = errors.Join(gaveUp, err); err != nil {
		return history.Record{}, err
	}
	return records[n-1], nil
}

func (r *run) awaitNoAgents(ctx context.Context) error {
	return await(ctx, "no agent is left", func() bool { return len(r.descendants()) == 0 })
}

func (r *run) timeAgentDeath(_ context.Context, began history.Record, retried func() (time.Time, error)) (time.Duration, error) {
	killed := time.Now()
	if err := syscall.Kill(began.PID, syscall.SIGKILL); err != nil {
		return 0, err
	}
	at, err := retried()
	return at.Sub(killed), err
}

func (r *run) timeRestart(ctx context.Context, _ history.Record, retried func() (time.Time, error)) (time.Duration, error) {
	r.killWorkers()
	restarted := time.Now()
	if err := r.startWorkers(ctx); err != nil {
		return 0, err
	}
	at, err := retried()
	return at.Sub(restarted), err
}

func (r *run) timeOrphans(ctx context.Context, _ history.Record, _ func() (time.Time, error)) (time.Duration, error) {
	killed := time.Now()
	r.killWorkers()
	err := r.awaitNoAgents(ctx)
	took := time.Since(killed)
	return took, errors.Join(err, r.startWorkers(ctx))
}

func (r *run) killWorkers() {
	for _, worker := range r.workers {
		if worker.front != nil {
			worker.front.aim("")
		}
		worker.Kill()
	}
}

func (r *run) startWorkers(ctx context.Context) (err error) {
	for _, worker := range r.workers {
		err = errors.Join(err, r.start(ctx, worker))
	}
	return err
}
