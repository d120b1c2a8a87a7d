package turn

import (
	"slices"
)

// A Conversation is what clients see of a State.
type Conversation struct {
	Profile
	Busy         bool     `json:"busy" doc:"A turn is running or waiting."`
	Waiting      bool     `json:"waiting" doc:"The turn waits for an answer to a card."`
	Turn         string   `json:"turn,omitempty" doc:"The message whose turn is running or waiting."`
	Queued       int      `json:"queued"`
	WaitsForSlot bool     `json:"waits_for_slot,omitempty" doc:"The first queued message only needs a free slot on a worker."`
	SendMode     SendMode `json:"send_mode" doc:"What a message sent now with delivery auto would do."`
	// SharesFolderWith is filled in by the API, as it depends on other conversations.
	SharesFolderWith []string `json:"shares_folder_with,omitempty" doc:"While busy, the other busy conversations in the same folder. Not set in events."`
}

// SendMode is what the send button reads.
type SendMode string

// The send modes.
const (
	SendNow   SendMode = "send"
	SendSteer SendMode = "steer"
	SendQueue SendMode = "queue"
)

// View returns the conversation as clients see it. It shares nothing that a command changes.
func (s *State) View(rules *Rules) Conversation {
	view := Conversation{Profile: s.Profile, Queued: len(s.Queue), WaitsForSlot: s.waitsForSlot(), SendMode: SendQueue}
	view.Grants, view.Tasks = slices.Clone(s.Grants), slices.Clone(s.Tasks)
	traits := rules.Providers[s.Provider]
	switch {
	case s.Turn == nil && len(s.Queue) == 0:
		view.SendMode = SendNow
	case s.Turn != nil && traits.HoldsSteersInTools && len(s.Turn.Tools) > 0:
		view.SendMode = SendQueue
	case s.takesSteersNow(traits) && !s.Queue.hasAutoBefore(s.LastSeq+1):
		view.SendMode = SendSteer
	}
	if s.Turn != nil {
		view.Busy, view.Waiting, view.Turn = true, s.Turn.Waiting(), s.Turn.MessageID
	}
	return view
}

func (s *State) waitsForSlot() bool {
	return s.Dispatch != nil && s.Parked == nil && s.Retry == nil
}

// Show returns a copy of a stored message with the fields that follow from the conversation.
func (s *State) Show(stored *Message) *Message {
	message := *stored
	if s.Runs(message.Seq) {
		message.ActivityCount = s.Turn.Activity
		if i := slices.IndexFunc(message.Cards, Card.open); i >= 0 {
			message.Card = &message.Cards[i]
		}
	}
	if message.State != Queued {
		return &message
	}
	position := s.Queue.index(message.Seq)
	if position < 0 {
		message.WaitsFor = "steer" // offered, and so no longer in the queue
		return &message
	}
	message.Position, message.Parked, message.WaitsFor = &position, s.Parked, "turn"
	switch {
	case position == 0 && s.Retry != nil:
		message.Retry, message.WaitsFor = s.Retry, "retry"
	case position == 0 && s.waitsForSlot():
		message.WaitsFor = "slot"
	case s.Queue[position].Standing == held:
		message.WaitsFor = "steer"
	}
	return &message
}
