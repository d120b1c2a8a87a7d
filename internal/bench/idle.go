package main

import "time"

// rest reports what a relay uses while it is left alone, for as long as a janitor's round takes.
func (r *relay) rest() {
	cost := r.measure(func() { r.sleep(15 * time.Second) })
	now, _ := r.server.megabytes()
	r.report("CPU, Redis included", "% of a core", cost.percentOfCore())
	r.report("memory", "MB", now)
}

func idle(t *trial) {
	r := t.serve()
	t.report("ready after", "ms", milliseconds(r.readyAfter))
	r.rest()
}
