package copilot

import (
	"cmp"
	"context"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// chooseModel returns "" to leave the choice to the CLI, which has a default only on a subscription.
func (a account) chooseModel(named string) (string, error) {
	model := cmp.Or(named, a.model)
	if model == "" && !a.hosted() {
		return "", turn.Faultf(turn.CodeRejected, "No model is named. Give the conversation one, or set %s on the worker.", a.modelVariable)
	}
	return model, nil
}

// SetModel switches in place, so background tasks go on. During a continuation it leaves that to
// the next prompt: the CLI would queue the switch, and a Stop would discard it.
func (s *session) SetModel(ctx context.Context, named string) error {
	model, err := s.account.chooseModel(named)
	if err != nil {
		return err
	}
	return s.locked(ctx, func() error {
		if s.nextModel = &model; s.running != nil {
			return nil
		}
		return s.switchModel(ctx)
	})
}

// switchModel applies nextModel, if there is one.
func (s *session) switchModel(ctx context.Context) error {
	if s.nextModel == nil {
		return nil
	}
	model := *s.nextModel
	s.nextModel = nil
	if model == "" {
		model = s.modelInSettings(ctx)
	}
	current, err := s.remote.RPC.Model.GetCurrent(ctx)
	if err != nil {
		return s.link.explain(err)
	}
	if cmp.Or(value(current.PlanBaseModelID), value(current.ModelID)) == model {
		return nil
	}
	_, err = s.remote.RPC.Model.SwitchTo(ctx, &rpc.ModelSwitchToRequest{ModelID: model})
	if err != nil && ctx.Err() == nil && s.link.up.Err() == nil {
		return turn.Faultf(turn.CodeRejected, "Copilot could not switch to the model %q: %v", cmp.Or(model, "default"), err)
	}
	return err
}

// modelInSettings is the model that the user picked in their terminal, if any.
func (s *session) modelInSettings(ctx context.Context) string {
	user, _ := s.link.client.RPC.User.Settings().Get(ctx) // without them, the CLI's own default holds
	model, _ := value(user).Settings["model"].Value.(string)
	return model
}

func (s *session) modelChanged(data *sdk.SessionModelChangeData) {
	switch value(data.Source) {
	case rpc.ModelChangeSourceSDK, rpc.ModelChangeSourceStartup: // as the relay asked
	case rpc.ModelChangeSourcePlanMode: // which switches back by itself
	default:
		if data.NewModel != value(data.PreviousModel) {
			s.emit(agent.ModelChanged{Model: data.NewModel})
		}
	}
}
