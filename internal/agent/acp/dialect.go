package acp

import (
	"context"
	"encoding/json"

	sdk "github.com/coder/acp-go-sdk"
)

// A dialect is where an agent departs from the plain protocol. Every function in it may be nil.
type dialect struct {
	// name starts a sentence about the agent.
	name string
	// signIn and checkKey tell the user what to do about a missing login and a refused key.
	signIn, checkKey string
	// usesLogin says that a refusal concerns a stored login rather than a key.
	usesLogin bool
	// logins are the authentication methods that need no user, best first.
	logins []string

	// greeted judges the answer to initialize. It may amend the session's dialect.
	greeted func(s *session) error
	// clientMeta goes with the relay's capabilities, and sessionMeta with every request that opens a session.
	clientMeta  sdk.Meta
	sessionMeta object
	// namesPrompts says that the agent takes an ID with each prompt.
	namesPrompts bool
	// modes are those that the agent has without offering them.
	modes []string
	// editsUnasked says that only planning keeps the agent from editing its workspace.
	editsUnasked bool
	// lax says that the agent's settings keep it from asking about some changes.
	lax bool
	// marksTurns says that the agent tells when it begins and ends a turn by itself.
	marksTurns bool
	// announcesEarly says that hooks may still rewrite a call after its first mention.
	announcesEarly bool
	// failsInReply says that a reply may end in one of Cursor's failures.
	failsInReply bool

	// requests answers the vendor's own requests, by method.
	requests map[string]handler
	// notified takes the vendor's own notifications.
	notified func(s *session, method string, params json.RawMessage)
	// intercept reports whether it has dealt with a piece of a message or a thought.
	intercept func(s *session, chunk update) bool
	// shown learns of each call as it becomes a step.
	shown func(c *call)
	// stopTask stops one of the background tasks that notified has reported.
	stopTask func(ctx context.Context, s *session, id string) error
	// relayTool names the relay's tool that a call is for, or returns "".
	relayTool func(c *call) string
	// refusal is the _meta that carries the reason for a refusal to the model.
	refusal func(reason string) object
}

func (d dialect) promptMeta(id string) sdk.Meta {
	if !d.namesPrompts {
		return nil
	}
	return sdk.Meta{"promptId": rawJSON(id)}
}

// A handler answers a request.
type handler func(ctx context.Context, a asker, params json.RawMessage) (any, error)

// decoding makes a handler of a function that takes decoded parameters.
func decoding[P any](answer func(context.Context, asker, P) any) handler {
	return func(ctx context.Context, a asker, raw json.RawMessage) (any, error) {
		var params P
		if err := json.Unmarshal(raw, &params); err != nil {
			return nil, err
		}
		return answer(ctx, a, params), nil
	}
}

type object = map[string]any

func rawJSON(value any) json.RawMessage {
	encoded, _ := json.Marshal(value) // it is given only strings, lists and objects
	return encoded
}
