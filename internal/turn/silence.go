package turn

import (
	"cmp"
	"fmt"
	"time"
)

// Watch says how a worker watches a provider's agent for silence.
type Watch int

// The watches.
const (
	WatchNone Watch = iota
	// WatchObserve only logs a long silence.
	WatchObserve
	// WatchPhases ends a silent turn, by a window for each phase.
	WatchPhases
	// WatchRun is WatchPhases for an agent that does not say when it calls its model: a run counts
	// as a model request unless a tool is open.
	WatchRun
)

// Stall holds the windows of the silence watch. Idle 0 turns it off; another 0 lifts that limit.
type Stall struct {
	Idle, Model, Tool time.Duration
}

// DefaultIdle is the idle window unless the operator sets one.
const DefaultIdle = 120 * time.Second

// StallFor scales the other two windows to an idle window.
func StallFor(idle time.Duration) Stall {
	return Stall{Idle: idle, Model: idle * 5 / 2, Tool: idle * 15}
}

// ProbeTimeout is how long an agent has to answer when asked whether it is still there.
const ProbeTimeout = 5 * time.Second

// A Phase is what an agent was last known to be doing.
type Phase struct {
	ModelRequest bool
	// Tool names the oldest open tool call, if there is one.
	Tool string
}

// Window returns how long an agent may be silent in a phase, or 0 for any time.
func (s Stall) Window(traits Traits, phase Phase) time.Duration {
	switch {
	case traits.Watch == WatchNone:
		return 0
	case traits.Watch == WatchObserve:
		s = Stall{Idle: 10 * time.Minute, Model: 10 * time.Minute, Tool: 30 * time.Minute}
	case s.Idle == 0 && traits.AlwaysWatched:
		scaled := StallFor(DefaultIdle)
		s = Stall{Idle: scaled.Idle, Model: cmp.Or(s.Model, scaled.Model), Tool: cmp.Or(s.Tool, scaled.Tool)}
	case s.Idle == 0:
		return 0
	}
	switch {
	case phase.Tool != "":
		return s.Tool
	case phase.ModelRequest || traits.Watch == WatchRun:
		return s.Model
	}
	return s.Idle
}

// Silent is the fault of an agent that outlasted its window.
func Silent(traits Traits, phase Phase, window time.Duration) *Fault {
	during := ""
	switch {
	case phase.Tool != "":
		during = fmt.Sprintf(" while a tool was running (%s)", phase.Tool)
	case phase.ModelRequest || traits.Watch == WatchRun:
		during = " while a model request was running"
	}
	return Faultf(CodeSilent, "System note: the %s runtime sent nothing for %gs%s, so the relay ended the turn.",
		cmp.Or(traits.Runtime, traits.Name), window.Seconds(), during)
}

// Unresponsive is the fault of an agent that did not answer a probe.
func Unresponsive(traits Traits, silence time.Duration) *Fault {
	return Faultf(CodeSilent,
		"System note: the %s runtime stopped answering (nothing for %gs, no reply when asked), so the relay ended the turn.",
		cmp.Or(traits.Runtime, traits.Name), silence.Seconds())
}
