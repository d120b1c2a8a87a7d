package copilot

import (
	"cmp"
	"context"
	"fmt"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/launcher"
	"github.com/oar-relay/oar/internal/turn"
)

// headless is an agent on the SDK engine.
type headless struct{ *session }

var _ interface {
	agent.Agent
	agent.Steerer
	agent.Withdrawer
	agent.ModelSetter
	agent.TaskStopper
	agent.Prober
} = headless{}

func (h headless) Probe(ctx context.Context) error {
	_, err := h.link.client.Ping(ctx, "")
	return err
}

// startHeadless returns a CLI that is recent enough and, if the account needs it, signed in.
func startHeadless(ctx context.Context, l launch) (*link, error) {
	args := []string{"--headless", "--stdio", "--no-auto-update"}
	if !l.account.hosted() {
		// On an endpoint it does not start without a model, though each session names its own.
		args = append(args, "--no-auto-login", "--model="+cmp.Or(l.Model, "unnamed"))
	}
	process, err := l.machine.Start(ctx, launcher.Command{Path: l.program, Args: args, Dir: l.Workspace, Set: l.account.variables})
	if err != nil {
		return nil, err
	}
	cli := newLink(process, process.Stderr)
	if err = cli.connect(ctx, process.Stdout, process.Stdin); err == nil && l.account.hosted() {
		err = checkLogin(ctx, cli)
	}
	if err != nil {
		cli.close()
		return nil, err
	}
	return cli, nil
}

// checkLogin is needed because a CLI that is signed out still opens sessions.
func checkLogin(ctx context.Context, cli *link) error {
	status, err := cli.client.GetAuthStatus(ctx)
	if err != nil {
		return cli.explain(err)
	}
	if !status.IsAuthenticated {
		return turn.Faultf(turn.CodeNotSignedIn, "The Copilot CLI is not signed in. %s", signInHint)
	}
	return nil
}

func openHeadless(ctx context.Context, s *session, l launch) (_ agent.Agent, err error) {
	if s.link, err = startHeadless(ctx, l); err != nil {
		return nil, err
	}
	c := s.config()
	c.Model, c.Provider, c.WorkingDirectory, c.MCPServers = l.Model, s.account.endpoint, l.Workspace, toolServers(l.Tools)
	c.EnableConfigDiscovery, c.AskUserVariant, c.Hooks = new(true), sdk.AskUserVariantElicitation, s.steeringHooks()
	if l.resume {
		s.remote, err = s.link.client.ResumeSession(ctx, l.sessionID, c)
		if err != nil && ctx.Err() == nil && s.link.up.Err() == nil {
			err = fmt.Errorf("%w: %w", errCannotResume, err)
		}
	} else {
		s.remote, err = s.link.client.CreateSession(ctx, &sdk.SessionConfig{
			SessionID:             l.sessionID,
			Model:                 c.Model,
			Provider:              c.Provider,
			WorkingDirectory:      c.WorkingDirectory,
			MCPServers:            c.MCPServers,
			EnableConfigDiscovery: c.EnableConfigDiscovery,
			AskUserVariant:        c.AskUserVariant,
			Hooks:                 c.Hooks,
			ManagedSettings:       c.ManagedSettings,
			Streaming:             c.Streaming,
			OnEvent:               c.OnEvent,
			OnPermissionRequest:   c.OnPermissionRequest,
			OnElicitationRequest:  c.OnElicitationRequest,
			OnExitPlanModeRequest: c.OnExitPlanModeRequest,
		})
	}
	if err != nil {
		return nil, s.link.explain(err)
	}
	return headless{s}, nil
}
