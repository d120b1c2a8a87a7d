// Package turn holds the relay's rules as one state machine per conversation: state, command and
// time go in; state, events and effects come out. It does no I/O and reads no clock.
package turn

import (
	"reflect"
	"slices"
	"time"
)

// A Command is something that happens to a conversation.
type Command interface {
	apply(m *machine) error
}

// These commands are never refused. They return an error only because every command does.
var _ = []Command{Claim{}, Delete{}, Empty{}, Kill{}, PassOn{}, Refresh{}, Tick{}, Vacate{}, Warm{}}

// Together is commands that share one commit, in order. If one is refused, all are.
type Together []Command

func (c Together) apply(m *machine) error {
	for _, command := range c {
		if err := command.apply(m); err != nil {
			return err
		}
	}
	return nil
}

// Reads names what the last command is likely to need.
func (c Together) Reads() (seq int, key string) {
	if reader, ok := c[len(c)-1].(Reader); ok {
		return reader.Reads()
	}
	return 0, ""
}

// A Reader is a command that names the message or the receipt that it is likely to read, so that the
// store can fetch it along with the state.
type Reader interface {
	Reads() (seq int, key string)
}

// Env is everything outside a conversation that a command may depend on.
type Env struct {
	Now time.Time
	// Nonce is unique to this application of a command. New ids are made from it.
	Nonce string
	Rules *Rules
	Relay *Relay
}

// A Transcript is the stored part of a conversation that lies outside its State. A command reads
// only the few entries that it needs, and never those that do not exist. An entry may be blank,
// on a first run that only finds out what has to be fetched.
type Transcript interface {
	Message(seq int) *Message
	Activity(seq, index int) *Activity
	// Receipt returns the zero value for an idempotency key that was never used.
	Receipt(key string) Receipt
	// Reply is what the running attempt has streamed so far.
	Reply() string
}

// An Outcome is what a command changed, and what has to happen once that is stored.
type Outcome struct {
	State    *State
	Messages []*Message
	Activity []*Activity
	Receipts map[string]Receipt
	Events   []Event
	Deleted  bool

	// Dispatched is a task to enqueue, and Revoked one that would now do nothing.
	Dispatched, Revoked *Dispatch
	// Warm asks a worker of the pool to launch the agent. Nothing is lost if none does.
	Warm bool
	// CleanUp is owed for a conversation that was deleted.
	CleanUp *CleanUp
	// Wake lists the workers that must reread the conversation.
	Wake []string
	// Milestones are for counting, and Notifications for sending.
	Milestones    []Milestone
	Notifications []Notification

	// Message is the one that the command was about, as clients see it.
	Message *Message
	// Card is the one that the command opened or closed, or that needed no asking.
	Card *Card
	// Step is where the tool call that the command opened is kept, if there was room.
	Step *Step
	// Steers are the offered messages that the running turn has not taken yet, after a Sync.
	Steers []*Message
	// Dropped counts the messages that an Empty took out of the counts.
	Dropped int
}

// EventType names an event on the wire.
type EventType string

// The events of a conversation. Resets, and most deltas, come from the store and not from a command.
const (
	EventMessage      EventType = "message"
	EventActivity     EventType = "activity"
	EventConversation EventType = "conversation"
	EventDeleted      EventType = "deleted"
	EventDelta        EventType = "delta"
	EventReset        EventType = "reset"
)

// An Event tells watchers of a change.
type Event struct {
	Type EventType
	Data any
	// Streaming marks a message whose reply is still being written. The store fills it in.
	Streaming bool
}

// A Deletion says that a conversation is gone.
type Deletion struct {
	ID string `json:"id"`
}

// A Delta is reply text. It replaces whatever stood from Offset on.
type Delta struct {
	MessageID string `json:"message_id"`
	Attempt   int    `json:"attempt"`
	Offset    int    `json:"offset" doc:"In bytes of UTF-8. The text replaces whatever stood from here on."`
	Text      string `json:"text"`
}

// Apply runs a command. It changes state and the transcript's entries in place, so after an error
// the caller must discard them. The zero State is a conversation that does not exist.
func Apply(state *State, transcript Transcript, command Command, env Env) (*Outcome, error) {
	if _, creates := command.(Create); !creates && state.ID == "" {
		return nil, ErrNoConversation
	}
	m := &machine{State: state, env: env, transcript: transcript, out: &Outcome{State: state}, fence: state.Fence()}
	shown, dispatch := state.View(env.Rules), state.Dispatch
	if err := command.apply(m); err != nil {
		return nil, err
	}
	if !m.out.Deleted {
		m.settle()
	}
	if m.Dispatch != dispatch {
		m.out.Dispatched = m.Dispatch
		if !m.claimed {
			m.out.Revoked = dispatch
		}
	}
	m.announce(shown)
	return m.out, nil
}

// A machine is one conversation in the middle of one command.
type machine struct {
	*State
	env        Env
	transcript Transcript
	out        *Outcome
	subject    *Message
	claimed    bool
	// fence is the token that could write when the command came.
	fence string
}

// settle derives all that follows from the state and the world, so that no command has to.
func (m *machine) settle() {
	m.leaveLostWorkers()
	m.closeAbandonedSteps()
	m.cancelOverdue()
	m.park()
	m.dispatch()
	m.Due = m.nextDeadline()
}

func (m *machine) announce(shown Conversation) {
	if m.out.Deleted {
		m.out.Events = []Event{{Type: EventDeleted, Data: Deletion{ID: m.ID}}}
		return
	}
	for _, activity := range m.out.Activity {
		m.out.Events = append(m.out.Events, Event{Type: EventActivity, Data: activity})
	}
	for _, message := range m.out.Messages {
		m.out.Events = append(m.out.Events, Event{Type: EventMessage, Data: m.Show(message), Streaming: m.streams(message.Seq)})
	}
	if view := m.View(m.env.Rules); !reflect.DeepEqual(view, shown) {
		m.out.Events = append(m.out.Events, Event{Type: EventConversation, Data: view})
	}
	if m.subject != nil {
		m.out.Message = m.Show(m.subject)
		if m.streams(m.subject.Seq) {
			m.out.Message.Reply = m.transcript.Reply()
		}
	}
}

// streams reports whether the transcript's reply is this message's. It is not if the command itself
// began the attempt.
func (m *machine) streams(seq int) bool { return m.Streams(seq) && m.Fence() == m.fence }

func (m *machine) traits() Traits { return m.env.Rules.Providers[m.Provider] }

// read returns a message as it stands in this command.
func (m *machine) read(seq int) *Message {
	for _, message := range m.out.Messages {
		if message.Seq == seq {
			return message
		}
	}
	message := m.transcript.Message(seq)
	message.Seq = seq // a blank one must not lead to a message that does not exist
	return message
}

// change returns a message and marks it as changed.
func (m *machine) change(seq int) *Message {
	message := m.read(seq)
	if !slices.Contains(m.out.Messages, message) {
		m.out.Messages = append(m.out.Messages, message)
	}
	return message
}

// lookUp returns the message with this id, or nil.
func (m *machine) lookUp(id string) *Message {
	if seq := SeqOf(id); seq >= 1 && seq <= m.LastSeq {
		if message := m.read(seq); message.ID == id {
			return message
		}
	}
	return nil
}

// find makes the message with this id the command's subject.
func (m *machine) find(id string) (*Message, error) {
	if m.subject = m.lookUp(id); m.subject == nil {
		return nil, ErrNoMessage
	}
	return m.subject, nil
}

func (m *machine) wake(worker string) {
	if worker != "" && !slices.Contains(m.out.Wake, worker) {
		m.out.Wake = append(m.out.Wake, worker)
	}
}
