// Package cloud drives Claude Cloud: a remote session of Anthropic's Managed Agents API for each
// conversation. A remote turn outlives the connection and the worker, so what counts here is never
// to send a message twice, and never to take one turn's reply for another's.
package cloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	defaultBaseURL = "https://api.anthropic.com"
	defaultModel   = "claude-opus-5-5"
	// resourceName names the environment, and begins the name of each agent, in the account.
	resourceName = "oar"
)

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

type driver struct {
	machine agent.Machine
	dial    dialer
	// creating keeps conversations that start together from each making an agent and an environment.
	creating *semaphore.Weighted
}

// New returns the driver of the provider claude-cloud.
func New(machine agent.Machine) agent.Driver {
	return &driver{machine: machine, dial: new(net.Dialer).DialContext, creating: semaphore.NewWeighted(1)}
}

// Check asks nothing of the service, since a passing outage would leave the provider unready.
func (d *driver) Check(context.Context) agent.Status {
	if _, fault := d.account(); fault != nil {
		return agent.Status{Lacks: fault.Detail}
	}
	return agent.Status{Ready: true}
}

func (d *driver) Watched() []string { return nil }

func (d *driver) account() (account, *turn.Fault) {
	key := d.machine.Get("ANTHROPIC_API_KEY")
	if key == "" {
		return account{}, turn.Faultf(turn.CodeBadKey, "Set ANTHROPIC_API_KEY on the worker.")
	}
	base, err := url.Parse(cmp.Or(d.machine.Get("ANTHROPIC_BASE_URL"), defaultBaseURL))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return account{}, turn.Faultf(turn.CodeLaunchFailed, "Set ANTHROPIC_BASE_URL to an http or https URL, or unset it.")
	}
	return account{key: key, base: base}, nil
}

func (d *driver) Launch(ctx context.Context, spec agent.Spec, host agent.Host) (agent.Agent, agent.Start, error) {
	account, fault := d.account()
	if fault != nil {
		return nil, agent.Start{}, fault
	}
	s := newSession(account, d.dial, spec, host)
	relayTools, err := s.relay.connect(ctx)
	if err != nil {
		s.Close()
		return nil, agent.Start{}, turn.Faultf(turn.CodeAgentError, "The relay's own tools are out of reach: %v.", err)
	}
	s.handle.Model = &spec.Model
	resumed, err := s.resume(ctx, spec)
	if err == nil && s.id == "" {
		host.Emit(agent.Launching{WaitsFor: "Claude Cloud to create a session"})
		err = d.create(ctx, s, agentDefinition(cmp.Or(spec.Model, defaultModel), relayTools))
	}
	if err != nil {
		s.Close()
		return nil, agent.Start{}, faultOf(err)
	}
	host.Emit(agent.Launching{})
	return s, agent.Start{Resumed: resumed}, nil
}

// resume takes up the remote session that a handle names, and says whether it knows the conversation.
// It gives up one that is over or has another model, but none that cannot be reached: that may still be at work.
func (s *session) resume(ctx context.Context, spec agent.Spec) (bool, error) {
	var h handle
	if readable := json.Unmarshal([]byte(spec.Handle), &h) == nil; !readable || h.Session == "" {
		return false, nil
	}
	s.host.Emit(agent.Launching{WaitsFor: "Claude Cloud to find the conversation's session"})
	_, err := s.api.session(ctx, h.Session)
	if errors.Is(err, errSessionOver) {
		return false, nil
	}
	if err == nil && h.Model != nil && *h.Model != spec.Model {
		_ = s.api.send(ctx, h.Session, userInterrupt()) // most likely it is idle
		s.host.Emit(agent.Notice{Text: "A remote session cannot change its model, so a new one goes on from the transcript. The files in the old one's sandbox stay there."})
		return false, nil
	}
	h.Model = &spec.Model
	s.id, s.handle = h.Session, h
	if err != nil || h.Mark != "" {
		return true, err
	}
	// A session that never got its first message still needs the transcript.
	history, err := s.api.history(ctx, s.id, "")
	return slices.ContainsFunc(history, func(e event) bool { return e.Type == "user.message" }), err
}

func (d *driver) create(ctx context.Context, s *session, definition object) error {
	agentID, environmentID, err := d.provision(ctx, s.api, definition)
	if err != nil {
		return err
	}
	if s.id, err = s.api.createSession(ctx, agentID, environmentID); err != nil {
		return err
	}
	return s.remember(ctx, func(h *handle) { h.Session = s.id })
}

// provision finds or creates what all conversations share. An agent is named after its definition,
// so that another model, or another version of the relay's tools, gets an agent of its own.
func (d *driver) provision(ctx context.Context, api *api, definition object) (agentID, environmentID string, err error) {
	encoded, err := json.Marshal(definition)
	if err != nil {
		return "", "", err
	}
	definition["name"] = fmt.Sprintf("%s-%.6x", resourceName, sha256.Sum256(encoded))

	if err := d.creating.Acquire(ctx, 1); err != nil {
		return "", "", err
	}
	defer d.creating.Release(1)
	if agentID, err = api.findOrCreate(ctx, "agents", definition); err != nil {
		return "", "", err
	}
	environmentID, err = api.findOrCreate(ctx, "environments", object{"name": resourceName, "config": object{"type": "cloud"}})
	return agentID, environmentID, err
}
