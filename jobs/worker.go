package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/hibiken/asynq"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/config"
	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/relaytool"
	"github.com/oar-relay/oar/internal/session"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/wake"
	"github.com/oar-relay/oar/internal/workspace"
)

// Services are what the worker, the janitor and the notifier of one process share.
type Services struct {
	Config     *config.Config
	Backend    store.Backend
	Store      *store.Store
	Dispatcher *Dispatcher
	Log        *slog.Logger
}

// Site is what a worker has on its machine.
type Site struct {
	Drivers    map[string]agent.Driver
	Workspaces *workspace.Manager
	Launcher   launcher.Launcher
	// Tools may be nil.
	Tools *relaytool.Server
}

// A Worker takes turns from its own queue and its pool's, and runs them.
type Worker struct {
	Services
	id         string
	sessions   *session.Manager
	workspaces *workspace.Manager
	catalog    *providers.Catalog
	server     *server

	ctx    context.Context // ends when the last turn has been handed back
	cancel context.CancelFunc
	loops  sync.WaitGroup

	// connected has a value from when the worker subscribes until it has followed that up.
	connected chan struct{}

	// registering is held while the registration is changed and stored.
	registering  chan struct{}
	registration turn.Worker
}

// handlerLimit only has to be out of the way: the slots limit the turns at work, and a handler also
// lasts while its turn waits on a card.
const handlerLimit = 1 << 16

// StartWorker registers a worker and starts taking turns. The caller must Shutdown it.
func StartWorker(ctx context.Context, services Services, site Site) (*Worker, error) {
	id := services.Config.Pool + "-" + store.Nonce()[:6]
	services.Log = services.Log.With("worker", id)
	w := &Worker{
		Services: services, id: id, workspaces: site.Workspaces, catalog: providers.NewCatalog(site.Drivers, site.Launcher),
		registering: make(chan struct{}, 1), connected: make(chan struct{}, 1),
		registration: turn.Worker{ID: id, Pool: services.Config.Pool, Process: proc.Self(), Concurrency: services.Config.Concurrency, StartedAt: services.Store.Now()},
	}
	w.ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	w.sessions = session.NewManager(ctx, session.Options{
		Worker: id, Store: services.Store, Drivers: site.Drivers, Workspaces: site.Workspaces, Tools: site.Tools,
		Launcher: site.Launcher, Observe: w.catalog.Observe, Concurrency: services.Config.Concurrency, MaxAgents: services.Config.AgentLimit(), Log: services.Log,
	})
	w.loops.Go(func() {
		w.Store.Listen(w.ctx, id, store.Inbox{Wake: w.sessions.Wake, WakeAll: w.onConnect, Answer: w.answer})
	})
	select {
	case <-w.connected: // so that nobody who sees the registration calls in vain
	case <-time.After(store.Timeout):
	}

	err := w.beat(ctx)
	if err == nil {
		w.server, err = startServer(services.Backend, services.Log, serverOptions{
			queues: w.queues(), slots: w.sessions.Capacity, concurrency: handlerLimit, scheduleCheck: time.Second, handler: asynq.HandlerFunc(w.handle),
		})
	}
	if err != nil {
		w.sessions.Shutdown(ctx)
		w.cancel()
		w.loops.Wait()
		return nil, fmt.Errorf("cannot start the worker: %w", err)
	}
	w.loops.Go(w.keepBeating)
	w.loops.Go(w.keepCheckingProviders)
	w.loops.Go(w.keepFindingOrphans)
	w.loops.Go(w.keepSharingLoad)
	w.loops.Go(w.keepCleaningUp)
	return w, nil
}

func (w *Worker) onConnect() {
	w.sessions.WakeAll(0)
	wake.Signal(w.connected)
}

func (w *Worker) queues() []string {
	return []string{prefixWorkerQueue + w.id, prefixPoolQueue + w.Config.Pool}
}

// handle is given a slot with each task, which it must release.
func (w *Worker) handle(ctx context.Context, task *asynq.Task) error {
	release := sync.OnceFunc(w.sessions.Capacity.Release)
	defer release()
	if task.Type() == typeCleanUp {
		release()
		return w.handleCleanUp(ctx, task.Payload())
	}
	var payload turnPayload
	if err := json.Unmarshal(task.Payload(), &payload); err != nil {
		return fmt.Errorf("%w: %w", asynq.SkipRetry, err)
	}
	if task.Type() == typeWarm {
		release()
		w.sessions.Warm(payload.Conversation)
		return nil
	}
	if !payload.At.IsZero() { // Asynq rounds a scheduled time down to the second
		time.Sleep(min(payload.At.Sub(w.Store.Now())+time.Millisecond, time.Second))
	}
	ended := w.sessions.Run(payload.Task)
	release() // the session has taken a slot of its own
	select {
	case <-ended:
	case <-ctx.Done(): // the task's lease lapsed, which is no concern of the attempt's
	}
	return nil
}

// Shutdown takes no new turn, gives running ones until grace ends, and hands back the rest.
func (w *Worker) Shutdown(grace context.Context) {
	w.server.stopTaking()
	if err := w.register(w.ctx, func(r *turn.Worker) { r.Draining = true }); err != nil {
		w.Log.Warn("cannot announce the shutdown", "error", err)
	}
	w.sessions.Shutdown(grace)
	w.server.close()
	w.cancel()
	w.loops.Wait()
	w.catalog.Wait()
	ctx := context.WithoutCancel(w.ctx)
	err := w.Store.Deregister(ctx, w.id)
	if err == nil {
		err = w.Dispatcher.removeQueue(ctx, prefixWorkerQueue+w.id)
	}
	if err != nil {
		w.Log.Warn("cannot sign off; a janitor will", "error", err)
	}
}
