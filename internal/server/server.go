// Package server puts the relay's parts together: the store, and on it the API, a worker or both,
// and always a janitor.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/oar-relay/oar/functions"
	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/config"
	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/notify"
	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/relaytool"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/store/embedded"
	"github.com/oar-relay/oar/internal/workspace"
	"github.com/oar-relay/oar/jobs"
	"github.com/oar-relay/oar/web"
)

// Options say which parts a process runs.
type Options struct {
	Config  *config.Config
	Backend store.Backend
	// API is where to serve the API, or nil for none.
	API net.Listener
	// Drivers make the process a worker.
	Drivers map[string]agent.Driver
	// Tools is where a worker serves its agents' tools, or nil for none.
	Tools net.Listener
	// Launcher has a worker's environment and secrets.
	Launcher launcher.Launcher
	// Outbound carries notifications. It is nil for the network.
	Outbound http.RoundTripper
	Log      *slog.Logger
}

// A Server is the running parts of one process.
type Server struct {
	Store *store.Store
	// Worker is nil if the process has none.
	Worker *jobs.Worker
	// stops undo the start, last first.
	stops []func(grace context.Context) error
}

// OpenBackend returns the Redis that the configuration names, or else the embedded store.
func OpenBackend(c *config.Config) (backend store.Backend, closeBackend func() error, err error) {
	if c.RedisURL != "" {
		if backend, err = store.Redis(c.RedisURL); err != nil {
			return backend, nil, fmt.Errorf("OAR_REDIS_URL %w", err)
		}
		return backend, func() error { return nil }, nil
	}
	local, err := embedded.Open(c.StorePath())
	if err != nil {
		return backend, nil, err
	}
	return local.Backend(), local.Close, nil
}

// Start starts the parts. The caller must Shutdown the server.
func Start(ctx context.Context, options Options) (*Server, error) {
	s := &Server{}
	if err := s.start(ctx, options); err != nil {
		return nil, errors.Join(err, s.Shutdown(ctx))
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, options Options) (err error) {
	services := jobs.Services{Config: options.Config, Backend: options.Backend, Log: options.Log}
	services.Dispatcher = jobs.NewDispatcher(options.Backend, options.Log)
	s.closeLater(services.Dispatcher.Close)
	s.Store, err = store.Open(ctx, store.Options{
		Backend: options.Backend, Rules: options.Config.Rules(providers.Traits()), Committed: services.Dispatcher.Committed, Log: options.Log,
	})
	if err != nil {
		return err
	}
	s.closeLater(s.Store.Close)
	services.Store = s.Store

	// The janitor comes before the worker, as its first pass takes back a dead predecessor's turns.
	janitor, err := jobs.StartJanitor(ctx, services)
	if err != nil {
		return err
	}
	s.closeLater(func() error { janitor.Close(); return nil })

	push, err := s.startNotifier(ctx, services, options)
	if err != nil {
		return err
	}

	// The API stops after the worker, so that it serves until the last turn is handed back, but it
	// starts after it too, so that the first message is not parked.
	var serve func()
	if options.API != nil {
		serve = s.prepareAPI(options, push)
	}
	if options.Drivers != nil {
		if err := s.startWorker(ctx, services, options); err != nil {
			return err
		}
	}
	if serve != nil {
		serve()
	}
	return nil
}

// startNotifier sends on each channel whose secret the process has, so that a worker can go on
// while no API runs. Only an API's configuration decides who is notified.
func (s *Server) startNotifier(ctx context.Context, services jobs.Services, options Options) (*notify.Push, error) {
	c := options.Config
	push, pushErr := notify.NewPush(notify.PushOptions{
		Store: s.Store, Token: c.Token, PublicURL: c.PublicURL, SignedIn: functions.SignedIn(s.Store), Transport: options.Outbound,
	})
	webhooks, webhooksErr := notify.NewWebhooks(notify.WebhookOptions{
		Store: s.Store, URLs: c.WebhookURLs, Secret: c.WebhookSecret, PublicURL: c.PublicURL, Transport: options.Outbound,
	})
	err := errors.Join(pushErr, webhooksErr)
	if err == nil && options.API != nil {
		err = errors.Join(push.Prepare(ctx), webhooks.Prepare(ctx))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot prepare notifications: %w", err)
	}
	var channels []notify.Channel
	if c.Token != "" {
		channels = append(channels, push)
	}
	if len(c.WebhookURLs) > 0 {
		channels = append(channels, webhooks)
	}
	notifier, err := jobs.StartNotifier(ctx, services, channels...)
	if err == nil {
		s.closeLater(func() error { notifier.Close(); return nil })
	}
	return push, err
}

func (s *Server) startWorker(ctx context.Context, services jobs.Services, options Options) (err error) {
	site := jobs.Site{Drivers: options.Drivers, Workspaces: workspace.New(options.Config.WorkspacesDir, options.Launcher.Environ()), Launcher: options.Launcher}
	if options.Tools != nil {
		site.Tools = relaytool.Serve(options.Tools, s.Store)
		s.closeLater(site.Tools.Close)
	}
	if s.Worker, err = jobs.StartWorker(ctx, services, site); err != nil {
		return err
	}
	s.stops = append(s.stops, func(grace context.Context) error { s.Worker.Shutdown(grace); return nil })
	return nil
}

// requestsGrace is how long requests that are under way get to finish at shutdown.
const requestsGrace = 3 * time.Second

func (s *Server) prepareAPI(options Options, push *notify.Push) (serve func()) {
	api := functions.New(functions.Options{
		Store: s.Store, Backend: options.Backend, Token: options.Config.Token, PublicURL: options.Config.PublicURL,
		Push: push, Page: web.Handler(), Log: options.Log,
	})
	s.closeLater(api.Close)
	httpServer := &http.Server{
		Handler: api, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(options.Log.Handler(), slog.LevelWarn),
	}
	var serving sync.WaitGroup
	s.stops = append(s.stops, func(grace context.Context) error {
		api.Release()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(grace), requestsGrace)
		defer cancel()
		defer serving.Wait()
		if httpServer.Shutdown(ctx) != nil {
			return httpServer.Close()
		}
		return nil
	})
	return func() {
		serving.Go(func() {
			if err := httpServer.Serve(options.API); !errors.Is(err, http.ErrServerClosed) {
				options.Log.Error("the API has stopped", "error", err)
			}
		})
	}
}

func (s *Server) closeLater(closePart func() error) {
	s.stops = append(s.stops, func(context.Context) error { return closePart() })
}

// Shutdown gives running turns until grace ends, hands back the rest, and stops every part.
func (s *Server) Shutdown(grace context.Context) error {
	var errs []error
	for _, stop := range slices.Backward(s.stops) {
		errs = append(errs, stop(grace))
	}
	return errors.Join(errs...)
}
