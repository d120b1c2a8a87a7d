package turn

import (
	"slices"
	"time"
)

// Relay is the state that all conversations share.
type Relay struct {
	Settings Settings
	// Workers are those not known to be gone, in order of id.
	Workers []Worker
	Gaps    Gaps
	// Recipients are the ids of the browsers and webhooks that are notified.
	Recipients []string
}

// Settings are what users change while the relay runs. A nil duration leaves the rule in force.
type Settings struct {
	MaxTurn           *time.Duration `json:"max_turn,omitempty"`
	BackgroundTimeout *time.Duration `json:"background_timeout,omitempty"`
	Paused            bool           `json:"paused,omitempty"`
}

// Limits returns the max turn duration and the background task timeout that are in force.
func (s Settings) Limits(rules *Rules) (maxTurn, background time.Duration) {
	maxTurn, background = rules.MaxTurn, rules.BackgroundTimeout
	if s.MaxTurn != nil {
		maxTurn = *s.MaxTurn
	}
	if s.BackgroundTimeout != nil {
		background = *s.BackgroundTimeout
	}
	return maxTurn, background
}

// A Worker is one process that runs agents.
type Worker struct {
	ID   string `json:"id"`
	Pool string `json:"pool"`
	// Process identifies the worker's process, so that a neighbour can tell when it is gone.
	Process     string    `json:"process"`
	Concurrency int       `json:"concurrency"`
	StartedAt   time.Time `json:"started_at"`
	// Draining is set once the worker is shutting down and takes no new turn.
	Draining bool `json:"draining,omitempty"`
	// Ready lists the providers that it can run.
	Ready []string `json:"ready,omitempty"`
	// AtAgentLimit says that it has as many agents as it may, and that none is idle.
	AtAgentLimit bool `json:"at_agent_limit,omitempty"`
}

func (w Worker) has(provider string) bool { return slices.Contains(w.Ready, provider) }

// Worker finds a worker by its id.
func (r *Relay) Worker(id string) (Worker, bool) {
	if i := slices.IndexFunc(r.Workers, func(w Worker) bool { return w.ID == id }); i >= 0 {
		return r.Workers[i], true
	}
	return Worker{}, false
}

// A Gap is a time in which no janitor ran, as in a Redis outage or on a sleeping laptop.
type Gap struct{ From, To time.Time }

// Gaps are in order and do not overlap. They count toward no watch.
type Gaps []Gap

// After returns when d will have passed since start, leaving out the gaps.
func (g Gaps) After(start time.Time, d time.Duration) time.Time {
	end := start.Add(d)
	for _, gap := range g {
		if gap.To.After(start) && gap.From.Before(end) {
			end = end.Add(gap.To.Sub(latest(gap.From, start)))
		}
	}
	return end
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
