package turn

import "fmt"

// RefusalKind says why a command was refused.
type RefusalKind int

// The kinds of refusal.
const (
	// NotFound means that the command names something that does not exist.
	NotFound RefusalKind = iota + 1
	// Conflict means that the command does not fit the present state.
	Conflict
	// Invalid means that the command would be wrong in any state.
	Invalid
	// Overloaded means that the relay is at one of its limits for now.
	Overloaded
)

// A Refusal is the answer to a command that changed nothing. Users read its notice.
type Refusal struct {
	Kind   RefusalKind
	Notice string
}

func (r *Refusal) Error() string { return r.Notice }

// Refuse returns a refusal with a formatted notice.
func Refuse(kind RefusalKind, format string, args ...any) error {
	return &Refusal{Kind: kind, Notice: fmt.Sprintf(format, args...)}
}

// Refusals that callers tell apart.
var (
	ErrNoConversation = Refuse(NotFound, "There is no conversation with this id.")
	ErrNoMessage      = Refuse(NotFound, "This conversation has no message with this id.")
	ErrProcessing     = Refuse(Conflict, "Message is already being processed. Use Stop on the thinking bubble instead.")
	// ErrReplaced tells a worker that its attempt or its agent is no longer the conversation's.
	ErrReplaced = Refuse(Conflict, "This attempt was replaced.")
)
