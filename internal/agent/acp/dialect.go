package acp

import (
	"context"
	"encoding/json"

	"github.com/oar-relay/oar/internal/turn"
)

// A program is an agent's command line.
type program struct {
	path string
	args []string
	env  []string
	// secrets are struck from whatever the program says about a failure.
	secrets []string
}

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
	// sessionMeta goes with every request that opens a session.
	sessionMeta object
	// modes are those that the agent has without offering them.
	modes []string
	// editsUnasked says that only planning keeps the agent from editing its workspace.
	editsUnasked bool
	// lax says that the agent's settings keep it from asking about some changes.
	lax bool

	// requests answers the vendor's own requests, by method.
	requests map[string]handler
	// notified takes the vendor's own notifications during a turn.
	notified func(r *run, method string, params json.RawMessage)
	// intercept reports whether it has dealt with a piece of the reply.
	intercept func(r *run, text string) bool
	// relayTool names the relay's tool that a call is for, or returns "".
	relayTool func(c *call) string
	// refusal is the _meta that carries the reason for a refusal to the model.
	refusal func(reason string) object
	// usage reads what one prompt spent, in place of the protocol's running totals.
	usage func(meta json.RawMessage) turn.Usage
}

// A handler answers a request. Outside a turn, r is a run that is over and grants nothing.
type handler func(ctx context.Context, r *run, params json.RawMessage) (any, error)

// handle makes a handler of a function that takes decoded parameters.
func handle[P any](answer func(context.Context, *run, P) any) handler {
	return func(ctx context.Context, r *run, raw json.RawMessage) (any, error) {
		var params P
		if err := json.Unmarshal(raw, &params); err != nil {
			return nil, err
		}
		return answer(ctx, r, params), nil
	}
}

type object = map[string]any
