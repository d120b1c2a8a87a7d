package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/oar-relay/oar/internal/harness/process"
)

// A trial is one run of a scenario on one subject. Like a test, it ends at its first failure, and
// all that it started ends with it.
type trial struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	subject string
	dir     string
	results *table
	running sync.WaitGroup
}

func try(ctx context.Context, subject string, results *table, scenario func(*trial)) error {
	dir, err := os.MkdirTemp("", "oar-bench-")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	t := &trial{subject: subject, dir: dir, results: results}
	t.ctx, t.fail = context.WithCancelCause(ctx)
	t.running.Go(func() {
		scenario(t)
		t.fail(errFinished)
	})
	t.running.Wait()
	if cause := context.Cause(t.ctx); !errors.Is(cause, errFinished) {
		err = cause
	}
	return errors.Join(err, os.RemoveAll(dir))
}

var errFinished = errors.New("the trial is over")

// check ends the trial and the calling goroutine if there is an error.
func (t *trial) check(err error) {
	if err != nil {
		t.fail(err)
		runtime.Goexit()
	}
}

func (t *trial) expect(ok bool, format string, args ...any) {
	if !ok {
		t.check(fmt.Errorf(format, args...))
	}
}

func (t *trial) report(name, unit string, value float64) {
	t.results.add(name+" ("+unit+")", t.subject, value)
}

func (t *trial) reportSpread(name string, times []float64) {
	t.report(name+", p50", "ms", percentile(times, 50))
	t.report(name+", p99", "ms", percentile(times, 99))
}

func (t *trial) sleep(d time.Duration) {
	process.Sleep(t.ctx, d)
	t.check(t.ctx.Err())
}

// each runs work for 0 to n-1, all at once.
func (t *trial) each(n int, work func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { work(i) })
	}
	group.Wait()
	t.check(t.ctx.Err())
}

// alternate takes samples of two things in turn, so that noise hits them alike, and returns the medians.
func (t *trial) alternate(samples int, pause time.Duration, things [2]func() float64) [2]float64 {
	var times [2][]float64
	for i := range 2 * samples {
		t.sleep(pause)
		times[i%2] = append(times[i%2], things[i%2]())
	}
	return [2]float64{percentile(times[0], 50), percentile(times[1], 50)}
}

// timed returns how many milliseconds some work took.
func timed(work func()) float64 {
	began := time.Now()
	work()
	return milliseconds(time.Since(began))
}
