package store

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"

	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/wake"
)

// maxBacklog is how many bytes of events wait for one watcher. Past that it reads the log instead,
// so a watcher that falls behind holds up nobody.
const maxBacklog = 4 << 20

// MaxWatchers is how many event streams and waits one process holds open.
const MaxWatchers = 20_000

// A hub shares one subscription among all the watchers of a process.
type hub struct {
	start    sync.Once
	mu       sync.Mutex
	watchers map[string]map[*Watcher]struct{} // by conversation; "" watches the list
	count    int
}

// A Watcher yields events with no gap and no repeat, or a reset where it cannot.
type Watcher struct {
	store        *Store
	conversation string
	signal       chan struct{}

	mu      sync.Mutex
	backlog []Event
	bytes   int
	missed  bool

	last  string
	ended bool
	// replayed holds the ids that came from the log, and may come again from the subscription.
	replayed map[string]struct{}
}

func (s *Store) newWatcher(conversation string) (*Watcher, error) {
	h := &s.hub
	h.start.Do(func() {
		h.watchers = map[string]map[*Watcher]struct{}{}
		s.background.Go(func() { s.subscribe(s.ctx, s.channelEvents(), h.reconnected, h.deliver) })
	})
	w := &Watcher{store: s, conversation: conversation, signal: make(chan struct{}, 1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.count >= MaxWatchers {
		return nil, turn.Refuse(turn.Overloaded, "This process has %d event streams and waits open, which is the limit. Close some, or run another oar api.", MaxWatchers)
	}
	h.count++
	if h.watchers[conversation] == nil {
		h.watchers[conversation] = map[*Watcher]struct{}{}
	}
	h.watchers[conversation][w] = struct{}{}
	return w, nil
}

// Watch follows a conversation from after the given event, or from now if that is empty.
func (s *Store) Watch(ctx context.Context, conversation, after string) (*Watcher, error) {
	if conversation == "" {
		return nil, turn.ErrNoConversation
	}
	w, err := s.newWatcher(conversation)
	if err != nil {
		return nil, err
	}
	snap := newSnapshot(conversation)
	if err := s.read(ctx, snap, func(*turn.State) error { return nil }); err != nil {
		w.Close()
		return nil, err
	}
	if w.last = snap.values[fieldEvent]; after != "" && resumePoint(after) != w.last {
		w.last = resumePoint(after)
		w.catchUp()
	}
	return w, nil
}

// WatchList follows the changes to all conversations. It keeps no log, so it starts with a reset.
func (s *Store) WatchList() (*Watcher, error) {
	w, err := s.newWatcher("")
	if err == nil {
		w.catchUp()
	}
	return w, err
}

// Last is the id of the last event that the watcher has passed.
func (w *Watcher) Last() string { return w.last }

// Ended reports whether the watcher has passed the deletion of its conversation.
func (w *Watcher) Ended() bool { return w.ended }

// Close stops watching.
func (w *Watcher) Close() {
	h := &w.store.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, open := h.watchers[w.conversation][w]; open {
		h.count--
	}
	if delete(h.watchers[w.conversation], w); len(h.watchers[w.conversation]) == 0 {
		delete(h.watchers, w.conversation)
	}
}

func (h *hub) deliver(lines string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for event := range parseEvents(lines) {
		for w := range h.watchers[event.conversation] {
			w.push(event)
		}
		if event.Type == turn.EventConversation || event.Type == turn.EventDeleted {
			for w := range h.watchers[""] {
				w.push(event)
			}
		}
	}
}

func (h *hub) reconnected() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, watchers := range h.watchers {
		for w := range watchers {
			w.catchUp()
		}
	}
}

func (w *Watcher) push(event Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bytes > maxBacklog {
		w.miss()
	}
	if !w.missed {
		w.backlog, w.bytes = append(w.backlog, event), w.bytes+len(event.Data)
		w.Rouse()
	}
}

func (w *Watcher) miss() {
	w.backlog, w.bytes, w.missed = nil, 0, true
	w.Rouse()
}

func (w *Watcher) catchUp() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.miss()
}

// Rouse makes Ready receive, so that its reader need not wait on anything else.
func (w *Watcher) Rouse() { wake.Signal(w.signal) }

// Ready receives when Take may have something.
func (w *Watcher) Ready() <-chan struct{} { return w.signal }

// Take returns the events that are there, which may be none.
func (w *Watcher) Take(ctx context.Context) ([]Event, error) {
	w.mu.Lock()
	backlog, missed := w.backlog, w.missed
	w.backlog, w.bytes, w.missed = nil, 0, false
	w.mu.Unlock()

	if w.conversation == "" {
		if missed {
			return []Event{reset(Nonce())}, nil
		}
		return backlog, nil
	}
	events := backlog[:0]
	for _, event := range backlog {
		if event.previous == w.last {
			events, w.last, w.replayed = append(events, event), event.ID, nil
			w.ended = event.Type == turn.EventDeleted
		} else if _, seen := w.replayed[event.ID]; !seen && event.ID != w.last {
			missed = true
			break
		}
	}
	if !missed || w.ended {
		return events, nil
	}
	replay, err := w.replay(ctx)
	return append(events, replay...), err
}

func (w *Watcher) replay(ctx context.Context) ([]Event, error) {
	events, err := w.store.eventsAfter(ctx, w.conversation, w.last)
	if errors.Is(err, turn.ErrNoConversation) {
		w.ended = true
		data, err := json.Marshal(turn.Deletion{ID: w.conversation})
		return []Event{{ID: Nonce(), Type: turn.EventDeleted, Data: string(data)}}, err
	}
	w.replayed = make(map[string]struct{}, len(events))
	for _, event := range events {
		w.replayed[event.ID], w.last = struct{}{}, resumePoint(event.ID)
	}
	return events, err
}

// AwaitMessage returns a message once it satisfies done, or as it stands when until receives.
func (s *Store) AwaitMessage(ctx context.Context, conversation, id string, done func(*turn.Message) bool, until <-chan struct{}) (*turn.Message, error) {
	w, err := s.newWatcher(conversation)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	for expired := false; ; {
		message, last, err := s.Message(ctx, conversation, id)
		if err != nil || expired || done(message) {
			return message, err
		}
		w.last = last
		if expired, err = w.awaitChange(ctx, id, until); err != nil {
			return nil, err
		}
	}
}

func (w *Watcher) awaitChange(ctx context.Context, id string, until <-chan struct{}) (expired bool, err error) {
	for {
		select {
		case <-until:
			return true, nil
		case <-ctx.Done():
			return false, ctx.Err()
		case <-w.Ready():
		}
		events, err := w.Take(ctx)
		for _, event := range events {
			if event.Type == turn.EventReset || event.Type == turn.EventDeleted ||
				event.Type == turn.EventMessage && strings.HasPrefix(event.Data, `{"id":"`+id+`"`) {
				return false, nil
			}
		}
		if err != nil {
			return false, err
		}
	}
}
