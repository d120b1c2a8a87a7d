//go:build linux

package faults

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/oar-relay/oar/internal/harness/faults/history"
	"github.com/oar-relay/oar/internal/harness/process"
)

const reconnectDelay = 50 * time.Millisecond

// A watcher follows a conversation as a browser does: it fetches, subscribes, resumes by id, and
// fetches again when told to reset.
type watcher struct {
	run  *run
	path string
	// hangUpEvery, if set, is after how many events it reconnects of its own accord.
	hangUpEvery int
	changed     chan struct{}

	mu     sync.Mutex
	events []history.Event
	// last is empty while a fetch is due.
	last       string
	unfinished map[string]history.Message // by id
}

func transcriptOf(path string) string { return path + "/messages?limit=500" }

func (w *watcher) watch(ctx context.Context) {
	for ctx.Err() == nil {
		if w.position() == "" {
			var page history.Page
			if w.run.get(ctx, transcriptOf(w.path), &page) == nil {
				w.note(history.Event{ID: page.LastEventID, Fetched: &page})
				continue
			}
		} else if w.follow(ctx) {
			continue
		}
		process.Sleep(ctx, reconnectDelay)
	}
}

// follow reads one stream, and reports whether the watcher itself ended it.
func (w *watcher) follow(ctx context.Context) bool {
	stream, err := w.run.open(ctx, request{method: http.MethodGet, path: w.path + "/events", header: map[string]string{"Last-Event-ID": w.position()}})
	if err != nil {
		return false
	}
	defer stream.Close()
	fields := map[string]string{}
	for lines, count := bufio.NewReader(stream), 0; count == 0 || count != w.hangUpEvery; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return false
		}
		if name, value, ok := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); ok {
			fields[name] = value
			continue
		}
		event, kind := history.Event{ID: fields["id"]}, fields["event"]
		switch data := []byte(fields["data"]); kind {
		case "":
			continue
		case "reset", "deleted":
			w.mu.Lock()
			w.last = ""
			w.mu.Unlock()
			return true
		case "message":
			err = json.Unmarshal(data, &event.Message)
		case "delta":
			err = json.Unmarshal(data, &event.Delta)
		}
		if err != nil {
			w.run.violate(history.EventsOnce, "%s: event %s is garbled: %v", w.path, event.ID, err)
		}
		w.note(event)
		clear(fields)
		count++
	}
	return true
}

func (w *watcher) note(event history.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events, w.last = append(w.events, event), event.ID
	var messages []history.Message
	switch {
	case event.Fetched != nil:
		w.unfinished, messages = map[string]history.Message{}, event.Fetched.Items
	case event.Message != nil:
		messages = append(messages, *event.Message)
	default:
		return
	}
	for _, message := range messages {
		if w.unfinished[message.ID] = message; message.Final() || message.State == history.Steered {
			delete(w.unfinished, message.ID)
		}
	}
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *watcher) position() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.last
}

// view returns how many messages have yet to get their reply, and the one whose turn it is.
func (w *watcher) view() (unfinished int, current history.Message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, message := range w.unfinished {
		if message.State == history.Running || message.State == history.Waiting {
			current = message
		}
	}
	return len(w.unfinished), current
}

// until returns the events up to the latest with this id, or all of them if there is none.
func (w *watcher) until(id string) []history.Event {
	for i, event := range slices.Backward(w.events) {
		if event.ID == id {
			return w.events[:i+1]
		}
	}
	return w.events
}
