package main

import (
	"fmt"
	"io"
	"slices"
	"time"
)

// A table gathers a scenario's figures over its rounds.
type table struct {
	rows   []string
	values map[cell][]float64
}

type cell struct{ row, subject string }

func (t *table) add(row, subject string, value float64) {
	if t.values == nil {
		t.values = map[cell][]float64{}
	}
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	t.values[cell{row, subject}] = append(t.values[cell{row, subject}], value)
}

// print shows the medians, and the ratio of OAR on Redis to the baseline.
func (t *table) print(w io.Writer, title string) {
	const line = "%-68s%10s%10s%10s%12s\n"
	fmt.Fprintf(w, "\n"+line, title, onRedis, embedded, node, "redis/node")
	for _, row := range t.rows {
		medians, shown := map[string]float64{}, []any{"  " + row}
		for _, subject := range allSubjects {
			text := "-"
			if values := t.values[cell{row, subject}]; values != nil {
				medians[subject] = percentile(values, 50)
				text = fmt.Sprintf("%.2f", medians[subject])
			}
			shown = append(shown, text)
		}
		ratio := "-"
		if medians[onRedis] != 0 && medians[node] != 0 {
			ratio = fmt.Sprintf("%.2f", medians[onRedis]/medians[node])
		}
		fmt.Fprintf(w, line, append(shown, ratio)...)
	}
}

func percentile(values []float64, p int) float64 {
	slices.Sort(values)
	return values[min(len(values)*p/100, len(values)-1)]
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
