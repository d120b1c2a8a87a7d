//go:build linux

// Command cmd is what scripts/faults runs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/oar-relay/oar/internal/harness/faults"
	"github.com/oar-relay/oar/internal/harness/process"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	o := faults.Options{Log: os.Stdout}
	flag.Uint64Var(&o.Seed, "seed", 1, "fixes the faults and the messages")
	flag.IntVar(&o.Messages, "messages", 100_000, "the least number of messages")
	flag.IntVar(&o.Faults, "faults", 200, "the number of faults")
	flag.IntVar(&o.Clients, "clients", 48, "conversations at a time")
	flag.DurationVar(&o.Pause, "pause", 0, "a client's mean wait before each message")
	flag.DurationVar(&o.Drain, "drain", 10*time.Minute, "how long Asynq gets at the end to recover the tasks of dead workers; 0 excuses those")
	flag.BoolVar(&o.Forgetful, "forgetful", false, "add the faults in which Redis loses acknowledged writes")
	flag.StringVar((*string)(&o.Store), "store", string(faults.Sentinel), "sentinel, redis or embedded")
	flag.StringVar(&o.Relay, "oar", "", "the program to test, in place of a build of this checkout")
	flag.StringVar(&o.ShiftedRelay, "shifted-oar", "", "with -oar, its build with a shifted clock; without it no clock is shifted")
	flag.Func("only", "use only these kinds of fault, separated by commas", func(names string) error {
		o.Only = strings.Split(names, ",")
		return nil
	})
	race := flag.Bool("race", false, "build the relay with the race detector; a report is a violation")
	rounds := flag.Int("figures", 0, "in place of a run, measure each recovery time this often, with default settings")
	flag.Parse()
	if !slices.Contains([]faults.Store{faults.Sentinel, faults.Redis, faults.Embedded}, o.Store) || o.Clients < 1 || flag.NArg() > 0 {
		return errors.New("-store takes sentinel, redis or embedded, -clients takes 1 or more, and there are no arguments")
	}
	if *race && (o.Relay != "" || *rounds > 0) {
		return errors.New("-race goes with neither -oar nor -figures")
	}

	logging.Disable() // go-redis would report each fault
	ctx, abort := context.WithCancel(context.Background())
	defer abort()
	signals, enough := make(chan os.Signal, 2), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	o.Enough = enough
	go func() {
		<-signals
		fmt.Println("Ending the load and checking what there is. A second signal aborts.")
		close(enough)
		<-signals
		abort()
	}()
	if o.Dir, err = os.MkdirTemp("", "faults"); err != nil {
		return err
	}
	fmt.Println("Working in", o.Dir)
	if err = build(ctx, &o, *rounds == 0 && o.Store != faults.Embedded, fmt.Sprint("-race=", *race)); err != nil {
		return err
	}
	if *rounds > 0 {
		err = measure(ctx, o, *rounds)
	} else {
		err = check(ctx, o)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe logs and histories are in %s", err, o.Dir)
	}
	return os.RemoveAll(o.Dir)
}

func build(ctx context.Context, o *faults.Options, shifted bool, flags ...string) error {
	if o.Relay != "" {
		return nil
	}
	o.Relay = filepath.Join(o.Dir, "oar")
	if err := process.Build(ctx, o.Relay, process.RelayPackage, flags...); err != nil || !shifted {
		return err
	}
	o.ShiftedRelay = o.Relay + "-shifted"
	return faults.BuildShifted(ctx, o.ShiftedRelay, flags...)
}

func check(ctx context.Context, o faults.Options) error {
	report, err := faults.Run(ctx, o)
	fmt.Printf("\nseed %d on %s\n%s", o.Seed, o.Store, report)
	if err == nil && len(report.Violations) > 0 {
		return errors.New("the relay broke its promise")
	}
	return err
}

func measure(ctx context.Context, o faults.Options, rounds int) error {
	figures, err := faults.Measure(ctx, o, rounds)
	for _, figure := range figures {
		if fmt.Println(figure); !figure.Met() {
			err = errors.New("a figure is over its limit")
		}
	}
	return err
}
