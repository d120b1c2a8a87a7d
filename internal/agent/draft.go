package agent

import "hash/maphash"

// A Draft stands for streamed text that a finished message is yet to repeat. It keeps only a length
// and a hash, so an agent that never finishes its message costs no memory.
type Draft struct {
	length int
	hash   maphash.Hash
}

// Add notes more text.
func (d *Draft) Add(text string) {
	d.length += len(text)
	_, _ = d.hash.WriteString(text) // it never fails
}

// Len is how many bytes were added.
func (d *Draft) Len() int { return d.length }

// Reset empties the draft.
func (d *Draft) Reset() { *d = Draft{} }

// Rest returns what the finished message adds to the draft, or all of it and false if it begins otherwise.
func (d *Draft) Rest(finished string) (rest string, continues bool) {
	if len(finished) < d.length || maphash.String(d.hash.Seed(), finished[:d.length]) != d.hash.Sum64() {
		return finished, false
	}
	return finished[d.length:], true
}
