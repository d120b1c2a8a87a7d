package session

import (
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// idleTimeout is how long an idle agent stays warm.
func (s *session) idleTimeout() time.Duration {
	if s.live.lastMessage == "" {
		return 10 * time.Minute
	}
	return 30 * time.Minute
}

// A timer is something to do at a time on the awake clock.
type timer struct {
	at   time.Duration
	fire func()
}

// runTimers fires what is due, and returns how long it is until the next.
func (s *session) runTimers() time.Duration {
	for {
		now, next := s.m.clock.now(), timer{at: 1<<63 - 1}
		s.eachTimer(func(t timer) {
			if t.at < next.at {
				next = t
			}
		})
		if next.at > now {
			return min(next.at-now, time.Hour)
		}
		next.fire()
		s.follow()
	}
}

func (s *session) eachTimer(add func(timer)) {
	a := s.attempt
	if a != nil && a.pending != nil {
		add(timer{a.sentAt + confirmAfter, func() { s.saveReply() }})
	}
	if s.spending.since != 0 {
		add(timer{s.spending.since + spendDelay, s.saveSpend})
	}
	switch {
	case s.job != nil && s.job.stopAt != 0:
		add(timer{s.job.stopAt, s.stopFinalizing})
	case s.live == nil || s.job != nil:
	case a != nil && a.killAt != 0:
		add(timer{a.killAt, func() {
			a.log.Warn("killing an agent that ignored Stop")
			s.abandon(turn.Finish{})
		}})
	case len(s.live.events) > 0: // they waited while the store was out of reach, so the agent was not silent
	case !s.live.ready:
		s.eachLaunchTimer(add)
	case a == nil:
		if s.idle() {
			add(timer{s.idleSince + s.idleTimeout(), s.vacate})
		}
		for _, at := range s.live.stoppingTasks { // a task that will not stop goes with its agent
			add(timer{at, s.vacate})
		}
	default:
		if alarm, at := a.silence.Next(s.state, s.m.Store.Rules()); alarm != turn.NoAlarm {
			add(timer{at, func() { s.raise(alarm) }})
		}
	}
}

// probed is the answer to the probe that began at a time.
type probed struct {
	began time.Duration
	alive bool
}

// raise carries out an alarm of the silence watch.
func (s *session) raise(alarm turn.Alarm) {
	a, live, now := s.attempt, s.live, s.m.clock.now()
	switch fault := a.silence.Raise(alarm, now, s.state, s.m.Store.Rules()); {
	case fault != nil:
		s.abandon(turn.Finish{Fault: fault})
	case alarm == turn.AlarmLog:
		a.log.Warn("the agent is silent", "tool_open", len(s.state.Turn.Tools) > 0)
	case alarm == turn.AlarmProbe:
		prober, canProbe := live.agent.(agent.Prober)
		live.running.Go(func() { live.send(probed{began: now, alive: !canProbe || prober.Probe(live.ctx) == nil}) })
	}
}
