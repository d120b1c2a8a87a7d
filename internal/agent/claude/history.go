package claude

import (
	"net/http"
	"regexp"

	"github.com/oar-relay/oar/internal/turn"
)

// history is what the adapter knows of the conversation that Claude Code keeps.
type history struct {
	// empty is set until the model has answered in a new session.
	empty bool
	// rejected is set if the last turn was refused for its content.
	rejected bool
	// tokens is its size at the last model request, or 0 if that is unknown.
	tokens int64
	// unheard is the preamble of a prompt that did not stay. The host does not repeat it.
	unheard string
}

// longPrompt is the size from which a prompt is blamed for a request that does not fit.
const longPrompt = 32 << 10

var compactionHook = object{"matcher": "auto", "hookCallbackIds": []string{"PreCompact"}}

// beforeCompaction keeps Claude Code from summing up the history for a prompt that dwarfs it. That
// would lose detail for good, and make no room to speak of.
func (s *session) beforeCompaction(in input) object {
	const bytesPerToken, dwarfs = 4, 4
	r, size := s.current, s.history.tokens
	if r == nil || r.usedTools || in["agent_id"] != nil || size == 0 || int64(len(r.prompt.Text)) < max(longPrompt, size*bytesPerToken*dwarfs) {
		return object{}
	}
	return object{"decision": "block", "reason": "The message is far longer than the rest of the conversation."}
}

var aboutModel = regexp.MustCompile(`(?i)\bmodel\b`)

// poisons reports whether a rejected request would be rejected again for what is now in the history.
func poisons(result message) bool {
	malformed := result.APIStatus == http.StatusBadRequest || result.APIStatus == http.StatusUnprocessableEntity
	return tooLong(result) || contentRefused(result) || malformed && !aboutModel.MatchString(result.Result)
}

// mendHistory keeps one rejected turn from failing all later ones, as Claude Code would send its
// prompt again and again. Where taking that out would not do, the session is given up.
func (s *session) mendHistory(r *run, result message, e *ending) {
	h, fault := &s.history, e.Fault
	if !r.reachedModel && result.Command == "" {
		h.unheard = r.prompt.Preamble
	}
	if fault == nil || fault.Code != turn.CodeRejected || !poisons(result) {
		h.rejected = h.rejected && fault != nil
		h.empty = h.empty && !r.spoke && !r.usedTools
		return
	}

	promptAtFault := r.sent && !r.usedTools
	switch {
	case !tooLong(result):
		promptAtFault = promptAtFault && !h.rejected
		h.rejected = true
	case promptAtFault && len(r.prompt.Text) >= longPrompt:
		fault.Detail = "The message is too long for the model's context window, and was left out of the conversation."
	default:
		fault.Detail = "The conversation has outgrown the model's context window, so the next message starts a new session."
		promptAtFault = false
	}

	fault.SpoilsSession = true     // until the prompt is out
	if promptAtFault && !h.empty { // a first prompt may carry the transcript, which a new session gets again
		s.rewind(r, e)
	}
}

func (s *session) rewind(r *run, e *ending) {
	e.rewinding = true
	s.request(object{"subtype": "rewind_conversation", "target_message_uuid": r.id}, func(answer response) {
		if s.ending != e {
			return
		}
		if body[struct{ Rewound bool }](answer).Rewound {
			e.Fault.SpoilsSession, s.history.unheard = false, r.prompt.Preamble
		}
		e.rewinding = false
		s.reportEndIfKnown()
	})
}
