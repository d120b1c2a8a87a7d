package relaytest

import (
	"bufio"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/functions"
	"github.com/oar-relay/oar/internal/turn"
)

// A Conversation is one conversation as a client uses it.
type Conversation struct {
	ID, Path string
	*Client
}

// Get returns the conversation.
func (c *Conversation) Get() turn.Conversation {
	c.tb.Helper()
	return Call[turn.Conversation](c.Client, http.MethodGet, c.Path, nil)
}

// Update changes the conversation.
func (c *Conversation) Update(change JSON) turn.Conversation {
	c.tb.Helper()
	return Call[turn.Conversation](c.Client, http.MethodPatch, c.Path, change)
}

// Send sends a message with the conversation's own delivery.
func (c *Conversation) Send(text string) turn.Message {
	c.tb.Helper()
	return Call[turn.Message](c.Client, http.MethodPost, c.Path+"/messages", JSON{"text": text})
}

// Queue sends a message that waits for a turn of its own.
func (c *Conversation) Queue(text string) turn.Message {
	c.tb.Helper()
	return Call[turn.Message](c.Client, http.MethodPost, c.Path+"/messages", JSON{"text": text, "delivery": "queue"})
}

// Act cancels, stops, retries or resends a message.
func (c *Conversation) Act(action string, message turn.Message) turn.Message {
	c.tb.Helper()
	return Call[turn.Message](c.Client, http.MethodPost, c.Path+"/messages/"+message.ID+"/"+action, nil)
}

// Answer answers a message's open card.
func (c *Conversation) Answer(message turn.Message, answer JSON) turn.Card {
	c.tb.Helper()
	require.NotNil(c.tb, message.Card, "the message has no open card")
	return Call[turn.Card](c.Client, http.MethodPost, c.Path+"/cards/"+message.Card.ID+"/answer", answer)
}

// Reread returns a message as it is now.
func (c *Conversation) Reread(message turn.Message) turn.Message {
	c.tb.Helper()
	return Call[turn.Message](c.Client, http.MethodGet, c.Path+"/messages/"+message.ID, nil)
}

// Transcript returns the newest 500 messages.
func (c *Conversation) Transcript() []turn.Message {
	c.tb.Helper()
	return Call[functions.History[turn.Message]](c.Client, http.MethodGet, c.Path+"/messages?limit=500", nil).Items
}

// Activity returns a message's first 500 tool calls and notices.
func (c *Conversation) Activity(message turn.Message) []turn.Activity {
	c.tb.Helper()
	return Call[functions.History[turn.Activity]](c.Client, http.MethodGet, c.Path+"/messages/"+message.ID+"/activity?limit=500", nil).Items
}

// Until waits until a condition holds. It looks again after each event.
func (c *Conversation) Until(what string, holds func() bool) {
	c.tb.Helper()
	stream := c.Events("")
	defer stream.Close()
	for !holds() {
		_, ok := stream.next()
		require.True(c.tb, ok || holds(), "gave up waiting until %s; the transcript is %s", what, lazyJSON(c.Transcript))
	}
}

// Await returns a message once a condition holds for it.
func (c *Conversation) Await(message turn.Message, holds func(turn.Message) bool) turn.Message {
	c.tb.Helper()
	c.Until("a condition holds for "+message.ID, func() bool {
		message = c.Reread(message)
		return holds(message)
	})
	return message
}

// Reach returns a message once it is in a state. It fails the test if it ends in another.
func (c *Conversation) Reach(message turn.Message, state turn.MessageState) turn.Message {
	c.tb.Helper()
	message = c.Await(message, func(m turn.Message) bool { return m.State == state || m.Final() })
	require.Equal(c.tb, state, message.State, "%s", lazyJSON(func() turn.Message { return message }))
	return message
}

// AwaitTool waits until a message has an open tool call.
func (c *Conversation) AwaitTool(message turn.Message) {
	c.tb.Helper()
	c.Until("a tool runs", func() bool {
		return slices.ContainsFunc(c.Activity(message), func(a turn.Activity) bool { return a.Status == "running" })
	})
}

type lazy func() string

func (l lazy) String() string { return l() }

func lazyJSON[T any](get func() T) lazy {
	return func() string {
		encoded, _ := json.MarshalIndent(get(), "", " ") // it came from JSON
		return string(encoded)
	}
}

// An Event is one server-sent event.
type Event struct {
	ID   string
	Type turn.EventType
	Data string
}

// As decodes an event's data.
func As[T any](event Event) (data T) {
	if err := json.Unmarshal([]byte(event.Data), &data); err != nil {
		panic(err)
	}
	return data
}

// A Stream is an open event stream. It closes when the test has waited on it for too long.
type Stream struct {
	client   *Client
	response *http.Response
	lines    *bufio.Scanner
	timeout  *time.Timer
}

// Events follows the conversation from after an event, or from now.
func (c *Conversation) Events(after string) *Stream {
	c.tb.Helper()
	return c.Stream(c.Path+"/events", "Last-Event-ID", after)
}

// Stream opens an event stream.
func (c *Client) Stream(path string, headers ...string) *Stream {
	c.tb.Helper()
	s := &Stream{client: c, response: c.open(http.MethodGet, path, nil, headers...)} //nolint:bodyclose // Close does
	require.Equal(c.tb, http.StatusOK, s.response.StatusCode)
	s.lines = bufio.NewScanner(s.response.Body)
	s.lines.Buffer(nil, 64<<20)
	s.timeout = time.AfterFunc(c.patience, func() { _ = s.response.Body.Close() })
	c.tb.Cleanup(s.Close)
	return s
}

// Close ends the stream.
func (s *Stream) Close() {
	s.timeout.Stop()
	_ = s.response.Body.Close() // nothing was written
}

// Next returns the next event.
func (s *Stream) Next() Event {
	s.client.tb.Helper()
	event, ok := s.next()
	require.True(s.client.tb, ok, "the event stream ended")
	return event
}

// Rest returns the events up to the stream's end, which the relay must bring about.
func (s *Stream) Rest() (events []Event) {
	s.client.tb.Helper()
	for event, ok := s.next(); ok; event, ok = s.next() {
		events = append(events, event)
	}
	require.NoError(s.client.tb, s.lines.Err())
	return events
}

// Drain counts the events up to the stream's end, which may be an abrupt one.
func (s *Stream) Drain() (events int) {
	for _, ok := s.next(); ok; _, ok = s.next() {
		events++
	}
	return events
}

// Through returns the events up to the one in which a message is final.
func (s *Stream) Through(last turn.Message) (events []Event) {
	s.client.tb.Helper()
	for {
		event := s.Next()
		if events = append(events, event); event.Type == turn.EventMessage {
			if message := As[turn.Message](event); message.ID == last.ID && message.Final() {
				return events
			}
		}
	}
}

func (s *Stream) next() (event Event, ok bool) {
	for s.lines.Scan() {
		switch name, value, _ := strings.Cut(s.lines.Text(), ": "); name {
		case "id":
			event.ID = value
		case "event":
			event.Type = turn.EventType(value)
		case "data":
			event.Data = value
		default:
			if event.Data != "" {
				return event, true
			}
		}
	}
	return event, false
}

// Streamed returns a message's reply as the deltas among some events spell it.
func Streamed(events []Event, message turn.Message) (reply string) {
	for _, event := range events {
		if event.Type != turn.EventDelta {
			continue
		}
		if delta := As[turn.Delta](event); delta.MessageID == message.ID {
			reply = reply[:delta.Offset] + delta.Text
		}
	}
	return reply
}
