package turn

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Tick is the janitor's look at a conversation that is due. Only it enforces the watches, because
// only the janitor knows that every gap up to At is on record.
type Tick struct {
	At time.Time
	// ReportedAt is when a worker last reported the attempt with this token.
	Token      string
	ReportedAt time.Time
	// Lost is the id of a dispatch whose task no longer exists.
	Lost string
}

func (c Tick) apply(m *machine) error {
	m.Checked = m.env.Now
	if m.Dispatch != nil && m.Dispatch.ID == c.Lost {
		m.Dispatch = nil
	}
	if m.Turn != nil && m.Turn.Token == c.Token {
		m.Turn.ReportedAt = latest(m.Turn.ReportedAt, c.ReportedAt)
	}
	m.leaveLostWorkers()
	// One watch at a time, as each changes what the others wait for.
	if first, ok := earliest(m.watches(c.At)); ok && !first.at.After(c.At) {
		first.fire()
	}
	return nil
}

// A watch is something that happens at a time unless the state changes first.
type watch struct {
	at   time.Time
	fire func()
}

func earliest(watches []watch) (watch, bool) {
	if len(watches) == 0 {
		return watch{}, false
	}
	return slices.MinFunc(watches, func(a, b watch) int { return a.at.Compare(b.at) }), true
}

// nextDeadline returns when the janitor has to look, or the zero time for never.
func (m *machine) nextDeadline() time.Time {
	watches := m.watches(m.env.Now)
	// What follows needs a look only: settle does the rest.
	for _, deadline := range m.Deadlines {
		watches = append(watches, watch{at: deadline})
	}
	if !m.LimitedUntil.IsZero() && len(m.Queue) > 0 {
		watches = append(watches, watch{at: m.LimitedUntil})
	}
	if m.Dispatch != nil {
		watches = append(watches, watch{at: latest(m.Dispatch.At, m.Checked).Add(m.env.Rules.DispatchCheck)})
	}
	first, _ := earliest(watches)
	return first.at
}

func (m *machine) watches(now time.Time) []watch {
	maxTurn, background := m.env.Relay.Settings.Limits(m.env.Rules)
	var watches []watch
	add := func(start time.Time, limit time.Duration, fire func()) {
		watches = append(watches, watch{at: m.env.Relay.Gaps.After(start, limit), fire: fire})
	}
	turn, traits := m.Turn, m.traits()
	if turn == nil {
		if background > 0 && slices.ContainsFunc(m.Tasks, func(t Task) bool { return t.running() && t.Stopping == "" }) {
			add(m.RepliedAt, background, m.timeOutTasks)
		}
		if m.Finalizing() != 0 && m.Seat.ID != "" {
			add(m.Baseline.ClaimedAt, m.env.Rules.Inactivity, func() { m.finalize(nil, "the worker did not answer.") })
		}
		return watches
	}

	if turn.Stopping() {
		add(turn.StoppedAt, stopPatience, func() { m.halt(Ending{}) })
		return watches
	}
	if turn.Waiting() {
		add(turn.CardSince, m.cardTimeout(), func() { m.timeOutCards(now) })
	} else {
		add(turn.ReportedAt, m.env.Rules.Inactivity, func() {
			m.cutOff(Ending{Cause: CauseStuck, Detail: "The worker did not report this turn for " + spell(m.env.Rules.Inactivity) + "."})
		})
	}
	if turn.Phase == PhaseFinalize { // the limits below are on the agent's time
		return watches
	}
	if traits.TurnCap > 0 {
		add(turn.StartedAt, traits.TurnCap, func() {
			m.halt(Ending{Cause: CauseFailure, Detail: fmt.Sprintf("The turn reached %s's limit of %s.", traits.Name, spell(traits.TurnCap))})
		})
	}
	excused := turn.Excused
	if len(turn.Awaits) > 0 {
		excused += MaxRelayWait // the wait is counted when it ends, and the worker ends it by then
	}
	switch {
	case maxTurn == 0:
	case traits.Ceiling:
		add(m.timedFrom(), maxTurn+excused, func() { m.halt(Ending{Failure: m.ceiling(maxTurn)}) })
	case !turn.Waiting():
		add(m.timedFrom(), maxTurn+excused, func() {
			m.halt(Ending{Cause: CauseStuck, Detail: "The turn reached the max turn duration of " + spell(maxTurn) + "."})
		})
	}
	return watches
}

// timedFrom returns when the max turn duration began to count.
func (m *machine) timedFrom() time.Time {
	if m.traits().Ceiling {
		return m.Turn.StartedAt
	}
	return m.Turn.ResumedAt
}

// halt cuts off an attempt whose work has to end, wherever it runs.
func (m *machine) halt(ending Ending) {
	m.Halted = m.Turn.Token
	m.cutOff(ending)
}

func (m *machine) timeOutCards(now time.Time) {
	m.closeOpenCards(func(card Card) *Answer {
		if m.env.Relay.Gaps.After(card.OpenedAt, m.cardTimeout()).After(now) {
			return nil
		}
		return new(m.Unanswered(card.Request))
	})
}

func (m *machine) timeOutTasks() {
	for i := range m.Tasks {
		if m.Tasks[i].running() {
			m.stopTask(&m.Tasks[i], TaskTimedOut)
		}
	}
}

// spell writes 10m and 2h where time.Duration writes 10m0s and 2h0m0s.
func spell(d time.Duration) string {
	text := d.String()
	if d >= time.Minute && d%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d >= time.Hour && d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
