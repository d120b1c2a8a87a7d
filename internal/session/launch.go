package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/workspace"
)

// A launchStep is what a launch is doing for now.
type launchStep struct {
	// line is told to a turn that waits for the launch, once the step has lasted for quiet.
	line  string
	quiet time.Duration
	// limit is how long the step may last, or 0 if something else bounds it.
	limit time.Duration

	since        time.Duration
	told, paused bool
}

// waitingFor is the step in which the agent starts. What it names is the user's own set-up, such as
// a hook, and gets the time that it would get in a terminal.
func (l *liveAgent) waitingFor(what string) launchStep {
	if what == "" {
		return launchStep{line: "Waiting for " + l.name + " to start.", quiet: 15 * time.Second, limit: 3 * time.Minute}
	}
	return launchStep{line: "Waiting for " + l.m.Launcher.Redact(what) + ".", quiet: 3 * time.Second, limit: 15 * time.Minute}
}

func (l *liveAgent) reach(step launchStep, now time.Duration) {
	step.since = now
	l.step = step
}

func (s *session) eachLaunchTimer(add func(timer)) {
	step := &s.live.step
	if step.paused {
		return
	}
	if s.attempt != nil && step.line != "" && !step.told {
		add(timer{step.since + step.quiet, func() {
			step.told = true
			s.notice(step.line)
		}})
	}
	if step.limit != 0 {
		add(timer{step.since + step.limit, func() {
			s.died(launchFault(fmt.Errorf("it was not ready after %g minutes. %s", step.limit.Minutes(), step.line)))
		}})
	}
}

func (s *session) launched() {
	s.live.ready = true
	if s.live.remade {
		s.notice("The workspace " + s.live.folder + " was gone or damaged, so the relay made it again. Work that was not committed may be missing.")
	}
	if a := s.attempt; a != nil && !a.prompted && a.message != nil {
		s.prepare()
	}
}

// start launches the agent in its workspace. The functions that it passes to later undo that.
func (l *liveAgent) start(state *turn.State, later func(func())) error {
	driver := l.m.Drivers[state.Provider]
	if driver == nil {
		return turn.Faultf(turn.CodeNotInstalled, "This worker's build of OAR has no provider %q.", state.Provider)
	}
	l.send(launchStep{line: "Waiting for room: this worker has as many agents as OAR_MAX_AGENTS allows.", quiet: 3 * time.Second})
	if err := l.m.Capacity.enter(l.ctx); err != nil {
		return err
	}
	later(l.m.Capacity.leave)
	l.send(launchStep{line: "Waiting for the conversation's last agent to end.", quiet: 3 * time.Second})
	if err := proc.End(l.ctx, state.Process); err != nil {
		return fmt.Errorf("its predecessor is still running: %w", err)
	}
	l.send(launchStep{})
	if err := l.enterWorkspace(state); err != nil {
		return err
	}
	later(l.watch.Close)

	scratch, err := proc.MkdirTemp()
	if err != nil {
		return err
	}
	later(func() {
		if err := os.RemoveAll(scratch); err != nil {
			l.log.Warn("cannot remove an agent's scratch folder", "error", err)
		}
	})
	spec := agent.Spec{Workspace: l.folder, Mode: state.Mode, Model: state.Model, Handle: state.Handle, Scratch: scratch}
	if l.m.Tools != nil {
		var revoke func()
		spec.Tools, revoke = l.m.Tools.Admit(l.conversation, host{l})
		later(revoke)
		l.toolsToken.Store(new(spec.Tools.Token))
	}

	l.send(l.waitingFor(""))
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	started, start, err := driver.Launch(ctx, spec, host{l})
	if err != nil {
		return err
	}
	later(started.Close)
	l.agent, l.briefing = started, turn.Briefing{KnowsHistory: start.Resumed}
	l.send(launchStep{})
	return l.record(l.ctx, turn.Record{Process: start.Process, Launched: true})
}

func (l *liveAgent) enterWorkspace(state *turn.State) (err error) {
	var place workspace.Place
	slow := func(line string) { l.send(launchStep{line: line}) }
	if place, err = l.m.Workspaces.Prepare(l.ctx, cmp.Or(state.Home, state.ID), sourceOf(state), slow); err != nil {
		return err
	}
	l.folder, l.remade = place.Path, place.Created && state.Workspace != ""
	if place.Path != state.Workspace || place.Branch != state.Branch {
		if err := l.record(l.ctx, turn.Record{Workspace: place.Path, Branch: place.Branch}); err != nil {
			return err
		}
	}
	l.watch, err = l.m.Workspaces.Watch(place)
	return err
}

func launchFault(err error) error {
	if fault, ok := errors.AsType[*turn.Fault](err); ok {
		return fault
	}
	return turn.Faultf(turn.CodeLaunchFailed, "The agent could not be launched: %v", err)
}
