// Package openapi is the Go client of OAR, a relay for coding agents.
//
// The types, and a method of [Relay] for each operation, are generated from openapi.json. Written by
// hand are [Relay.Create] and [Relay.Send], which are safe to repeat, [Relay.Wait] and [Relay.Follow].
package openapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// DefaultURL is where a relay listens unless it is told otherwise.
const DefaultURL = "http://127.0.0.1:3333"

// A Relay is a client of one relay. It is safe for concurrent use once its fields are set.
// When the relay refuses a request, the error is a *[Problem].
type Relay struct {
	// Raw has every operation with its response unread, as a streamed body needs.
	Raw *RawClient
	// HTTP makes the requests. A Timeout on it would cut streams and waits short: use contexts.
	HTTP *http.Client
	// Retries is how often Create and Send try again while the relay cannot be reached.
	// The default, 5, takes about 8 seconds.
	Retries uint
}

// New returns a client of the relay at address, or at DefaultURL if that is empty.
func New(address, token string) (*Relay, error) {
	base, err := url.Parse(cmp.Or(strings.TrimSpace(address), DefaultURL))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil {
		return nil, errors.New("the relay's URL must look like https://relay.example.com or " + DefaultURL)
	}
	base.RawQuery, base.Fragment = "", "" // a sign-in link has the token there, and errors show the URL
	if token = strings.TrimSpace(token); !printable(token) {
		return nil, errors.New("the token must be printable ASCII")
	}
	// A redirect would turn a POST into a GET, or take the token elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	r := &Relay{HTTP: &http.Client{CheckRedirect: stay}, Retries: 5}
	r.Raw, err = NewClient(base.String(), WithHTTPClient(requester{r, token}))
	return r, err
}

// URL is the relay's address.
func (r *Relay) URL() string { return strings.TrimSuffix(r.Raw.Server, "/") }

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' })
}

// Error returns the detail, which is fit to show to a user.
func (p *Problem) Error() string { return p.Detail }

// A requester adds the token to requests, and turns refusals into errors.
type requester struct {
	relay *Relay
	token string
}

func (q requester) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+q.token)
	response, err := q.relay.HTTP.Do(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	problem := &Problem{}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(problem) != nil || problem.Detail == "" { // a proxy's page
		problem = &Problem{Title: http.StatusText(response.StatusCode), Detail: fmt.Sprintf("%s answered %s.", q.relay.URL(), response.Status)}
		if location := response.Header.Get("Location"); location != "" {
			problem.Detail += " It points to " + location
		}
	}
	problem.Status = int64(response.StatusCode)
	return nil, problem
}

func decode[T any](response *http.Response, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, &url.Error{Op: "Read", URL: response.Request.URL.String(), Err: err}
	}
	value := new(T)
	if err := json.Unmarshal(body, value); err != nil {
		return nil, fmt.Errorf("%s did not answer as a relay does: %w", response.Request.URL, err)
	}
	return value, nil
}

func discard(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	return response.Body.Close()
}
