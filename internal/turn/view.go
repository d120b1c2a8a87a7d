package turn

import (
	"slices"
)

// A Conversation is what clients see of a State.
type Conversation struct {
	Profile
	Busy          bool     `json:"busy" doc:"A turn is running or waiting."`
	Waiting       bool     `json:"waiting" doc:"The turn waits for an answer to a card."`
	Turn          string   `json:"turn,omitempty" doc:"The message whose turn is running or waiting."`
	Phase         Phase    `json:"phase,omitempty" doc:"How far that turn has come."`
	TurnUsage     Usage    `json:"turn_usage,omitzero" doc:"What its message has spent so far."`
	Queued        int      `json:"queued"`
	WaitsForSlot  bool     `json:"waits_for_slot,omitempty" doc:"The first queued message only needs a free slot on a worker."`
	WaitsForAgent bool     `json:"waits_for_agent,omitempty" doc:"The first queued message needs an agent, and the workers are at their limit of those."`
	SendMode      SendMode `json:"send_mode" doc:"What a message sent now with delivery auto would do."`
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
	view := Conversation{Profile: s.Profile, Queued: len(s.Queue), SendMode: SendQueue}
	view.WaitsForSlot, view.WaitsForAgent = s.shortage() == "slot", s.shortage() == "agent"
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
		view.Phase, view.TurnUsage = s.Turn.Phase, s.Turn.Usage
	}
	return view
}

// shortage names what the workers lack to start the head of the queue, if nothing else holds it back.
func (s *State) shortage() string {
	switch {
	case s.Dispatch == nil || s.Parked != nil || s.Retry != nil || s.Turn != nil || len(s.Queue) == 0:
		return ""
	case s.Routing.NoRoom:
		return "agent"
	}
	return "slot"
}

// Show returns a copy of a stored message with the fields that follow from the conversation.
func (s *State) Show(stored *Message) *Message {
	message := *stored
	if s.Runs(message.Seq) {
		s.Turn.account(&message)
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
		if s.Turn != nil && slices.ContainsFunc(s.Turn.Steers, func(steer Steer) bool { return steer.For == message.Seq }) {
			message.WaitsFor = "turn"
		}
		return &message
	}
	message.Position, message.Parked, message.WaitsFor = &position, s.Parked, "turn"
	switch {
	case position == 0 && s.Retry != nil:
		message.Retry, message.WaitsFor = s.Retry, "retry"
	case position == 0 && s.shortage() != "":
		message.WaitsFor = s.shortage()
	case s.Queue[position].Standing == held:
		message.WaitsFor = "steer"
	}
	return &message
}
