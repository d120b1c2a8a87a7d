package turn

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"
)

// Send adds a message. Repeating it with the same key, if it has one, returns the same message.
type Send struct {
	Key  string
	Text string
	// Delivery is empty for the conversation's default.
	Delivery Delivery
	Deadline time.Time
	// Sender, if set, is the mode of the agent that sends, which must allow at least as much.
	Sender Mode
}

// A Receipt ties an idempotency key to its message.
type Receipt struct {
	Seq int `json:"seq"`
	// Digest is of the text as sent, which an edit may have changed since.
	Digest string `json:"digest"`
}

// Reads names the receipt that the command needs.
func (c Send) Reads() (seq int, key string) { return 0, c.Key }

func (c Send) apply(m *machine) error {
	text, err := checkText(c.Text)
	if err != nil {
		return err
	}
	if c.Deadline.Year() > 9999 || c.Deadline.Year() < 0 {
		return Refuse(Invalid, "The deadline cannot be after the year 9999.")
	}
	if receipt := m.transcript.Receipt(c.Key); receipt.Seq != 0 {
		if receipt.Digest != digest(text) {
			return Refuse(Invalid, "This idempotency key was already used for a different text. Use a new key for a new message.")
		}
		m.subject = m.read(receipt.Seq)
		return nil
	}
	if c.Sender != "" && m.Mode.allowsMoreThan(c.Sender) {
		return Refuse(Conflict, "That conversation is in %s mode, which allows more than %s mode does.", m.Mode, c.Sender)
	}
	message, err := m.send(text, cmp.Or(c.Delivery, m.Delivery), c.Deadline)
	if err != nil {
		return err
	}
	if c.Key != "" {
		m.out.Receipts = map[string]Receipt{c.Key: {Seq: message.Seq, Digest: digest(text)}}
	}
	return nil
}

func (m *machine) send(text string, delivery Delivery, deadline time.Time) (*Message, error) {
	if err := m.checkRoom(); err != nil {
		return nil, err
	}
	if delivery == DeliverReject && (m.Turn != nil || len(m.Queue) > 0) {
		return nil, Refuse(Conflict, "The conversation is busy, and delivery \"reject\" asks not to wait.")
	}
	message := m.newMessage(text)
	message.Delivery, message.Deadline = delivery, deadline
	if m.Title == "" {
		m.Title = Clip(firstLine(text), 80)
	}
	switch {
	case delivery == DeliverInterrupt:
		m.enqueue(m.Queue.leading(begun, urgent), message, urgent)
		if m.Turn != nil && (deadline.IsZero() || deadline.After(m.env.Now)) {
			m.stopTurn()
		}
	case delivery != DeliverAuto:
		m.enqueue(len(m.Queue), message, plain)
	case m.takesSteers(m.traits()) && !m.Queue.hasAutoBefore(message.Seq):
		m.enqueue(len(m.Queue), message, held)
		m.wake(m.Seat.Worker)
	default:
		m.enqueue(len(m.Queue), message, auto)
	}
	return message, nil
}

func (m *machine) checkRoom() error {
	if len(m.Queue) >= MaxQueued {
		return Refuse(Conflict, "This conversation already has %d queued messages, which is the limit. Wait for some to run, or cancel some.", MaxQueued)
	}
	return nil
}

func checkText(text string) (string, error) {
	switch text = Tidy(text); {
	case len(text) > MaxTextBytes:
		return "", Refuse(Invalid, "The text is %d bytes long; the limit is 1 MiB (%d bytes).", len(text), MaxTextBytes)
	case strings.TrimSpace(text) == "":
		return "", Refuse(Invalid, "The text is empty.")
	}
	return text, nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// MessageID names the message that a command is about.
type MessageID string

// Reads names the message that the command needs.
func (id MessageID) Reads() (seq int, key string) { return SeqOf(string(id)), "" }

// Resend sends the text of an unanswered message again, once.
type Resend struct{ MessageID }

func (c Resend) apply(m *machine) error {
	message, err := m.find(string(c.MessageID))
	switch {
	case err != nil:
		return err
	case message.ResentAs != "":
		return Refuse(Conflict, "Message was already resent.")
	case message.Continuation || !slices.Contains([]MessageState{Failed, Stopped, Cancelled}, message.State):
		return Refuse(Conflict, "Only a prompt that failed, was stopped or was cancelled can be resent.")
	}
	again, err := m.send(message.Text, DeliverQueue, time.Time{})
	if err != nil {
		return err
	}
	m.change(message.Seq).ResentAs = again.ID
	message.Failure.markResent()
	return nil
}

// RetryNow ends a message's wait for its retry, or its queue's for a usage limit. It also queues a message
// again whose agent could not be launched.
type RetryNow struct{ MessageID }

func (c RetryNow) apply(m *machine) error {
	message, err := m.find(string(c.MessageID))
	if err != nil {
		return err
	}
	switch at := m.Queue.index(message.Seq); {
	case at == 0 && m.Retry != nil, at >= 0 && !m.LimitedUntil.IsZero():
		m.Retry, m.LimitedUntil = nil, time.Time{}
		m.change(message.Seq)
		return nil
	case message.Failure.offers(ActionRetry):
		return m.revive(m.change(message.Seq))
	}
	return Refuse(Conflict, "Message is not waiting for a retry.")
}

// revive puts a message back ahead of those that were sent after it.
func (m *machine) revive(message *Message) error {
	if err := m.checkRoom(); err != nil {
		return err
	}
	message.State, message.Failure, message.FinishedAt = Queued, nil, time.Time{}
	message.Attempts, message.Dropped = 0, false
	m.Totals.Turns--
	at := m.Queue.leading(begun, urgent)
	for at < len(m.Queue) && m.Queue[at].Seq < message.Seq {
		at++
	}
	m.enqueue(at, message, plain)
	if m.PausedBy == message.ID {
		m.Paused, m.PausedBy = false, ""
	}
	return nil
}
