package session

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// maxChunkBytes is how much text may gather while an agent writes faster than the store.
const maxChunkBytes = 32 << 10

// A reply is an attempt's text, and how much of it the store has.
type reply struct {
	text  []byte
	saved int
	// retracted says that the store has text beyond saved, which must go.
	retracted bool
	paragraph bool
	clipped   bool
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

// saveReply streams the text that has gathered. It returns false if the attempt was replaced.
func (s *session) saveReply() bool {
	a, delta := s.attempt, s.attempt.delta()
	if delta == nil {
		return true
	}
	chunk := store.Chunk{Conversation: s.id, Token: a.Token, ID: store.Nonce(), Delta: *delta}
	_, err := persist(s.m.ctx, a.log, func() (struct{}, error) { return struct{}{}, s.m.Store.Append(chunk) })
	if errors.Is(err, store.ErrGap) {
		a.saved, a.retracted = 0, true
		return s.saveReply()
	} else if err != nil {
		s.refused()
		return false
	}
	a.saved, a.retracted = len(a.text), false
	return true
}
