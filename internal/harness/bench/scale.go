package main

import (
	"time"

	"github.com/oar-relay/oar/internal/harness/process"
)

// compare reports a figure from a nearly empty store and from a full one.
func (t *trial) compare(name, unit string, values [2]float64) {
	t.report(name, unit, values[1])
	t.report(name+", against empty", "×", values[1]/values[0])
}

// race times the same work on a nearly empty store and on a full one.
func (t *trial) race(name string, pair [2]*conversation, work func(*conversation) float64) {
	t.compare(name, "ms", t.alternate(200, time.Millisecond, [2]func() float64{
		func() float64 { return work(pair[0]) },
		func() float64 { return work(pair[1]) },
	}))
}

func timeTurn(c *conversation) float64 { return timed(func() { c.turn(prompt("hi")) }) }

// scale gives the nearly empty store just enough to fill the same pages as the full one.
func scale(t *trial) {
	const page, limit = 20, "?limit=20"
	var relays [2]*relay
	var usual, long, backlog [2]*conversation
	// One place in the queue stays free for the send.
	for i, size := range [2]struct{ conversations, finished, queued int }{{page, page, page}, {100_000, 10_000, 999}} {
		r := t.serve("OAR_JANITOR_INTERVAL=1s")
		ids := r.seed(
			batch{conversations: size.conversations, finished: 1},
			batch{conversations: 1, finished: size.finished},
			batch{conversations: 1, queued: size.queued},
		)
		t.check(process.Await(t.ctx, time.Minute, "Redis has rewritten its log", func() bool {
			return r.redisInfo("Persistence", "aof_rewrite_in_progress") == 0
		}))
		c := r.connect()
		relays[i], usual[i], long[i], backlog[i] = r, c.join(ids[0][0]), c.join(ids[1][0]), c.join(ids[2][0])
	}
	janitor(t, relays)

	timePage := func(c *conversation) float64 { return timed(func() { c.get(c.path + "/messages" + limit) }) }
	t.race("list", usual, func(c *conversation) float64 { return timed(func() { c.get(conversations + limit) }) })
	t.race("counts", usual, func(c *conversation) float64 { return timed(func() { c.get("/v1/queue") }) })
	t.race("send to reply", usual, timeTurn)
	t.race("10,000 messages: page", long, timePage)
	t.race("10,000 messages: send to reply", long, timeTurn)
	t.race("1,000 queued: page", backlog, timePage)
	t.race("1,000 queued: send", backlog, func(c *conversation) float64 {
		var sent []byte
		took := timed(func() { sent = c.send(prompt("hi")) })
		c.post(c.path+"/messages/"+t.idOf(sent)+"/cancel", "")
		c.watch(inState("cancelled"))
		return took
	})
	relays[0].weigh("conversation of one short message", batch{conversations: 10_000, finished: 1})
	relays[0].weigh("message of 2 kB", batch{conversations: 100, finished: 100, size: 2000})
}

// weigh reports how much of Redis's memory a batch takes for each of its finished messages.
func (r *relay) weigh(thing string, b batch) {
	n := float64(b.conversations * b.finished)
	before := r.redisInfo("Memory", "used_memory")
	r.seed(b)
	r.report("Redis memory per "+thing, "kB", (r.redisInfo("Memory", "used_memory")-before)/n/1000)
}

// janitor measures relays that do nothing but a pass a second. Their upkeep is counted with it.
func janitor(t *trial, relays [2]*relay) {
	const passes = 10
	var cpu, commands [2]float64
	t.each(len(relays), func(i int) {
		r := relays[i]
		before := r.redisInfo("Stats", "total_commands_processed")
		cpu[i] = milliseconds(r.measure(func() { t.sleep(passes * time.Second) }).cpu()) / passes
		commands[i] = (r.redisInfo("Stats", "total_commands_processed") - before) / passes
	})
	t.compare("janitor: CPU per pass", "ms", cpu)
	t.compare("janitor: Redis commands per pass", "count", commands)
}

func history(t *trial) {
	data := batch{conversations: 1000, finished: 100, size: 2000}
	full := t.serve()
	ids := full.seed(data)[0]
	full.restart()
	t.report("ready after a restart", "ms", milliseconds(full.readyAfter))
	now, _ := full.server.megabytes()
	t.report("memory once ready", "MB", now)
	t.race("send to reply", [2]*conversation{t.serve().converse(demo), full.connect().join(ids[0])}, timeTurn)
	full.throughput()
	_, peak := full.server.megabytes()
	t.report("peak memory, against the texts", "×", peak*1e6/float64(data.conversations*data.finished*data.size))
}
