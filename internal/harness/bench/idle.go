package main

import "time"

// rest reports what a relay uses while it is left alone. Its heap takes a while to level off.
func (r *relay) rest() {
	cost := r.measure(func() { r.sleep(time.Minute) })
	now, _ := r.server.megabytes()
	r.report("CPU, Redis included", "% of a core", 100*cost.cpu().Seconds()/cost.took.Seconds())
	r.report("memory", "MB", now)
}

func idle(t *trial) {
	r := t.serve()
	for range 5 {
		r.restart()
		t.report("ready after", "ms", milliseconds(r.readyAfter))
	}
	r.rest()
}

func silent(t *trial) {
	const n = 1000
	r := t.serve()
	for _, c := range r.warm(n) {
		c.beginSleep()
	}
	r.rest()
	running := r.connect().counts().Processing
	t.expect(running == n, "%d of %d turns still run", running, n)
}

// beginSleep returns the id of a message whose turn is in a tool for an hour.
func (c *conversation) beginSleep() string {
	id := c.idOf(c.send(prompt("/sleep 1h")))
	c.watch(containing("activity", `"status":"running"`))
	return id
}

func watchers(t *trial) {
	const n = 10_000
	r := t.serve()
	ids := r.seed(batch{conversations: n})[0]
	r.restart() // or the watchers would move into the heap that the import left
	connections := func(when string) {
		if r.redis != nil {
			t.report("Redis connections "+when, "count", r.redisInfo("Clients", "connected_clients")-1)
		}
	}
	t.sleep(time.Second)
	before, _ := r.server.megabytes()
	connections("before")
	calls, all := r.connect(), make([]*conversation, n)
	for i, id := range ids {
		all[i] = calls.join(id)
	}
	t.sleep(time.Second)
	_, peak := r.server.megabytes()
	connections("after")
	t.report("memory per watcher", "kB", 1000*(peak-before)/n)
	all[0].turn(prompt("hi")) // the oldest watcher still works
}
