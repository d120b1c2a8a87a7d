package turn

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

func (m Mode) allowsMoreThan(other Mode) bool {
	return slices.Index(m.Values(), m) > slices.Index(m.Values(), other)
}

// Guidance is what an agent is told of the mode.
func (m Mode) Guidance() string {
	return map[Mode]string{
		ModePlan:      "You are in plan mode: change nothing until the user has approved your plan.",
		ModeAsk:       "You are in ask mode: if anything about the request is unclear, ask the user before you start. Every change needs their permission.",
		ModeAgent:     "You are in agent mode: edit your workspace as needed. Other risky tools need the user's permission.",
		ModeAutopilot: "You are in autopilot mode: nobody is watching. Decide for yourself, and ask the user only if you cannot go on otherwise.",
	}[m]
}

// Decide answers a request from the mode and the grants, or returns nil if the user must.
func (s *State) Decide(request Request) *Answer {
	allow := &Answer{Verdict: Allowed}
	switch {
	case request.Kind == CardQuestion:
		return nil
	case s.Mode == ModeAutopilot:
		return allow
	case request.Permission == nil:
		return nil
	}
	switch effect := request.Permission.Effect; {
	case effect == EffectRead, effect == EffectEdit && s.Mode == ModeAgent:
		return allow
	case s.Mode == ModePlan && effect != EffectLookup:
		return &Answer{Verdict: Denied, Text: "This conversation is in plan mode, so nothing may change until the user approves a plan."}
	case s.grantIndex(request.Permission.grantID()) >= 0:
		return allow
	}
	return nil
}

// Unanswered is what an agent is told when nobody answers. It never allows anything.
func (s *State) Unanswered(request Request) Answer {
	text := "Nobody answered. "
	switch {
	case request.Kind == CardPermission:
		text += "The permission is not granted. Go on without this call, or stop and say what you need."
	case request.Kind == CardPlan:
		text += "The plan is not approved. Change nothing, and end your turn with the plan."
	case s.Mode == ModePlan:
		text += "Finish the plan, and state what you assumed."
	case s.Mode == ModeAsk:
		text += "Do not guess: end your turn and say what you need to know."
	default:
		text += "Go on with your best judgement, and state what you assumed."
	}
	return Answer{Verdict: Unanswered, Text: text}
}

// ModeAfter returns the mode that an agent goes on in, once it has this answer to a request.
func (r Request) ModeAfter(answer Answer, mode Mode) Mode {
	if r.Kind == CardPlan && answer.Verdict == Allowed {
		return ModeAgent
	}
	return mode
}

// unansweredSince says in a sentence which requests nobody answered, if any, and whether a
// permission was among them.
func unansweredSince(start time.Time, cards []Card) (notice string, refused bool) {
	const shown = 3
	var subjects []string
	for _, card := range cards {
		if card.open() || card.Answer.Verdict != Unanswered || card.OpenedAt.Before(start) {
			continue
		}
		subject := "the " + string(card.Kind)
		if call := card.Permission; call != nil {
			subject, refused = strings.TrimSpace(call.Tool+" "+Clip(firstLine(call.summary()), 100)), true
		}
		if !slices.Contains(subjects, subject) {
			subjects = append(subjects, subject)
		}
	}
	if len(subjects) > shown {
		subjects = append(subjects[:shown], fmt.Sprintf("%d more", len(subjects)-shown))
	}
	switch list := strings.Join(subjects, "; "); {
	case refused:
		return "Nobody answered, so the agent was refused: " + list + ".", true
	case list != "":
		return "Nobody answered " + strings.Join(subjects, " or ") + ".", false
	}
	return "", false
}

// A Grant allows one exact tool call for the rest of a conversation.
type Grant struct {
	ID        string    `json:"id"`
	Tool      string    `json:"tool"`
	Summary   string    `json:"summary" doc:"The command, the files or the arguments."`
	CreatedAt time.Time `json:"created_at"`
}

const maxGrants = 100

func (p *Permission) summary() string { return cmp.Or(p.Command, strings.Join(p.Paths, ", "), p.Input) }

func (p *Permission) grantID() string {
	encoded, _ := json.Marshal(p) // plain strings and slices always encode
	return "g" + digest(string(encoded))
}

func (s *State) grantIndex(id string) int {
	return slices.IndexFunc(s.Grants, func(g Grant) bool { return g.ID == id })
}

func (m *machine) grant(card *Card, answer Answer) error {
	switch {
	case card.Permission == nil || answer.Verdict != Allowed:
		return Refuse(Invalid, "Only an allowed permission can be remembered.")
	case len(m.Grants) >= maxGrants:
		return Refuse(Conflict, "This conversation already has %d grants, which is the limit. Revoke one, or allow this call once.", maxGrants)
	}
	call := card.Permission
	m.Grants = append(m.Grants, Grant{
		ID: call.grantID(), Tool: Clip(call.Tool, 100), CreatedAt: m.env.Now,
		Summary: Clip(call.summary(), maxSummaryBytes),
	})
	return nil
}

// Revoke takes back a grant.
type Revoke struct{ ID string }

func (c Revoke) apply(m *machine) error {
	i := m.grantIndex(c.ID)
	if i < 0 {
		return Refuse(NotFound, "This conversation has no grant with this id.")
	}
	m.Grants = slices.Delete(m.Grants, i, i+1)
	return nil
}
