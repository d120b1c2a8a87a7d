package functions

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	// maxPromptBody fits the longest text even if JSON spends six bytes on each of its own.
	maxPromptBody = 6*turn.MaxTextBytes + 64<<10
	maxWait       = time.Hour
)

// InMessage names a message in a path.
type InMessage struct {
	InConversation
	Message turn.MessageID `path:"message" doc:"The message's id."`
}

// NewMessage is a prompt to send.
type NewMessage struct {
	Text     string        `json:"text" example:"Add a test for the empty cart." doc:"Up to 1 MiB."`
	Delivery turn.Delivery `json:"delivery,omitempty" doc:"During a turn: auto steers it where the provider can, queue waits, interrupt stops it and runs next, reject answers 409. If absent, the conversation's."`
	Deadline time.Time     `json:"deadline,omitzero" doc:"If the message has not started by then, it is cancelled."`
}

// MessageChange changes the fields that it names.
type MessageChange struct {
	Text     *string `json:"text,omitempty"`
	Position *int    `json:"position,omitempty" minimum:"0" doc:"The new place in the queue, from 0. Past the end means last."`
	Steer    bool    `json:"steer,omitempty" doc:"Promotes the message into the running turn."`
}

// StopOptions go with a Stop.
type StopOptions struct {
	Pause bool `json:"pause,omitempty" doc:"Also pauses the queue, so that the next message does not start."`
}

// History is a page of something that changes through events.
type History[T any] struct {
	List[T]
	LastEventID string `json:"last_event_id" doc:"Subscribe from this id to get every later change once."`
}

func historyOf[T any](page store.Page[T], err error) (*body[History[T]], error) {
	return respond(History[T]{List: listOf(page.Items, page.Next), LastEventID: page.LastEvent}, err)
}

type (
	sendInput struct {
		InConversation
		Idempotent
		Body NewMessage
	}
	listMessagesInput struct {
		InConversation
		Paging
	}
	getMessageInput struct {
		InMessage
		Wait string `query:"wait" example:"30s" doc:"Holds the call for up to this long, an hour at most, until the message is final or waiting."`
	}
	listActivityInput struct {
		InMessage
		Paging
	}
	editInput struct {
		InMessage
		Body MessageChange
	}
	stopInput struct {
		InMessage
		Body *StopOptions
	}
	messageOutput = body[*turn.Message]
)

func (a *API) addMessages() {
	const tag, path = "Messages", "/v1/conversations/{id}/messages"
	conflict := []int{http.StatusConflict}
	handle(a, operation{
		id: "sendMessage", route: "POST " + path, tag: tag, summary: "Send a message", status: http.StatusAccepted,
		description: "The message is stored before this answers. It answers 409 if 1,000 messages are queued already.",
		errors:      []int{http.StatusConflict, http.StatusRequestEntityTooLarge}, maxBody: maxPromptBody,
	}, func(ctx context.Context, in *sendInput) (*messageOutput, error) {
		// A send without a key gets one, which makes the store's own repeats safe.
		send := turn.Send{Key: cmp.Or(in.Key, store.Nonce()), Text: in.Body.Text, Delivery: word(in.Body.Delivery), Deadline: in.Body.Deadline.UTC()}
		return a.changeMessage(ctx, in.ID, send)
	})

	handle(a, operation{
		id: "listMessages", route: "GET " + path, tag: tag, summary: "Read the transcript",
		description: "Returns the newest page, with its items oldest first. The cursor leads to older pages.",
	}, func(ctx context.Context, in *listMessagesInput) (*body[History[*turn.Message]], error) {
		return historyOf(a.Store.Messages(ctx, in.ID, in.Cursor, in.Limit))
	})

	handle(a, operation{
		id: "getMessage", route: "GET " + path + "/{message}", tag: tag, summary: "Get a message",
		description: "With `wait`, this is the way to wait for a reply without an event stream.",
	}, a.getMessage)

	handle(a, operation{
		id: "listActivity", route: "GET " + path + "/{message}/activity", tag: tag, summary: "List a message's activity",
		description: "The tool calls, notices and thinking of all its attempts, oldest first.",
	}, func(ctx context.Context, in *listActivityInput) (*body[History[*turn.Activity]], error) {
		return historyOf(a.Store.Activity(ctx, in.ID, string(in.Message), in.Cursor, in.Limit))
	})

	handle(a, operation{
		id: "editMessage", route: "PATCH " + path + "/{message}", tag: tag, summary: "Edit, move or promote a queued message",
		description: "Answers 409 if the agent got it first.", errors: []int{http.StatusConflict, http.StatusRequestEntityTooLarge}, maxBody: maxPromptBody,
	}, func(ctx context.Context, in *editInput) (*messageOutput, error) {
		return a.changeMessage(ctx, in.ID, turn.Edit{MessageID: in.Message, Text: in.Body.Text, Position: in.Body.Position, Steer: in.Body.Steer})
	})

	handle(a, operation{
		id: "cancelMessage", route: "POST " + path + "/{message}/cancel", tag: tag, summary: "Cancel a queued message",
		description: "Answers 409 once the agent has it, unless it is a steer that is `withdrawable`. The call then returns when the agent has given it back, " +
			"or after 8 seconds with `cancelling` set.",
		errors: conflict,
	}, a.cancelMessage)

	handle(a, operation{
		id: "stopMessage", route: "POST " + path + "/{message}/stop", tag: tag, summary: "Stop a turn", errors: conflict,
		description: "Ends this message's turn and no other, and keeps the partial reply. The call returns when the turn has ended, or after 8 seconds with `stopping` set.",
	}, a.stopMessage)

	handle(a, operation{
		id: "retryMessage", route: "POST " + path + "/{message}/retry", tag: tag, summary: "Retry now", errors: conflict,
		description: "Ends the wait for a retry or a usage limit. Also queues a failed message again if its note has a Retry button.",
	}, func(ctx context.Context, in *InMessage) (*messageOutput, error) {
		return a.changeMessage(ctx, in.ID, turn.RetryNow{MessageID: in.Message})
	})

	handle(a, operation{
		id: "resendMessage", route: "POST " + path + "/{message}/resend", tag: tag, summary: "Resend a message", errors: conflict,
		description: "Queues the text of a failed, stopped or cancelled message as a new one, which it returns. It works once.",
	}, func(ctx context.Context, in *InMessage) (*messageOutput, error) {
		return a.changeMessage(ctx, in.ID, turn.Resend{MessageID: in.Message})
	})
}

func (a *API) changeMessage(ctx context.Context, conversation string, command turn.Command) (*messageOutput, error) {
	outcome, err := a.Store.Apply(ctx, conversation, command)
	if err != nil {
		return nil, err
	}
	return respond(outcome.Message, nil)
}

func (a *API) getMessage(ctx context.Context, in *getMessageInput) (*messageOutput, error) {
	text := cmp.Or(word(in.Wait), "0")
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	wait, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || wait < 0 || wait > maxWait {
		return nil, turn.Refuse(turn.Invalid, "wait takes a duration such as 30s, of an hour at most.")
	}
	if wait == 0 {
		message, _, err := a.Store.Message(ctx, in.ID, string(in.Message))
		return respond(message, err)
	}
	return a.await(ctx, &in.InMessage, wait, func(m *turn.Message) bool { return m.Final() || m.State == turn.Waiting })
}

// workerPatience is how long a call waits for a worker to carry it out.
const workerPatience = turn.StopGrace + 3*time.Second

func (a *API) cancelMessage(ctx context.Context, in *InMessage) (*messageOutput, error) {
	found, err := a.changeMessage(ctx, in.ID, turn.Cancel{MessageID: in.Message})
	if err != nil || !found.Body.Cancelling {
		return found, err
	}
	found, err = a.await(ctx, in, workerPatience, func(m *turn.Message) bool { return !m.Cancelling })
	if err == nil && !found.Body.Cancelling && found.Body.State != turn.Cancelled {
		return nil, turn.ErrProcessing // the agent took it in first
	}
	return found, err
}

func (a *API) stopMessage(ctx context.Context, in *stopInput) (*messageOutput, error) {
	stopped, err := a.changeMessage(ctx, in.ID, turn.Stop{MessageID: in.Message, Pause: in.Body != nil && in.Body.Pause})
	if err != nil || stopped.Body.Final() {
		return stopped, err
	}
	return a.await(ctx, &in.InMessage, workerPatience, (*turn.Message).Final)
}

func (a *API) await(ctx context.Context, in *InMessage, wait time.Duration, done func(*turn.Message) bool) (*messageOutput, error) {
	until, cancel := context.WithTimeout(a.serving, wait)
	defer cancel()
	return respond(a.Store.AwaitMessage(ctx, in.ID, string(in.Message), done, until.Done()))
}
