package session

import (
	"bytes"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// maxChunkBytes is how much text may gather while an agent writes faster than the store.
const maxChunkBytes = 32 << 10

// confirmAfter is when a session looks at the store's answer to a chunk, if no next one made it.
const confirmAfter = 250 * time.Millisecond

// A reply is an attempt's text, and how much of it the store has.
type reply struct {
	text   []byte
	saved  int
	chunks int
	// retracted says that the store has text beyond saved, which must go.
	retracted bool
	paragraph bool
	clipped   bool
	// pending is the last chunk, which counts as saved, until the store's answer has been looked at.
	pending *store.PendingChunk
	sentAt  time.Duration
}

func (r *reply) add(text string) {
	if text == "" || r.clipped {
		return
	}
	if r.paragraph && len(r.text) > 0 {
		r.text = append(r.text, "\n\n"[:2-min(2, len(r.text)-len(bytes.TrimRight(r.text, "\n")))]...)
	}
	r.paragraph = false
	text = strings.ToValidUTF8(text, "\ufffd") // or JSON would change its length, and every offset after it
	if room := turn.MaxReplyBytes - len(r.text); len(text) > room {
		text, r.clipped = turn.Clip(text, room)+"\n\n[The relay clipped this reply at 16 MiB.]", true
	}
	r.text = append(r.text, text...)
}

func (r *reply) endParagraph() { r.paragraph = true }

func (r *reply) retract(n int) {
	if n <= 0 || r.clipped {
		return
	}
	end := max(len(r.text)-n, 0)
	for end > 0 && !utf8.RuneStart(r.text[end]) {
		end--
	}
	if r.text = r.text[:end]; end < r.saved {
		r.saved, r.retracted = end, true
	}
}

func (a *attempt) unsaved() int {
	if a == nil {
		return 0
	}
	return len(a.text) - a.saved
}

// delta returns what watchers have not had of the reply, or nil.
func (a *attempt) delta() *turn.Delta {
	if a == nil || a.unsaved() == 0 && !a.retracted {
		return nil
	}
	return &turn.Delta{MessageID: a.messageID, Attempt: a.number, Offset: a.saved, Text: string(a.text[a.saved:])}
}

// streamReply sends the text that has gathered, and does not wait for the store to take it.
func (s *session) streamReply() {
	a, delta := s.attempt, s.attempt.delta()
	if delta != nil {
		a.chunks++
		a.pending = s.m.Store.Append(store.Chunk{Conversation: s.id, Token: a.Token, ID: store.Nonce(), Number: a.chunks, Delta: *delta})
		a.saved, a.retracted, a.sentAt = len(a.text), false, s.m.clock.now()
	}
}

// confirmChunk waits for the chunk that is on its way. It returns false if the attempt was replaced.
func (s *session) confirmChunk() bool {
	a := s.attempt
	if a == nil || a.pending == nil {
		return true
	}
	_, err := persist(s.m.ctx, a.log, func() (struct{}, error) { return struct{}{}, a.pending.Wait() })
	if a.pending = nil; errors.Is(err, store.ErrGap) {
		a.saved, a.retracted = 0, true
	} else if err != nil {
		s.refused()
		return false
	}
	return true
}

// saveReply returns once the store has all the text, or false if the attempt was replaced.
func (s *session) saveReply() bool {
	for s.confirmChunk() {
		if s.streamReply(); s.attempt == nil || s.attempt.pending == nil {
			return true
		}
	}
	return false
}
