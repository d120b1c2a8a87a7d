package copilot

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/oar-relay/oar/internal/turn"
)

// ask puts a request that one of the SDK's handlers received.
func (s *session) ask(request turn.Request) (turn.Answer, error) {
	var ctx context.Context
	if err := s.locked(s.life, func() error { ctx = s.cards.ctx; return nil }); err != nil {
		return turn.Answer{}, err
	}
	return s.host.Ask(ctx, request), nil
}

func (s *session) askAboutPlan(request sdk.ExitPlanModeRequest, _ sdk.ExitPlanModeInvocation) (sdk.ExitPlanModeResult, error) {
	answer, err := s.ask(turn.Request{Kind: turn.CardPlan, Plan: cmp.Or(strings.TrimSpace(request.PlanContent), request.Summary)})
	if answer.Verdict != turn.Allowed {
		return sdk.ExitPlanModeResult{Feedback: answer.Text}, err
	}
	return sdk.ExitPlanModeResult{Approved: true, SelectedAction: "interactive"}, nil
}

// askQuestions answers a form, which comes from the CLI's ask_user or from an MCP server.
func (s *session) askQuestions(form sdk.ElicitationContext) (sdk.ElicitationResult, error) {
	fields := formFields(value(form.RequestedSchema))
	answer, err := s.ask(turn.Request{Kind: turn.CardQuestion, Questions: questions(form, fields)})
	content := map[string]sdk.ElicitationFieldValue{}
	switch {
	case err != nil, answer.Verdict == turn.Withdrawn:
		return sdk.ElicitationResult{Action: sdk.ElicitationActionCancel}, nil
	case answer.Verdict == turn.Answered:
		for i, selection := range answer.Selections[:min(len(fields), len(answer.Selections))] {
			content[fields[i].name] = fields[i].parse(selection)
		}
	case form.ElicitationSource != nil:
		return sdk.ElicitationResult{Action: sdk.ElicitationActionDecline}, nil
	default: // a declined form cannot say why
		content[fields[0].name] = answer.Text
	}
	return sdk.ElicitationResult{Action: sdk.ElicitationActionAccept, Content: content}, nil
}

// A field is one property of a form's JSON schema.
type field struct {
	name                     string
	Type, Title, Description string
	Enum, EnumNames          []string
	OneOf, AnyOf             []option
	Items                    *field
}

type option struct{ Const, Title string }

// formFields returns at least one field. The SDK loses their order, but for the required ones.
func formFields(schema sdk.ElicitationSchema) []field {
	var fields []field
	for _, name := range slices.Concat(schema.Required, slices.Sorted(maps.Keys(schema.Properties))) {
		property, exists := schema.Properties[name]
		if exists && !slices.ContainsFunc(fields, func(f field) bool { return f.name == name }) {
			f := field{name: name}
			_ = json.Unmarshal([]byte(encode(property)), &f) // what does not fit is asked as free text
			fields = append(fields, f)
		}
	}
	if len(fields) == 0 {
		return []field{{name: "answer"}}
	}
	return fields
}

func questions(form sdk.ElicitationContext, fields []field) []turn.Question {
	var asked []turn.Question
	for i, f := range fields {
		text := f.Description
		if len(fields) > 1 {
			text = cmp.Or(text, f.Title, f.name)
		}
		if i == 0 {
			text = strings.TrimSpace(strings.TrimSpace(form.Message+"\n"+value(form.URL)) + "\n\n" + text)
		}
		question := turn.Question{Text: text, Header: f.Title, MultiSelect: f.Type == "array"}
		for _, o := range f.options() {
			question.Choices = append(question.Choices, turn.Choice{Label: o.label()})
		}
		asked = append(asked, question)
	}
	return asked
}

func (o option) label() string { return cmp.Or(o.Title, o.Const) }

func (f field) options() []option {
	if f.Items != nil {
		return f.Items.options()
	}
	if f.Type == "boolean" {
		return []option{{"true", "Yes"}, {"false", "No"}}
	}
	options := slices.Concat(f.OneOf, f.AnyOf)
	for i, constant := range f.Enum {
		o := option{Const: constant}
		if i < len(f.EnumNames) {
			o.Title = f.EnumNames[i]
		}
		options = append(options, o)
	}
	return options
}

// parse turns chosen labels or free text into the field's type, as far as they fit it.
func (f field) parse(selection []string) sdk.ElicitationFieldValue {
	options, values := f.options(), slices.Clone(selection)
	for i, label := range values {
		if at := slices.IndexFunc(options, func(o option) bool { return o.label() == label }); at >= 0 {
			values[i] = options[at].Const
		}
	}
	text := strings.Join(values, ", ")
	var number float64
	switch f.Type {
	case "array":
		return values
	case "boolean":
		if yes, err := strconv.ParseBool(text); err == nil {
			return yes
		}
	case "number", "integer":
		if json.Unmarshal([]byte(text), &number) == nil {
			return number
		}
	}
	return text
}
