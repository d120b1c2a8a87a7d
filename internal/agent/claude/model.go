package claude

import (
	"cmp"
	"context"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// modelChoice is the model that the next prompt is to get, and the one that Claude Code is set to.
type modelChoice struct {
	wanted, set string
	// usual is the one that a new session starts on. To Claude Code, "default" is its own
	// recommendation, whatever the user's settings say.
	usual string
}

func (l *launch) modelChoice(hello greeting) modelChoice {
	user := hello.settings.Effective
	usual := cmp.Or(string(user.Env[modelVariable]), l.machine.Get(modelVariable), user.Model, "default")
	wanted := cmp.Or(l.spec.Model, usual)
	choice := modelChoice{wanted: wanted, set: wanted, usual: usual}
	for _, model := range hello.Models {
		if l.spec.Model == "" && usual == "default" && model.Value == usual && model.ResolvedModel != hello.settings.Applied.Model {
			choice.set = hello.settings.Applied.Model // a resumed session has brought its last one along
		}
	}
	return choice
}

// SetModel leaves the switch to the next prompt, whose turn can then fail while the agent lives on.
func (s *session) SetModel(_ context.Context, model string) error {
	s.change(func() { s.model.wanted = cmp.Or(model, s.model.usual) })
	return nil
}

func (s *session) switchModel(then func(*turn.Fault)) {
	wanted := s.model.wanted
	if wanted == s.model.set {
		then(nil)
		return
	}
	s.request(object{"subtype": "set_model", "model": wanted}, func(r response) {
		if r.Error != "" {
			then(turn.Faultf(turn.CodeRejected, "Claude Code could not switch to the model %q. %s", wanted, r.Error))
			return
		}
		s.model.set = wanted
		then(nil)
	})
}

func (s *session) modelCommandRan(command, printed string) {
	if words := strings.Fields(command); len(words) > 1 && strings.HasPrefix(printed, "Set model to") {
		s.modelChanged(words[1])
	}
}

// modelFellBack handles a request that one model refused, and that Claude Code gave to another.
func (s *session) modelFellBack(m message) {
	s.notify(agent.Notice{Text: cmp.Or(m.Content, "The model refused, so Claude Code turned to "+m.FallbackModel+".")})
	if m.Scope != "local" && m.FallbackModel != "" {
		s.modelChanged(m.FallbackModel)
	}
}

func (s *session) modelChanged(model string) {
	s.model.wanted, s.model.set = model, model
	s.emit(agent.ModelChanged{Model: model})
}
