package jobs

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/workspace"
)

// What the API asks of a worker, since only its machine knows.
const (
	callProviders = "providers"
	callFix       = "fix"
	callFolders   = "folders"
	callResolve   = "resolve"
)

const callTimeout = 3 * time.Second

func (w *Worker) answer(ctx context.Context, call store.Call) (any, error) {
	switch call.Name {
	case callProviders:
		return w.Providers(ctx, true), nil
	case callFix:
		provider, fix, _ := strings.Cut(call.Argument, " ")
		return w.catalog.StartFix(ctx, provider, agent.Fix(fix))
	case callFolders:
		return w.workspaces.Folders(call.Argument)
	case callResolve:
		return w.workspaces.Resolve(call.Argument)
	}
	return nil, turn.Refuse(turn.Conflict, "The worker runs a build of OAR that cannot do this.")
}

// A Pool is the workers that see the same files, as the API calls them.
type Pool struct {
	Name    string
	store   *store.Store
	workers []turn.Worker
}

// Pools returns the pools that have a worker which takes turns.
func Pools(ctx context.Context, s *store.Store) ([]*Pool, error) {
	relay, err := s.Relay(ctx)
	if err != nil {
		return nil, err
	}
	var pools []*Pool
	for _, name := range relay.Pools() {
		pools = append(pools, NewPool(s, relay, name))
	}
	return pools, nil
}

// NewPool returns one pool of a relay.
func NewPool(s *store.Store, relay *turn.Relay, name string) *Pool {
	return &Pool{Name: name, store: s, workers: relay.Pool(name)}
}

// call asks the workers in a fixed order, so that the one that runs a fix also reports on it.
func call[T any](ctx context.Context, p *Pool, timeout time.Duration, name, argument string) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, worker := range p.workers {
		if err = p.store.Call(ctx, worker.ID, name, argument, &result); !errors.Is(err, store.ErrNoAnswer) || ctx.Err() != nil {
			break
		}
	}
	return result, err
}

// Providers says where each provider stands in the pool: it is ready if any worker has it. The rest
// is the word of the first that answers, which also runs the fixes.
func (p *Pool) Providers(ctx context.Context) (merged map[string]providers.Report, err error) {
	answers, errs := make([]map[string]providers.Report, len(p.workers)), make([]error, len(p.workers))
	var asking sync.WaitGroup
	for i := range p.workers {
		one := &Pool{store: p.store, workers: p.workers[i : i+1]}
		asking.Go(func() {
			answers[i], errs[i] = call[map[string]providers.Report](ctx, one, providers.CheckTimeout+callTimeout, callProviders, "")
		})
	}
	asking.Wait()
	for _, reports := range answers {
		if merged == nil {
			merged = reports
		}
		for id, report := range reports {
			if first := merged[id]; report.Ready && !first.Ready {
				merged[id] = providers.Report{Status: report.Status, FixRun: first.FixRun}
			}
		}
	}
	if merged == nil {
		return nil, errors.Join(errs...)
	}
	return merged, nil
}

// Fix starts to install a provider or to sign it in.
func (p *Pool) Fix(ctx context.Context, provider string, fix agent.Fix) (providers.FixRun, error) {
	return call[providers.FixRun](ctx, p, callTimeout, callFix, provider+" "+string(fix))
}

// Folders lists the folders in one.
func (p *Pool) Folders(ctx context.Context, path string) (workspace.Listing, error) {
	return call[workspace.Listing](ctx, p, callTimeout, callFolders, path)
}

// Resolve returns the canonical path of a folder, or refuses one that does not exist.
func (p *Pool) Resolve(ctx context.Context, folder string) (string, error) {
	return call[string](ctx, p, callTimeout, callResolve, folder)
}
