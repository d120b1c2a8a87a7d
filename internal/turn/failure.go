package turn

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Failure is the note that a failed turn ends with.
type Failure struct {
	Code    Code     `json:"code"`
	Note    string   `json:"note" doc:"Plain text: what happened, what to do next, and the code."`
	Actions []Action `json:"actions" doc:"The buttons that go with the note."`
}

// ActionKind says what a button does.
type ActionKind string

// The kinds of button.
const (
	ActionRetry    ActionKind = "retry"
	ActionResend   ActionKind = "resend"
	ActionSettings ActionKind = "settings"
	ActionTopUp    ActionKind = "top_up"
	ActionInstall  ActionKind = "install"
	ActionSignIn   ActionKind = "sign_in"
)

// An Action is a button on a note.
type Action struct {
	Kind  ActionKind `json:"kind"`
	Label string     `json:"label"`
	URL   string     `json:"url,omitempty" doc:"The page to open, for top_up."`
}

func (f *Failure) offers(kind ActionKind) bool {
	return f != nil && slices.ContainsFunc(f.Actions, func(a Action) bool { return a.Kind == kind })
}

func (f *Failure) withdraw(kind ActionKind) {
	f.Actions = slices.DeleteFunc(f.Actions, func(a Action) bool { return a.Kind == kind })
}

// markResent leaves no button that would run the message a second time.
func (f *Failure) markResent() {
	if f == nil {
		return
	}
	f.withdraw(ActionRetry)
	for i := range f.Actions {
		if f.Actions[i].Kind == ActionResend {
			f.Actions[i].Label = "Resent"
		}
	}
}

// A remedy is what a note advises, and the buttons that it has if the provider supports them.
type remedy struct {
	advice  string
	actions []ActionKind
}

var remedies = map[Code]remedy{
	CodeNotInstalled:  {"Once it is installed on the worker, send the message again.", []ActionKind{ActionInstall, ActionSettings}},
	CodeNotSignedIn:   {"Once it is signed in on the worker, send the message again.", []ActionKind{ActionSignIn, ActionSettings}},
	CodeBadKey:        {"Set a valid key on the worker, restart it, and send the message again.", []ActionKind{ActionSettings}},
	CodeNoBalance:     {"Top up the account, then send the message again.", []ActionKind{ActionTopUp, ActionSettings}},
	CodeNoWorkspace:   {"Create the folder on the worker and retry, or start a conversation in another one.", []ActionKind{ActionRetry}},
	CodeCloneFailed:   {"Check the repository, the ref and the worker's access to them, then retry.", []ActionKind{ActionRetry}},
	CodeLaunchFailed:  {"Fix the cause on the worker, then retry.", []ActionKind{ActionRetry}},
	CodeRejected:      {"Change the model or the message, then send it again.", []ActionKind{ActionSettings}},
	CodeHook:          {advice: "Change the message or the hook, then send a message to go on."},
	CodeCutShort:      {advice: "Send a message to go on from there."},
	CodeSilent:        {advice: "Send the message again to retry."},
	CodeKilled:        {advice: "Send the message again; a new agent takes it, with the history intact."},
	CodeDroppedRetry:  {advice: "Send the message again if you still want it."},
	CodeUnanswered:    {"Resend it when you can answer, or first choose a mode that allows those calls.", []ActionKind{ActionResend}},
	CodeSteerFailed:   {"Resend it to get an answer.", []ActionKind{ActionResend}},
	CodeSteerStopped:  {"Resend it to get an answer.", []ActionKind{ActionResend}},
	CodeAgentError:    {}, // these four bring their own advice
	CodeTimeout:       {},
	CodeRecoveryLimit: {},
	CodeTurnCeiling:   {},
}

func (m *machine) failure(code Code, what string) *Failure {
	remedy := remedies[code]
	what = strings.TrimSpace(what)
	if what != "" && remedy.advice != "" && strings.TrimRight(what, ".!?…") == what {
		what += "."
	}
	failure := &Failure{
		Code:    code,
		Note:    fmt.Sprintf("%s\n\nError code: relay.%s.", strings.TrimSpace(what+" "+remedy.advice), code),
		Actions: []Action{},
	}
	for _, kind := range remedy.actions {
		if action, ok := m.traits().action(kind); ok {
			failure.Actions = append(failure.Actions, action)
		}
	}
	return failure
}

func (t Traits) action(kind ActionKind) (action Action, supported bool) {
	switch kind {
	case ActionRetry:
		return Action{Kind: kind, Label: "Retry"}, true
	case ActionResend:
		return Action{Kind: kind, Label: "Resend"}, true
	case ActionTopUp:
		return Action{Kind: kind, Label: "Top up " + t.Name, URL: t.TopUpURL}, t.TopUpURL != ""
	case ActionInstall:
		return Action{Kind: kind, Label: "Install " + t.Name + " CLI"}, t.Fixable
	case ActionSignIn:
		return Action{Kind: kind, Label: "Sign in to " + t.Name}, t.Fixable
	default:
		return Action{Kind: kind, Label: t.Name + " settings"}, true
	}
}

// exhausted is the failure of a message that has had its last attempt.
func (m *machine) exhausted(attempts int, last *Ending) *Failure {
	const skipped = "The message was failed after %s to keep the queue moving. "
	switch name := m.traits().Name; {
	case last.AgentDied:
		return m.failure(CodeRecoveryLimit, fmt.Sprintf("%s\n\n"+skipped+"Mend what ends the agent on the worker, then send it again.",
			last.Detail, counted(attempts, "attempt")))
	case last.Cause == CauseWorkerDied:
		return m.failure(CodeRecoveryLimit, fmt.Sprintf("Relay recovery limit reached after %d attempts (stale-recovery). "+
			"The worker kept dying before completing this turn, so the message was failed to keep the queue moving. "+
			"Send it again to retry.\n\n%s", attempts, last.Detail))
	case last.Cause == CauseStuck:
		return m.failure(CodeTimeout, fmt.Sprintf(
			"Relay timeout after %d attempts. Message was skipped to keep the queue moving. Retry the message.\n\n%s", attempts, last.Detail))
	default:
		return m.failure(CodeAgentError, fmt.Sprintf("%s failed: %s\n\n"+skipped+"Send it again once that has passed.",
			name, last.Detail, counted(attempts, "attempt")))
	}
}

func (m *machine) ceiling(limit time.Duration) *Failure {
	return m.failure(CodeTurnCeiling, fmt.Sprintf(
		"System note: the %s turn stalled and was stopped (%s turn exceeded the %.4g-minute turn ceiling). Send a new message to retry.",
		m.traits().Name, m.Provider, limit.Minutes()))
}

// unanswered is the failure of a steer that the agent had, or may have had.
func (m *machine) unanswered(host *Message) *Failure {
	if host.State == Stopped {
		return m.failure(CodeSteerStopped, "Stopped with the turn — not answered.")
	}
	return m.failure(CodeSteerFailed, "Steered into the turn above, which failed — not answered.")
}
