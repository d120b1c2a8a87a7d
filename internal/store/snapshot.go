package store

import (
	"context"
	"fmt"
	"time"

	"github.com/goccy/go-json"
	"github.com/redis/go-redis/v9"

	"github.com/oar-relay/oar/internal/turn"
)

// A snapshot is the fields of one conversation that some code needs, all read at one instant.
//
// It finds out what is needed by running the code: a field that was not fetched is noted and reads
// as blank, and then the code is run again on a wider snapshot. So the rules do no I/O and need not
// declare what they read.
type snapshot struct {
	id         string
	fields     []string
	wantsReply bool

	values map[string]string
	reply  string
	epoch  string
	now    time.Time
	// readAt is when Redis was last asked, by the wall clock, which goes on while a laptop sleeps.
	// Redis's clock was then ahead by skew.
	readAt time.Time
	skew   time.Duration

	// cached says that the values are this process's last commit, and that nothing was fetched.
	// Of presumedAbsent, that commit knew nothing.
	cached         bool
	presumedAbsent string

	missed   bool
	messages map[int]*turn.Message
	err      error
}

func newSnapshot(id string, fields ...string) *snapshot {
	return &snapshot{id: id, fields: append([]string{fieldState, fieldRevision, fieldEvent}, fields...)}
}

// inspect calls use until a call has had everything that it read. use may change what it is given.
func (s *Store) inspect(ctx context.Context, snap *snapshot, use func(*turn.State) error) error {
	for {
		if !snap.cached || snap.missed {
			if err := s.fetch(ctx, snap); err != nil {
				return err
			}
		}
		snap.missed, snap.messages = false, map[int]*turn.Message{}
		state := &turn.State{}
		if encoded := snap.values[fieldState]; encoded != "" {
			if err := decode(encoded, state); err != nil {
				return fmt.Errorf("conversation %s: %w", snap.id, err)
			}
		}
		err := use(state)
		if snap.err != nil {
			return snap.err
		}
		if !snap.missed {
			return err
		}
	}
}

func (s *Store) fetch(ctx context.Context, snap *snapshot) error {
	pipe := s.redis.Pipeline()
	reply := &redis.StringCmd{}
	if snap.wantsReply {
		pipe = s.redis.TxPipeline()
		reply = pipe.Get(ctx, prefixReply+snap.id)
	}
	values := pipe.HMGet(ctx, prefixConversation+snap.id, snap.fields...)
	epoch, now := pipe.HGet(ctx, keyRelay, fieldEpoch), pipe.Time(ctx)
	if err := exec(ctx, pipe); err != nil {
		return err
	}
	snap.values = make(map[string]string, len(snap.fields))
	for i, value := range values.Val() {
		snap.values[snap.fields[i]], _ = value.(string) // nil for a field that does not exist
	}
	snap.reply, snap.epoch, snap.now = reply.Val(), epoch.Val(), now.Val().UTC()
	snap.readAt, snap.cached, snap.presumedAbsent = time.Now().Round(0), false, ""
	snap.skew = snap.now.Sub(snap.readAt)
	s.skew.Store(int64(snap.skew))
	return nil
}

// read decodes a field into v, or notes that it has to be fetched.
func (snap *snapshot) read(field string, v any, required bool) {
	value, fetched := snap.values[field]
	switch {
	case !fetched:
		snap.fields, snap.missed = append(snap.fields, field), true
	case value != "" || required:
		if err := decode(value, v); err != nil {
			snap.err = fmt.Errorf("conversation %s, field %s: %w", snap.id, field, err)
		}
	}
}

func (snap *snapshot) Message(seq int) *turn.Message {
	if snap.messages[seq] == nil {
		snap.messages[seq] = &turn.Message{}
		snap.read(fieldMessage(seq), snap.messages[seq], true)
	}
	return snap.messages[seq]
}

func (snap *snapshot) Activity(seq, index int) *turn.Activity {
	activity := &turn.Activity{}
	snap.read(fieldActivity(seq, index), activity, true)
	return activity
}

func (snap *snapshot) Receipt(key string) (receipt turn.Receipt) {
	snap.read(fieldReceipt(key), &receipt, false)
	return receipt
}

func (snap *snapshot) Reply() string {
	if !snap.wantsReply {
		snap.wantsReply, snap.missed = true, true
	}
	return snap.reply
}

// show returns a message as clients see it, with the reply so far.
func (snap *snapshot) show(state *turn.State, seq int) *turn.Message {
	message := state.Show(snap.Message(seq))
	if state.Streams(seq) {
		message.Reply = snap.Reply()
	}
	return message
}

func decode(encoded string, v any) error {
	if err := json.Unmarshal([]byte(encoded), v); err != nil {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return nil
}
