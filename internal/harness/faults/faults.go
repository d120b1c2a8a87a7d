//go:build linux

// Package faults tests the relay's promise on its real binaries. Clients send, steer, cancel, stop
// and answer while faults strike on a seeded schedule, and package history judges what they, their
// watchers and the agents saw. The relay has no hook for any of this.
package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/oar-relay/oar/internal/harness/faults/history"
	"github.com/oar-relay/oar/internal/harness/process"
)

// A Store names an arrangement.
type Store string

// The arrangements.
const (
	// Embedded is one oar serve.
	Embedded Store = "embedded"
	// Redis is two oar api and three oar worker on one redis-server.
	Redis Store = "redis"
	// Sentinel adds a replica and a Sentinel to that.
	Sentinel Store = "sentinel"
)

// Options describe a run.
type Options struct {
	// Relay is the built program. Without ShiftedRelay, no clock is shifted.
	Relay, ShiftedRelay string
	// Dir is an empty folder with a short path. It gets the logs and the history of every violation.
	Dir   string
	Store Store
	// Seed fixes the faults and the messages, but not how they interleave.
	Seed uint64
	// The run lasts until it has had both this many Messages and this many Faults.
	Messages, Faults int
	// Only, if set, names the kinds of fault to use.
	Only []string
	// Forgetful adds the faults in which Redis loses writes that it has acknowledged.
	Forgetful bool
	Clients   int
	// Pause is a client's mean wait before each message.
	Pause time.Duration
	// Drain is how long Asynq may take to recover the tasks of dead workers, which is minutes. If it
	// is 0, tasks that wait for that count as no leak.
	Drain time.Duration
	// Enough, once closed, ends the load early. All is still checked.
	Enough <-chan struct{}
	// Log gets a line for each fault and violation.
	Log io.Writer
}

// patience is how long the harness waits for anything. Only a relay that is stuck takes this long.
const patience = 2 * time.Minute

// gitShare puts one client in so many in a git workspace.
const gitShare = 3

type run struct {
	Options
	settings             []string
	redis                *redisSet
	nodes, apis, workers []*node
	http                 *http.Client

	requests, acknowledged atomic.Int64
	struck                 atomic.Bool

	// inGit has the clients that are at work in a git workspace, by its path.
	inGit sync.Map

	mu        sync.Mutex
	crashes   map[string][]history.Crash // by conversation
	forgotten []history.Span
	report    Report
}

// Run starts a relay, loads it, harms it, and reports. An error means that the run did not reach
// its end, as when the relay is stuck; the report then has what was found until then.
func Run(ctx context.Context, options Options) (Report, error) {
	steps, err := schedule(options)
	if err != nil {
		return Report{}, err
	}
	r := newRun(options, brisk)
	defer r.close()
	if err := r.setUp(ctx); err != nil {
		return r.report, err
	}
	began := time.Now()
	err = r.load(ctx, steps)
	r.report.Messages, r.report.Took = int(r.acknowledged.Load()), time.Since(began)
	if err == nil {
		err = r.checkLeaks(ctx)
	}
	err = errors.Join(err, r.checkRaces())
	return r.report, err
}

func newRun(options Options, settings []string) *run {
	return &run{
		Options: options, settings: settings, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * options.Clients}},
		crashes: map[string][]history.Crash{},
		report:  Report{Faults: map[string]int{}, Crashes: map[string]int{}, Endings: map[string]int{}, Retries: map[string]int{}},
	}
}

func (r *run) setUp(ctx context.Context) error {
	for _, folder := range []string{"home", "tmp", "records", "races", "bin"} {
		if err := os.MkdirAll(filepath.Join(r.Dir, folder), 0o700); err != nil {
			return err
		}
	}
	if err := errors.Join(process.Build(ctx, r.recorder(), "./internal/harness/faults/recorder"), r.installGit(ctx)); err != nil {
		return err
	}
	if r.Store != Embedded {
		r.redis = &redisSet{run: r}
		if err := r.redis.start(ctx); err != nil {
			return err
		}
	}
	return r.startNodes(ctx)
}

func (r *run) recorder() string { return filepath.Join(r.Dir, "recorder") }

func (r *run) close() {
	r.http.CloseIdleConnections()
	for _, n := range r.nodes {
		if n.Kill(); n.front != nil {
			n.front.close()
		}
	}
	if r.redis != nil {
		r.redis.close()
	}
	for _, d := range r.descendants() {
		_ = syscall.Kill(d.pid, syscall.SIGKILL) // it may have ended meanwhile
	}
}

// load runs the clients and the faults. The first of them to fail ends the others.
func (r *run) load(ctx context.Context, steps [][]blow) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var (
		running sync.WaitGroup
		numbers atomic.Uint64
	)
	for i := range r.Clients {
		running.Go(func() {
			for !r.enough() && ctx.Err() == nil {
				if err := r.converse(ctx, numbers.Add(1), i%gitShare == 0); err != nil {
					fail(err)
				}
			}
		})
	}
	if err := r.inflict(ctx, steps); err != nil {
		fail(err)
	}
	r.struck.Store(true)
	running.Wait()
	return context.Cause(ctx)
}

func (r *run) enough() bool {
	return r.struck.Load() && (r.acknowledged.Load() >= int64(r.Messages) || r.cutShort())
}

func (r *run) cutShort() bool {
	select {
	case <-r.Enough:
		return true
	default:
		return false
	}
}

func (r *run) pause(random *rand.Rand) time.Duration {
	return time.Duration(2 * random.Float64() * float64(r.Pause))
}

func (r *run) forgottenWithin(life history.Span) []history.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.forgotten), func(span history.Span) bool { return !span.Overlaps(life) })
}

func (r *run) records() string { return filepath.Join(r.Dir, "records") }

func (r *run) recordsOf(conversation string) string { return filepath.Join(r.records(), conversation) }

// judge checks a finished conversation, and keeps its history if anything was wrong.
func (r *run) judge(c *history.Conversation, stuck bool) (err error) {
	if c.Agents, err = history.ReadRecords(r.recordsOf(c.Name)); err != nil {
		return err
	}
	r.mu.Lock()
	c.Crashes = r.crashes[c.Name]
	r.mu.Unlock()
	violations := history.Check(c)
	for _, v := range violations {
		r.violate(v.Claim, "%s", v.Evidence)
	}
	r.tally(func(report *Report) { report.add(c) })
	if len(violations) == 0 && !stuck {
		return nil
	}
	encoded, err := json.MarshalIndent(c, "", " ")
	return errors.Join(err, os.WriteFile(filepath.Join(r.Dir, c.Name+".json"), encoded, 0o600))
}

func (r *run) tally(change func(*Report)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.report)
}

func (r *run) violate(claim history.Claim, format string, args ...any) {
	violation := history.Violation{Claim: claim, Evidence: fmt.Sprintf(format, args...)}
	r.logf("VIOLATED: %s", violation)
	r.tally(func(report *Report) { report.Violations = append(report.Violations, violation) })
}

func (r *run) logf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.Log, "%s %s\n", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

func await(ctx context.Context, what string, holds func() bool) error {
	return process.Await(ctx, patience, what, holds)
}
