package store

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/turn"
)

var errCursor = turn.Refuse(turn.Invalid, "The cursor is not one that this list gave out.")

// read calls use on a conversation that exists.
func (s *Store) read(ctx context.Context, snap *snapshot, use func(*turn.State) error) error {
	return s.inspect(ctx, snap, func(state *turn.State) error {
		if state.ID == "" {
			return turn.ErrNoConversation
		}
		return use(state)
	})
}

// State returns a conversation's state.
func (s *Store) State(ctx context.Context, id string) (found *turn.State, err error) {
	err = s.read(ctx, newSnapshot(id), func(state *turn.State) error {
		found = state
		return nil
	})
	return found, err
}

// Message returns one message, and the id of the last event that it reflects.
func (s *Store) Message(ctx context.Context, conversation, id string) (message *turn.Message, lastEvent string, err error) {
	seq := turn.SeqOf(id)
	snap := newSnapshot(conversation, fieldMessage(seq))
	snap.wantsReply = true
	err = s.read(ctx, snap, func(state *turn.State) error {
		message, err = snap.find(state, id)
		return err
	})
	return message, snap.values[fieldEvent], err
}

func (snap *snapshot) find(state *turn.State, id string) (*turn.Message, error) {
	if seq := turn.SeqOf(id); seq >= 1 && seq <= state.LastSeq && snap.Message(seq).ID == id {
		return snap.show(state, seq), nil
	}
	return nil, turn.ErrNoMessage
}

// A Page is a part of a list. Next is empty on the last one.
type Page[T any] struct {
	Items []T
	Next  string
	// LastEvent is the id of the last event that a page of one conversation reflects.
	LastEvent string
}

// Messages returns the newest messages before the cursor, oldest first.
func (s *Store) Messages(ctx context.Context, conversation, cursor string, limit int) (page Page[*turn.Message], err error) {
	before, err := position(cursor)
	if err != nil {
		return page, err
	}
	snap := newSnapshot(conversation)
	first := 0
	err = s.read(ctx, snap, func(state *turn.State) (err error) {
		last := state.LastSeq
		if cursor != "" {
			last = min(last, before-1)
		}
		if first == 0 {
			if first, err = s.pageStart(ctx, conversation, last, limit); err != nil {
				return err
			}
		}
		first = max(first, last-limit+1)
		page = Page[*turn.Message]{Items: []*turn.Message{}, LastEvent: snap.values[fieldEvent]}
		for seq := first; seq <= last; seq++ {
			page.Items = append(page.Items, snap.show(state, seq))
		}
		if first > 1 {
			page.Next = strconv.Itoa(first)
		}
		// Fetch past the end too, or a burst of sends would keep the page one step behind.
		for seq := last + 1; snap.missed && cursor == "" && seq <= last+16; seq++ {
			snap.fields = append(snap.fields, fieldMessage(seq))
		}
		return nil
	})
	return page, err
}

// maxPageBytes ends a page of long messages early. It always has at least one.
const maxPageBytes = 32 << 20

// pageStart returns the oldest message of the page that ends with last.
func (s *Store) pageStart(ctx context.Context, conversation string, last, limit int) (int, error) {
	pipe := s.redis.Pipeline()
	var sizes []*redis.IntCmd
	for seq := last; seq > max(last-limit, 0); seq-- {
		sizes = append(sizes, pipe.HStrLen(ctx, prefixConversation+conversation, fieldMessage(seq)))
	}
	err := exec(ctx, pipe)
	count, bytes := 0, int64(0)
	for _, size := range sizes {
		if bytes += size.Val(); count > 0 && bytes > maxPageBytes {
			break
		}
		count++
	}
	return max(last-count+1, 1), err
}

// Activity returns a message's tool calls and notices from the cursor on, oldest first.
func (s *Store) Activity(ctx context.Context, conversation, id, cursor string, limit int) (page Page[*turn.Activity], err error) {
	first, err := position(cursor)
	if err != nil {
		return page, err
	}
	seq := turn.SeqOf(id)
	snap := newSnapshot(conversation, fieldMessage(seq))
	err = s.read(ctx, snap, func(state *turn.State) error {
		message, err := snap.find(state, id)
		if err != nil {
			return err
		}
		page = Page[*turn.Activity]{Items: []*turn.Activity{}, LastEvent: snap.values[fieldEvent]}
		for i := first; i < message.ActivityCount && len(page.Items) < limit; i++ {
			page.Items = append(page.Items, snap.Activity(seq, i))
		}
		if next := first + len(page.Items); next < message.ActivityCount {
			page.Next = strconv.Itoa(next)
		}
		return nil
	})
	return page, err
}

func position(cursor string) (int, error) {
	if cursor == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(cursor)
	if err != nil || n < 0 {
		return 0, errCursor
	}
	return n, nil
}

// A Query selects conversations. They come newest first.
type Query struct {
	// Labels must all match.
	Labels map[string]string
	// ByUpdate sorts by the latest use, not by creation.
	ByUpdate bool
	Cursor   string
	Limit    int
}

// Conversations lists conversations.
func (s *Store) Conversations(ctx context.Context, query Query) (Page[turn.Conversation], error) {
	page := Page[turn.Conversation]{Items: []turn.Conversation{}}
	key, err := s.indexFor(ctx, query)
	if err != nil {
		return page, err
	}
	from := "+"
	if query.Cursor != "" {
		if _, err := strconv.ParseUint(query.Cursor[:min(len(query.Cursor), stampLength)], 16, 64); err != nil || len(query.Cursor) <= stampLength {
			return page, errCursor
		}
		from = "(" + query.Cursor
	}
	var matches []*turn.State
	var cursors []string
	batch := query.Limit + 1 // one more tells whether there is another page
	if len(query.Labels) > 1 || len(query.Labels) > 0 && query.ByUpdate {
		batch = max(batch, 200)
	}
	for more := true; more && len(matches) <= query.Limit; {
		members, err := s.redis.ZRangeArgs(ctx, redis.ZRangeArgs{Key: key, ByLex: true, Rev: true, Start: from, Stop: "-", Count: int64(batch)}).Result()
		if err != nil {
			return page, err
		}
		states, err := s.states(ctx, idsOf(members))
		if err != nil {
			return page, err
		}
		for i, state := range states {
			if from = "(" + members[i]; state != nil && hasLabels(state, query.Labels) {
				matches, cursors = append(matches, state), append(cursors, members[i])
			}
		}
		more = len(members) == batch
	}
	if len(matches) > query.Limit {
		matches, page.Next = matches[:query.Limit], cursors[query.Limit-1]
	}
	for _, state := range matches {
		view, err := s.View(ctx, state)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, view)
	}
	return page, nil
}

// indexFor picks the smallest index that has the query's order and all of its matches.
func (s *Store) indexFor(ctx context.Context, query Query) (string, error) {
	if query.ByUpdate {
		return keyByUpdate, nil
	}
	best, smallest := keyByCreation, int64(-1)
	for name, value := range query.Labels {
		key := keyByLabel(name, value)
		size, err := s.redis.ZCard(ctx, key).Result()
		if err != nil {
			return "", err
		}
		if smallest < 0 || size < smallest {
			best, smallest = key, size
		}
	}
	return best, nil
}

func hasLabels(state *turn.State, labels map[string]string) bool {
	for name, want := range labels {
		if value, ok := state.Labels[name]; !ok || value != want {
			return false
		}
	}
	return true
}

func idsOf(members []string) []string {
	ids := make([]string, len(members))
	for i, member := range members {
		ids[i] = member[stampLength:]
	}
	return ids
}

// states returns nil in the place of a conversation that is gone.
func (s *Store) states(ctx context.Context, ids []string) ([]*turn.State, error) {
	pipe := s.redis.Pipeline()
	found := make([]*redis.StringCmd, len(ids))
	for i, id := range ids {
		found[i] = pipe.HGet(ctx, prefixConversation+id, fieldState)
	}
	if err := exec(ctx, pipe); err != nil {
		return nil, err
	}
	states := make([]*turn.State, len(ids))
	for i, cmd := range found {
		if cmd.Val() == "" {
			continue
		}
		if err := decode(cmd.Val(), &states[i]); err != nil {
			return nil, err
		}
	}
	return states, nil
}

// View returns a conversation as clients see it, with the others that are busy in its folder.
func (s *Store) View(ctx context.Context, state *turn.State) (turn.Conversation, error) {
	view := state.View(s.rules)
	if !mayShareFolder(state) {
		return view, nil
	}
	const listed = 20
	busy, err := s.redis.ZRange(ctx, keyBusyIn(state.Pool, state.Workspace), 0, listed).Result()
	view.SharesFolderWith = slices.DeleteFunc(busy, func(id string) bool { return id == state.ID })
	return view, err
}

// UnusedSince lists the conversations that were last used before a time.
func (s *Store) UnusedSince(ctx context.Context, t time.Time) ([]string, error) {
	members, err := s.redis.ZRangeArgs(ctx, redis.ZRangeArgs{Key: keyByUpdate, ByLex: true, Start: "-", Stop: "(" + stamp(t)}).Result()
	return idsOf(members), err
}
