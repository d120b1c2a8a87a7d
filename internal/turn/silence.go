package turn

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Watch says how a worker watches a provider's agent for silence.
type Watch int

// The watches.
const (
	WatchNone Watch = iota
	// WatchObserve only logs a long silence.
	WatchObserve
	// WatchPhases ends a silent turn, by a window for each thing that the agent may be doing.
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

// Silence is the watch on one attempt's agent. Its worker keeps it, as a sign of life is too
// frequent to store, and gives it the time by a clock of its own that is never 0.
type Silence struct {
	// ModelRequest says that one is open, and RelayCalls counts the open calls of the relay's tools.
	ModelRequest bool
	RelayCalls   int

	// heardAt is 0 until the agent has the prompt.
	heardAt time.Duration
	tools   []Call
	// probes counts those begun during this silence, and probedAt is when the open one was.
	probes   int
	probedAt time.Duration
	logged   bool
}

// Start begins the watch, or begins it again.
func (s *Silence) Start(now time.Duration) {
	s.heardAt, s.probes, s.probedAt, s.logged = now, 0, 0, false
}

// Heard takes note of a sign of life.
func (s *Silence) Heard(now time.Duration) {
	if s.heardAt != 0 {
		s.Start(now)
	}
}

// OpenTool takes note of a call that is running.
func (s *Silence) OpenTool(id, name string) {
	if s.CloseTool(id); len(s.tools) < MaxActivity {
		s.tools = append(s.tools, Call{ID: id, Name: Clip(cmp.Or(name, "tool"), 100)})
	}
}

// CloseTool takes note of a call's end.
func (s *Silence) CloseTool(id string) (wasOpen bool) {
	before := len(s.tools)
	s.tools = slices.DeleteFunc(s.tools, func(call Call) bool { return call.ID == id })
	return len(s.tools) < before
}

// An Alarm is what a worker has to do if its agent stays silent.
type Alarm int

// The alarms.
const (
	NoAlarm Alarm = iota
	// AlarmLog only reports the silence.
	AlarmLog
	// AlarmProbe asks the agent whether it is still there.
	AlarmProbe
	// AlarmSilent and AlarmUnresponsive end the attempt.
	AlarmSilent
	AlarmUnresponsive
)

// Next returns the next alarm of the conversation's turn, and when it is due.
func (s *Silence) Next(state *State, rules *Rules) (alarm Alarm, at time.Duration) {
	if s.heardAt == 0 || s.RelayCalls > 0 || state.Turn.Waiting() || state.Turn.Compacting {
		return NoAlarm, 0
	}
	consider := func(other Alarm, due time.Duration) {
		if alarm == NoAlarm || due < at {
			alarm, at = other, due
		}
	}
	traits := rules.Providers[state.Provider]
	switch window := s.window(rules.Stall, traits); {
	case window == 0:
	case traits.Watch != WatchObserve:
		consider(AlarmSilent, s.heardAt+window)
	case !s.logged:
		consider(AlarmLog, s.heardAt+window)
	}
	switch idle := rules.Stall.Idle; {
	case traits.Watch != WatchPhases || idle == 0:
	case s.probedAt != 0:
		consider(AlarmUnresponsive, s.probedAt+ProbeTimeout)
	default:
		consider(AlarmProbe, s.heardAt+time.Duration(s.probes+1)*idle)
	}
	return alarm, at
}

// Raise takes note that an alarm went off, and returns the fault if it ends the attempt.
func (s *Silence) Raise(alarm Alarm, now time.Duration, state *State, rules *Rules) *Fault {
	traits := rules.Providers[state.Provider]
	runtime := cmp.Or(traits.Runtime, traits.Name)
	switch alarm {
	case AlarmLog:
		s.logged = true
	case AlarmProbe:
		s.probes, s.probedAt = s.probes+1, now
	case AlarmUnresponsive:
		return Faultf(CodeSilent, "System note: the %s runtime stopped answering (nothing for %gs, no reply when asked), so the relay ended the turn.",
			runtime, (time.Duration(s.probes) * rules.Stall.Idle).Seconds())
	case AlarmSilent:
		return Faultf(CodeSilent, "System note: the %s runtime sent nothing for %gs%s, so the relay ended the turn.",
			runtime, s.window(rules.Stall, traits).Seconds(), s.during(traits))
	}
	return nil
}

// Probed takes the answer to the probe that began at a time. One that failed is due as unanswered.
func (s *Silence) Probed(began time.Duration, alive bool) {
	switch {
	case began != s.probedAt: // the agent has spoken since
	case alive:
		s.probedAt = 0
	default:
		s.probedAt = -ProbeTimeout
	}
}

func (s *Silence) inModelRequest(traits Traits) bool {
	return s.ModelRequest || traits.Watch == WatchRun
}

// window returns how long the agent may be silent in what it is doing, or 0 for any time.
func (s *Silence) window(stall Stall, traits Traits) time.Duration {
	switch {
	case traits.Watch == WatchNone:
		return 0
	case traits.Watch == WatchObserve:
		stall = Stall{Idle: 10 * time.Minute, Model: 10 * time.Minute, Tool: 30 * time.Minute}
	case stall.Idle == 0 && traits.AlwaysWatched:
		scaled := StallFor(DefaultIdle)
		stall = Stall{Idle: scaled.Idle, Model: cmp.Or(stall.Model, scaled.Model), Tool: cmp.Or(stall.Tool, scaled.Tool)}
	case stall.Idle == 0:
		return 0
	}
	switch {
	case len(s.tools) > 0:
		return stall.Tool
	case s.inModelRequest(traits):
		return stall.Model
	}
	return stall.Idle
}

func (s *Silence) during(traits Traits) string {
	switch {
	case len(s.tools) > 0:
		return fmt.Sprintf(" while a tool was running (%s)", s.tools[0].Name)
	case s.inModelRequest(traits):
		return " while a model request was running"
	}
	return ""
}
