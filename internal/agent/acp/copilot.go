package acp

import "strings"

// recognizeCopilot adds what is particular to "copilot --acp", if that is the operator's agent.
func recognizeCopilot(s *session) error {
	if s.greeting.AgentInfo.Name == "Copilot" {
		s.dialect.intercept = interceptCopilot
	}
	return nil
}

// interceptCopilot picks out the notes and errors that Copilot sends as if the model had written
// them. Each is a whole chunk, and an error is the last thing in a turn that claims to have ended well.
func interceptCopilot(r *run, text string) bool {
	kind, said, _ := strings.Cut(text, ": ")
	switch {
	case said == "":
		return false
	case kind == "Info" && strings.HasSuffix(said, "Retrying..."):
		r.retrying(said)
	case (kind == "Info" || kind == "Warning") && r.draft == 0:
		r.notice(said)
	case kind == "Error" && r.draft == 0:
		r.goesOn()
		r.held = text
	default:
		return false
	}
	return true
}
