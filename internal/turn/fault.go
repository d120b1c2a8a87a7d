package turn

import (
	"fmt"
	"slices"
	"time"
)

// Code names a failure. Codes are stable: scripts match on them.
type Code string

// Failures that a worker or its agent reports.
const (
	CodeNotInstalled Code = "not_installed"
	CodeNotSignedIn  Code = "not_signed_in"
	CodeBadKey       Code = "bad_key" // missing or refused
	CodeNoBalance    Code = "no_balance"
	CodeNoWorkspace  Code = "no_workspace"
	CodeCloneFailed  Code = "clone_failed"
	CodeLaunchFailed Code = "launch_failed"
	CodeRejected     Code = "request_rejected" // the same request would be refused again, as for an unknown model
	CodeHook         Code = "stopped_by_hook"  // a hook of the user's blocked the prompt or ended the turn
	CodeCutShort     Code = "cut_short"        // the agent gave up before it had finished, as at a limit of tokens or steps
	CodeSilent       Code = "agent_silent"
	CodeAgentError   Code = "agent_error" // worth another try
	CodeUsageLimit   Code = "usage_limit" // parks the conversation, so no message ends with it
)

// Failures that the relay itself declares.
const (
	CodeTimeout       Code = "timeout"
	CodeRecoveryLimit Code = "recovery_limit"
	CodeTurnCeiling   Code = "turn_ceiling"
	CodeKilled        Code = "session_killed"
	CodeSteerFailed   Code = "steer_failed"
	CodeSteerStopped  Code = "steer_stopped"
	CodeUnanswered    Code = "unanswered"
	CodeDroppedRetry  Code = "dropped"
)

// A Fault is a failure as a worker reports it. The code decides whether the turn is tried again.
type Fault struct {
	Code Code
	// Detail says what happened, in whole sentences. Users read it, so it holds no secret.
	Detail string
	// Until is when a usage limit resets.
	Until time.Time
	// SpoilsSession says that the agent's session would fail every later prompt too, as when it keeps
	// one that is too long. The next agent then starts afresh, with the transcript.
	SpoilsSession bool
}

// Faultf returns a fault with a formatted detail.
func Faultf(code Code, format string, args ...any) *Fault {
	return &Fault{Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (f *Fault) Error() string { return f.Detail }

// EndsAgent reports whether the next turn needs a new agent. Only that sees a new key or login, or
// leaves a spoiled session behind. A nil fault ends none.
func (f *Fault) EndsAgent() bool {
	return f != nil && (f.SpoilsSession || !slices.Contains([]Code{CodeAgentError, CodeUsageLimit, CodeRejected, CodeHook, CodeCutShort}, f.Code))
}

// ConcernsAccount reports whether every conversation of the provider would meet the same fault.
func (f *Fault) ConcernsAccount() bool {
	return f != nil && slices.Contains([]Code{CodeNotSignedIn, CodeBadKey, CodeNoBalance}, f.Code)
}
