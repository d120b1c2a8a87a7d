package relaytool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

const relayToolDescription = `Work with the user's other conversations on this relay. Actions:
- list: the conversations, most recently used first.
- read: the latest messages of conversation_id, with their replies.
- prompt: queue text in conversation_id. Returns the new message; wait for its reply with wait.
- wait: until message_id in conversation_id has finished, or its latest message if none is named.`

type relayToolInput struct {
	Action         string  `json:"action" jsonschema:"One of list, read, prompt and wait."`
	ConversationID string  `json:"conversation_id,omitempty"`
	Text           string  `json:"text,omitempty" jsonschema:"The prompt to send."`
	MessageID      string  `json:"message_id,omitempty"`
	TimeoutMinutes float64 `json:"timeout_minutes,omitempty" jsonschema:"How long to wait: 10 by default, 60 at most."`
	Cursor         string  `json:"cursor,omitempty" jsonschema:"The next_cursor of an earlier list or read."`
}

const (
	defaultWait = 10 * time.Minute
	// What one result shows, so that it fits in a model's context.
	listedConversations = 50
	readMessages        = 10
	readBytes           = 4 << 10
	replyBytes          = 48 << 10
)

type (
	conversation struct {
		ID       string    `json:"id"`
		Title    string    `json:"title"`
		Provider string    `json:"provider"`
		Mode     turn.Mode `json:"mode"`
		Busy     bool      `json:"busy"`
		Queued   int       `json:"queued"`
		Yours    bool      `json:"yours,omitempty"`
	}
	message struct {
		ID    string            `json:"id"`
		State turn.MessageState `json:"state"`
		Text  string            `json:"text"`
		Reply string            `json:"reply"`
		Note  string            `json:"note,omitempty"`
	}
	page[T any] struct {
		Items []T    `json:"items"`
		Next  string `json:"next_cursor,omitempty"`
	}
)

func summarize(m *turn.Message, replyLimit int) message {
	summary := message{ID: m.ID, State: m.State, Text: turn.Clip(m.Text, readBytes), Reply: turn.ClipMiddle(m.Reply, replyLimit), Note: m.Notice}
	if m.Failure != nil {
		summary.Note = m.Failure.Note
	}
	return summary
}

func (c *caller) relayTool(ctx context.Context, input relayToolInput) (string, error) {
	input.Action = strings.ToLower(strings.TrimSpace(input.Action))
	action := map[string]func(context.Context, relayToolInput) (any, error){
		"list": c.list, "read": c.read, "prompt": c.prompt, "wait": c.wait,
	}[input.Action]
	switch {
	case action == nil:
		return "", turn.Refuse(turn.Invalid, "There is no action %q. Use list, read, prompt or wait.", input.Action)
	case input.Action != "list" && input.ConversationID == "":
		return "", turn.Refuse(turn.Invalid, "This action needs a conversation_id.")
	case input.TimeoutMinutes < 0 || input.TimeoutMinutes > turn.MaxRelayWait.Minutes():
		return "", turn.Refuse(turn.Invalid, "timeout_minutes goes up to %g.", turn.MaxRelayWait.Minutes())
	}
	arguments, err := json.Marshal(input)
	if err != nil {
		return "", err
	}
	// A lookup, so that plan mode asks too: the conversations that it may prompt change nothing either.
	call := &turn.Permission{Tool: "relay_tool", Effect: turn.EffectLookup, Input: string(arguments)}
	if answer := c.session.Ask(ctx, turn.Request{Kind: turn.CardPermission, Permission: call}); answer.Verdict != turn.Allowed {
		return "", turn.Refuse(turn.Conflict, "%s", answer.Text)
	}
	defer c.session.Hold()()
	result, err := action(ctx, input)
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(result)
	return string(encoded), err
}

func (c *caller) list(ctx context.Context, input relayToolInput) (any, error) {
	found, err := c.store.Conversations(ctx, store.Query{ByUpdate: true, Cursor: input.Cursor, Limit: listedConversations})
	result := page[conversation]{Next: found.Next}
	for _, item := range found.Items {
		result.Items = append(result.Items, conversation{
			ID: item.ID, Title: item.Title, Provider: item.Provider, Mode: item.Mode,
			Busy: item.Busy, Queued: item.Queued, Yours: item.ID == c.conversation,
		})
	}
	return result, err
}

func (c *caller) read(ctx context.Context, input relayToolInput) (any, error) {
	found, err := c.store.Messages(ctx, input.ConversationID, input.Cursor, readMessages)
	result := page[message]{Next: found.Next}
	for _, item := range found.Items {
		result.Items = append(result.Items, summarize(item, readBytes))
	}
	return result, err
}

func (c *caller) prompt(ctx context.Context, input relayToolInput) (any, error) {
	if input.ConversationID == c.conversation {
		return nil, turn.Refuse(turn.Invalid, "That is your own conversation. relay_tool prompts only others.")
	}
	own, err := c.store.State(ctx, c.conversation)
	if err != nil {
		return nil, err
	}
	outcome, err := c.store.Apply(ctx, input.ConversationID, turn.Send{Key: store.Nonce(), Text: input.Text, Delivery: turn.DeliverQueue, Sender: own.Mode})
	if err != nil {
		return nil, err
	}
	return summarize(outcome.Message, 0), nil
}

func (c *caller) wait(ctx context.Context, input relayToolInput) (any, error) {
	if input.MessageID == "" {
		latest, err := c.store.Messages(ctx, input.ConversationID, "", 1)
		if err != nil {
			return nil, err
		}
		if len(latest.Items) == 0 {
			return nil, turn.Refuse(turn.Conflict, "That conversation has no message to wait for.")
		}
		input.MessageID = latest.Items[0].ID
	}
	found, _, err := c.store.Message(ctx, input.ConversationID, input.MessageID)
	if err != nil {
		return nil, err
	}
	if !found.Final() {
		if found, err = c.await(ctx, input); err != nil {
			return nil, err
		}
	}
	summary := summarize(found, replyBytes)
	if !found.Final() {
		summary.Note = "The wait timed out; the message has not finished yet."
	}
	return summary, nil
}

func (c *caller) await(ctx context.Context, input relayToolInput) (*turn.Message, error) {
	// The wait is stored before the search, so of two that close a cycle at once, one sees the other.
	release, err := c.session.Await(input.ConversationID)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := c.checkNoCycle(ctx, input.ConversationID); err != nil {
		return nil, err
	}
	timeout, cancel := context.WithTimeout(ctx, cmp.Or(time.Duration(input.TimeoutMinutes*float64(time.Minute)), defaultWait))
	defer cancel()
	return c.store.AwaitMessage(ctx, input.ConversationID, input.MessageID, (*turn.Message).Final, timeout.Done())
}

func (c *caller) checkNoCycle(ctx context.Context, target string) error {
	for reached, next := []string{target}, 0; next < len(reached); next++ {
		if reached[next] == c.conversation {
			return turn.Refuse(turn.Conflict, "That conversation is waiting for this one, so the wait would never end.")
		}
		state, err := c.store.State(ctx, reached[next])
		switch {
		case errors.Is(err, turn.ErrNoConversation):
		case err != nil:
			return err
		case state.Turn != nil:
			for _, id := range state.Turn.Awaits {
				if !slices.Contains(reached, id) {
					reached = append(reached, id)
				}
			}
		}
	}
	return nil
}
