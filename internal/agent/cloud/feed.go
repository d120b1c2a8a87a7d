package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"
)

const (
	// stallTimeout is how long a stream may bring no bytes before it is reopened.
	stallTimeout = 120 * time.Second
	// outageLimit is how long the service may be out of reach before the attempt is given up.
	outageLimit = 5 * time.Minute

	firstPause, longestPause = 250 * time.Millisecond, 10 * time.Second
)

var (
	errStalled = errors.New("no data came")
	errOutage  = fmt.Errorf("the connection to Claude Cloud was gone for %.0f minutes", outageLimit.Minutes())
)

// A feed delivers a session's events after a mark, each once and in order, however often the
// stream breaks. The first batch is the history so far.
type feed struct {
	api     *api
	session string
	batches chan []event

	mark string
	seen map[sighting]bool
	// heard is the latest time up to which everything that the service said has been delivered.
	heard atomic.Pointer[time.Time]
}

// A sighting tells apart the two that a sent event may have: queued, then processed.
type sighting struct {
	id     string
	queued bool
}

func newFeed(api *api, session, mark string) *feed {
	f := &feed{api: api, session: session, mark: mark, batches: make(chan []event), seen: map[sighting]bool{}}
	f.heard.Store(new(time.Now()))
	return f
}

func (f *feed) heardAt() time.Time { return *f.heard.Load() }

// run returns why it cannot go on.
func (f *feed) run(ctx context.Context) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		opened := time.Now()
		err := f.connect(ctx)
		if ctx.Err() != nil || errors.Is(err, errSessionOver) || hasStatus(err, http.StatusUnauthorized) {
			return err
		}
		if f.heardAt().Sub(opened) > longestPause {
			pause = firstPause
		}
		left := outageLimit - time.Since(f.heardAt())
		if !wait(ctx, min(pause, left)) {
			return ctx.Err()
		}
		if left <= pause {
			return fmt.Errorf("%w (%w)", errOutage, err)
		}
	}
}

// connect reads one stream to its end. The stream is opened before the history is read, so that
// no event falls between the two.
func (f *feed) connect(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watch := time.AfterFunc(min(stallTimeout, outageLimit-time.Since(f.heardAt())), func() { cancel(errStalled) })
	defer watch.Stop()

	response, err := f.api.stream(ctx, f.session)
	if err == nil {
		defer response.Body.Close()
	}
	// Archiving leaves no event, and is a likely reason for a refused stream.
	if _, stateErr := f.api.session(ctx, f.session); err == nil || errors.Is(stateErr, errSessionOver) {
		err = stateErr
	}
	if err != nil {
		return err
	}
	history, err := f.api.history(ctx, f.session, f.mark)
	if err != nil {
		return err
	}
	watch.Stop()
	for _, e := range history {
		if e.ID != "" && e.ProcessedAt != "" {
			f.mark = e.ID
		}
	}
	f.deliver(ctx, slices.DeleteFunc(history, f.repeated)...)

	response.Body = &watchedBody{ReadCloser: response.Body, feed: f, watch: watch}
	return f.read(ctx, ssestream.NewDecoder(response))
}

func (f *feed) read(ctx context.Context, frames ssestream.Decoder) error {
	// A preview that began before this stream lacks some text, so it has to wait for its message.
	var previewing string
	for frames.Next() {
		switch e := parseEvent(frames.Event().Data); e.Type {
		case "error":
			return fmt.Errorf("the stream failed: %v", e.Error)
		case "event_start":
			previewing = e.Previewed.ID
		case "event_delta":
			if e.PreviewOf == previewing && !f.seen[sighting{id: previewing}] {
				f.deliver(ctx, e)
			}
		default:
			if !f.repeated(e) {
				f.deliver(ctx, e)
			}
		}
	}
	return cmp.Or(frames.Err(), io.EOF)
}

// repeated says whether the event was seen before, and notes that it now has been.
func (f *feed) repeated(e event) bool {
	this := sighting{id: e.ID, queued: e.ProcessedAt == ""}
	repeated := e.ID == "" || f.seen[this] || f.seen[sighting{id: e.ID}]
	f.seen[this] = true
	return repeated
}

func (f *feed) deliver(ctx context.Context, events ...event) {
	select {
	case f.batches <- events:
	case <-ctx.Done():
	}
}

// A watchedBody times the waits for bytes. Keep-alives count, and a slow consumer does not.
type watchedBody struct {
	io.ReadCloser
	feed  *feed
	watch *time.Timer
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.feed.heard.Store(new(time.Now()))
	b.watch.Reset(stallTimeout)
	defer b.watch.Stop()
	return b.ReadCloser.Read(p)
}

// wait returns false if ctx ends first.
func wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
