package acp

import (
	"context"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/oar-relay/oar/internal/turn"
)

// An offer is what an agent lets its client choose for a session. The protocol has an older and a
// newer way to offer both models and modes.
type offer struct {
	SessionID     sdk.SessionId
	ConfigOptions []option
	Models        modelState
	Modes         struct {
		CurrentModeID  string
		AvailableModes []struct{ ID string }
	}
}

type modelState struct {
	CurrentModelID  string
	AvailableModels []struct{ ModelID string }
}

func (m modelState) ids() (ids []string) {
	for _, model := range m.AvailableModels {
		ids = append(ids, model.ModelID)
	}
	return ids
}

// An option is a setting, a group of its values, or one of them.
type option struct {
	ID, Category, Value string
	CurrentValue        any
	Options             []option
}

func (o option) values() (values []string) {
	if o.Value != "" {
		return []string{o.Value}
	}
	for _, inner := range o.Options {
		values = append(values, inner.values()...)
	}
	return values
}

// option finds a setting by its category or its id.
func (o offer) option(name string) (option, bool) {
	for _, candidate := range o.ConfigOptions {
		if candidate.Category == name || candidate.ID == name {
			return candidate, true
		}
	}
	return option{}, false
}

func (o offer) models() []string {
	if model, ok := o.option("model"); ok {
		return model.values()
	}
	return o.Models.ids()
}

func (o offer) currentModel() string {
	if model, ok := o.option("model"); ok {
		current, _ := model.CurrentValue.(string)
		return current
	}
	return o.Models.CurrentModelID
}

// modes lists the agent's modes, and the one in which it opened the session.
func (o offer) modes() (ids []string, initial string) {
	for _, mode := range o.Modes.AvailableModes {
		ids = append(ids, mode.ID)
	}
	if mode, ok := o.option("mode"); ok && ids == nil {
		initial, _ = mode.CurrentValue.(string)
		return mode.values(), initial
	}
	return ids, o.Modes.CurrentModeID
}

// modeFor picks the agent's mode for planning or for working. For working it prefers one that is
// known to ask, whatever the agent's own settings start it in.
func (s *session) modeFor(planning bool) string {
	ids, initial := s.offer.modes()
	ids = append(ids, s.dialect.modes...)
	wanted := []string{"default", "agent"}
	if planning {
		wanted = append([]string{"plan"}, wanted...)
	}
	for _, name := range wanted {
		for _, id := range ids {
			if id == name || strings.HasSuffix(id, "#"+name) {
				return id
			}
		}
	}
	return initial
}

// configure gives a new or resumed session its model and mode.
func (s *session) configure(ctx context.Context) error {
	s.mu.Lock()
	_, s.agentMode = s.offer.modes()
	s.model.current = s.offer.currentModel()
	s.mu.Unlock()
	if err := s.applyModel(ctx); err != nil {
		return err
	}
	return s.applyMode(ctx)
}

// setOption returns the settings as they then are.
func (s *session) setOption(ctx context.Context, id, value string) (offer, error) {
	return sdk.SendRequest[offer](s.link.Connection, ctx, sdk.AgentMethodSessionSetConfigOption,
		object{"sessionId": s.sessionID(), "configId": id, "value": value})
}

// applyMode puts the agent in the mode that suits the conversation's, unless it is there already.
func (s *session) applyMode(ctx context.Context) (err error) {
	s.switching.Lock()
	defer s.switching.Unlock()
	s.mu.Lock()
	wanted := s.modeFor(s.mode == turn.ModePlan || s.mode == turn.ModeAsk && s.dialect.editsUnasked)
	if wanted == "" || wanted == s.agentMode {
		s.mu.Unlock()
		return nil
	}
	s.agentMode = "" // unknown until the agent answers
	s.mu.Unlock()

	if setting, ok := s.offer.option("mode"); ok && s.offer.Modes.AvailableModes == nil {
		_, err = s.setOption(ctx, setting.ID, wanted)
	} else {
		err = s.link.SendRequestNoResult(ctx, sdk.AgentMethodSessionSetMode, object{"sessionId": s.sessionID(), "modeId": wanted})
	}
	if err == nil {
		s.mu.Lock()
		s.agentMode = wanted
		s.mu.Unlock()
	}
	return err
}

func (s *session) planning() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mode == turn.ModePlan
}

// planApproved follows the host, for which an approved plan ends planning.
func (s *session) planApproved() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode = turn.ModeAgent
}
