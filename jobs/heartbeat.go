package jobs

import (
	"context"
	"slices"
	"time"

	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/turn"
)

// every calls do at each interval until the worker has ended.
func (w *Worker) every(interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-w.ctx.Done():
			return
		}
	}
}

func (w *Worker) keepBeating() {
	w.every(w.Config.HeartbeatInterval, func() {
		if err := w.beat(w.ctx); err != nil && w.ctx.Err() == nil {
			w.Log.Warn("cannot send a heartbeat", "error", err)
		}
		w.sessions.WakeAll(w.Config.HeartbeatInterval / 4) // in case a wake-up was lost
	})
}

// keepFindingOrphans looks after each reconnect, as the new Redis may know less than the old one did.
func (w *Worker) keepFindingOrphans() {
	owed := false
	w.every(w.Config.HeartbeatInterval, func() {
		select {
		case <-w.connected:
			owed = true
		default:
		}
		owed = owed && w.sessions.FindOrphans(w.ctx) != nil
	})
}

// beat also registers the worker: at its start, and after a janitor took it for dead.
func (w *Worker) beat(ctx context.Context) error {
	registered, err := w.Store.Beat(ctx, w.id, w.sessions.Tokens(), w.Config.OfflineTimeout)
	if err == nil && !registered {
		err = w.register(ctx, func(*turn.Worker) {})
	}
	if err != nil {
		return err
	}
	return w.Dispatcher.listQueues(ctx, w.queues())
}

// register stores the registration as change leaves it.
func (w *Worker) register(ctx context.Context, change func(*turn.Worker)) error {
	w.registering <- struct{}{}
	defer func() { <-w.registering }()
	change(&w.registration)
	return w.Store.Register(ctx, w.registration)
}

// keepCheckingProviders has a loop of its own, so that a slow program cannot delay a heartbeat.
func (w *Worker) keepCheckingProviders() {
	check := func() { w.Providers(w.ctx, false) }
	check()
	w.every(w.Config.HeartbeatInterval, check)
}

// Providers says where each provider stands here, and brings the registration up to date.
func (w *Worker) Providers(ctx context.Context, asked bool) map[string]providers.Report {
	reports := w.catalog.Reports(ctx, asked)
	ready := providers.Ready(reports)
	relay, err := w.Store.Relay(ctx)
	if err != nil {
		return reports // the heartbeat reports the outage
	}
	if stored, ok := relay.Worker(w.id); ok && !slices.Equal(stored.Ready, ready) {
		if err := w.register(ctx, func(r *turn.Worker) { r.Ready = ready }); err != nil && ctx.Err() == nil {
			w.Log.Warn("cannot announce the ready providers", "error", err)
		}
	}
	return reports
}
