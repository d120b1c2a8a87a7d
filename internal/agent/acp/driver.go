// Package acp drives agents that speak the Agent Client Protocol: Grok, Cursor and any other that
// the operator names. What a vendor adds to the protocol is in the file that bears its name.
package acp

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/turn"
)

// checkTimeout bounds Check, since a program that does not speak the protocol may never answer.
const checkTimeout = time.Minute

// A driver starts the agents of one vendor.
type driver struct {
	machine agent.Machine
	// locate finds the program, or says with a fault what to install or set.
	locate func(agent.Machine) (launcher.Command, error)
	// settings are the files that hold the agent's login and configuration.
	settings []string
	dialect  dialect
}

// Launch implements agent.Driver.
func (d driver) Launch(ctx context.Context, spec agent.Spec, host agent.Host) (agent.Agent, agent.Start, error) {
	s, err := d.connect(ctx, spec, host)
	if err != nil {
		return nil, agent.Start{}, err
	}
	var resumed bool
	err = s.setUp(ctx, func() (err error) {
		if resumed, err = s.open(ctx); err != nil {
			return err
		}
		if err := s.configure(ctx); err != nil {
			return err
		}
		return s.remember(ctx)
	})
	if err != nil {
		return nil, agent.Start{}, err
	}
	s.locked(func() {
		host.Emit(agent.Launching{})
		s.launched = true
	})
	s.workers.Go(s.reportDeath)
	return s, agent.Start{Resumed: resumed, Process: s.link.process.ID()}, nil
}

// connect starts the program and greets it.
func (d driver) connect(ctx context.Context, spec agent.Spec, host agent.Host) (*session, error) {
	command, err := d.locate(d.machine)
	if err != nil {
		return nil, err
	}
	command.Dir = spec.Workspace
	process, err := d.machine.Start(ctx, command)
	if err != nil {
		return nil, err
	}
	s := newSession(d.dialect, spec, host)
	s.link = newLink(process, &s.workers, s)
	if err := s.setUp(ctx, func() error { return s.greet(ctx) }); err != nil {
		return nil, err
	}
	return s, nil
}

// Check implements agent.Driver.
func (d driver) Check(ctx context.Context) agent.Status {
	status, _ := d.check(ctx)
	return status
}

// check also returns the code of the fault that keeps the provider from being ready.
func (d driver) check(ctx context.Context) (agent.Status, turn.Code) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	status, err := d.probe(ctx)
	if err == nil {
		status.Ready = true
		return status, ""
	}
	status.Lacks = err.Error()
	if fault, ok := errors.AsType[*turn.Fault](err); ok {
		return status, fault.Code
	}
	return status, turn.CodeLaunchFailed
}

func (d driver) probe(ctx context.Context) (status agent.Status, err error) {
	workspace, err := proc.MkdirTemp()
	if err != nil {
		return status, err
	}
	defer func() { _ = os.RemoveAll(workspace) }()
	s, err := d.connect(ctx, agent.Spec{Workspace: workspace}, nobody{})
	if err != nil {
		return status, err
	}
	defer s.Close()

	status = agent.Status{Version: s.greeting.version(), Models: s.greeting.Meta.ModelState.ids()}
	if len(status.Models) > 0 {
		return status, nil
	}
	// Most agents tell their models, and whether they are signed in, only on opening a session.
	err = s.setUp(ctx, func() error {
		_, err := s.open(ctx)
		return err
	})
	status.Models = s.offer.models()
	return status, err
}

// nobody is the host of an agent that is only checked, and so is never launched or prompted.
type nobody struct{ agent.Host }

func (nobody) Emit(agent.Event) {}

// Watched implements agent.Driver.
func (d driver) Watched() []string {
	command, _ := d.locate(d.machine) // a program that appears shows as a new entry
	if command.Path == "" {
		return d.settings
	}
	return append([]string{command.Path}, d.settings...)
}
