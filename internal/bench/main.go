// Bench measures the built binary over HTTP and SSE, with the demo agent, on each store.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A figure is one result of a scenario.
type figure struct {
	name, unit string
	value      float64
}

// A scenario runs once on a fresh relay.
type scenario struct {
	name string
	run  func(context.Context, *relay) ([]figure, error)
}

var scenarios = []scenario{
	{"idle", idle},
	{"latency", latency("hi", "send to reply")},
	{"large", latency(strings.Repeat("All work and no play. ", 4700), "the same with 100 kB each way")},
	{"turns", turns},
	{"streams", streams},
}

func main() {
	binary := flag.String("oar", "bin/oar", "the binary to measure")
	rounds := flag.Int("rounds", 3, "how often to run each scenario; the median is shown")
	only := flag.String("only", "", "the scenarios and stores to run, such as latency,turns,redis")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *binary, *rounds, strings.Split(*only, ","))
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// chosen returns those of all that only names, or all if it names none of them.
func chosen[T any](all []T, name func(T) string, only []string) []T {
	if some := slices.DeleteFunc(slices.Clone(all), func(t T) bool { return !slices.Contains(only, name(t)) }); len(some) > 0 {
		return some
	}
	return all
}

func run(ctx context.Context, binary string, rounds int, only []string) error {
	stores := chosen([]string{"redis", "embedded"}, func(s string) string { return s }, only)
	fmt.Printf("%s/%s, %d cores, median of %d rounds\n\n%-52s", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), rounds, "")
	for _, store := range stores {
		fmt.Printf("%12s", store)
	}
	fmt.Println()
	for _, scenario := range chosen(scenarios, func(s scenario) string { return s.name }, only) {
		results := map[string][][]figure{}
		for range rounds { // interleaved, so that a noisy minute hits the stores alike
			for _, store := range stores {
				figures, err := runOnce(ctx, binary, store, scenario)
				if err != nil {
					return fmt.Errorf("%s on %s: %w", scenario.name, store, err)
				}
				results[store] = append(results[store], figures)
			}
		}
		for i, figure := range results[stores[0]][0] {
			fmt.Printf("%-52s", figure.name+" ("+figure.unit+")")
			for _, store := range stores {
				var values []float64
				for _, figures := range results[store] {
					values = append(values, figures[i].value)
				}
				fmt.Printf("%12.2f", percentile(values, 50))
			}
			fmt.Println()
		}
	}
	return nil
}

func runOnce(ctx context.Context, binary, store string, scenario scenario) ([]figure, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	relay, err := startRelay(ctx, binary, store == "redis")
	if err != nil {
		return nil, errors.Join(err, relay.close())
	}
	figures, err := scenario.run(ctx, relay)
	return figures, errors.Join(err, relay.close())
}

func percentile(values []float64, p int) float64 {
	slices.Sort(values)
	return values[min(len(values)*p/100, len(values)-1)]
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
