package turn

import (
	"cmp"
	"time"
)

// A Milestone is a step in the life of a turn. A message event can repeat a state, but each
// milestone is in exactly one outcome.
type Milestone struct {
	Kind MilestoneKind
	// Message is as the command left it.
	Message *Message
	// Card is the id of the card that was opened.
	Card string
	// Cause is why the turn was requeued.
	Cause Cause
}

// MilestoneKind says which step a milestone is.
type MilestoneKind int

// The kinds of milestone.
const (
	AttemptBegan MilestoneKind = iota
	CardOpened
	TurnRequeued
	TurnEnded
)

// A Notification is owed to one recipient. Like a Dispatch, it is stored before it is enqueued.
// It holds no text of a user or an agent.
type Notification struct {
	// ID names what happened, and is the same for every recipient.
	ID           string `json:"id"`
	Recipient    string `json:"recipient"`
	Conversation string `json:"conversation"`
	Message      string `json:"message"`
	// State is Done, Failed or Waiting.
	State MessageState `json:"state"`
	Card  string       `json:"card,omitempty"`
	Code  Code         `json:"code,omitempty"`
	At    time.Time    `json:"at"`
}

// Key is unique to the notification.
func (n Notification) Key() string { return n.ID + ":" + n.Recipient }

// reach records a milestone, and tells every recipient of those that are news to a user.
func (m *machine) reach(milestone Milestone) {
	m.out.Milestones = append(m.out.Milestones, milestone)
	message := milestone.Message
	if state := message.State; state != Done && state != Failed && state != Waiting {
		return
	}
	news := Notification{
		ID: "n" + m.env.Nonce + "-" + cmp.Or(milestone.Card, message.ID), Conversation: m.ID, Message: message.ID,
		State: message.State, Card: milestone.Card, At: m.env.Now,
	}
	if message.Failure != nil {
		news.Code = message.Failure.Code
	}
	for _, news.Recipient = range m.env.Relay.Recipients {
		m.out.Notifications = append(m.out.Notifications, news)
	}
}
