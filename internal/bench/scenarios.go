package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

func idle(_ context.Context, r *relay) ([]figure, error) {
	took, used, err := r.measure(func() error { time.Sleep(15 * time.Second); return nil })
	return []figure{
		{"ready after", "ms", milliseconds(r.startUp)},
		{"idle memory", "MB", used.megabytes},
		{"idle CPU", "% of a core", 100 * used.cpu.Seconds() / took.Seconds()},
	}, err
}

// latency times single turns on an idle relay, from before the send until the watcher has the reply.
func latency(text, name string) func(context.Context, *relay) ([]figure, error) {
	const warmUp, samples, pause = 10, 200, 10 * time.Millisecond
	return func(ctx context.Context, r *relay) ([]figure, error) {
		all, err := r.conversations(ctx, 1)
		if err != nil {
			return nil, err
		}
		var times []float64
		for body := prompt(text); len(times) < warmUp+samples; {
			time.Sleep(pause)
			began := time.Now()
			if err := all[0].turn(ctx, body, nil); err != nil {
				return nil, err
			}
			times = append(times, milliseconds(time.Since(began)))
		}
		return []figure{{name + ", p50", "ms", percentile(times[warmUp:], 50)}, {name + ", p99", "ms", percentile(times[warmUp:], 99)}}, nil
	}
}

// each runs work on all the conversations at once.
func each(ctx context.Context, all []*conversation, work func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range all {
		group.Go(func() error { return work(ctx, i) })
	}
	return group.Wait()
}

// warm returns conversations whose agents have been launched.
func warm(ctx context.Context, r *relay, n int) ([]*conversation, error) {
	all, err := r.conversations(ctx, n)
	for batch := range slices.Chunk(all, 64) {
		if err == nil {
			err = each(ctx, batch, func(ctx context.Context, i int) error { return batch[i].turn(ctx, prompt("hi"), nil) })
		}
	}
	return all, err
}

func turns(ctx context.Context, r *relay) ([]figure, error) {
	all, err := warm(ctx, r, 64)
	if err != nil {
		return nil, err
	}
	var done atomic.Int64
	body, end := prompt("hi"), time.Now().Add(5*time.Second)
	took, used, err := r.measure(func() error {
		return each(ctx, all, func(ctx context.Context, i int) (err error) {
			for ; err == nil && time.Now().Before(end); done.Add(1) {
				err = all[i].turn(ctx, body, nil)
			}
			return err
		})
	})
	return []figure{
		{"empty turns in 64 conversations", "per second", float64(done.Load()) / took.Seconds()},
		{"CPU per turn", "ms", milliseconds(used.cpu) / float64(done.Load())},
	}, err
}

// streams has 1,000 conversations stream 20 chunks a second. Each chunk is the time that it was made.
func streams(ctx context.Context, r *relay) ([]figure, error) {
	const conversations, chunks, rampUp = 1000, 300, 3 * time.Second
	all, err := warm(ctx, r, conversations)
	if err != nil {
		return nil, err
	}
	delays := make([][]float64, conversations)
	_, used, err := r.measure(func() error {
		return each(ctx, all, func(ctx context.Context, i int) error {
			time.Sleep(rampUp * time.Duration(i) / conversations)
			return all[i].turn(ctx, prompt(fmt.Sprintf("/stream %d 50ms", chunks)), func(data []byte) {
				var delta struct{ Text string }
				_ = json.Unmarshal(data, &delta) // the count below shows a chunk that was not read
				for chunk := range strings.FieldsSeq(delta.Text) {
					if made, err := strconv.ParseInt(chunk, 10, 64); err == nil {
						delays[i] = append(delays[i], milliseconds(time.Since(time.Unix(0, made))))
					}
				}
			})
		})
	})
	if err != nil {
		return nil, err
	}
	received := slices.Concat(delays...)
	if len(received) != conversations*chunks {
		return nil, fmt.Errorf("the watchers got %d of %d chunks", len(received), conversations*chunks)
	}
	return []figure{
		{"1,000 streams: CPU per chunk", "µs", 1000 * milliseconds(used.cpu) / float64(len(received))},
		{"1,000 streams: chunk to watcher, p99", "ms", percentile(received, 99)},
		{"1,000 streams: memory", "MB", used.megabytes},
	}, nil
}
