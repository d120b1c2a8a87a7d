package acp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// A modelChoice follows a conversation's model on its way to the agent.
type modelChoice struct {
	// wanted is the conversation's, and empty for the default.
	wanted string
	// applied is the one that the agent was given last, and current the agent's own name for the one
	// that it uses. Each is empty if unknown.
	applied, current string
}

// SetModel implements agent.ModelSetter.
func (s *session) SetModel(_ context.Context, model string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.model.wanted = model
	return nil
}

// applyModel gives the agent the conversation's model, unless it has it already.
func (s *session) applyModel(ctx context.Context) error {
	models := s.offer.models()
	s.mu.Lock()
	before := s.model
	model := cmp.Or(before.wanted, s.defaultModel)
	// An agent may have dropped the default that it once had.
	skip := model == before.applied || model == before.current || before.wanted == "" && !slices.Contains(models, model)
	if !skip {
		s.model.applied, s.model.current = "", "" // unknown until the agent answers
	}
	s.mu.Unlock()
	if skip {
		return nil
	}

	now, err := s.requestModel(ctx, model)
	// The agent is asked even for a model that it does not list, which may be an alias.
	if _, refused := errors.AsType[*sdk.RequestError](err); refused && !slices.Contains(models, model) {
		return turn.Faultf(turn.CodeRejected, "%s has no model %q. It offers %s.", s.dialect.name, model, strings.Join(models, ", "))
	}
	if err == nil {
		s.mu.Lock()
		s.model.applied, s.model.current = model, cmp.Or(now.currentModel(), model)
		s.mu.Unlock()
	}
	return err
}

func (s *session) requestModel(ctx context.Context, model string) (offer, error) {
	switch setting, isOption := s.offer.option("model"); {
	case len(s.offer.models()) == 0:
		return offer{}, turn.Faultf(turn.CodeRejected, "%s offers no choice of model. Leave the conversation's model empty.", s.dialect.name)
	case isOption:
		return s.setOption(ctx, setting.ID, model)
	}
	return offer{}, s.link.SendRequestNoResult(ctx, "session/set_model", object{"sessionId": s.sessionID(), "modelId": model})
}

// observeModel follows an agent that changes its model by itself.
func (s *session) observeModel(model string) {
	s.mu.Lock()
	changed := s.launched && model != "" && s.model.current != "" && model != s.model.current
	if changed {
		s.model = modelChoice{wanted: model, applied: model, current: model}
	}
	s.mu.Unlock()
	if changed {
		s.host.Emit(agent.ModelChanged{Model: model})
	}
}
