package store

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/turn"
)

// Bounds are the upper bounds of every histogram's buckets, in seconds.
var Bounds = []float64{0.005, 0.025, 0.1, 0.5, 1, 2.5, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 14400}

// A field of keyMetrics is a measure, a provider, a label and a part, with spaces between.
const (
	measureWait    = "wait"
	measureTurn    = "turn"
	measureRetries = "retries"
	// partSum is in milliseconds. Any other part of a histogram is a bucket's bound.
	partSum = "sum"
)

// countMilestones returns the commands that count an outcome's milestones. They run in its commit, so each is
// counted once, whichever process made it and however that process ends.
func countMilestones(outcome *turn.Outcome) (commands []command) {
	add := func(measure, label, part string, n int) {
		commands = append(commands, command{"HINCRBY", keyMetrics, measure + " " + outcome.State.Provider + " " + label + " " + part, n})
	}
	observe := func(measure, label string, took time.Duration) {
		bound := "+Inf"
		if i, _ := slices.BinarySearch(Bounds, took.Seconds()); i < len(Bounds) {
			bound = strconv.FormatFloat(Bounds[i], 'f', -1, 64)
		}
		add(measure, label, bound, 1)
		if ms := took.Round(time.Millisecond).Milliseconds(); ms > 0 {
			add(measure, label, partSum, int(ms))
		}
	}
	for _, milestone := range outcome.Milestones {
		switch message := milestone.Message; {
		case milestone.Kind == turn.AttemptBegan && message.Attempt == 1 && !message.Continuation:
			observe(measureWait, "", message.StartedAt.Sub(message.CreatedAt))
		case milestone.Kind == turn.TurnRequeued:
			add(measureRetries, string(milestone.Cause), "", 1)
		case milestone.Kind == turn.TurnEnded && message.DurationMS != nil:
			observe(measureTurn, string(message.State), time.Duration(*message.DurationMS)*time.Millisecond)
		}
	}
	return commands
}

// Metrics are the running totals of the whole relay.
type Metrics struct {
	// QueueWait has no label, TurnTime's is the final state, and that of Retries the cause.
	QueueWait, TurnTime map[Series]*Histogram
	Retries             map[Series]int
	// Owed is the size of the outbox.
	Owed int
}

// A Series is one line of a metric.
type Series struct{ Provider, Label string }

// A Histogram is of seconds.
type Histogram struct {
	Count uint64
	Sum   float64
	// UpTo counts, for each of Bounds, the values that are no greater.
	UpTo map[float64]uint64
}

// Metrics returns the totals. The embedded store's start from zero with its process.
func (s *Store) Metrics(ctx context.Context) (Metrics, error) {
	metrics := Metrics{QueueWait: map[Series]*Histogram{}, TurnTime: map[Series]*Histogram{}, Retries: map[Series]int{}}
	fields, err := s.numbers(ctx, keyMetrics)
	for field, n := range fields {
		words := strings.Split(field, " ")
		if len(words) != 4 {
			continue
		}
		switch series := (Series{Provider: words[1], Label: words[2]}); words[0] {
		case measureWait:
			metrics.QueueWait[series] = metrics.QueueWait[series].with(words[3], n)
		case measureTurn:
			metrics.TurnTime[series] = metrics.TurnTime[series].with(words[3], n)
		case measureRetries:
			metrics.Retries[series] = n
		}
	}
	if err != nil {
		return metrics, err
	}
	owed, err := s.redis.HLen(ctx, keyOutbox).Result()
	metrics.Owed = int(owed)
	return metrics, err
}

func (h *Histogram) with(part string, n int) *Histogram {
	if h == nil {
		h = &Histogram{UpTo: map[float64]uint64{}}
		for _, bound := range Bounds {
			h.UpTo[bound] = 0
		}
	}
	if part == partSum {
		h.Sum = float64(n) / 1000
		return h
	}
	bucket, _ := strconv.ParseFloat(part, 64) // only countMilestones writes it
	count := uint64(max(n, 0))
	h.Count += count
	for _, bound := range Bounds {
		if bucket <= bound {
			h.UpTo[bound] += count
		}
	}
	return h
}
