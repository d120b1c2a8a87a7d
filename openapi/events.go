package openapi

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// An Event is one change.
type Event struct {
	ID   string `json:"id"`
	Type string `json:"event"`
	// Data is a *Message, *Delta, *Activity, *Conversation, *Deletion or *Reset. For a Type that is
	// newer than this package, it is a *json.RawMessage.
	Data any `json:"data"`
}

func dataOf(eventType string) any {
	switch eventType {
	case "message":
		return new(Message)
	case "delta":
		return new(Delta)
	case "activity":
		return new(Activity)
	case "conversation":
		return new(Conversation)
	case "deleted":
		return new(Deletion)
	case "reset":
		return new(Reset)
	}
	return new(json.RawMessage)
}

// Apply returns a reply with the delta in it, as append does. It reports false if text is missing
// before the delta; fetch the message again then.
func (d *Delta) Apply(reply []byte) ([]byte, bool) {
	if d.Offset < 0 || d.Offset > int64(len(reply)) {
		return reply, false
	}
	return append(reply[:d.Offset], d.Text...), true
}

// maxSilence is when a connection counts as dead. The relay speaks every 15 seconds.
const maxSilence = 35 * time.Second

var errSilent = errors.New("the connection went silent")

// A Stream yields events across reconnects, until its context ends. One goroutine at a time may use it.
type Stream struct {
	// OnConnection, if set, is called by Next with the cause when the connection is lost, and with nil
	// when it is back.
	OnConnection func(lost error)

	ctx     context.Context
	request func(ctx context.Context, after *string) (*http.Response, error)
	after   *string
	// single says that the stream is one conversation's, and so ends with it.
	single, ended bool
	pause         *backoff.ExponentialBackOff
	*connection
}

// Follow opens a conversation's events after the one with that id, or from now if it is empty. They
// have no gap and no repeat; where the relay cannot promise that, a *Reset says to fetch again.
func (r *Relay) Follow(ctx context.Context, conversation, after string) (*Stream, error) {
	s := &Stream{ctx: ctx, single: true, pause: newBackOff(), request: func(ctx context.Context, after *string) (*http.Response, error) {
		return r.Raw.WatchConversation(ctx, conversation, &WatchConversationParams{LastEventID: after})
	}}
	if after != "" {
		s.after = &after
	}
	return s.start()
}

// FollowList opens the changes to all conversations. Each connection starts with a *Reset: fetch the
// list then.
func (r *Relay) FollowList(ctx context.Context) (*Stream, error) {
	s := &Stream{ctx: ctx, pause: newBackOff(), request: func(ctx context.Context, _ *string) (*http.Response, error) {
		return r.Raw.WatchConversations(ctx)
	}}
	return s.start()
}

func (s *Stream) start() (*Stream, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	return s, nil
}

// Next returns the next event. Its errors are final: the context's, a refusal such as 401, or io.EOF
// after the conversation's *Deletion.
func (s *Stream) Next() (Event, error) {
	for !s.ended {
		event, err := s.read()
		if err == nil {
			_, deleted := event.Data.(*Deletion)
			s.ended = deleted && s.single
			return event, nil
		}
		if err := s.reconnect(err); err != nil {
			return Event{}, err
		}
	}
	return Event{}, io.EOF
}

// Close frees the connection. To end a Next that is waiting, end the context.
func (s *Stream) Close() {
	s.ended = true
	s.hangUp()
}

func (s *Stream) reconnect(err error) error {
	s.hangUp()
	for lost := false; s.ctx.Err() == nil; lost = true {
		if !transient(err) {
			return err
		}
		if !lost && s.OnConnection != nil {
			s.OnConnection(err)
		}
		select {
		case <-time.After(s.pause.NextBackOff()):
		case <-s.ctx.Done():
		}
		if err = s.connect(); err == nil {
			if s.OnConnection != nil {
				s.OnConnection(nil)
			}
			return nil
		}
	}
	return s.ctx.Err()
}

func (s *Stream) connect() error {
	ctx, cancel := context.WithCancelCause(s.ctx)
	watchdog := time.AfterFunc(maxSilence, func() { cancel(errSilent) })
	defer watchdog.Stop()
	response, err := s.request(ctx, s.after) //nolint:bodyclose // hangUp does
	if err != nil {
		cancel(nil)
		return err
	}
	s.connection = &connection{response: response, cancel: cancel, watchdog: watchdog}
	s.lines = bufio.NewReaderSize(s.connection, 64<<10)
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		s.hangUp()
		return fmt.Errorf("%s did not answer with an event stream", response.Request.URL)
	}
	return nil
}

// read parses as much of the format as the relay writes: each field once, on one line.
func (s *Stream) read() (Event, error) {
	var event Event
	var data []byte
	for {
		line, err := s.lines.ReadBytes('\n')
		if err != nil {
			return Event{}, &url.Error{Op: "Read", URL: s.response.Request.URL.String(), Err: err}
		}
		name, value, isField := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimSpace(value); string(name) {
		case "id":
			event.ID = string(value)
		case "event":
			event.Type = string(value)
		case "data":
			data = value
		}
		if isField {
			continue
		}
		if event.ID != "" { // a stream from now opens with an id alone
			s.after = new(event.ID)
		}
		if data != nil {
			s.pause.Reset()
			event.Data = dataOf(event.Type)
			return event, json.Unmarshal(data, event.Data)
		}
	}
}

// A connection is a response that fails when it is silent for too long. Only the time in Read counts,
// so a slow consumer does not look like a dead relay.
type connection struct {
	response *http.Response
	lines    *bufio.Reader
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func (c *connection) Read(p []byte) (int, error) {
	c.watchdog.Reset(maxSilence)
	defer c.watchdog.Stop()
	return c.response.Body.Read(p)
}

func (c *connection) hangUp() {
	c.cancel(nil)
	_ = c.response.Body.Close() // nothing was written
}
