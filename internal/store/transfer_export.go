package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/turn"
)

// Export writes the settings and every conversation as JSON Lines, oldest first. Each conversation is
// as it was at one instant. After an error, what was written has no end marker.
func (s *Store) Export(ctx context.Context, w io.Writer) error {
	relay, err := s.Relay(ctx)
	if err != nil {
		return err
	}
	e := &exporter{store: s, out: json.NewEncoder(w), key: prefixTransfer + Nonce()}
	e.out.SetEscapeHTML(false)
	defer s.redis.Unlink(context.WithoutCancel(ctx), e.key)
	if err := e.out.Encode(record{Header: &header{Format: ExportFormat, ExportedAt: s.Now(), Settings: relay.Settings}}); err != nil {
		return err
	}
	const page = 20_000 // large, as the embedded store sorts the whole index for each
	for from := "-"; ; {
		members, err := s.redis.ZRangeArgs(ctx, redis.ZRangeArgs{Key: keyByCreation, ByLex: true, Start: from, Stop: "+", Count: page}).Result()
		if err != nil {
			return err
		}
		for _, id := range idsOf(members) {
			if err := e.conversation(ctx, id); err != nil {
				return fmt.Errorf("conversation %s: %w", id, err)
			}
		}
		if len(members) < page {
			return e.out.Encode(record{End: &e.written})
		}
		from = "(" + members[page-1]
	}
}

// An exporter reads each conversation from a copy that Redis makes in one step. So it holds up no
// command, and needs no more memory for a long conversation than for its list of fields.
type exporter struct {
	store   *Store
	out     *json.Encoder
	key     string
	written contents
}

func (e *exporter) conversation(ctx context.Context, id string) error {
	key, pipe := prefixConversation+id, e.store.redis.TxPipeline()
	pipe.Do(ctx, "COPY", key, e.key, "REPLACE")
	pipe.Expire(ctx, e.key, transferTTL)
	encoded, fields, reply := pipe.HGet(ctx, key, fieldState), pipe.HKeys(ctx, key), pipe.Get(ctx, prefixReply+id)
	if err := exec(ctx, pipe); err != nil || encoded.Val() == "" { // deleted since it was listed
		return err
	}
	first := &opening{}
	changed, err := e.detach(ctx, id, encoded.Val(), reply.Val(), &first.State)
	if err != nil {
		return err
	}
	transcript, receipts := inFileOrder(fields.Val(), first.LastSeq)
	first.Receipts = len(receipts)
	if err := e.out.Encode(record{Conversation: first}); err != nil {
		return err
	}
	e.written.Conversations++
	e.written.Messages += first.LastSeq
	return e.each(ctx, append(transcript, receipts...), func(field, value string) error {
		r, ok := changed[field]
		if !ok {
			if r, err = recordOf(field, value); err != nil {
				return fmt.Errorf("field %s: %w", field, err)
			}
		}
		return e.out.Encode(r)
	})
}

// detach decodes the copy's state and ends its running turn. It returns the records that this changed, by field.
func (e *exporter) detach(ctx context.Context, id, encoded, reply string, state *turn.State) (map[string]record, error) {
	snap := &snapshot{id: id, values: map[string]string{}, reply: reply, wantsReply: true}
	var outcome *turn.Outcome
	for { // as in inspect: each run finds out what else it has to read
		*state, snap.fields, snap.missed, snap.messages = turn.State{}, nil, false, map[int]*turn.Message{}
		if err := decode(encoded, state); err != nil {
			return nil, err
		}
		if outcome = turn.Detach(state, snap, e.store.Now(), e.store.rules); !snap.missed {
			break
		}
		if err := e.each(ctx, snap.fields, func(field, value string) error { snap.values[field] = value; return nil }); err != nil {
			return nil, err
		}
	}
	changed := map[string]record{}
	for _, message := range outcome.Messages {
		changed[fieldMessage(message.Seq)] = record{Message: message}
	}
	for _, activity := range outcome.Activity {
		changed[fieldActivity(turn.SeqOf(activity.MessageID), activity.Index)] = record{Activity: activity}
	}
	return changed, snap.err
}

// The kinds of field in a conversation's hash.
const (
	prefixMessageField = "m:"
	prefixReceiptField = "k:"
)

// inFileOrder picks the fields that are exported: each message followed by its activity, and the receipts.
func inFileOrder(fields []string, lastSeq int) (transcript, receipts []string) {
	stored := make(map[string]bool, len(fields))
	for _, field := range fields {
		if stored[field] = true; strings.HasPrefix(field, prefixReceiptField) {
			receipts = append(receipts, field)
		}
	}
	slices.Sort(receipts)
	for seq := 1; seq <= lastSeq; seq++ {
		transcript = append(transcript, fieldMessage(seq))
		for i := 0; stored[fieldActivity(seq, i)]; i++ {
			transcript = append(transcript, fieldActivity(seq, i))
		}
	}
	return transcript, receipts
}

// recordOf decodes what it could pass on as it is, so that damage shows at the backup and not at the restore.
func recordOf(field, value string) (r record, err error) {
	if key, ok := strings.CutPrefix(field, prefixReceiptField); ok {
		r.Receipt = &keyedReceipt{Key: key}
		err = decode(value, &r.Receipt.Receipt)
	} else if strings.HasPrefix(field, prefixMessageField) {
		err = decode(value, &r.Message)
	} else {
		err = decode(value, &r.Activity)
	}
	return r, err
}

var errCopyExpired = errors.New("the export stood still for too long")

// each reads fields of the copy in order, a few MiB at a time.
func (e *exporter) each(ctx context.Context, fields []string, use func(field, value string) error) error {
	for chunk := range slices.Chunk(fields, batchFields) {
		pipe, sizes := e.store.redis.Pipeline(), make([]*redis.IntCmd, len(chunk))
		for i, field := range chunk {
			sizes[i] = pipe.HStrLen(ctx, e.key, field)
		}
		if err := exec(ctx, pipe); err != nil {
			return err
		}
		for from, to := 0, 0; from < len(chunk); from = to {
			for size := int64(0); to < len(chunk) && size < batchBytes; to++ {
				size += sizes[to].Val()
			}
			if err := e.read(ctx, chunk[from:to], use); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *exporter) read(ctx context.Context, fields []string, use func(field, value string) error) error {
	pipe := e.store.redis.Pipeline()
	values, alive := pipe.HMGet(ctx, e.key, fields...), pipe.Expire(ctx, e.key, transferTTL)
	if err := exec(ctx, pipe); err != nil {
		return err
	} else if !alive.Val() {
		return errCopyExpired
	}
	for i, found := range values.Val() {
		value, _ := found.(string) // a field that is missing does not decode
		if err := use(fields[i], value); err != nil {
			return err
		}
	}
	return nil
}
