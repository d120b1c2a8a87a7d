package copilot

import (
	"cmp"
	"context"
	"fmt"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/turn"
)

// headless is an agent on the SDK engine.
type headless struct{ *session }

var _ interface {
	agent.Agent
	agent.Steerer
	agent.TaskStopper
	agent.Prober
} = headless{}

func (h headless) Probe(ctx context.Context) error {
	_, err := h.link.client.Ping(ctx, "")
	return err
}

// startHeadless returns a CLI that is recent enough and, if the account needs it, signed in.
func startHeadless(ctx context.Context, program, dir string, account account) (*link, error) {
	args := []string{"--headless", "--stdio", "--no-auto-update"}
	if !account.hosted() {
		// On an endpoint it does not start without a model, though each session names its own.
		args = append(args, "--no-auto-login", "--model="+cmp.Or(account.model, "unnamed"))
	}
	process, err := proc.Start(ctx, proc.Command{Path: program, Args: args, Dir: dir, Env: account.environ})
	if err != nil {
		return nil, err
	}
	cli := newLink(process, func() string { return account.redact(process.Stderr()) })
	if err = cli.connect(ctx, process.Stdout, process.Stdin); err == nil && account.hosted() {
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
	if s.link, err = startHeadless(ctx, l.program, l.Workspace, s.account); err != nil {
		return nil, err
	}
	c := s.handlers()
	c.Model, c.Provider, c.WorkingDirectory, c.MCPServers = s.account.model, s.account.endpoint, l.Workspace, toolServers(l.Tools)
	c.EnableConfigDiscovery, c.AskUserVariant, c.Hooks = new(true), sdk.AskUserVariantElicitation, s.steeringHooks()
	if l.resume {
		s.remote, err = s.link.client.ResumeSession(ctx, l.sessionID, c)
		if err != nil && ctx.Err() == nil && s.link.up.Err() == nil {
			err = fmt.Errorf("%w: %w", errUnreadable, err)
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
