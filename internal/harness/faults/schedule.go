//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/oar-relay/oar/internal/harness/faults/history"
)

// A fault is one kind of harm. It returns once it has undone what the relay cannot undo itself.
type fault struct {
	name   string
	strike func(r *run, ctx context.Context, b blow) error
	// applies is nil for a fault of every arrangement.
	applies func(Options) bool
	// network marks a fault that can strike during any other.
	network bool
}

func onRedis(o Options) bool { return o.Store != Embedded }

var catalog = []fault{
	{name: "kill-api", strike: (*run).killAPI, applies: onRedis},
	{name: "kill-worker", strike: (*run).killWorker},
	{name: "kill-agents", strike: (*run).killAgents},
	{name: "kill-worker-in-prepare", strike: killWorkerIn(history.Prepare)},
	{name: "kill-worker-in-run", strike: killWorkerIn(history.Run)},
	{name: "kill-worker-in-finalize", strike: killWorkerIn(history.Finalize)},
	{name: "kill-worker-in-late-finalize", strike: killWorkerIn(history.LateFinalize)},
	{name: "kill-agent-in-prepare", strike: killAgentIn(history.Prepare)},
	{name: "kill-agent-in-run", strike: killAgentIn(history.Run)},
	{name: "kill-agent-in-finalize", strike: killAgentIn(history.Finalize)},
	{name: "kill-redis", strike: (*run).killRedis, applies: onRedis},
	{name: "freeze-worker", strike: (*run).freezeWorker, applies: onRedis},
	{name: "rolling-restart", strike: (*run).rollRestart},
	{name: "cut-redis", strike: troubleRedis(cut), applies: onRedis, network: true},
	{name: "stall-redis", strike: troubleRedis(stalled), applies: onRedis, network: true},
	{name: "lose-redis-replies", strike: troubleRedis(lossy), applies: onRedis, network: true},
	{name: "cut-clients", strike: troubleClients(cut), network: true},
	{name: "stall-clients", strike: troubleClients(stalled), network: true},
	{name: "lose-client-replies", strike: troubleClients(lossy), network: true},
	{name: "failover", strike: (*run).failOver, applies: func(o Options) bool { return o.Store == Sentinel }},
	{name: "out-of-memory", strike: (*run).exhaustMemory, applies: onRedis},
	{name: "delete-asynq-keys", strike: (*run).deleteAsynqKeys, applies: onRedis},
	{name: "shift-clock", strike: (*run).shiftClock, applies: func(o Options) bool { return onRedis(o) && o.ShiftedRelay != "" }},
	{name: "full-disk", strike: (*run).fillDisk, applies: func(o Options) bool { return o.Store == Embedded }},
	{name: "power-loss", strike: (*run).losePower, applies: func(o Options) bool { return onRedis(o) && o.Forgetful }},
	{name: "failover-behind", strike: (*run).failOverBehind, applies: func(o Options) bool { return o.Store == Sentinel && o.Forgetful }},
}

// A blow is one fault of the schedule.
type blow struct {
	fault
	// choice picks the victim.
	choice   int
	duration time.Duration
}

func pick[T any](b blow, among []T) T { return among[b.choice%len(among)] }

func kindsFor(o Options) []fault {
	return slices.DeleteFunc(slices.Clone(catalog), func(f fault) bool {
		return f.applies != nil && !f.applies(o) || len(o.Only) > 0 && !slices.Contains(o.Only, f.name)
	})
}

// schedule deals the faults like cards, so that each kind comes once before any comes twice. The
// blows of one step strike together.
func schedule(o Options) (steps [][]blow, err error) {
	kinds := kindsFor(o)
	for _, name := range o.Only {
		if !slices.ContainsFunc(kinds, func(f fault) bool { return f.name == name }) {
			return nil, fmt.Errorf("this run has no fault %q", name)
		}
	}
	random := seeded(o.Seed, 0)
	for i := range o.Faults {
		if i%len(kinds) == 0 {
			random.Shuffle(len(kinds), func(a, b int) { kinds[a], kinds[b] = kinds[b], kinds[a] })
		}
		// Some outlast the relay's wait for Redis, a client's for the relay, and a worker's window.
		next := blow{fault: kinds[i%len(kinds)], choice: random.IntN(1 << 20), duration: time.Duration(200+random.IntN(5000)) * time.Millisecond}
		if last := len(steps) - 1; next.network && last >= 0 && len(steps[last]) == 1 && !steps[last][0].network && random.IntN(2) == 0 {
			steps[last] = append(steps[last], next)
		} else {
			steps = append(steps, []blow{next})
		}
	}
	return steps, nil
}

func seeded(seed, stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(seed, stream)) //nolint:gosec // it has to be repeatable
}

// inflict spreads the steps evenly over the messages. Between two, the relay must take new ones.
func (r *run) inflict(ctx context.Context, steps [][]blow) error {
	for i, step := range steps {
		if r.cutShort() {
			return nil
		}
		due := max(int64(r.Messages*i/len(steps)), r.acknowledged.Load()+int64(r.Clients))
		for sent := r.acknowledged.Load(); sent < due; sent = r.acknowledged.Load() {
			if err := await(ctx, "a message is acknowledged", func() bool { return r.acknowledged.Load() > sent }); err != nil {
				return err
			}
		}
		var striking sync.WaitGroup
		errs := make([]error, len(step))
		for j, b := range step {
			r.logf("%s (choice %d, %s) after %d messages", b.name, b.choice, b.duration, r.acknowledged.Load())
			r.tally(func(report *Report) { report.Faults[b.name]++ })
			striking.Go(func() {
				if err := b.strike(r, ctx, b); err != nil {
					errs[j] = fmt.Errorf("%s: %w", b.name, err)
				}
			})
		}
		striking.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}
		if err := r.awaitWorkers(ctx, len(r.workers)); err != nil {
			return err
		}
	}
	return nil
}
