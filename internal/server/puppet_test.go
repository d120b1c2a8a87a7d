package server_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

// puppets is a driver whose agents do only what the test makes them do.
type puppets struct {
	t        *testing.T
	launched chan *puppet
	// launch, if set, decides how a launch goes.
	launch func(context.Context, agent.Host) (resumed bool, err error)
}

// usePuppets stands in for a provider's program, which keeps its row of the table.
func usePuppets(t *testing.T, world *relaytest.World, provider string) *puppets {
	t.Helper()
	p := &puppets{t: t, launched: make(chan *puppet, 100)}
	world.Drivers[provider] = p
	return p
}

func (*puppets) Check(context.Context) agent.Status { return agent.Status{Ready: true} }
func (*puppets) Watched() []string                  { return nil }

func (p *puppets) Launch(ctx context.Context, spec agent.Spec, host agent.Host) (agent.Agent, agent.Start, error) {
	start := agent.Start{Resumed: true}
	if p.launch != nil {
		var err error
		if start.Resumed, err = p.launch(ctx, host); err != nil {
			return nil, start, err
		}
	}
	a := &puppet{Host: host, t: p.t, spec: spec, calls: make(chan call, 100), closed: make(chan struct{}), frozen: make(chan struct{})}
	p.launched <- a
	return a, start, nil
}

func (p *puppets) next() *puppet { return receive(p.t, p.launched) }

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(time.Hour):
		t.Fatal("nothing came")
	}
	return value
}

type puppet struct {
	agent.Host
	t      *testing.T
	spec   agent.Spec
	calls  chan call
	closed chan struct{}
	// frozen, once closed, makes every call hang.
	frozen chan struct{}
	// lastWords, if set, is said before an interrupt is heeded.
	lastWords agent.Event
}

type call struct {
	name, argument string
	agent.Prompt
}

func (a *puppet) record(ctx context.Context, c call) error {
	a.calls <- c
	select {
	case <-a.frozen:
		<-ctx.Done()
	default:
	}
	return ctx.Err()
}

func (a *puppet) Prompt(ctx context.Context, prompt agent.Prompt) error {
	return a.record(ctx, call{name: "prompt", Prompt: prompt})
}

func (a *puppet) Steer(ctx context.Context, _ string, prompt agent.Prompt) error {
	return a.record(ctx, call{name: "steer", Prompt: prompt})
}

func (a *puppet) Interrupt(ctx context.Context, turnID string) error {
	if a.lastWords != nil {
		if a.Emit(a.lastWords); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return a.record(ctx, call{name: "interrupt", argument: turnID})
}

func (a *puppet) Withdraw(ctx context.Context, promptID string) error {
	return a.record(ctx, call{name: "withdraw", argument: promptID})
}

func (a *puppet) SetMode(ctx context.Context, mode turn.Mode) error {
	return a.record(ctx, call{name: "mode", argument: string(mode)})
}

func (a *puppet) StopTask(ctx context.Context, id string) error {
	return a.record(ctx, call{name: "stop task", argument: id})
}

func (a *puppet) Probe(ctx context.Context) error { return a.record(ctx, call{name: "probe"}) }
func (a *puppet) Close()                          { close(a.closed) }

func (a *puppet) expect(name string) call {
	a.t.Helper()
	c := receive(a.t, a.calls)
	require.Equal(a.t, name, c.name)
	return c
}

func (a *puppet) expectNothing() {
	a.t.Helper()
	synctest.Wait()
	require.Empty(a.t, a.calls)
}

func (a *puppet) isClosed() bool {
	synctest.Wait()
	select {
	case <-a.closed:
		return true
	default:
		return false
	}
}

// do emits events and lets the relay take them in.
func (a *puppet) do(events ...agent.Event) {
	for _, event := range events {
		a.Emit(event)
	}
	synctest.Wait()
}

func (a *puppet) answer(prompt call, text string) {
	a.do(agent.Text{Text: text}, agent.Ended{TurnID: prompt.ID})
}

func (a *puppet) ask(request turn.Request) <-chan turn.Answer {
	answer := make(chan turn.Answer, 1)
	go func() { answer <- a.Ask(a.t.Context(), request) }()
	synctest.Wait()
	return answer
}

var (
	question = turn.Request{Kind: turn.CardQuestion, Questions: []turn.Question{{Text: "Which?"}}}
	command  = turn.Request{Kind: turn.CardPermission, Permission: &turn.Permission{Tool: "Bash", Effect: turn.EffectOther, Command: "make"}}
)

// puppetTurn starts a relay and a turn on a puppet that stands in for a provider.
func puppetTurn(t *testing.T, world *relaytest.World, provider string) (*relaytest.Conversation, turn.Message, *puppet, call) {
	t.Helper()
	agents := usePuppets(t, world, provider)
	c := world.Serve().Create(relaytest.JSON{"provider": provider})
	message := c.Send("work")
	a := agents.next()
	return c, message, a, a.expect("prompt")
}

func causes(message turn.Message) (causes []turn.Cause) {
	for _, attempt := range message.Earlier {
		causes = append(causes, attempt.Cause)
	}
	return causes
}

func requeued(m turn.Message) bool { return len(m.Earlier) > 0 || m.Final() }
