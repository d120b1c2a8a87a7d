package turn

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// plainName matches what is safe in a key, a URL and a folder's name.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,63}$`)

func invalid(field string) error { return Refuse(Invalid, "%q is missing or not valid", field) }

func want(field string, valid bool) error {
	if valid {
		return nil
	}
	return invalid(field)
}

func oneOf[T interface {
	comparable
	Values() []T
}](value T) bool {
	return slices.Contains(value.Values(), value)
}

func all[T any](items []T, valid func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !valid(item) })
}

// isCount leaves room to count on from n, and to take it for seconds.
func isCount(n int) bool { return n >= 0 && n < math.MaxInt32 }

// isRecent reports whether a time is within what the indexes can sort.
func isRecent(t time.Time) bool { return t.Year() > 1970 && t.Year() < 4000 }

func checkState(s *State, rules *Rules) error {
	if _, known := rules.Providers[s.Provider]; !known {
		return Refuse(Invalid, "there is no provider %q", Clip(s.Provider, 100))
	}
	return cmp.Or(
		want("id", plainName.MatchString(s.ID)),
		want("home", plainName.MatchString(s.Home) || s.Home == "" && s.Workspace != ""),
		// A handle can go into a command line, where it must not pass for an option.
		want("handle", !strings.HasPrefix(s.Handle, "-") && !strings.ContainsFunc(s.Handle, unicode.IsControl)),
		want("mode", oneOf(s.Mode)),
		want("delivery", oneOf(s.Delivery)),
		want("last_turn", s.LastTurn == "" || oneOf(s.LastTurn)),
		want("last_seq", isCount(s.LastSeq)),
		want("max_attempts", isCount(s.MaxAttempts)),
		want("card_timeout_seconds", s.CardTimeoutSeconds == nil || isCount(*s.CardTimeoutSeconds)),
		want("created_at", isRecent(s.CreatedAt)),
		want("updated_at", isRecent(s.UpdatedAt)),
		// A turn and its steers can go back into a full queue.
		want("queue", len(s.Queue) <= 2*MaxQueued),
		want("grants", len(s.Grants) <= maxGrants),
		want("tasks", len(s.Tasks) <= maxTasks && all(s.Tasks, func(t Task) bool { return oneOf(t.Status) && (t.Stopping == "" || oneOf(t.Stopping)) })),
	)
}

func checkMessage(m *Message, inQueue bool) error {
	queued := m.State == Queued
	switch {
	case !oneOf(m.State):
		return invalid("state")
	case m.State == Running || m.State == Waiting || m.Offered || m.Withdrawable || m.Cancelling || m.Stopping:
		return Refuse(Invalid, "the message is part of a running turn, which an export never has")
	case queued != inQueue:
		return Refuse(Invalid, "the message is %s, which does not fit its conversation's queue", m.State)
	}
	return cmp.Or(
		want("id", plainName.MatchString(m.ID) && strings.HasPrefix(m.ID, "m") && SeqOf(m.ID) == m.Seq),
		want("text", m.Text != "" || m.Continuation && !queued),
		want("finished_at", m.Final() != queued),
		want("delivery", m.Delivery == "" || oneOf(m.Delivery)),
		want("attempt", isCount(m.Attempt)),
		want("attempts", isCount(m.Attempts)),
		want("activity_count", m.ActivityCount >= 0 && m.ActivityCount <= MaxActivity),
		want("earlier", all(m.Earlier, func(e Earlier) bool { return oneOf(e.Cause) && (e.Phase == "" || oneOf(e.Phase)) })),
		want("cards", len(m.Cards) <= maxCards && all(m.Cards, isClosedCard)),
		want("failure", (m.Failure != nil) == (m.State == Failed) && (m.Failure == nil || isFailure(m.Failure))),
	)
}

func isClosedCard(c Card) bool {
	return oneOf(c.Kind) && !c.open() && oneOf(c.Answer.Verdict) && (c.Kind != CardPermission || c.Permission != nil)
}

func isFailure(f *Failure) bool {
	return oneOf(f.Code) && f.Actions != nil &&
		all(f.Actions, func(a Action) bool { return oneOf(a.Kind) && (a.URL == "" || strings.HasPrefix(a.URL, "https://")) })
}

func checkActivity(a *Activity) error {
	return cmp.Or(
		want("kind", a.Kind == "tool" || a.Kind == "notice" || a.Kind == "thinking"),
		want("parent", a.Parent == nil || *a.Parent >= 0 && *a.Parent < a.Index),
		want("status", slices.Contains([]string{"", "done", "failed", "interrupted"}, a.Status)),
		want("offset", a.Offset >= 0),
	)
}
