package functions

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// InConversation names a conversation in a path.
type InConversation struct {
	ID string `path:"id" doc:"The conversation's id."`
}

// ConversationChange changes the fields that it names.
type ConversationChange struct {
	Title              *string           `json:"title,omitempty" maxLength:"200"`
	Mode               *turn.Mode        `json:"mode,omitempty" doc:"Applies at once, to a running turn too."`
	Model              *string           `json:"model,omitempty" maxLength:"200" doc:"Applies from the next turn. Empty is the provider's default."`
	Delivery           *turn.Delivery    `json:"delivery,omitempty"`
	Paused             *bool             `json:"paused,omitempty" doc:"Holds the queue back, or resumes it. A running turn goes on."`
	PauseOnFailure     *bool             `json:"pause_on_failure,omitempty"`
	MaxAttempts        *int              `json:"max_attempts,omitempty" minimum:"0" doc:"0 goes back to the relay's limit."`
	CardTimeoutSeconds *int              `json:"card_timeout_seconds,omitempty" minimum:"-1" doc:"-1 goes back to the relay's timeout."`
	Labels             map[string]string `json:"labels,omitempty" maxProperties:"32" doc:"Replaces all the labels."`
}

type listConversationsInput struct {
	Paging
	Labels []string `query:"label,explode" maxItems:"32" doc:"name=value. Repeat it to require several."`
	Sort   string   `query:"sort" enum:"created,updated" default:"created" doc:"Newest first by this time. Only created keeps pages stable while conversations are in use."`
}

func (a *API) addConversations() {
	const tag = "Conversations"
	handle(a, operation{
		id: "createConversation", route: "POST /v1/conversations", tag: tag, summary: "Create a conversation", status: http.StatusCreated,
		description: "It works in the folder that `workspace` names, in a git worktree of its own made from `repo` and `ref`, or else in a new folder.",
	}, a.createConversation)

	handle(a, operation{
		id: "listConversations", route: "GET /v1/conversations", tag: tag, summary: "List conversations",
		description: "Newest first.",
	}, a.listConversations)

	handle(a, operation{
		id: "getConversation", route: "GET /v1/conversations/{id}", tag: tag, summary: "Get a conversation",
		description: "Says whether it is busy or paused, and what the send button reads.",
	}, func(ctx context.Context, in *InConversation) (*body[turn.Conversation], error) {
		state, err := a.Store.State(ctx, in.ID)
		if err != nil {
			return nil, err
		}
		return respond(a.Store.View(ctx, state))
	})

	handle(a, operation{
		id: "updateConversation", route: "PATCH /v1/conversations/{id}", tag: tag, summary: "Change a conversation",
		description: "Renames it, changes its options, pauses its queue or resumes it.",
	}, a.updateConversation)

	handle(a, operation{
		id: "deleteConversation", route: "DELETE /v1/conversations/{id}", tag: tag, summary: "Delete a conversation",
		description: "Ends its agent and drops its queue and transcript. A folder or branch that holds work which exists nowhere else is kept.",
	}, func(ctx context.Context, in *InConversation) (*struct{}, error) {
		_, err := a.Store.Apply(ctx, in.ID, turn.Delete{})
		return &struct{}{}, err
	})

	handle(a, operation{
		id: "killSession", route: "POST /v1/conversations/{id}/kill", tag: tag, summary: "Kill the session",
		description: "Ends the agent and every process that it started, and fails a running turn. The next message starts a new agent with the history intact.",
	}, a.killSession)

	handle(a, operation{
		id: "stopTask", route: "POST /v1/conversations/{id}/tasks/{task}/stop", tag: tag, summary: "Stop a background task",
		description: "Tells the agent to stop it. The conversation's `tasks` then show its fate.", errors: []int{http.StatusConflict},
	}, func(ctx context.Context, in *struct {
		InConversation
		Task string `path:"task" doc:"The task's id."`
	},
	) (*body[turn.Conversation], error) {
		return a.changeConversation(ctx, in.ID, turn.StopTask{ID: in.Task})
	})
}

func (a *API) changeConversation(ctx context.Context, id string, command turn.Command) (*body[turn.Conversation], error) {
	outcome, err := a.Store.Apply(ctx, id, command)
	if err != nil {
		return nil, err
	}
	return respond(a.Store.View(ctx, outcome.State))
}

func (a *API) listConversations(ctx context.Context, in *listConversationsInput) (*body[List[turn.Conversation]], error) {
	labels := map[string]string{}
	for _, label := range in.Labels {
		name, value, ok := strings.Cut(label, "=")
		if _, repeated := labels[name]; !ok || repeated {
			return nil, turn.Refuse(turn.Invalid, "label takes name=value, with each name once, not %q.", turn.Clip(label, 100))
		}
		labels[name] = value
	}
	labels, err := tidyLabels(labels)
	if err != nil {
		return nil, err
	}
	page, err := a.Store.Conversations(ctx, store.Query{Labels: labels, ByUpdate: in.Sort == "updated", Cursor: in.Cursor, Limit: in.Limit})
	return respond(listOf(page.Items, page.Next), err)
}

func (a *API) updateConversation(ctx context.Context, in *struct {
	InConversation
	Body ConversationChange
},
) (*body[turn.Conversation], error) {
	change := in.Body
	update := turn.Update{
		Title: optional(change.Title, oneLine), Model: optional(change.Model, strings.TrimSpace),
		Mode: optional(change.Mode, word), Delivery: optional(change.Delivery, word),
		Paused: change.Paused, PauseOnFailure: change.PauseOnFailure,
		MaxAttempts: change.MaxAttempts, CardTimeoutSeconds: change.CardTimeoutSeconds,
	}
	var err error
	if update.Labels, err = tidyLabels(change.Labels); err == nil && update.Model != nil {
		err = checkModel(*update.Model)
	}
	if err != nil {
		return nil, err
	}
	return a.changeConversation(ctx, in.ID, update)
}

func oneLine(text string) string { return strings.Join(strings.Fields(turn.Tidy(text)), " ") }

var (
	labelName = regexp.MustCompile(`^[a-z0-9][a-z0-9._/-]{0,62}$`)
	// A model's name goes into a command line, where it must not pass for an option.
	modelName = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9 ._:/@\[\]()=,+-]*)?$`)
)

func checkModel(model string) error {
	if !modelName.MatchString(model) {
		return turn.Refuse(turn.Invalid, "model takes a model's name, which starts with a letter or a digit, not %q.", model)
	}
	return nil
}

func tidyLabels(labels map[string]string) (map[string]string, error) {
	const maxValueBytes = 256
	if labels == nil {
		return nil, nil //nolint:nilnil // absent labels stay absent
	}
	tidy := make(map[string]string, len(labels))
	for name, value := range labels {
		name, value = word(name), strings.TrimSpace(value)
		if _, repeated := tidy[name]; repeated || !labelName.MatchString(name) || len(value) > maxValueBytes {
			return nil, turn.Refuse(turn.Invalid, "The label %q is not valid. A name has up to 63 letters, digits and . _ / - and is used once; a value has up to %d bytes.",
				turn.Clip(name, 100), maxValueBytes)
		}
		tidy[name] = value
	}
	return tidy, nil
}

// killSession gives the worker a moment to list the killed turn's changed files, but does not depend on it.
func (a *API) killSession(ctx context.Context, in *InConversation) (*body[turn.Conversation], error) {
	outcome, err := a.Store.Apply(ctx, in.ID, turn.Kill{})
	if err != nil {
		return nil, err
	}
	if killed := outcome.Message; killed != nil && outcome.State.Finalizing() != 0 && outcome.State.Dispatch != nil {
		listed := func(*turn.Message) bool {
			state, err := a.Store.State(ctx, in.ID)
			return err != nil || state.Finalizing() == 0
		}
		_, _ = a.await(ctx, &InMessage{*in, turn.MessageID(killed.ID)}, 2*time.Second, listed) // the Kill stands either way
	}
	return respond(a.Store.View(ctx, outcome.State))
}
