// Package notify sends notifications: Web Push to browsers, and webhooks to the operator's URLs.
// Package turn decides what is owed, and package jobs when it is tried.
package notify

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/turn"
)

// A Channel is one way to reach recipients.
type Channel interface {
	// Name starts the id of each of its recipients.
	Name() string
	// Patience is how long a notification is worth trying again.
	Patience() time.Duration
	// Send makes one try. Its errors never quote a URL, which may be a credential.
	Send(ctx context.Context, notification turn.Notification) error
}

// ErrRefused marks an error that another try would not mend.
var ErrRefused = errors.New("refused")

// ChannelOf returns the name of a recipient's channel.
func ChannelOf(recipient string) string {
	name, _, _ := strings.Cut(recipient, ":")
	return name
}

// Timeout bounds one request to a recipient.
const Timeout = 15 * time.Second

func newClient(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport: transport, Timeout: Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// statusOf closes a response. Its error is nil for a 2xx status only.
func statusOf(response *http.Response, err error) (int, error) {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return 0, quoting.Err
	} else if err != nil {
		return 0, err
	}
	_ = response.Body.Close() // its content does not count
	if response.StatusCode/100 != 2 {
		err = &statusError{status: response.StatusCode, retryAfter: retryAfterIn(response.Header)}
	}
	return response.StatusCode, err
}

type statusError struct {
	status     int
	retryAfter time.Duration
}

func (e *statusError) Error() string { return fmt.Sprintf("the receiver answered %d", e.status) }

// maxRetryAfter is less than any channel's patience, so that one answer cannot use that up.
const maxRetryAfter = 6 * time.Hour

// RetryAfter returns how long the receiver asked to be left alone when a Send failed with err, or 0.
func RetryAfter(err error) time.Duration {
	if answer, ok := errors.AsType[*statusError](err); ok {
		return answer.retryAfter
	}
	return 0
}

func retryAfterIn(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // the receiver's clock may not be ours
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), maxRetryAfter)
}

// derive returns 32 bytes that are particular to a secret and a purpose, and reveal neither.
func derive(secret, purpose string) []byte {
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, purpose, 32)
	if err != nil {
		panic(err) // the length is in range
	}
	return key
}

// recipientID keeps an address out of keys, tasks and logs.
func recipientID(channel, address string) string {
	return fmt.Sprintf("%s:%x", channel, derive(address, "oar recipient")[:8])
}

func pathOf(conversation string) string { return "/c/" + conversation }
