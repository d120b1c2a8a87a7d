package acp

import "github.com/oar-relay/oar/internal/agent"

// draftTail is how many bytes of a draft are kept, at least.
const draftTail = 16 << 10

// A draft is the part of a reply that the present model request has written.
type draft struct {
	messageID string
	length    int
	// chunks are the last ones, and kept is their length.
	chunks []string
	kept   int
}

func (d *draft) add(chunk string) {
	d.chunks, d.length, d.kept = append(d.chunks, chunk), d.length+len(chunk), d.kept+len(chunk)
	for d.kept-len(d.chunks[0]) >= draftTail {
		d.kept, d.chunks = d.kept-len(d.chunks[0]), d.chunks[1:]
	}
}

func (r *run) say(messageID, text string) {
	if messageID != r.draft.messageID && r.draft.length > 0 {
		r.paragraph()
	}
	r.draft.messageID = messageID
	r.goesOn()
	if r.dialect.failsInReply && cursorChunk.MatchString(text) {
		r.held = text // so that it does not show even for a moment
		return
	}
	r.write(text)
}

// goesOn notes that the agent has not stopped at what it said or was told last.
func (r *run) goesOn() {
	r.write(r.held)
	r.heard, r.held, r.sequel = true, "", ""
}

func (r *run) write(text string) {
	if text != "" {
		r.draft.add(text)
		r.host.Emit(agent.Text{Text: text})
	}
}

func (r *run) paragraph() {
	r.draft = draft{}
	r.host.Emit(agent.Paragraph{})
}

// retract takes back the end of the draft, and begins a new one.
func (r *run) retract(bytes int) {
	if bytes > 0 {
		r.host.Emit(agent.Retract{Bytes: bytes})
	}
	r.draft = draft{}
}

// retrying takes back what a failed model request wrote.
func (r *run) retrying(notice string) {
	r.retract(r.draft.length)
	r.notice(notice)
}
