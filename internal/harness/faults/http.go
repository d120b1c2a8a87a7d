//go:build linux

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// A client gives up on a try this soon, so that a stalled request arrives after its own repeat.
const tryTimeout = 3 * time.Second

type object = map[string]any

// A request is one call to the API.
type request struct {
	method, path string
	body         object
	header       map[string]string
}

// A refusal is a status that trying again would not change.
type refusal struct {
	status int
	body   string
}

func (r refusal) Error() string { return fmt.Sprintf("%d %s", r.status, r.body) }

func refusedWith(err error, status int) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && refused.status == status
}

// open sends a request to the next API in turn, and returns the body of a success.
func (r *run) open(ctx context.Context, req request) (io.ReadCloser, error) {
	var body []byte
	if req.body != nil {
		body, _ = json.Marshal(req.body) // plain data always encodes
	}
	api := r.apis[int(r.requests.Add(1))%len(r.apis)]
	call, err := http.NewRequestWithContext(ctx, req.method, "http://"+api.front.addr()+req.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	call.Header.Set("Authorization", "Bearer "+token)
	for name, value := range req.header {
		call.Header.Set(name, value)
	}
	response, err := r.http.Do(call)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusBadRequest {
		return response.Body, nil
	}
	defer response.Body.Close()
	problem, _ := io.ReadAll(response.Body) // the status is what counts
	if response.StatusCode == http.StatusServiceUnavailable {
		return nil, fmt.Errorf("unavailable: %s", problem)
	}
	return nil, refusal{response.StatusCode, string(problem)}
}

func (r *run) try(ctx context.Context, req request, result any, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := r.open(ctx, req)
	if err != nil {
		return err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(content, result)
}

// call repeats a request until the relay accepts or refuses it.
func (r *run) call(ctx context.Context, req request, result any) (err error) {
	timeout := tryTimeout
	if gaveUp := await(ctx, req.method+" "+req.path+" is answered", func() bool {
		if err = r.try(ctx, req, result, timeout); errors.Is(err, context.DeadlineExceeded) {
			timeout *= 2 // the machine may just be slow
		}
		_, refused := errors.AsType[refusal](err)
		return err == nil || refused
	}); gaveUp != nil {
		return errors.Join(gaveUp, err)
	}
	return err
}

func (r *run) get(ctx context.Context, path string, result any) error {
	return r.call(ctx, request{method: http.MethodGet, path: path}, result)
}

func post(path, key string, body object) request {
	req := request{method: http.MethodPost, path: path, body: body}
	if key != "" {
		req.header = map[string]string{"Idempotency-Key": key}
	}
	return req
}

const provider = "claude-api"

// create returns the path of a new conversation. Without a workspace, it gets a plain folder.
func (r *run) create(ctx context.Context, name, workspace string) (string, error) {
	options := object{"provider": provider}
	if workspace != "" {
		options["workspace"] = workspace
	}
	var created struct{ ID string }
	err := r.call(ctx, post(conversations, name, options), &created)
	return conversations + "/" + created.ID, err
}

const conversations = "/v1/conversations"

func (r *run) remove(ctx context.Context, path string) error {
	if err := r.call(ctx, request{method: http.MethodDelete, path: path}, nil); !refusedWith(err, http.StatusNotFound) {
		return err
	}
	return nil // an earlier try did it
}
