package functions

import (
	"context"
	"net/http"
	"sync"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/jobs"
)

// A Provider is a kind of agent. Its status is that of the pool in which it is most ready.
type Provider struct {
	ID          string `json:"id" example:"claude"`
	Title       string `json:"title"`
	Description string `json:"description"`
	Steers      bool   `json:"steers" doc:"Whether a running turn can take in more messages."`
	providers.Report
	Pools []PoolReport `json:"pools" doc:"Its status in each pool that has a worker."`
}

// A PoolReport is a provider's status in one pool.
type PoolReport struct {
	Pool string `json:"pool"`
	providers.Report
}

// FixRequest asks for a provider to be installed or signed in.
type FixRequest struct {
	Fix     agent.Fix `json:"fix" enum:"install,sign_in"`
	Pool    string    `json:"pool,omitempty" doc:"Needed if there are several."`
	Confirm bool      `json:"confirm,omitempty" doc:"Must be true to install, as that downloads a program to the worker."`
}

type fixInput struct {
	Provider string `path:"provider" pattern:"^[a-z-]{1,50}$" doc:"The provider's id."`
	Body     FixRequest
}

func (a *API) addProviders() {
	handle(a, operation{
		id: "listProviders", route: "GET /v1/providers", tag: "Providers", summary: "List the providers",
		description: "Asks each pool what is ready there, and what the others lack.",
	}, a.listProviders)

	handle(a, operation{
		id: "fixProvider", route: "POST /v1/providers/{provider}/fix", tag: "Providers", summary: "Install a provider, or sign it in",
		description: "Starts a fixed command on a worker. The provider's `fix_run` shows how it goes, and the link and code of a sign-in.",
		status:      http.StatusAccepted, errors: []int{http.StatusConflict},
	}, func(ctx context.Context, in *fixInput) (*body[providers.FixRun], error) {
		fix := word(in.Body.Fix)
		if fix == agent.FixInstall && !in.Body.Confirm {
			return nil, turn.Refuse(turn.Invalid, "This downloads the vendor's npm package into the worker's data folder. Send \"confirm\": true to go ahead.")
		}
		pool, err := a.pool(ctx, in.Body.Pool)
		if err != nil {
			return nil, err
		}
		return respond(pool.Fix(ctx, in.Provider, fix))
	})
}

func (a *API) listProviders(ctx context.Context, _ *struct{}) (*body[List[Provider]], error) {
	pools, err := jobs.Pools(ctx, a.Store)
	if err != nil {
		return nil, err
	}
	reports := make([]map[string]providers.Report, len(pools))
	var asking sync.WaitGroup
	for i, pool := range pools {
		asking.Go(func() { reports[i], _ = pool.Providers(ctx) }) // a pool that does not answer is listed as such
	}
	asking.Wait()

	var items []Provider
	for _, row := range providers.All {
		item := Provider{ID: row.ID, Title: row.Title, Description: row.Description, Steers: row.Traits.Steers, Pools: []PoolReport{}}
		item.Lacks = "No worker is running. Start one with: oar worker"
		for i, pool := range pools {
			report, answered := reports[i][row.ID]
			if !answered {
				report.Lacks = "The pool's worker did not say. It may be offline."
			}
			item.Pools = append(item.Pools, PoolReport{Pool: pool.Name, Report: report})
			if i == 0 || report.Ready && !item.Ready {
				item.Report = report
			}
		}
		items = append(items, item)
	}
	return respond(listOf(items, ""), nil)
}
