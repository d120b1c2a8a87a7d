package main

import (
	"bytes"

	"github.com/oar-relay/oar/openapi"
)

// A printer prints a reply that may still change. What is printed cannot be taken back, so where the
// reply departs from it, the printer says so and repeats from the start of that line.
type printer struct {
	out *output
	// streams is false for a pipe or a file, which get the final text only.
	streams bool

	reply, printed []byte
	// agreed is how many bytes of the two are known to be the same.
	agreed int
}

// set replaces the reply. One that is only shorter prints nothing yet: it may be from an older event.
func (p *printer) set(reply string) {
	p.reply, p.agreed = append(p.reply[:0], reply...), 0
	p.catchUp()
}

// apply reports false if text is missing before the delta.
func (p *printer) apply(delta *openapi.Delta) (ok bool) {
	if p.reply, ok = delta.Apply(p.reply); ok {
		p.agreed = min(p.agreed, int(delta.Offset))
		p.catchUp()
	}
	return ok
}

func (p *printer) catchUp() {
	if p.streams {
		p.show(bytes.TrimSuffix(p.reply, []byte("\r")), false) // its line feed may be in the next delta
	}
}

// finish prints the reply as it stands, and starts afresh.
func (p *printer) finish() {
	p.show(p.reply, true)
	p.abandon()
}

// abandon starts afresh without printing more.
func (p *printer) abandon() {
	p.out.endLine()
	p.reply, p.printed, p.agreed = nil, nil, 0
}

func (p *printer) show(text []byte, final bool) {
	p.agreed = min(p.agreed, len(text))
	for p.agreed < min(len(text), len(p.printed)) && text[p.agreed] == p.printed[p.agreed] {
		p.agreed++
	}
	if p.agreed < len(p.printed) {
		if p.agreed == len(text) && !final {
			return
		}
		p.agreed = bytes.LastIndexByte(text[:p.agreed], '\n') + 1
		withdrawn := excerpt(string(p.printed[p.agreed:]), 40)
		p.out.endLine()
		p.out.note("The agent took back its text from “%s” on.", withdrawn)
	}
	p.out.print(string(text[p.agreed:]))
	p.printed, p.agreed = append(p.printed[:p.agreed], text[p.agreed:]...), len(text)
}
