// Bench measures the built binary over HTTP and SSE on each store, beside a bare Node service.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/oar-relay/oar/internal/harness/process"
)

// The subjects: OAR on each of its stores, and the service in baseline/.
const (
	onRedis  = "redis"
	embedded = "embedded"
	node     = "node"
)

var (
	allSubjects = []string{onRedis, embedded, node}
	bothStores  = []string{onRedis, embedded}
)

type scenario struct {
	name, about string
	subjects    []string
	run         func(*trial)
	// once is for scenarios that are slow, and take many samples in one run.
	once bool
}

var scenarios = []scenario{
	{name: "idle", about: "nothing to do", subjects: allSubjects, run: idle, once: true},
	{name: "latency", about: "one turn at a time", subjects: allSubjects, run: latency("hi")},
	{name: "large", about: "the same with 100 kB each way", subjects: allSubjects, run: latency(filler(100_000))},
	{name: "turns", about: "empty turns in 64 conversations", subjects: allSubjects, run: turns},
	{name: "streams", about: "1,000 conversations at 20 chunks a second", subjects: allSubjects, run: streams},
	{name: "control", about: "from oar api to an agent in oar worker, and back", subjects: []string{onRedis}, run: control},
	{name: "silent", about: "1,000 long turns that say nothing", subjects: bothStores, run: silent, once: true},
	{name: "watchers", about: "10,000 conversations, each with a watcher", subjects: bothStores, run: watchers, once: true},
	{name: "scale", about: "100,000 conversations against 22", subjects: []string{onRedis}, run: scale, once: true},
	{name: "history", about: "100,000 messages of 2 kB", subjects: []string{embedded}, run: history, once: true},
	{name: "claude", about: "real Claude Code on a mock model", subjects: bothStores, run: claude, once: true},
	{name: "clients", about: "at a usual size and at ten times that", subjects: bothStores, run: clients},
}

var (
	oarPath = flag.String("oar", "", "the program to measure, in place of a build of this checkout")
	rounds  = flag.Int("rounds", 3, "how often to run each scenario but the slow ones; the median is shown")
	only    = flag.String("only", "", "the scenarios and subjects to run, such as latency,turns,redis")
)

func main() {
	flag.Usage = usage
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func usage() {
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "\nScenarios and their subjects:")
	for _, s := range scenarios {
		fmt.Fprintf(os.Stderr, "  %-10s%-22s%s\n", s.name, strings.Join(s.subjects, ","), s.about)
	}
}

func run(ctx context.Context) error {
	if *rounds < 1 || flag.NArg() > 0 {
		return errors.New("-rounds takes 1 or more, and scenarios are named after -only; -h lists them")
	}
	chosen, err := choose(*only)
	if err != nil {
		return err
	}
	if *oarPath == "" {
		*oarPath = filepath.Join(process.Root(), "bin", "oar")
		if err := process.Build(ctx, *oarPath, process.RelayPackage); err != nil {
			return err
		}
	}
	fmt.Printf("%s/%s, %d cores\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, s := range chosen {
		var results table
		runs := *rounds
		if s.once {
			runs = 1
		}
		for range runs {
			for _, subject := range s.subjects { // interleaved, so that a noisy minute hits them alike
				if err := try(ctx, subject, &results, s.run); err != nil {
					return fmt.Errorf("%s on %s: %w", s.name, subject, err)
				}
			}
		}
		results.print(os.Stdout, fmt.Sprintf("%s ×%d: %s", s.name, runs, s.about))
	}
	return nil
}

// choose narrows the scenarios and their subjects to those named. Naming none of a kind means all.
func choose(only string) (chosen []scenario, err error) {
	var names, subjects []string
	for name := range strings.FieldsFuncSeq(only, func(r rune) bool { return r == ',' }) {
		switch {
		case slices.Contains(allSubjects, name):
			subjects = append(subjects, name)
		case slices.ContainsFunc(scenarios, func(s scenario) bool { return s.name == name }):
			names = append(names, name)
		default:
			return nil, fmt.Errorf("-only: %q is no scenario or subject; -h lists them", name)
		}
	}
	leftOut := func(named []string, name string) bool { return named != nil && !slices.Contains(named, name) }
	for _, s := range scenarios {
		s.subjects = slices.DeleteFunc(slices.Clone(s.subjects), func(subject string) bool { return leftOut(subjects, subject) })
		if len(s.subjects) > 0 && !leftOut(names, s.name) {
			chosen = append(chosen, s)
		}
	}
	if chosen == nil {
		return nil, fmt.Errorf("-only: none of %s applies to %s", strings.Join(names, ", "), strings.Join(subjects, " or "))
	}
	return chosen, nil
}
