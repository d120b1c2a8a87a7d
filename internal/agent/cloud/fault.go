package cloud

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/turn"
)

var tooLong = regexp.MustCompile(`(?i)(prompt|input) is too long|context (window|length)`)

// A refusal is an HTTP error from the service.
type refusal struct {
	status     int
	message    string
	retryAfter time.Duration
}

func (r *refusal) Error() string { return fmt.Sprintf("HTTP %d, %s", r.status, r.message) }

func readRefusal(response *http.Response) *refusal {
	var body struct {
		Error sessionError `json:"error"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&body) // a proxy answers in HTML
	message := cmp.Or(body.Error.Message, http.StatusText(response.StatusCode))
	seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32)
	return &refusal{
		status:     response.StatusCode,
		message:    strings.TrimSuffix(message, "."),
		retryAfter: time.Duration(seconds) * time.Second,
	}
}

func hasStatus(err error, status int) bool {
	r, refused := errors.AsType[*refusal](err)
	return refused && r.status == status
}

// faultOf words an error for the user, and decides whether another attempt could help.
func faultOf(err error) *turn.Fault {
	if fault, ok := errors.AsType[*turn.Fault](err); ok {
		return fault
	}
	r, refused := errors.AsType[*refusal](err)
	switch {
	case !refused:
		return turn.Faultf(turn.CodeAgentError, "A request to Claude Cloud failed: %v.", err)
	case r.status == http.StatusPaymentRequired, strings.Contains(r.message, "credit balance"):
		return turn.Faultf(turn.CodeNoBalance, "The Anthropic account has no credit left (%v).", r)
	case r.status == http.StatusUnauthorized, r.status == http.StatusForbidden:
		return turn.Faultf(turn.CodeBadKey, "Anthropic refused ANTHROPIC_API_KEY (%v).", r)
	case r.status == http.StatusTooManyRequests && r.retryAfter > time.Minute:
		fault := turn.Faultf(turn.CodeUsageLimit, "The Anthropic account is at a limit (%v).", r)
		fault.Until = time.Now().Add(r.retryAfter)
		return fault
	case r.status >= http.StatusInternalServerError,
		r.status == http.StatusRequestTimeout, r.status == http.StatusConflict, r.status == http.StatusTooManyRequests:
		return turn.Faultf(turn.CodeAgentError, "Claude Cloud could not take the request (%v).", r)
	}
	return turn.Faultf(turn.CodeRejected, "Claude Cloud refused the request (%v).", r)
}

func (e sessionError) String() string {
	return strings.TrimSuffix(cmp.Or(e.Message, e.Type, "it gave no reason"), ".")
}

func (e sessionError) fault() *turn.Fault {
	switch {
	case e.Type == "billing_error":
		return turn.Faultf(turn.CodeNoBalance, "The Anthropic account cannot pay for the turn (%v).", e)
	case e.Type == "tool_use_limit_reached_error":
		return turn.Faultf(turn.CodeCutShort, "The remote turn stopped at a limit before it had finished (%v).", e)
	case e.Type == "compaction_limit_reached_error" || tooLong.MatchString(e.Message):
		fault := turn.Faultf(turn.CodeRejected, "The conversation does not fit into the model (%v).", e)
		fault.SpoilsSession = true // it keeps the message
		return fault
	}
	return turn.Faultf(turn.CodeAgentError, "The remote turn failed (%v).", e)
}

// stopFault is nil if a session went idle because its agent had finished.
func stopFault(idle event, last sessionError) *turn.Fault {
	switch reason := idle.StopReason.Type; {
	case reason == "budget_reached":
		return turn.Faultf(turn.CodeRejected, "The remote session has reached its spending limit.")
	case reason == "refusal":
		return turn.Faultf(turn.CodeRejected, "%s", strings.TrimSpace("The model refused to answer. "+idle.StopDetails.Explanation))
	case reason == "retries_exhausted" || last.Retry.Type == "exhausted":
		return last.fault()
	case reason == "end_turn" || reason == "":
		return nil
	default:
		return turn.Faultf(turn.CodeCutShort, "The remote turn stopped before it had finished (%s).", reason)
	}
}
