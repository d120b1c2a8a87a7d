package claude

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/turn"
)

// fault classes a failed result. kind is Claude Code's name for the error, if it gave one.
func (a account) fault(result message, kind string, limit rateLimit) *turn.Fault {
	said := a.redact(cmp.Or(result.Result, strings.Join(result.Errors, " "), "Claude Code ended the turn with "+result.Subtype+"."))
	status := result.APIStatus
	fault := &turn.Fault{Code: turn.CodeAgentError, Detail: said}
	switch reset := resetTime(said, kind, limit); {
	case reset.After(time.Now()):
		fault.Code, fault.Until = turn.CodeUsageLimit, reset
	case status == http.StatusPaymentRequired, kind == "billing_error":
		fault.Code, fault.Detail = turn.CodeNoBalance, "The "+a.vendor+" account has no balance left. "+said
	case status == http.StatusUnauthorized, status == 0 && kind == "authentication_failed":
		return a.refused() // Claude Code's own advice, to run /login, does not apply here
	case slices.Contains(refusedAccount, kind):
		fault.Code = a.refused().Code
	case slices.Contains(refusedRequest, status), kind == "model_not_found", result.TerminalReason == "prompt_too_long":
		fault.Code = turn.CodeRejected
	}
	return fault
}

var (
	refusedAccount = []string{"authentication_failed", "oauth_org_not_allowed", "account_on_hold", "verification_required"}
	refusedRequest = []int{
		http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound,
		http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity,
	}
)

// spendLimit matches the API's refusal at a monthly limit, which gives its end in words only.
var spendLimit = regexp.MustCompile(`regain access on (\d{4}-\d\d-\d\d at \d\d:\d\d) UTC`)

// resetTime is when the usage limit behind an error ends, or zero if there is none.
func resetTime(said, kind string, limit rateLimit) time.Time {
	if kind == "rate_limit" && limit.Status == "rejected" && !limit.IsUsingOverage {
		return time.Unix(int64(limit.ResetsAt), 0)
	}
	var reset time.Time
	if match := spendLimit.FindStringSubmatch(said); match != nil {
		reset, _ = time.Parse("2006-01-02 at 15:04", match[1])
	}
	return reset
}
