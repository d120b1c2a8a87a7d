package turn

import (
	"fmt"
	"slices"
	"time"
)

// ParkReason says why queued messages are held back.
type ParkReason string

// The reasons for parking.
const (
	ParkRelayPaused        ParkReason = "relay_paused"
	ParkRestarting         ParkReason = "restarting"
	ParkConversationPaused ParkReason = "conversation_paused"
	ParkNoWorker           ParkReason = "no_worker"
	ParkUsageLimit         ParkReason = "usage_limit"
)

// Parked says why queued messages are held back.
type Parked struct {
	Reason ParkReason `json:"reason"`
	Detail string     `json:"detail" doc:"The reason, as a sentence."`
	Until  time.Time  `json:"until,omitzero" doc:"When a usage limit resets."`
}

func (m *machine) park() {
	if !m.LimitedUntil.After(m.env.Now) {
		m.LimitedUntil = time.Time{}
	}
	wasParked := m.Parked != nil
	_, served := m.servingPool()
	switch {
	case m.Paused:
		m.Parked = &Parked{Reason: ParkConversationPaused, Detail: "This conversation is paused."}
	case m.env.Relay.Settings.Paused && (m.Turn != nil || len(m.Queue) > 0):
		m.Parked = &Parked{Reason: ParkRelayPaused, Detail: "The relay is paused."}
	case len(m.Queue) == 0:
		m.Parked = nil // an idle conversation is not told of changes, so it must not show what can go stale
	case !served && slices.ContainsFunc(m.env.Relay.Workers, m.inPool):
		m.Parked = &Parked{Reason: ParkRestarting, Detail: "The relay is restarting."}
	case !served && m.Pool == "":
		m.Parked = &Parked{Reason: ParkNoWorker, Detail: "No worker is running."}
	case !served:
		m.Parked = &Parked{Reason: ParkNoWorker, Detail: fmt.Sprintf("No worker of pool %q is running.", m.Pool)}
	case !m.LimitedUntil.IsZero():
		m.Parked = &Parked{Reason: ParkUsageLimit, Detail: m.traits().Name + "'s usage limit was reached.", Until: m.LimitedUntil}
	default:
		m.Parked = nil
	}
	if wasParked && m.Parked == nil && m.Turn != nil {
		m.wake(m.Seat.Worker) // steers may have been waiting
	}
}
