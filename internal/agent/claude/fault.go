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

// outcome is why a turn did not come to its natural end, or nil if it did or was stopped on request.
func (s *session) outcome(r *run, result message) *turn.Fault {
	reason := result.TerminalReason
	switch {
	case r.stopping:
		return r.fault
	case r.refusedByHook, slices.Contains(endedByHook, reason), r.hookStop != "" && strings.HasPrefix(reason, "aborted"):
		return turn.Faultf(turn.CodeHook, "%s", cmp.Or(r.hookStop, r.hookBlock, "A hook ended the turn, and gave no reason."))
	case slices.Contains(endedAtLimit, reason), r.errorKind == "max_output_tokens", result.StopReason == "max_tokens":
		return turn.Faultf(turn.CodeCutShort, "%s", complaint(result))
	case result.IsError:
		return s.account.fault(result, r.errorKind, s.limit)
	case reason != "" && reason != "completed": // a slash command has none
		return turn.Faultf(turn.CodeCutShort, "%s", complaint(result))
	}
	return nil
}

// Claude Code's reasons for the end of a turn.
var (
	endedByHook  = []string{"hook_stopped", "stop_hook_prevented", "tool_deferred"}
	endedAtLimit = []string{"max_turns", "budget_exhausted", "rapid_refill_breaker", "malformed_tool_use_exhausted"}
	endedTooLong = []string{"prompt_too_long", "blocking_limit"}
)

func complaint(result message) string {
	stock := "Claude Code ended the turn early (" + strings.ReplaceAll(cmp.Or(result.TerminalReason, result.Subtype), "_", " ") + ")."
	if !result.IsError {
		return stock // Result is then the reply's last words
	}
	return cmp.Or(result.Result, strings.Join(result.Errors, " "), stock)
}

// tooLong reports whether a turn failed on the size of its request.
func tooLong(result message) bool {
	return slices.Contains(endedTooLong, result.TerminalReason) || result.APIStatus == http.StatusRequestEntityTooLarge ||
		overWindow.MatchString(result.Result)
}

// overWindow matches how other endpoints than Anthropic's say that.
var overWindow = regexp.MustCompile(`(?i)maximum context length|context (length|window|limit) (is )?exceeded|exceeds? (the )?context`)

// contentRefused reports whether the model or its endpoint objects to something in the history.
func contentRefused(result message) bool {
	return result.StopReason == "refusal" || result.TerminalReason == "image_error"
}

// fault classes a failed result. kind is Claude Code's name for the error, if it gave one.
func (a account) fault(result message, kind string, limit rateLimit) *turn.Fault {
	said := complaint(result)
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
	case slices.Contains(refusedRequest, status), kind == "model_not_found", tooLong(result), contentRefused(result):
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
