package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"sync"

	"github.com/oar-relay/oar/internal/turn"
)

// An Event is one entry of a conversation's log. Its id is random, so none is used twice, whatever
// Redis forgets; each event names its predecessor, which is how a gap shows.
type Event struct {
	ID   string
	Type turn.EventType
	// Data is JSON, on one line.
	Data string

	previous, conversation string
}

// writeEvent writes one line of a log: an event's predecessor, conversation, id, type and data.
func writeEvent(lines *bytes.Buffer, previous, conversation, id string, event turn.Event) error {
	for _, field := range [...]string{previous, conversation, id, string(event.Type)} {
		lines.WriteString(field)
		lines.WriteByte('\t')
	}
	if err := json.NewEncoder(lines).Encode(event.Data); err != nil {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return nil
}

// parseEvents copies, so that an event or id that a watcher keeps does not keep all the lines alive.
func parseEvents(lines string) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for line := range strings.Lines(lines) {
			var head [4]string
			rest, whole := strings.Clone(strings.TrimSuffix(line, "\n")), false
			for i := range head {
				head[i], rest, whole = strings.Cut(rest, "\t")
			}
			if whole && !yield(Event{previous: head[0], conversation: head[1], ID: strings.Clone(head[2]), Type: turn.EventType(head[3]), Data: rest}) {
				return
			}
		}
	}
}

// encodedEvents are log lines, short of the first one's predecessor, which only Redis knows. They
// are split where Redis has to put in the streaming reply, so that no delta can slip in between.
type encodedEvents struct{ lastID, head, tail string }

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func encodeEvents(conversation, nonce string, events []turn.Event) (encodedEvents, error) {
	var encoded encodedEvents
	lines, split := buffers.Get().(*bytes.Buffer), 0 //nolint:forcetypeassert // the pool holds nothing else
	defer buffers.Put(lines)
	lines.Reset()
	const blankReply = `"reply":""`
	for i, event := range events {
		id, start := nonce+"."+strconv.Itoa(i), lines.Len()
		if err := writeEvent(lines, encoded.lastID, conversation, id, event); err != nil {
			return encoded, err
		}
		if encoded.lastID = id; event.Streaming {
			split = start + bytes.Index(lines.Bytes()[start:], []byte(blankReply)) + len(blankReply)
		}
	}
	if encoded.head = lines.String(); split > 0 {
		encoded.head, encoded.tail = encoded.head[:split-len(`""`)], encoded.head[split:]
	}
	return encoded, nil
}

// logFunction appends lines to a conversation's log. A log of over 256 KiB takes the place of the
// old one, and each lasts 15 minutes, which bounds the pair at no cost per event.
const logFunction = `
local function log(prefix, oldPrefix, id, lines)
	local current = prefix .. id
	local length = redis.call('APPEND', current, lines)
	if length == #lines then
		redis.call('EXPIRE', current, 900)
	end
	if length > 262144 then
		redis.call('RENAME', current, oldPrefix .. id)
	end
end
`

// eventsAfter returns all that followed an event, or a reset if the log does not reach back to it.
func (s *Store) eventsAfter(ctx context.Context, conversation, id string) ([]Event, error) {
	pipe := s.redis.TxPipeline()
	latest := pipe.HGet(ctx, prefixConversation+conversation, fieldEvent)
	old, current := pipe.Get(ctx, prefixOldLog+conversation), pipe.Get(ctx, prefixLog+conversation)
	if err := exec(ctx, pipe); err != nil {
		return nil, err
	}
	if latest.Val() == "" {
		return nil, turn.ErrNoConversation
	}
	var events []Event
	for event := range parseEvents(old.Val() + current.Val()) {
		if event.previous == id {
			events, id = append(events, event), event.ID
		}
	}
	if id != latest.Val() {
		return []Event{reset(latest.Val())}, nil
	}
	return events, nil
}

// resetMark follows the id of the event that a reset leads to, as the client may have had that one.
const resetMark = "~"

// resumePoint returns the event after which a client resumes that has had the one with this id.
func resumePoint(id string) string {
	point, _, _ := strings.Cut(id, resetMark)
	return point
}

func reset(latest string) Event {
	return Event{ID: latest + resetMark + Nonce(), Type: turn.EventReset, Data: "{}"}
}
