package functions

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/workspace"
	"github.com/oar-relay/oar/jobs"
)

// NewConversation describes a conversation to create.
type NewConversation struct {
	Provider           string            `json:"provider" maxLength:"100" example:"claude" doc:"An id from GET /v1/providers."`
	Workspace          string            `json:"workspace,omitempty" maxLength:"4096" example:"~/code/shop" doc:"A folder on the worker."`
	Repo               string            `json:"repo,omitempty" maxLength:"4096" doc:"Anything that git clones, as a path on the worker or a URL, or a folder inside a repository on the worker. The conversation gets a worktree and a branch of its own."`
	Ref                string            `json:"ref,omitempty" maxLength:"255" doc:"The branch, tag or commit to start from. If absent, the repository's HEAD."`
	Mode               turn.Mode         `json:"mode,omitempty" doc:"If absent, agent."`
	Model              string            `json:"model,omitempty" maxLength:"200" doc:"If absent, the provider's default."`
	Title              string            `json:"title,omitempty" maxLength:"200"`
	Pool               string            `json:"pool,omitempty" pattern:"^[a-z0-9][a-z0-9._-]{0,62}$" doc:"If absent, the least loaded one that has the provider, or the first to come."`
	Delivery           turn.Delivery     `json:"delivery,omitempty" doc:"For messages that name none. If absent, auto."`
	Labels             map[string]string `json:"labels,omitempty" maxProperties:"32"`
	PauseOnFailure     bool              `json:"pause_on_failure,omitempty" doc:"Pauses the queue when a turn fails for good."`
	MaxAttempts        int               `json:"max_attempts,omitempty" minimum:"1" doc:"Lowers the relay's limit."`
	CardTimeoutSeconds *int              `json:"card_timeout_seconds,omitempty" minimum:"0" doc:"Shortens the relay's timeout. With 0, no card waits."`
}

// Idempotent makes a request safe to repeat.
type Idempotent struct {
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Any text. A repeat with the same key does nothing more, and returns the same thing."`
}

type createInput struct {
	Idempotent
	Body NewConversation
}

func (a *API) createConversation(ctx context.Context, in *createInput) (*body[turn.Conversation], error) {
	request, err := in.Body.profile()
	if err != nil {
		return nil, err
	}
	profile := request
	profile.ID = store.ConversationID(in.Key)
	if _, err := a.Store.State(ctx, profile.ID); errors.Is(err, turn.ErrNoConversation) {
		if err := a.place(ctx, &profile); err != nil {
			return nil, err
		}
	} else if err != nil {
		return nil, err
	}
	return a.changeConversation(ctx, profile.ID, turn.Create{Profile: profile, Request: request})
}

func (n NewConversation) profile() (turn.Profile, error) {
	profile := turn.Profile{
		Provider: word(n.Provider), Mode: word(n.Mode), Delivery: word(n.Delivery), Pool: word(n.Pool),
		Title: oneLine(n.Title), Model: strings.TrimSpace(n.Model),
		Workspace: strings.TrimSpace(n.Workspace), Repo: strings.TrimSpace(n.Repo), Ref: strings.TrimSpace(n.Ref),
		PauseOnFailure: n.PauseOnFailure, MaxAttempts: n.MaxAttempts, CardTimeoutSeconds: n.CardTimeoutSeconds,
	}
	var ids []string
	for _, provider := range providers.All {
		ids = append(ids, provider.ID)
	}
	if !slices.Contains(ids, profile.Provider) {
		return profile, turn.Refuse(turn.Invalid, "There is no provider %q. The providers are %s.", profile.Provider, strings.Join(ids, ", "))
	}
	if err := workspace.Validate(workspace.Source{Folder: profile.Workspace, Repo: profile.Repo, Ref: profile.Ref}); err != nil {
		return profile, turn.Refuse(turn.Invalid, "%v", err)
	}
	var err error
	profile.Labels, err = tidyLabels(n.Labels)
	return profile, cmp.Or(err, checkModel(profile.Model))
}

// place picks the conversation's pool: the least loaded one that has its provider and its folder.
// Where no worker can say, the choice and the check are left to the first turn.
func (a *API) place(ctx context.Context, profile *turn.Profile) error {
	relay, err := a.Store.Relay(ctx)
	var unfinished map[string]int
	if err == nil && len(relay.Pools()) > 1 {
		unfinished, err = a.Store.PoolLoad(ctx)
	}
	if err != nil {
		return err
	}
	var missing error
	for _, pool := range relay.PoolsFor(*profile, unfinished) {
		if profile.Workspace != "" {
			folder, err := jobs.NewPool(a.Store, relay, pool).Resolve(ctx, profile.Workspace)
			if _, refused := errors.AsType[*turn.Refusal](err); refused {
				missing = err
				continue
			}
			profile.Workspace = cmp.Or(folder, profile.Workspace)
		}
		if profile.Workspace != "" || relay.Capacity(pool, profile.Provider) > 0 {
			profile.Pool = pool
		}
		return nil
	}
	return missing
}
