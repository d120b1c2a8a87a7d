package main

import "github.com/oar-relay/oar/internal/harness/process"

// control times Stop, an answer and a steer, from before the request until a watcher sees what the
// agent did on receiving it. That includes the way back, so it is an upper bound.
func control(t *trial) {
	const samples = 200
	r := t.newRelay()
	r.launch(*oarPath, "api")
	worker, _, err := process.StartRelay(t.ctx, t.command(r.env, *oarPath, "worker"), nil)
	t.adopt(worker, err)
	c := r.warm(1)[0]
	reach := func(path, body string, reaction func(string, []byte) bool) float64 {
		t.sleep(pause)
		return timed(func() {
			c.post(c.path+path, body)
			c.watch(reaction)
		})
	}

	var stops, answers, steers []float64
	for range samples {
		stops = append(stops, reach("/messages/"+c.beginSleep()+"/stop", "", containing("activity", "Interrupted.")))
		c.watch(inState("stopped"))

		c.send(prompt("/ask"))
		card := decode[struct{ Card struct{ ID string } }](t, c.watch(inState("waiting"))).Card.ID
		answers = append(answers, reach("/cards/"+card+"/answer", `{"text":"Upstream"}`, containing("delta", "I was told")))
		c.watch(done)

		sleeper := c.beginSleep()
		steers = append(steers, reach("/messages", `{"text":"Faster."}`, inState("steered")))
		c.post(c.path+"/messages/"+sleeper+"/stop", "")
		c.watch(containing("message", "steer_stopped"))
	}
	t.reportSpread("Stop", stops)
	t.reportSpread("answer", answers)
	t.reportSpread("steer", steers)
}
