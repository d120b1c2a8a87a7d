package functions

import (
	"context"
	"net/http"

	"github.com/oar-relay/oar/internal/turn"
)

// CardAnswer answers a card.
type CardAnswer struct {
	Text       string     `json:"text,omitempty" doc:"The answer to a question: a choice's label or free text. With allow false, what to tell the agent."`
	Selections [][]string `json:"selections,omitempty" maxItems:"100" doc:"In place of text: for each question of the card, its answers."`
	Allow      *bool      `json:"allow,omitempty" doc:"For a permission or a plan."`
	Remember   bool       `json:"remember,omitempty" doc:"Allow for this conversation: the very same call is not asked about again."`
}

type (
	answerInput struct {
		InConversation
		Card string `path:"card" doc:"The card's id."`
		Body CardAnswer
	}
	revokeInput struct {
		InConversation
		Grant string `path:"grant" doc:"The grant's id."`
	}
)

func (a *API) addCards() {
	handle(a, operation{
		id: "answerCard", route: "POST /v1/conversations/{id}/cards/{card}/answer", tag: "Cards", summary: "Answer a card",
		description: "The first answer wins; a later one gets 409. The message's `cards` show the one that won.", errors: []int{http.StatusConflict},
	}, func(ctx context.Context, in *answerInput) (*body[*turn.Card], error) {
		answer := turn.AnswerCard{ID: in.Card, Text: in.Body.Text, Selections: in.Body.Selections, Allow: in.Body.Allow, Remember: in.Body.Remember}
		outcome, err := a.Store.Apply(ctx, in.ID, answer)
		if err != nil {
			return nil, err
		}
		return respond(outcome.Card, nil)
	})

	handle(a, operation{
		id: "revokeGrant", route: "DELETE /v1/conversations/{id}/grants/{grant}", tag: "Cards", summary: "Revoke a grant",
		description: "Takes back an \"Allow for this conversation\". The conversation's `grants` list them.",
	}, func(ctx context.Context, in *revokeInput) (*body[turn.Conversation], error) {
		return a.changeConversation(ctx, in.ID, turn.Revoke{ID: in.Grant})
	})
}
