package turn_test

import (
	"encoding/json"
	"fmt"

	"github.com/oar-relay/oar/internal/turn"
)

// storage keeps a conversation as the store does: as JSON, of which a command first gets blanks.
type storage struct {
	fields map[string][]byte
	// streamed is the running attempt's reply so far.
	streamed string
}

func messageField(seq int) string         { return fmt.Sprint("message ", seq) }
func activityField(seq, index int) string { return fmt.Sprint("activity ", seq, " ", index) }
func receiptField(key string) string      { return "receipt " + key }

func load[T any](s *storage, field string) *T {
	value := new(T)
	if err := json.Unmarshal(s.fields[field], value); err != nil {
		panic(fmt.Sprintf("reading %s: %v", field, err))
	}
	return value
}

func (s *storage) save(field string, value any) {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	s.fields[field] = encoded
}

func (s *storage) state() *turn.State {
	if s.fields["state"] == nil {
		return &turn.State{}
	}
	return load[turn.State](s, "state")
}

func (s *storage) message(seq int) *turn.Message { return load[turn.Message](s, messageField(seq)) }

// activity returns an entry of the first message.
func (s *storage) activity(index int) *turn.Activity {
	return load[turn.Activity](s, activityField(1, index))
}

// apply runs a command until it has had all that it reads, and stores the outcome unless it is refused.
func (s *storage) apply(command turn.Command, env turn.Env) (*turn.Outcome, error) {
	for fetched := map[string]bool{}; ; {
		state := s.state()
		fence, snap := state.Fence(), &snapshot{storage: s, fetched: fetched, messages: map[int]*turn.Message{}}
		outcome, err := turn.Apply(state, snap, command, env)
		for _, field := range snap.missed {
			fetched[field] = true
		}
		if len(snap.missed) > 0 {
			continue
		}
		if err == nil {
			s.commit(outcome, fence)
		}
		return outcome, err
	}
}

func (s *storage) commit(outcome *turn.Outcome, fence string) {
	if outcome.Deleted {
		clear(s.fields)
		return
	}
	s.save("state", outcome.State)
	for _, message := range outcome.Messages {
		s.save(messageField(message.Seq), message)
	}
	for _, entry := range outcome.Activity {
		s.save(activityField(turn.SeqOf(entry.MessageID), entry.Index), entry)
	}
	for key, receipt := range outcome.Receipts {
		s.save(receiptField(key), receipt)
	}
	if outcome.State.Fence() != fence {
		s.streamed = ""
	}
}

// A snapshot is the transcript as one run of a command sees it.
type snapshot struct {
	storage  *storage
	fetched  map[string]bool
	missed   []string
	messages map[int]*turn.Message
}

func read[T any](s *snapshot, field string) *T {
	if s.fetched[field] {
		return load[T](s.storage, field)
	}
	if s.storage.fields[field] == nil {
		panic("a command read " + field + ", which does not exist")
	}
	s.missed = append(s.missed, field)
	return new(T)
}

func (s *snapshot) Message(seq int) *turn.Message {
	if s.messages[seq] == nil {
		s.messages[seq] = read[turn.Message](s, messageField(seq))
	}
	return s.messages[seq]
}

func (s *snapshot) Activity(seq, index int) *turn.Activity {
	return read[turn.Activity](s, activityField(seq, index))
}

func (s *snapshot) Receipt(key string) turn.Receipt {
	if s.storage.fields[receiptField(key)] == nil {
		return turn.Receipt{}
	}
	return *read[turn.Receipt](s, receiptField(key))
}

func (s *snapshot) Reply() string { return s.storage.streamed }
