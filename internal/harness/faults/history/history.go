// Package history is what clients, agents and watchers saw of a relay, and the checker that reads it.
// It shares no code with the relay, so that a mistake there cannot repeat itself here.
package history

import (
	"fmt"
	"time"
)

// A Conversation is all that was seen of one conversation.
type Conversation struct {
	Name, ID string
	// Sends are in the client's order. Each was acknowledged before the next began.
	Sends []*Send
	// Agents is what the agents recorded, in the order that it happened.
	Agents []Record
	// Watchers has each watcher's events, from the conversation's start.
	Watchers [][]Event
	// Transcript is read once all is finished.
	Transcript Page
	// Files is what the agents left in the workspace, if git tracks that.
	Files []string
	// KillAsked says that the client used Kill session. That names no turn, and a stalled one can hit any.
	KillAsked bool
	Crashes   []Crash
	// Forgotten lists the spans, within the conversation's life, whose writes Redis was made to lose.
	Forgotten []Span
}

// A Span is a stretch of time.
type Span struct{ From, To time.Time }

// Overlaps reports whether two spans share a moment.
func (s Span) Overlaps(other Span) bool { return !s.From.After(other.To) && !other.From.After(s.To) }

// A Send is one message as its client knows it.
type Send struct {
	// Text is unique, and is the idempotency key too.
	Text string
	// Span lasts from the first try to the last acknowledgement.
	Span Span
	// Responses holds the message as each successful call returned it.
	Responses []Message

	CancelAsked, StopAsked bool
	// CancelAccepted and StopAccepted say that the relay answered with success.
	CancelAccepted, StopAccepted bool
	// Answers holds, by card, those that the relay accepted.
	Answers map[string][]string
}

// The states that the checker tells apart.
const (
	Running   = "running"
	Waiting   = "waiting"
	Done      = "done"
	Failed    = "failed"
	Stopped   = "stopped"
	Cancelled = "cancelled"
	Steered   = "steered"
)

// A Message is the part of the API's message that the checker reads.
type Message struct {
	ID           string    `json:"id"`
	Seq          int       `json:"seq"`
	State        string    `json:"state"`
	Text         string    `json:"text"`
	Reply        string    `json:"reply"`
	Delivery     string    `json:"delivery"`
	Attempt      int       `json:"attempt"`
	SteeredInto  string    `json:"steered_into,omitempty"`
	FinishedAt   string    `json:"finished_at,omitempty"`
	Cards        []Card    `json:"cards,omitempty"`
	Stopping     bool      `json:"stopping,omitempty"`
	StartedAt    time.Time `json:"started_at,omitzero"`
	Earlier      []Attempt `json:"earlier,omitempty"`
	ChangedFiles []File    `json:"changed_files,omitempty"`
	Usage        struct {
		OutputTokens int `json:"output_tokens"`
	} `json:"usage,omitzero"`
	Failure struct {
		Code string `json:"code"`
		Note string `json:"note"`
	} `json:"failure,omitzero"`
}

// Final reports whether the relay says that the message has its last state.
func (m Message) Final() bool { return m.FinishedAt != "" }

// An Attempt is one that ended in a requeue.
type Attempt struct {
	Phase Phase `json:"phase"`
}

// A File is one that a turn changed.
type File struct {
	Path string `json:"path"`
}

// A Card is a question to the user.
type Card struct {
	ID     string  `json:"id"`
	Answer *Answer `json:"answer,omitempty"`
}

// An Answer closes a card.
type Answer struct {
	Selections [][]string `json:"selections,omitempty"`
}

// A Page is a transcript, and the last event that it includes.
type Page struct {
	Items       []Message `json:"items"`
	LastEventID string    `json:"last_event_id"`
}

// A Delta is reply text.
type Delta struct {
	MessageID string `json:"message_id"`
	Attempt   int    `json:"attempt"`
	Offset    int    `json:"offset"`
	Text      string `json:"text"`
}

// An Event is what a watcher got. One that the checker does not look into has only its id.
type Event struct {
	ID      string
	Message *Message `json:",omitempty"`
	Delta   *Delta   `json:",omitempty"`
	// Fetched is the transcript that the watcher read at its start, or when told to reset.
	Fetched *Page `json:",omitempty"`
}

// A Deed is something that an agent records.
type Deed string

// An agent's deeds. Each is written down before the relay can hear of it.
const (
	// Given is any prompt or steer that arrives.
	Given Deed = "given"
	// Withdrew hands a steer back untouched.
	Withdrew Deed = "withdrew"
	Began    Deed = "began"
	// Folded takes a steer into the running turn.
	Folded Deed = "folded"
	// Heard has the answer to a question as its detail.
	Heard Deed = "heard"
	// Completed has the whole reply as its detail.
	Completed Deed = "completed"
	// Overlapped says that another agent of the conversation, or a child of one, was still alive.
	Overlapped Deed = "overlapped"
)

// A Record is one deed of one agent, about the message with this text.
type Record struct {
	At     time.Time
	PID    int
	Deed   Deed
	Text   string
	Detail string `json:",omitempty"`
}

// Word is the n-th word of a reply. It names its author, so that a mixed reply shows.
func Word(pid, turn, n int) string { return fmt.Sprintf("%d.%d/%d ", pid, turn, n) }
