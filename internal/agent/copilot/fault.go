package copilot

import (
	"cmp"
	"net/http"
	"strings"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/oar-relay/oar/internal/turn"
)

// requestFailed ends the turn at once if the CLI's retries, which take a minute, cannot succeed.
func (s *session) requestFailed(data *sdk.ModelCallFailureData) {
	t := s.running
	if t == nil || t.discarded || data.Source != sdk.ModelCallFailureSourceTopLevel {
		return
	}
	fault := limitFault(value(data.ErrorCode), s.account.redact(value(data.ErrorMessage)))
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
	if s.running == nil { // a prompt can fail before the CLI reports having taken it
		s.running, s.next = s.next, nil
	}
	if t := s.running; t != nil && !t.discarded {
		t.fault = s.account.fault(data)
	}
}

func (a account) fault(data *sdk.SessionErrorData) *turn.Fault {
	said := strings.Join(strings.Fields(a.redact(data.Message)), " ")
	if fault := limitFault(cmp.Or(value(data.ErrorCode), value(data.ProviderErrorCode)), said); fault != nil {
		return fault
	}
	switch status := value(data.StatusCode); {
	case data.ErrorType == "authentication" && a.hosted():
		return turn.Faultf(turn.CodeNotSignedIn, "GitHub refused the Copilot login. %s", signInHint)
	case data.ErrorType == "authentication": // the CLI's own words name its variables, not the relay's
		return turn.Faultf(turn.CodeBadKey, "The endpoint refused the key (HTTP %d). Check %s on the worker.", status, a.keyVariable)
	case data.ErrorType == "quota", status == http.StatusPaymentRequired:
		return turn.Faultf(turn.CodeNoBalance, "The account has no credit left. Copilot said: %s", said)
	case data.ErrorType == "authorization", data.ErrorType == "policy", data.ErrorType == "context_limit",
		status == http.StatusBadRequest, status == http.StatusNotFound, status == http.StatusUnprocessableEntity:
		return turn.Faultf(turn.CodeRejected, "The model request was refused. Copilot said: %s", said)
	}
	return turn.Faultf(turn.CodeAgentError, "Copilot reported an error: %s", said)
}
