package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/config"
	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/server"
)

// A role is the parts of the relay that a command runs. Each has a janitor too.
type role struct {
	name, short string
	api, worker bool
}

var (
	roleServe  = role{name: "serve", short: "Run the relay: API, worker and janitor", api: true, worker: true}
	roleAPI    = role{name: "api", short: "Run only the API, on the Redis that OAR_REDIS_URL names", api: true}
	roleWorker = role{name: "worker", short: "Run only a worker, on the Redis that OAR_REDIS_URL names", worker: true}
)

func serveCommand(environ map[string]string, role role) *cobra.Command {
	return &cobra.Command{
		Use: role.name, Short: role.short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return serve(cmd.Context(), environ, role, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
}

func serve(ctx context.Context, environ map[string]string, role role, stdout, stderr io.Writer) (err error) {
	proc.Protect()
	if environ["GOGC"] == "" {
		paceCollector()
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)

	c, err := config.Load(environ)
	if err != nil {
		return err
	}
	log := c.NewLogger(stderr)
	redis.SetLogger(redisLogger{log})
	for _, warning := range config.Warnings(environ) {
		log.Warn(warning)
	}
	tokenGiven := c.Token != ""
	if err := prepare(c, role); err != nil {
		return err
	}
	backend, closeBackend, err := server.OpenBackend(c)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeBackend()) }()

	options := server.Options{Config: c, Backend: backend, Log: log}
	if role.api {
		if options.API, err = new(net.ListenConfig).Listen(ctx, "tcp", c.Addr); err != nil {
			return fmt.Errorf("cannot listen on OAR_ADDR: %w", err)
		}
	}
	if role == roleServe {
		withdraw, err := announce(c, options.API.Addr())
		if err != nil {
			return err
		}
		defer withdraw()
	}
	if role.worker {
		machine := agent.NewMachine(environ, c.DataDir)
		options.Drivers, options.Launcher = providers.Drivers(machine), providers.Launcher(machine)
		if options.Tools, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"); err != nil {
			return fmt.Errorf("cannot listen on loopback for the agents' tools: %w", err)
		}
	}
	relay, err := server.Start(ctx, options)
	if err != nil {
		return err
	}
	var chores sync.WaitGroup
	defer chores.Wait() // one may be checking a provider, whose program must not outlive this one
	greeting, greeted := context.WithCancel(ctx)
	defer greeted()
	if role.api {
		greet(stdout, c, options.API.Addr(), tokenGiven)
	}
	if role.worker {
		chores.Go(func() { listProviders(greeting, stdout, c.Pool, relay.Worker) })
		chores.Go(func() {
			if err := proc.RemoveAbandoned(); err != nil {
				log.Debug("cannot remove a killed worker's temporary folders", "error", err)
			}
		})
	}

	select {
	case <-signals:
	case <-ctx.Done():
	}
	greeted()
	log.Info("shutting down; a second signal ends the grace", "grace", c.ShutdownGrace)
	grace, endGrace := context.WithTimeout(context.WithoutCancel(ctx), c.ShutdownGrace)
	defer endGrace()
	go func() {
		select {
		case <-signals:
			endGrace()
		case <-grace.Done():
		}
	}()
	return relay.Shutdown(grace)
}

// prepare checks what a role needs, and fills in what the data folder keeps.
func prepare(c *config.Config, role role) error {
	switch {
	case role != roleServe && c.RedisURL == "":
		return fmt.Errorf("oar %s needs OAR_REDIS_URL, as the embedded store serves one process; oar serve runs everything in one", role.name)
	case !role.worker && c.Token == "":
		return errors.New("oar api needs OAR_TOKEN, so that all its processes share one")
	case !role.worker:
		return nil
	}
	if err := c.MakeDataDir(); err != nil {
		return err
	}
	if role.api {
		if err := c.EnsureToken(); err != nil {
			return err
		}
	}
	return c.EnsurePool()
}

// redisLogger demotes go-redis's messages: the relay reports an outage in its own words.
type redisLogger struct{ log *slog.Logger }

func (l redisLogger) Printf(ctx context.Context, format string, args ...any) {
	l.log.DebugContext(ctx, fmt.Sprintf(format, args...), "from", "go-redis")
}
