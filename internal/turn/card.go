package turn

import "time"

// Mode says how much an agent may do unasked.
type Mode string

// The modes, from the one that allows least to the one that allows most.
const (
	ModePlan      Mode = "plan"
	ModeAsk       Mode = "ask"
	ModeAgent     Mode = "agent"
	ModeAutopilot Mode = "autopilot"
)

// CardKind says what a card asks for.
type CardKind string

// The kinds of card.
const (
	CardQuestion   CardKind = "question"
	CardPlan       CardKind = "plan"
	CardPermission CardKind = "permission"
)

// A Request is what an agent wants from its user. Kind says which other field is set.
type Request struct {
	Kind       CardKind    `json:"kind"`
	Questions  []Question  `json:"questions,omitempty"`
	Plan       string      `json:"plan,omitempty" doc:"The plan to approve, in Markdown."`
	Permission *Permission `json:"permission,omitempty"`
	Subagent   string      `json:"subagent,omitempty" doc:"The task of the subagent that asks, if one does."`
}

// A Question always takes free text, whether or not it has choices.
type Question struct {
	Text        string   `json:"text"`
	Header      string   `json:"header,omitempty" doc:"A word or two that name the topic."`
	Choices     []Choice `json:"choices,omitempty"`
	MultiSelect bool     `json:"multi_select,omitempty"`
}

// A Choice is one suggested answer to a question.
type Choice struct {
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// A Permission describes one tool call exactly. A grant covers only calls that are equal in every
// field, so wording that a model varies from call to call does not belong here.
type Permission struct {
	Tool    string   `json:"tool"`
	Effect  Effect   `json:"effect"`
	Command string   `json:"command,omitempty" doc:"The shell command to run."`
	Paths   []string `json:"paths,omitempty" doc:"The files to read or change."`
	Diff    string   `json:"diff,omitempty" doc:"The change, as a unified diff."`
	Input   string   `json:"input,omitempty" doc:"Any other arguments, as JSON."`
}

// Effect classes a tool call, so that each mode means the same on every provider.
type Effect string

// The effects of a tool call.
const (
	// EffectRead reads inside the workspace. Every mode allows it.
	EffectRead Effect = "read"
	// EffectEdit changes ordinary files inside the workspace.
	EffectEdit Effect = "edit"
	// EffectLookup changes nothing but looks beyond the workspace: other files, the web.
	EffectLookup Effect = "lookup"
	// EffectOther is everything else, shell commands included.
	EffectOther Effect = "other"
)

// Verdict says how a card was closed.
type Verdict string

// The ways a card closes. Only Allowed grants a permission or approves a plan.
const (
	Answered   Verdict = "answered"
	Allowed    Verdict = "allowed"
	Denied     Verdict = "denied"
	Unanswered Verdict = "unanswered"
	Withdrawn  Verdict = "withdrawn"
)

// An Answer closes a card.
type Answer struct {
	Verdict Verdict `json:"verdict"`
	// Selections is set when the verdict is Answered, with an entry for every question.
	Selections [][]string `json:"selections,omitempty" doc:"For each question, the chosen labels or the free text."`
	// Text is never empty when the verdict is Denied, Unanswered or Withdrawn.
	Text string `json:"text,omitempty" doc:"What the agent was told."`
}

// A Card is a request that was put to the user.
type Card struct {
	ID string `json:"id"`
	Request
	OpenedAt time.Time `json:"opened_at"`
	ClosedAt time.Time `json:"closed_at,omitzero"`
	Answer   *Answer   `json:"answer,omitempty" doc:"Absent while the card is open."`
}
