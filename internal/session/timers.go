package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// idleTimeout is how long an idle agent stays warm.
func (s *session) idleTimeout() time.Duration {
	if !s.live.used {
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
	}
}

func (s *session) eachTimer(add func(timer)) {
	if a := s.attempt; a != nil && a.pending != nil {
		add(timer{a.sentAt + confirmAfter, func() { s.saveReply() }})
	}
	switch a := s.attempt; {
	case s.live == nil:
	case a == nil:
		if s.idle() {
			add(timer{s.idleSince + s.idleTimeout(), s.vacate})
		}
		for _, at := range s.live.stoppingTasks { // a task that will not stop goes with its agent
			add(timer{at, s.vacate})
		}
	case a.killAt != 0:
		add(timer{a.killAt, func() {
			a.log.Warn("killing an agent that ignored Stop")
			s.abandon(turn.Finish{})
		}})
	case len(s.live.events) > 0: // they waited while the store was out of reach, so the agent was not silent
	case a.watching() && len(a.asks) == 0 && a.relayCalls == 0 && !s.state.Turn.Compacting:
		s.eachSilenceTimer(a, add)
	}
}

// silence is what the silence watch knows of an attempt.
type silence struct {
	// heardAt is 0 until the agent has the prompt.
	heardAt      time.Duration
	modelRequest bool
	tools        []openTool
	// probes counts those begun during this silence, and probedAt is when the open one was.
	probes   int
	probedAt time.Duration
	logged   bool
}

type openTool struct{ id, name string }

func (s *silence) watching() bool { return s.heardAt != 0 }

func (s *silence) heard(now time.Duration) {
	s.heardAt, s.probes, s.probedAt, s.logged = now, 0, 0, false
}

func (s *silence) openTool(id, name string) {
	if s.closeTool(id); len(s.tools) < turn.MaxActivity {
		s.tools = append(s.tools, openTool{id: id, name: turn.Clip(cmp.Or(name, "tool"), 100)})
	}
}

func (s *silence) closeTool(id string) (wasOpen bool) {
	before := len(s.tools)
	s.tools = slices.DeleteFunc(s.tools, func(t openTool) bool { return t.id == id })
	return len(s.tools) < before
}

func (s *silence) phase() turn.Phase {
	phase := turn.Phase{ModelRequest: s.modelRequest}
	if len(s.tools) > 0 {
		phase.Tool = s.tools[0].name
	}
	return phase
}

func (s *session) eachSilenceTimer(a *attempt, add func(timer)) {
	rules := s.m.Store.Rules()
	traits, phase := rules.Providers[s.state.Provider], a.phase()
	switch window := rules.Stall.Window(traits, phase); {
	case window == 0:
	case traits.Watch != turn.WatchObserve:
		add(timer{a.heardAt + window, func() { s.abandon(turn.Finish{Fault: turn.Silent(traits, phase, window)}) }})
	case !a.logged:
		add(timer{a.heardAt + window, func() {
			a.log.Warn("the agent is silent", "for", window, "tool_open", phase.Tool != "")
			a.logged = true
		}})
	}
	switch idle := rules.Stall.Idle; {
	case traits.Watch != turn.WatchPhases || idle == 0:
	case a.probedAt != 0:
		add(timer{a.probedAt + turn.ProbeTimeout, s.unresponsive})
	default:
		add(timer{a.heardAt + time.Duration(a.probes+1)*idle, s.probe})
	}
}

// probed is the answer to the probe that began at a time.
type probed struct {
	at  time.Duration
	err error
}

func (s *session) probe() {
	a, live := s.attempt, s.live
	a.probes++
	prober, ok := live.agent.(agent.Prober)
	if !ok {
		return
	}
	at := s.m.clock.now()
	a.probedAt = at
	live.running.Go(func() { live.send(probed{at: at, err: prober.Probe(live.ctx)}) })
}

func (s *session) probed(event probed) {
	switch {
	case event.at != s.attempt.probedAt: // the agent has spoken since
	case event.err != nil:
		s.unresponsive()
	default:
		s.attempt.probedAt = 0
	}
}

func (s *session) unresponsive() {
	rules := s.m.Store.Rules()
	silent := time.Duration(s.attempt.probes) * rules.Stall.Idle
	s.abandon(turn.Finish{Fault: turn.Unresponsive(rules.Providers[s.state.Provider], silent)})
}
