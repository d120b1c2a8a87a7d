package functions

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/workspace"
	"github.com/oar-relay/oar/jobs"
)

// A Worker is a process that runs agents.
type Worker struct {
	ID          string    `json:"id"`
	Pool        string    `json:"pool"`
	Providers   []string  `json:"providers" doc:"Those that are ready on it."`
	Concurrency int       `json:"concurrency"`
	Turns       int       `json:"turns" doc:"How many turns it had at its last heartbeat."`
	Draining    bool      `json:"draining" doc:"It is shutting down and takes no new turn."`
	StartedAt   time.Time `json:"started_at"`
	HeartbeatAt time.Time `json:"heartbeat_at,omitzero" doc:"Absent once its heartbeat has expired."`
}

type foldersInput struct {
	Pool string `query:"pool" maxLength:"100" doc:"Needed if there are several."`
	Path string `query:"path" maxLength:"4096" doc:"The folder to look into. If absent, the worker's home."`
}

func (a *API) addWorkers() {
	handle(a, operation{
		id: "listWorkers", route: "GET /v1/workers", tag: "Workers", summary: "List the workers",
		description: "Those that are not known to be offline, with their heartbeats.",
	}, a.listWorkers)

	handle(a, operation{
		id: "listFolders", route: "GET /v1/folders", tag: "Workers", summary: "List a pool's folders",
		description: "For picking a workspace or a repository.", errors: []int{http.StatusConflict},
	}, func(ctx context.Context, in *foldersInput) (*body[workspace.Listing], error) {
		pool, err := a.pool(ctx, in.Pool)
		if err != nil {
			return nil, err
		}
		return respond(pool.Folders(ctx, strings.TrimSpace(in.Path)))
	})
}

func (a *API) listWorkers(ctx context.Context, _ *struct{}) (*body[List[Worker]], error) {
	relay, err := a.Store.Relay(ctx)
	if err != nil {
		return nil, err
	}
	beats, err := a.Store.Heartbeats(ctx, relay.Workers)
	var items []Worker
	for _, w := range relay.Workers {
		items = append(items, Worker{
			ID: w.ID, Pool: w.Pool, Providers: append([]string{}, w.Ready...), Concurrency: w.Concurrency, Draining: w.Draining,
			StartedAt: w.StartedAt, Turns: beats[w.ID].Turns, HeartbeatAt: beats[w.ID].At,
		})
	}
	return respond(listOf(items, ""), err)
}

// pool finds a pool that has a worker. If there is just one, it need not be named.
func (a *API) pool(ctx context.Context, name string) (*jobs.Pool, error) {
	pools, err := jobs.Pools(ctx, a.Store)
	if err != nil {
		return nil, err
	}
	name = word(name)
	var names []string
	for _, pool := range pools {
		if pool.Name == name || name == "" && len(pools) == 1 {
			return pool, nil
		}
		names = append(names, pool.Name)
	}
	if len(names) == 0 {
		return nil, turn.Refuse(turn.Conflict, "No worker is running.")
	}
	return nil, turn.Refuse(turn.Invalid, "pool takes one of the pools that have a worker: %s.", strings.Join(names, ", "))
}
