package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
)

// A client is one connection. The driver shares the machine with what it measures, so it does
// without http.Transport and its goroutines, and decodes little.
type client struct {
	*relay
	conn    net.Conn
	reader  *bufio.Reader
	request []byte
	answer  bytes.Buffer
}

// connect dials at the first request, since the relay drops a connection that says nothing.
func (r *relay) connect() *client { return &client{relay: r} }

func (c *client) dial() {
	conn, err := new(net.Dialer).DialContext(c.ctx, "tcp", c.addr)
	c.check(err)
	context.AfterFunc(c.ctx, func() { _ = conn.Close() })
	c.conn, c.reader = conn, bufio.NewReader(conn)
}

// open makes a request and returns the answer's body.
func (c *client) open(method, path, body string) io.Reader {
	const format = "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nIdempotency-Key: k%x\r\n" +
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
	if c.conn == nil {
		c.dial()
	}
	c.request = fmt.Appendf(c.request[:0], format, method, path, c.addr, c.token, rand.Uint64(), len(body), body) //nolint:gosec // the key is no secret
	_, err := c.conn.Write(c.request)
	c.check(err)
	response, err := http.ReadResponse(c.reader, nil) //nolint:bodyclose // it ends with the connection
	if err != nil {
		c.check(fmt.Errorf("%s %s: %w", method, path, err))
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		problem, _ := io.ReadAll(response.Body) // the status is the error either way
		c.check(fmt.Errorf("%s %s: %s: %s", method, path, response.Status, problem))
	}
	return response.Body
}

// call returns the whole answer, which is good until the next call.
func (c *client) call(method, path, body string) []byte {
	c.answer.Reset()
	_, err := c.answer.ReadFrom(c.open(method, path, body))
	c.check(err)
	return c.answer.Bytes()
}

func (c *client) get(path string) []byte { return c.call(http.MethodGet, path, "") }

func (c *client) post(path, body string) []byte { return c.call(http.MethodPost, path, body) }

func decode[T any](t *trial, data []byte) (value T) {
	t.check(json.Unmarshal(data, &value))
	return value
}

func (t *trial) idOf(data []byte) string { return decode[struct{ ID string }](t, data).ID }

const (
	conversations = "/v1/conversations"
	demo          = `{"provider":"demo"}`
)

// prompt returns the body of a message that takes its place in the queue.
func prompt(text string) string { return fmt.Sprintf(`{"text":%q,"delivery":"queue"}`, text) }

type counts struct{ Pending, Processing, Parked int }

func (c *client) counts() counts { return decode[counts](c.trial, c.get("/v1/queue")) }

func filler(size int) string {
	const sentence = "All work and no play. "
	return strings.Repeat(sentence, size/len(sentence)+1)[:size]
}

// A conversation has a connection for its calls, and another for its watcher.
type conversation struct {
	*client
	path   string
	events *bufio.Scanner
}

// converse starts a conversation on a connection of its own.
func (r *relay) converse(body string) *conversation {
	c := r.connect()
	return c.join(c.idOf(c.post(conversations, body)))
}

func (c *client) join(id string) *conversation {
	path := conversations + "/" + id
	return &conversation{client: c, path: path, events: lines(c.connect().open(http.MethodGet, path+"/events", ""))}
}

func lines(r io.Reader) *bufio.Scanner {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, 16<<20)
	return scanner
}

func (c *conversation) send(prompt string) []byte { return c.post(c.path+"/messages", prompt) }

// watch reads events until one is the last that the caller wants, and returns its data.
func (c *conversation) watch(last func(event string, data []byte) bool) []byte {
	for event := ""; c.events.Scan(); {
		switch name, value, _ := bytes.Cut(c.events.Bytes(), []byte(": ")); {
		case string(name) == "event":
			event = string(value)
		case string(name) != "data":
		case last(event, value):
			return value
		case event == "reset", failed(event, value):
			c.check(fmt.Errorf("unexpected %s: %.600s", event, value))
		}
	}
	c.check(fmt.Errorf("the events of %s: %w", c.path, cmp.Or(c.events.Err(), io.ErrUnexpectedEOF)))
	return nil
}

// containing matches an event of one kind by a piece of its data.
func containing(kind, piece string) func(string, []byte) bool {
	wanted := []byte(piece)
	return func(event string, data []byte) bool { return event == kind && bytes.Contains(data, wanted) }
}

func inState(state string) func(string, []byte) bool {
	return containing("message", `"state":"`+state+`"`)
}

var done, failed = inState("done"), inState("failed")

// turn sends a prompt and waits until the watcher has the finished message.
func (c *conversation) turn(prompt string) {
	c.send(prompt)
	c.watch(done)
}

// warm returns demo conversations whose agents have been launched.
func (r *relay) warm(n int) []*conversation {
	const atOnce = 16
	all := make([]*conversation, n)
	r.each(atOnce, func(first int) {
		for i := first; i < n; i += atOnce {
			all[i] = r.converse(demo)
			all[i].turn(prompt("hi"))
		}
	})
	return all
}
