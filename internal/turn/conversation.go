package turn

import (
	"cmp"
	"encoding/json"
	"time"
)

// Create makes a conversation. Repeating it for one that exists changes nothing.
type Create struct {
	Profile Profile
	// Request is what the client asked for. A repeat must ask for the same.
	Request any
}

func (c Create) apply(m *machine) error {
	request, err := json.Marshal(c.Request)
	if err != nil {
		return err
	}
	origin := digest(string(request))
	if m.ID != "" {
		if m.Origin != origin {
			return Refuse(Invalid, "This idempotency key was already used for a different conversation. Use a new key for a new one.")
		}
		return nil
	}
	if _, known := m.env.Rules.Providers[c.Profile.Provider]; !known {
		return Refuse(Invalid, "There is no provider %q.", c.Profile.Provider)
	}
	m.Profile, m.Origin = c.Profile, origin
	m.Mode, m.Delivery = cmp.Or(m.Mode, ModeAgent), cmp.Or(m.Delivery, DeliverAuto)
	m.CreatedAt, m.UpdatedAt = m.env.Now, m.env.Now
	if m.Workspace == "" {
		// Not the id: an idempotency key yields that again, and an earlier holder may have left work.
		m.Home = m.env.Now.UTC().Format("20060102-") + m.env.Nonce
	}
	m.out.Warm = m.Pool != "" && !m.traits().StartsOnDemand && !m.env.Relay.Settings.Paused
	return m.checkLimits()
}

// Update changes a conversation's options. A nil field stays as it is.
type Update struct {
	Title, Model           *string
	Mode                   *Mode
	Delivery               *Delivery
	Paused, PauseOnFailure *bool
	// MaxAttempts 0 and CardTimeoutSeconds -1 go back to the relay's limit.
	MaxAttempts, CardTimeoutSeconds *int
	Labels                          map[string]string
}

func (c Update) apply(m *machine) error {
	set(&m.Title, c.Title)
	if c.Model != nil && *c.Model != m.Model {
		m.Model, m.LimitedUntil = *c.Model, time.Time{} // a usage limit may hold for one model alone
	}
	set(&m.Mode, c.Mode)
	set(&m.Delivery, c.Delivery)
	set(&m.PauseOnFailure, c.PauseOnFailure)
	set(&m.MaxAttempts, c.MaxAttempts)
	if c.Paused != nil && *c.Paused != m.Paused {
		m.Paused, m.PausedBy = *c.Paused, ""
	}
	if c.CardTimeoutSeconds != nil {
		if m.CardTimeoutSeconds = c.CardTimeoutSeconds; *c.CardTimeoutSeconds < 0 {
			m.CardTimeoutSeconds = nil
		}
	}
	if c.Labels != nil {
		m.Labels = c.Labels
	}
	m.decideOpenCards()
	m.wake(m.Seat.Worker)
	if c.MaxAttempts == nil && c.CardTimeoutSeconds == nil {
		return nil // the operator may have lowered a limit since, which must not block a rename
	}
	return m.checkLimits()
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func (m *machine) checkLimits() error {
	rules := m.env.Rules
	if m.MaxAttempts > rules.MaxAttempts {
		return Refuse(Invalid, "max_attempts can only lower the relay's limit of %d.", rules.MaxAttempts)
	}
	if limit := int(rules.CardTimeout / time.Second); m.CardTimeoutSeconds != nil && *m.CardTimeoutSeconds > limit {
		return Refuse(Invalid, "card_timeout_seconds can only shorten the relay's timeout of %d seconds.", limit)
	}
	return nil
}

// Delete ends a conversation, its queue and its agent.
type Delete struct {
	// IdleSince, if set, spares a conversation that has work or was used after that time.
	IdleSince time.Time
}

func (c Delete) apply(m *machine) error {
	working := m.Turn != nil || len(m.Queue) > 0 || m.RunsTasks()
	if !c.IdleSince.IsZero() && (working || m.UpdatedAt.After(c.IdleSince)) {
		return nil
	}
	m.wake(m.Seat.Worker)
	m.Dispatch, m.out.Deleted = nil, true
	if m.Home != "" && m.Pool != "" {
		m.out.CleanUp = &CleanUp{Conversation: m.ID, Pool: m.Pool, Home: m.Home, Repo: m.Repo, Ref: m.Ref, Process: m.Process, At: m.env.Now}
	}
	return nil
}

// A CleanUp asks a pool to remove the workspace that it made for a deleted conversation. Like a
// Dispatch, it is stored before it is enqueued.
type CleanUp struct {
	Conversation string `json:"conversation"`
	Pool         string `json:"pool"`
	Home         string `json:"home"`
	Repo         string `json:"repo,omitempty"`
	Ref          string `json:"ref,omitempty"`
	// Process is the last agent, which has to be gone first.
	Process string    `json:"process,omitempty"`
	At      time.Time `json:"at"`
}

// Refresh only brings a conversation in line with the relay: its workers, pause and settings.
type Refresh struct{}

func (Refresh) apply(*machine) error { return nil }
