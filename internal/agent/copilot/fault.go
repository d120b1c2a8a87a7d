package copilot

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/oar-relay/oar/internal/turn"
)

// The reasons for which a model stops before its reply is complete.
const (
	finishedAtLimit  = "length"
	finishedByFilter = "content_filter"
)

// shortPrompt is the size below which it is the history that does not fit, and not the prompt.
const shortPrompt = 8 << 10

// doesNotFit matches how the CLI and the usual endpoints say that a request has too many tokens.
var doesNotFit = regexp.MustCompile(`(?i)prompt budget|(prompt|input) is too long|request too large|context[ _](length|window|size|limit)|max_prompt_tokens`)

// requestFailed ends the turn at once if the CLI's retries, which take a minute, cannot succeed.
func (s *session) requestFailed(data *sdk.ModelCallFailureData) {
	t := s.running
	if t == nil || t.discarded || data.Source != sdk.ModelCallFailureSourceTopLevel {
		return
	}
	t.lastError = endpointError(data)
	fault := limitFault(value(data.ErrorCode), t.lastError)
	if fault == nil {
		return
	}
	for _, quota := range data.QuotaSnapshots {
		// A rate limit lifts long before the month's quota does.
		if spent := !quota.IsUnlimitedEntitlement && quota.RemainingPercentage <= 0; spent && value(data.ErrorCode) == "quota_exceeded" {
			fault.Until = value(quota.ResetDate)
		}
	}
	t.fault = fault
	s.must(s.abort(s.life))
}

func endpointError(data *sdk.ModelCallFailureData) string {
	said := oneLine(value(data.ErrorMessage))
	if data.StatusCode != nil {
		return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", *data.StatusCode, said))
	}
	return said
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (s *session) requestRetried() {
	if t := s.running; t != nil && t.lastError != "" {
		s.notice("Copilot tries the model request again, after: " + t.lastError)
	}
}

// limitFault returns the fault for an error code that tells of a spent allowance, or else nil.
func limitFault(code, said string) *turn.Fault {
	switch code {
	case "insufficient_quota", "billing_not_configured":
		return turn.Faultf(turn.CodeNoBalance, "The account has no credit left. The provider said: %s", said)
	case "quota_exceeded", "user_weekly_rate_limited", "user_global_rate_limited", "user_model_rate_limited":
		return turn.Faultf(turn.CodeUsageLimit, "The account has reached a usage limit. The provider said: %s", said)
	}
	return nil
}

// failed notes the fault with which the next idle event ends the turn.
func (s *session) failed(data *sdk.SessionErrorData) {
	if s.isNext(data.OriginatingMessageID) || s.running == nil && s.next != nil { // it failed before it was taken
		s.beginNext()
	}
	t := s.running
	if t == nil || t.discarded {
		return
	}
	t.tooLong = value(data.StatusCode) == http.StatusRequestEntityTooLarge ||
		doesNotFit.MatchString(strings.Join([]string{data.ErrorType, value(data.ErrorCode), data.Message, t.lastError}, "\n"))
	if t.tooLong {
		t.fault = turn.Faultf(turn.CodeRejected, "This is more than the model can take in. Copilot said: %s", oneLine(data.Message))
	} else {
		t.fault = s.account.fault(data, t.lastError)
	}
}

// fault prefers the endpoint's last error to the CLI's words, which leave it out or name the CLI's
// variables in place of the relay's.
func (a account) fault(data *sdk.SessionErrorData, lastError string) *turn.Fault {
	said := cmp.Or(lastError, oneLine(data.Message))
	if fault := limitFault(cmp.Or(value(data.ErrorCode), value(data.ProviderErrorCode)), said); fault != nil {
		return fault
	}
	switch status := value(data.StatusCode); {
	case data.ErrorType == "authentication" && a.hosted():
		return turn.Faultf(turn.CodeNotSignedIn, "GitHub refused the Copilot login. %s The error was: %s", signInHint, said)
	case data.ErrorType == "authentication":
		return turn.Faultf(turn.CodeBadKey, "The endpoint refused the key. Check %s on the worker. The error was: %s", a.keyVariable, said)
	case data.ErrorType == "quota", status == http.StatusPaymentRequired:
		return turn.Faultf(turn.CodeNoBalance, "The account has no credit left. The provider said: %s", said)
	case data.ErrorType == "authorization", data.ErrorType == "policy",
		status == http.StatusBadRequest, status == http.StatusNotFound, status == http.StatusUnprocessableEntity:
		return turn.Faultf(turn.CodeRejected, "The model request was refused: %s", said)
	case lastError != "":
		return turn.Faultf(turn.CodeAgentError, "Copilot's model request failed: %s", said)
	}
	return turn.Faultf(turn.CodeAgentError, "Copilot reported an error: %s", said)
}

// warned tells a warning from the news that a hook has blocked a prompt, which the CLI then drops.
func (s *session) warned(data *sdk.SessionWarningData) {
	switch {
	case data.WarningType == "mcp": // serverChanged and reportWaits say the same
	case data.WarningType != "policy_blocked":
		s.notice(data.Message)
	case s.isNext(data.OriginatingMessageID):
		s.beginNext().fault = turn.Faultf(turn.CodeHook, "A userPromptSubmitted hook blocked the message: %s", data.Message)
	case s.running != nil:
		s.notice("A userPromptSubmitted hook blocked a message: " + data.Message)
		s.running.offered = slices.DeleteFunc(s.running.offered, func(o offer) bool { return o.messageID == value(data.OriginatingMessageID) })
	}
}

// permissionDecided notes a hook's refusal that also ends the turn.
func (s *session) permissionDecided(by actor, data *sdk.PermissionCompletedData) {
	refusal, _ := data.Result.(*sdk.PermissionDeniedByPermissionRequestHook)
	if refusal != nil && value(refusal.Interrupt) && !by.isSubagent() && s.running != nil {
		s.running.fault = turn.Faultf(turn.CodeHook, "A permissionRequest hook ended the turn: %s", cmp.Or(value(refusal.Message), "it gave no reason."))
	}
}

// finalFault returns why a turn that has ended did not finish, if it did not, and sees to it that
// the cause does not fail the next turn too.
func (s *session) finalFault(t *turnState) *turn.Fault {
	switch {
	case t.fault == nil && t.finishReason == finishedAtLimit:
		return turn.Faultf(turn.CodeCutShort, "The reply reached the model's limit of output tokens before it was complete.")
	case t.fault == nil && t.finishReason == finishedByFilter:
		return turn.Faultf(turn.CodeCutShort, "The provider's content filter stopped the reply.")
	case t.fault == nil:
		return nil
	}
	if t.fault.Code == turn.CodeRejected {
		removed := !t.answered && s.removePrompt(t)
		t.fault.SpoilsSession = t.tooLong && (!removed || len(t.prompt) < shortPrompt)
	}
	// The first prompt may have brought the transcript, which only a new session is given again.
	if t.eventID == "" && !s.hasHistory {
		t.fault.SpoilsSession = true
	}
	return t.fault
}

// removePrompt takes a refused prompt out of the history, with what the CLI cut or summed up to make
// room for it.
func (s *session) removePrompt(t *turnState) (removed bool) {
	if t.eventID == "" {
		return false
	}
	history := s.remote.RPC.History
	if _, err := history.CancelBackgroundCompaction(s.life); err != nil {
		return false
	}
	if _, err := history.Truncate(s.life, &rpc.HistoryTruncateRequest{EventID: t.eventID}); err != nil {
		return false
	}
	t.eventID = ""
	return true
}
