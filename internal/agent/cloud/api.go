package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"time"
)

const (
	apiVersion = "2026-10-21"
	apiBeta    = "managed-agents-2026-04-01"

	requestTimeout = time.Minute
	maxResponse    = 64 << 20
)

var errSessionOver = errors.New("the remote session was ended, archived or deleted")

type object = map[string]any

type account struct {
	key  string
	base *url.URL
}

// api makes the few calls that the relay needs, and repeats none of them: a send has no idempotency
// key. The generated client of Anthropic's SDK is not used, because compiling it takes 2.7 GB of
// memory. sdk_test.go checks that both make the same requests.
type api struct {
	account
	client *http.Client
}

func newAPI(account account, dial dialer) *api {
	return &api{account: account, client: &http.Client{
		Transport: &http.Transport{
			Proxy:             http.ProxyFromEnvironment,
			DialContext:       dial,
			IdleConnTimeout:   time.Minute,
			ForceAttemptHTTP2: true,
			// Without pings, a stream that stalled would be reopened on the same dead connection.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		},
		// A redirect could turn a send into a read, which would then pass for a success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// do posts body, or gets if it is nil. It returns a response only on success.
func (a *api) do(ctx context.Context, path string, query url.Values, body any) (*http.Response, error) {
	method, payload := http.MethodGet, []byte(nil)
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return nil, err
		}
		method = http.MethodPost
	}
	target := a.base.JoinPath("v1", path)
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.key)
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Anthropic-Version", apiVersion)
	request.Header.Set("Anthropic-Beta", apiBeta)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, readRefusal(response)
	}
	return response, nil
}

func (a *api) call(ctx context.Context, path string, query url.Values, body, result any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := a.do(ctx, path, query, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxResponse)).Decode(result); err != nil {
		return fmt.Errorf("unreadable answer: %w", err)
	}
	return nil
}

// list yields the items of every page in turn.
func list[T any](ctx context.Context, a *api, path string, query url.Values) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		query.Set("limit", "100")
		for {
			var page struct {
				Data []T    `json:"data"`
				Next string `json:"next_page"`
			}
			if err := a.call(ctx, path, query, nil, &page); err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page.Data {
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			query.Set("page", page.Next)
		}
	}
}

type resource struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (a *api) create(ctx context.Context, kind string, definition object) (string, error) {
	var created resource
	err := a.call(ctx, kind, nil, definition, &created)
	if err == nil && created.ID == "" {
		err = errors.New("the answer has no id")
	}
	return created.ID, err
}

func (a *api) findOrCreate(ctx context.Context, kind string, definition object) (string, error) {
	for found, err := range list[resource](ctx, a, kind, url.Values{}) {
		if err != nil || found.Name == definition["name"] {
			return found.ID, err
		}
	}
	return a.create(ctx, kind, definition)
}

func (a *api) createSession(ctx context.Context, agentID, environmentID string) (string, error) {
	return a.create(ctx, "sessions", object{"agent": agentID, "environment_id": environmentID})
}

type remoteSession struct {
	Status     string       `json:"status"`
	ArchivedAt string       `json:"archived_at"`
	Usage      sessionUsage `json:"usage"`
}

type sessionUsage struct {
	// Cost is the session's so far, at list prices. It is absent until the service tracks it.
	Cost *cost `json:"list_cost"`
}

type cost struct {
	Cents int64 `json:"amount,string"`
}

func sessionPath(id string) string { return "sessions/" + url.PathEscape(id) }

// session returns errSessionOver for a session that takes no more messages.
func (a *api) session(ctx context.Context, id string) (remoteSession, error) {
	var session remoteSession
	err := a.call(ctx, sessionPath(id), nil, nil, &session)
	if hasStatus(err, http.StatusNotFound) || session.Status == "terminated" || session.ArchivedAt != "" {
		return session, errSessionOver
	}
	return session, err
}

func (a *api) send(ctx context.Context, id string, events ...object) error {
	return a.call(ctx, sessionPath(id)+"/events", nil, object{"events": events}, new(struct{}))
}

// history returns the events after the one called mark, oldest first. It reads backwards because
// the service filters only by the time of processing, which a message that was just sent lacks.
func (a *api) history(ctx context.Context, id, mark string) ([]event, error) {
	var events []event
	for raw, err := range list[json.RawMessage](ctx, a, sessionPath(id)+"/events", url.Values{"order": {"desc"}}) {
		if err != nil {
			return nil, err
		}
		e := parseEvent(raw)
		if mark != "" && e.ID == mark {
			break
		}
		events = append(events, e)
	}
	slices.Reverse(events)
	return events, nil
}

// stream opens the session's live events, with previews of the reply. It replays nothing.
func (a *api) stream(ctx context.Context, id string) (*http.Response, error) {
	return a.do(ctx, sessionPath(id)+"/events/stream", url.Values{"event_deltas[]": {"agent.message"}}, nil)
}
