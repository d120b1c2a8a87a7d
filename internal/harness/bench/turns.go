package main

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

// pause separates samples, so that each finds the relay idle.
const pause = 10 * time.Millisecond

// latency times single turns, from before the send until the watcher has the reply.
func latency(text string) func(*trial) {
	const warmUp, samples = 200, 200
	return func(t *trial) {
		c, body := t.serve().converse(demo), prompt(text)
		for range warmUp {
			c.turn(body)
		}
		times := make([]float64, samples)
		for i := range times {
			t.sleep(pause)
			times[i] = timed(func() { c.turn(body) })
		}
		t.reportSpread("send to reply", times)
	}
}

func turns(t *trial) { t.serve().throughput() }

func (r *relay) throughput() {
	all := r.warm(64)
	r.churn(all, 2*time.Second) // lets Node's compiler settle
	var n int
	cost := r.measure(func() { n = r.churn(all, 5*time.Second) })
	r.report("turns", "per second", float64(n)/cost.took.Seconds())
	r.reportLoad(cost, "turn", n)
}

// churn has each conversation send its next message when the last is done, and counts the turns.
func (t *trial) churn(all []*conversation, d time.Duration) int {
	var n atomic.Int64
	body, end := prompt("hi"), time.Now().Add(d)
	t.each(len(all), func(i int) {
		for ; time.Now().Before(end); n.Add(1) {
			all[i].turn(body)
		}
	})
	return int(n.Load())
}

func streams(t *trial) {
	const n, chunks, rampUp = 1000, 240, 2 * time.Second
	r := t.serveWith(bullMQ)
	all := r.warm(n)
	delays := make([][]float64, n)
	cost := r.measure(func() {
		t.each(n, func(i int) {
			t.sleep(rampUp * time.Duration(i) / n)
			all[i].send(prompt(fmt.Sprintf("/stream %d 50ms", chunks)))
			all[i].watch(func(event string, data []byte) bool {
				if event == "delta" {
					delays[i] = appendDelays(delays[i], data)
				}
				return done(event, data)
			})
		})
	})
	received := slices.Concat(delays...)
	t.expect(len(received) == n*chunks, "the watchers got %d of %d chunks", len(received), n*chunks)
	t.reportSpread("chunk to watcher", received)
	r.reportLoad(cost, "chunk", len(received))
}

// appendDelays adds the age of each chunk in a delta. A chunk is the time at which it was made.
func appendDelays(delays []float64, delta []byte) []float64 {
	_, text, _ := bytes.Cut(delta, []byte(`"text":"`))
	text, _, _ = bytes.Cut(text, []byte(`"`))
	for chunk := range bytes.FieldsSeq(text) {
		if made, err := strconv.ParseInt(string(chunk), 10, 64); err == nil {
			delays = append(delays, milliseconds(time.Since(time.Unix(0, made))))
		}
	}
	return delays
}
