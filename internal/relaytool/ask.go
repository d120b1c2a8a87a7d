package relaytool

import (
	"context"
	"strings"

	"github.com/oar-relay/oar/internal/turn"
)

const askUserDescription = "Ask the user a question and wait for the answer, which can take hours. " +
	"Use it when you need a decision or a fact that only the user has."

type askUserInput struct {
	Question    string   `json:"question"`
	Choices     []string `json:"choices,omitempty" jsonschema:"Answers to suggest. The user may always write their own."`
	MultiSelect bool     `json:"multi_select,omitempty" jsonschema:"Whether several choices may be picked."`
}

func (c *caller) askUser(ctx context.Context, input askUserInput) (string, error) {
	if strings.TrimSpace(input.Question) == "" {
		return "", turn.Refuse(turn.Invalid, "The question is empty.")
	}
	question := turn.Question{Text: input.Question, MultiSelect: input.MultiSelect}
	for _, label := range input.Choices {
		question.Choices = append(question.Choices, turn.Choice{Label: label})
	}
	return c.session.Ask(ctx, turn.Request{Kind: turn.CardQuestion, Questions: []turn.Question{question}}).Text, nil
}
