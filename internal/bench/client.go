package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// The driver shares the machine with the relay, so it speaks HTTP by hand and decodes little.

func (r *relay) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+r.token)
	request.Header.Set("Idempotency-Key", rand.Text())
	response, err := r.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		problem, _ := io.ReadAll(response.Body) // the status is the error either way
		return nil, cmp.Or(response.Body.Close(), fmt.Errorf("%s %s: %s", method, path, problem))
	}
	return response.Body, nil
}

func (r *relay) call(ctx context.Context, method, path string, body []byte, result any) error {
	response, err := r.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	if result != nil {
		err = json.NewDecoder(response).Decode(result)
	}
	_, readErr := io.Copy(io.Discard, response)
	return cmp.Or(err, readErr, response.Close())
}

// A conversation has a watcher of its own, which lasts as long as the context that made it.
type conversation struct {
	relay  *relay
	path   string
	events *bufio.Scanner
}

func (r *relay) conversations(ctx context.Context, n int) ([]*conversation, error) {
	all := make([]*conversation, n)
	for i := range all {
		var created struct{ ID string }
		if err := r.call(ctx, http.MethodPost, "/v1/conversations", []byte(`{"provider":"demo"}`), &created); err != nil {
			return nil, err
		}
		c := &conversation{relay: r, path: "/v1/conversations/" + created.ID}
		stream, err := r.open(ctx, http.MethodGet, c.path+"/events", nil)
		if err != nil {
			return nil, err
		}
		c.events, all[i] = bufio.NewScanner(stream), c
		c.events.Buffer(nil, 16<<20)
	}
	return all, nil
}

func prompt(text string) []byte {
	body, _ := json.Marshal(map[string]string{"text": text, "delivery": "queue"}) // strings always encode
	return body
}

// turn sends a prompt and reads events until its message is done. onDelta may be nil.
func (c *conversation) turn(ctx context.Context, prompt []byte, onDelta func(data []byte)) error {
	if err := c.relay.call(ctx, http.MethodPost, c.path+"/messages", prompt, nil); err != nil {
		return err
	}
	for event := ""; c.events.Scan(); {
		name, value, _ := bytes.Cut(c.events.Bytes(), []byte(": "))
		switch {
		case string(name) == "event":
			event = string(value)
		case string(name) != "data":
		case event == "delta" && onDelta != nil:
			onDelta(value)
		case event == "message" && bytes.Contains(value, []byte(`"state":"done"`)):
			return nil
		case event == "reset", event == "message" && bytes.Contains(value, []byte(`"finished_at":`)):
			return fmt.Errorf("unexpected %s: %.300s", event, value)
		}
	}
	return cmp.Or(c.events.Err(), io.ErrUnexpectedEOF)
}
