package acp

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
	sdk "github.com/coder/acp-go-sdk"

	"github.com/oar-relay/oar/internal/turn"
)

const codeAuthRequired = -32000

// The protocol has one code for every failure of a model's API, so the wording has to tell.
var (
	httpStatus = regexp.MustCompile(`(?i)(?:^|\(|\bHTTP |\bstatus(?: code)?:? )([45]\d\d)\b`)
	refusedKey = regexp.MustCompile(`(?i)\b(incorrect|invalid) (api[ _-]?)?key|api[ _-]?key (is )?(not valid|invalid)`)
	noCredit   = regexp.MustCompile(`(?i)insufficient[ _](quota|balance|credits)|(out of|available|any) credits|spending limit`)
	authWords  = regexp.MustCompile(`(?i)auth|log(ged)? ?in|sign(ed)? ?in|api key`)
	tooLong    = regexp.MustCompile(`(?i)(prompt|input|conversation|request|message) (is )?too (long|large)|context[ _](length|window)|prompt budget|maximum prompt length`)
	truncated  = regexp.MustCompile(`(?i)truncated by max_tokens`)
)

// needsLogin goes by the wording too, since JSON-RPC libraries use the same code for any failure.
func needsLogin(err error) bool {
	refusal, ok := errors.AsType[*sdk.RequestError](err)
	return ok && refusal.Code == codeAuthRequired && authWords.MatchString(refusal.Message)
}

// fault classes an error. One that says nothing more gets the fallback code.
func (s *session) fault(err error, fallback turn.Code) *turn.Fault {
	if fault, ok := errors.AsType[*turn.Fault](err); ok {
		return fault
	}
	refusal, ok := errors.AsType[*sdk.RequestError](err)
	switch {
	case !ok:
		return turn.Faultf(fallback, "%s failed: %v.", s.dialect.name, err)
	case needsLogin(refusal):
		return s.signedOut()
	}
	return s.classify(wording(refusal), fallback)
}

// classify classes a failure by what the agent said about it.
func (s *session) classify(said string, fallback turn.Code) *turn.Fault {
	var status string
	if match := httpStatus.FindStringSubmatch(said); match != nil {
		status = match[1]
	}
	switch {
	case status == "401" || refusedKey.MatchString(said):
		return s.unauthorized(said)
	case status == "402" || noCredit.MatchString(said):
		return s.quoting(turn.CodeNoBalance, "has no credit left.", said)
	case status == "429":
		return s.quoting(turn.CodeAgentError, "is being rate limited.", said)
	case status == "413" || tooLong.MatchString(said):
		fault := s.quoting(turn.CodeRejected, "was given more than its model can take.", said)
		fault.SpoilsSession = true // an agent keeps the prompt, and would send it again with the next
		return fault
	case status == "400" || status == "403" || status == "404" || status == "422":
		return s.quoting(turn.CodeRejected, "had its request refused.", said)
	case truncated.MatchString(said):
		return s.stopFault(ending{StopReason: sdk.StopReasonMaxTokens})
	}
	return turn.Faultf(fallback, "%s reported an error: %s", s.dialect.name, oneLine(said))
}

// stopFault is nil if the agent stopped because it had finished.
func (s *session) stopFault(end ending) *turn.Fault {
	switch name, why := s.dialect.name, end.Meta; {
	case end.StopReason == sdk.StopReasonEndTurn || end.StopReason == "":
		return nil
	case end.StopReason == sdk.StopReasonMaxTokens:
		return turn.Faultf(turn.CodeCutShort, "The reply was cut off at the model's token limit.")
	case end.StopReason == sdk.StopReasonMaxTurnRequests:
		return turn.Faultf(turn.CodeCutShort, "%s stopped at its limit of model requests for one turn.", name)
	case end.StopReason == sdk.StopReasonRefusal:
		return turn.Faultf(turn.CodeRejected, "The model refused to go on with this message.")
	case why.CancellationCategory == "HookDenied":
		return s.blockedByHook(why.CancellationContext.Reason)
	default:
		return turn.Faultf(turn.CodeCutShort, "%s stopped by itself before it had finished (%s).",
			name, oneLine(cmp.Or(why.CancellationContext.Reason, why.CancellationCategory, string(end.StopReason))))
	}
}

func (s *session) blockedByHook(reason string) *turn.Fault {
	return s.quoting(turn.CodeHook, "has a hook that blocked the message.", cmp.Or(reason, "nothing more."))
}

// quoting makes a fault of the rest of a sentence about the agent, and of its own words.
func (s *session) quoting(code turn.Code, what, said string) *turn.Fault {
	return turn.Faultf(code, "%s %s It said: %s", s.dialect.name, what, oneLine(said))
}

func (s *session) unauthorized(said string) *turn.Fault {
	if s.dialect.usesLogin {
		return s.quoting(turn.CodeNotSignedIn, "is not signed in. "+s.dialect.signIn, said)
	}
	return s.quoting(turn.CodeBadKey, "had its key refused. "+s.dialect.checkKey, said)
}

func (s *session) signedOut() *turn.Fault {
	return turn.Faultf(turn.CodeNotSignedIn, "%s is not signed in. %s", s.dialect.name, s.dialect.signIn)
}

// wording is the most telling text in an error. Its message is often just "Internal error".
func wording(refusal *sdk.RequestError) string {
	var text string
	var data struct{ Message, Details, Error string }
	// The data has one of these forms, or neither.
	_ = json.Unmarshal(refusal.Data, &text)
	_ = json.Unmarshal(refusal.Data, &data)
	return cmp.Or(text, data.Message, data.Details, data.Error, refusal.Message)
}

// oneLine makes one plain line of what a program said.
func oneLine(said string) string { return strings.Join(strings.Fields(ansi.Strip(said)), " ") }
