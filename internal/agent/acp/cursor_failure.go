package acp

import (
	"regexp"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/turn"
)

// Cursor appends a failure to its reply, after a blank line, and then says that the turn ended well.
// The failure is an error's name and message, or one of a few fixed sentences.
const (
	cursorErrors = `Error: (?:(?:RetriableError|NonRetriableError|ActionRequiredError|ConnectError|[A-Z]):|\[[a-z_]+\]|You've hit your)`
	cursorPleas  = `(?:Please sign in|Upgrade your plan|Add a payment method|Check your settings) to continue\.?|` +
		`Something went wrong communicating with the server\. Please try again\.`
)

var (
	// cursorChunk matches a failure that is sent as Cursor sends them, which no other text resembles.
	cursorChunk = regexp.MustCompile(`^\n\n(?:(?:` + cursorErrors + `|Error: \w*Error:).*(?:\n.+)*|` + cursorPleas + `)\s*$`)
	// cursorLine matches a failure that is the last line, but for a stack trace.
	cursorLine = regexp.MustCompile(`(?:^|\n|[.!?…] ?)\n*(` + cursorErrors + `.*(?:\n[ \t]+.*)*|` + cursorPleas + `)\s*$`)

	cursorSignedOut = regexp.MustCompile(`Please sign in|\[unauthenticated\]`)
	cursorAtLimit   = regexp.MustCompile(`(?i)Upgrade your plan|hit your .*limit|(usage|plan|spend) limit|quota exceeded`)
	cursorUnpaid    = regexp.MustCompile(`(?i)Add a payment method|unpaid invoice`)
	cursorFinal     = regexp.MustCompile(`NonRetriableError|ActionRequiredError|Check your settings|\[(permission_denied|invalid_argument)\]`)
	// cursorPassing matches what Cursor calls final although it passes.
	cursorPassing = regexp.MustCompile(`(?i)temporary|unavailable|try again in`)
)

// takeCursorFailure takes a failure out of the end of the reply, and returns it.
func (r *run) takeCursorFailure() *turn.Fault {
	said := r.held
	if said == "" {
		if said = cursorFailure(r.draft.chunks); said == "" {
			return nil
		}
		r.retract(len(said))
	}
	said = strings.TrimPrefix(strings.TrimSpace(said), "Error: ")
	switch {
	case cursorSignedOut.MatchString(said):
		return r.unauthorized(said)
	case cursorAtLimit.MatchString(said):
		return r.quoting(turn.CodeUsageLimit, "is at a limit of its plan.", said)
	case cursorUnpaid.MatchString(said):
		return r.quoting(turn.CodeNoBalance, "needs a payment.", said)
	case strings.Contains(said, "Agent Looping Detected"):
		return r.quoting(turn.CodeCutShort, "stopped before it had finished.", said)
	case cursorFinal.MatchString(said) && !cursorPassing.MatchString(said):
		return r.classify(said, turn.CodeRejected)
	}
	return r.classify(said, turn.CodeAgentError)
}

// cursorFailure returns the end of a reply if that is a failure. A model may only be quoting one, so
// one that does not begin a chunk must be neither introduced nor in a block of code.
func cursorFailure(chunks []string) string {
	text := strings.Join(chunks, "")
	starts, at := map[int]bool{}, len(text)
	for _, chunk := range slices.Backward(chunks) {
		at -= len(chunk)
		starts[at] = true
		if strings.HasPrefix(chunk, "\n\n") && len(chunk) > len("\n\n") && cursorChunk.MatchString(text[at:]) {
			return text[at:]
		}
	}
	match := cursorLine.FindStringSubmatchIndex(text)
	if match == nil {
		return ""
	}
	start := match[2]
	before := strings.TrimRight(text[:start], " \n")
	isError, inLine := strings.HasPrefix(text[start:], "Error: "), start > 0 && text[start-1] != '\n'
	quoted := strings.HasSuffix(before, ":") || strings.Count(before, "```")%2 == 1
	// The sentences are such as a model may well end with.
	if quoted || (inLine || !isError && before != "") && !starts[start] {
		return ""
	}
	return text[len(before):]
}
