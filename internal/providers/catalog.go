package providers

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	// CheckTimeout bounds one look at a provider's program.
	CheckTimeout = 20 * time.Second
	// recheckAfter is how old a "not ready" may be when a user asks. Not every login is in a file.
	recheckAfter = 30 * time.Second
	// topUpAfter is how long an empty balance counts, as nothing on the worker shows a top-up.
	topUpAfter = 10 * time.Minute
	fixTimeout = 15 * time.Minute
)

// A Report is what a worker knows of one provider.
type Report struct {
	agent.Status
	FixRun *FixRun `json:"fix_run,omitempty" doc:"The latest installation or sign-in that the relay ran."`
}

// A FixRun is an installation or a sign-in.
type FixRun struct {
	Fix   agent.Fix `json:"fix" enum:"install,sign_in"`
	State string    `json:"state" enum:"running,done,failed"`
	agent.Progress
}

// A Catalog keeps track of the providers on this machine. Starting their programs is slow, so it
// does that only when a file that matters has changed.
type Catalog struct {
	entries  map[string]*entry
	launcher launcher.Launcher
	fixing   sync.WaitGroup
}

type entry struct {
	driver agent.Driver
	// turn is held during a check, so that callers share its result.
	turn        chan struct{}
	fingerprint string
	checkedAt   time.Time
	status      agent.Status

	mu  sync.Mutex
	run *FixRun
	// refusal is what the endpoint said of the account, at refusedAt. A check asks no endpoint.
	refusal   *turn.Fault
	refusedAt time.Time
	// refusedLogin fingerprints the files as they were then.
	refusedLogin string
}

// NewCatalog returns a catalog that has checked nothing yet.
func NewCatalog(drivers map[string]agent.Driver, launcher launcher.Launcher) *Catalog {
	c := &Catalog{launcher: launcher, entries: map[string]*entry{}}
	for id, driver := range drivers {
		c.entries[id] = &entry{driver: driver, turn: make(chan struct{}, 1)}
	}
	return c
}

// Reports says where each provider stands. asked says that a user is waiting to hear.
func (c *Catalog) Reports(ctx context.Context, asked bool) map[string]Report {
	var (
		mu      sync.Mutex
		checks  sync.WaitGroup
		reports = map[string]Report{}
	)
	for id, e := range c.entries {
		checks.Go(func() {
			run := e.fixRun() // first, so that a run that reads as done is in the status
			report := Report{Status: e.check(ctx, asked), FixRun: run}
			report.Lacks = c.launcher.Redact(report.Lacks)
			mu.Lock()
			defer mu.Unlock()
			reports[id] = report
		})
	}
	checks.Wait()
	return reports
}

// Ready lists the ready providers of some reports, in order.
func Ready(reports map[string]Report) []string {
	var ready []string
	for id, report := range reports {
		if report.Ready {
			ready = append(ready, id)
		}
	}
	slices.Sort(ready)
	return ready
}

func (e *entry) check(ctx context.Context, asked bool) agent.Status {
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	stale := asked && !e.status.Ready && time.Since(e.checkedAt) > recheckAfter
	if found := fingerprint(e.driver.Watched()); e.checkedAt.IsZero() || stale || found != e.fingerprint {
		ctx, cancel := context.WithTimeout(ctx, CheckTimeout)
		defer cancel()
		if !e.status.Ready && !e.checkedAt.IsZero() {
			e.setRefusal(nil) // the check sees the lack by itself
		}
		e.status, e.fingerprint, e.checkedAt = e.driver.Check(ctx), found, time.Now()
		if ctx.Err() != nil { // a busy machine says nothing about the provider
			e.checkedAt = time.Time{}
		}
	}
	status := e.status
	if refusal := e.standingRefusal(); status.Ready && refusal != nil {
		status.Ready, status.Lacks = false, refusal.Detail
		if _, fixable := e.driver.(agent.Fixer); fixable && refusal.Code == turn.CodeNotSignedIn {
			status.Fix = agent.FixSignIn
		}
	}
	return status
}

// Observe takes note of how a turn went. A provider whose account was refused is not ready until one
// of its turns ends well or its login changes.
func (c *Catalog) Observe(provider string, fault *turn.Fault) {
	if e := c.entries[provider]; e != nil && (fault == nil || fault.ConcernsAccount()) {
		e.setRefusal(fault)
	}
}

func (e *entry) setRefusal(fault *turn.Fault) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.refusal = fault; fault != nil {
		e.refusedAt, e.refusedLogin = time.Now(), fingerprint(e.driver.Watched())
	}
}

func (e *entry) standingRefusal() *turn.Fault {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.refusal == nil {
		return nil
	}
	if e.refusal.Code == turn.CodeNoBalance && time.Since(e.refusedAt) > topUpAfter || fingerprint(e.driver.Watched()) != e.refusedLogin {
		e.refusal = nil
	}
	return e.refusal
}

func fingerprint(paths []string) string {
	var b strings.Builder
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&b, path, info.Size(), info.Mode(), info.ModTime().UnixNano())
		}
	}
	return b.String()
}

func (e *entry) fixRun() *FixRun {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.run
}

func (e *entry) setFixRun(run FixRun) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.run = &run
}

// StartFix begins a fix that goes on until ctx ends, unless one is running already.
func (c *Catalog) StartFix(ctx context.Context, provider string, fix agent.Fix) (FixRun, error) {
	e := c.entries[provider]
	if e == nil {
		return FixRun{}, turn.Refuse(turn.NotFound, "There is no provider %q.", provider)
	}
	fixer, ok := e.driver.(agent.Fixer)
	if !ok {
		return FixRun{}, turn.Refuse(turn.Conflict, "The relay cannot install %s or sign it in. Do that on the worker.", provider)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.run != nil && e.run.State == "running" {
		return *e.run, nil
	}
	e.run = &FixRun{Fix: fix, State: "running"}
	c.fixing.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, fixTimeout)
		defer cancel()
		end := FixRun{Fix: fix, State: "done"}
		err := fixer.Fix(ctx, fix, func(progress agent.Progress) { e.setFixRun(FixRun{Fix: fix, State: "running", Progress: progress}) })
		if err != nil {
			end.State, end.Text = "failed", c.launcher.Redact(err.Error())
		} else {
			e.setRefusal(nil)
		}
		e.turn <- struct{}{}
		e.checkedAt = time.Time{}
		<-e.turn
		e.setFixRun(end)
	})
	return *e.run, nil
}

// Wait returns once no fix is running.
func (c *Catalog) Wait() { c.fixing.Wait() }
