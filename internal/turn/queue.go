package turn

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
)

// A Queue lists the messages that wait for a turn, in the order that they will run.
type Queue []Place

// A Place is one message in a queue.
type Place struct {
	Seq      int
	Standing Standing
}

// Standing is what a place is entitled to.
type Standing byte

const (
	// plain waits for a turn of its own.
	plain Standing = 'q'
	// auto does too, having found no turn to steer, and no later steer may overtake it.
	auto Standing = 'a'
	// held goes into the running turn as soon as that can take it. No older auto place exists.
	held Standing = 'h'
	// urgent interrupted a turn in order to run next.
	urgent Standing = 'u'
	// begun has had an attempt. It is always the head, and nothing overtakes it.
	begun Standing = 'b'
)

// MarshalText writes "b3 q4 a5". Every commit rewrites the queue, so it has to be cheap when long.
func (q Queue) MarshalText() ([]byte, error) {
	text := make([]byte, 0, 7*len(q))
	for i, place := range q {
		if i > 0 {
			text = append(text, ' ')
		}
		text = strconv.AppendInt(append(text, byte(place.Standing)), int64(place.Seq), 10)
	}
	return text, nil
}

// UnmarshalText reads what MarshalText wrote.
func (q *Queue) UnmarshalText(text []byte) error {
	*q = make(Queue, 0, bytes.Count(text, []byte{' '})+2)
	for field := range bytes.FieldsSeq(text) {
		seq, err := strconv.Atoi(string(field[1:]))
		if err != nil {
			return fmt.Errorf("place in a queue: %w", err)
		}
		*q = append(*q, Place{Seq: seq, Standing: Standing(field[0])})
	}
	return nil
}

func (q Queue) index(seq int) int {
	return slices.IndexFunc(q, func(p Place) bool { return p.Seq == seq })
}

func (q Queue) firstHeld() int {
	return slices.IndexFunc(q, func(p Place) bool { return p.Standing == held })
}

// leading counts the places at the front that have one of the standings.
func (q Queue) leading(standings ...Standing) int {
	n := 0
	for n < len(q) && slices.Contains(standings, q[n].Standing) {
		n++
	}
	return n
}

func (q Queue) hasAutoBefore(seq int) bool {
	return slices.ContainsFunc(q, func(p Place) bool { return p.Standing == auto && p.Seq < seq })
}

// dequeue takes a message out of the queue, along with its retry and its deadline.
func (m *machine) dequeue(seq int) {
	i := m.Queue.index(seq)
	if i < 0 {
		return
	}
	if i == 0 {
		m.Retry = nil
	}
	m.Queue = slices.Delete(m.Queue, i, i+1)
	delete(m.Deadlines, seq)
}

func (m *machine) enqueue(at int, message *Message, standing Standing) {
	m.Queue = slices.Insert(m.Queue, at, Place{Seq: message.Seq, Standing: standing})
	if !message.Deadline.IsZero() && message.Attempt == 0 {
		if m.Deadlines == nil {
			m.Deadlines = map[int]time.Time{}
		}
		m.Deadlines[message.Seq] = message.Deadline
	}
}

func (m *machine) cancel(seq int, notice string) *Message {
	m.dequeue(seq)
	message := m.change(seq)
	m.conclude(message, Cancelled)
	message.Notice = notice
	return message
}

// cancelOverdue cancels the messages that have not started by their deadline.
func (m *machine) cancelOverdue() {
	for _, seq := range slices.Sorted(maps.Keys(m.Deadlines)) {
		if deadline := m.Deadlines[seq]; !deadline.After(m.env.Now) {
			m.cancel(seq, fmt.Sprintf("Cancelled because it had not started by its deadline, %s.", deadline.UTC().Format(time.RFC3339)))
		}
	}
}
