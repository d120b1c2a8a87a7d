package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/oar-relay/oar/internal/turn"
	"github.com/oar-relay/oar/internal/workspace"
)

// Workspaces is what sessions need of a workspace.Manager.
type Workspaces interface {
	Prepare(ctx context.Context, home string, source workspace.Source, slow func(line string)) (workspace.Place, error)
	Watch(place workspace.Place) (*workspace.Watch, error)
	Snapshot(ctx context.Context, folder string) (string, error)
	Changes(ctx context.Context, folder, snapshot string) ([]turn.FileChange, error)
}

func sourceOf(state *turn.State) workspace.Source {
	if state.Home == "" {
		return workspace.Source{Folder: state.Workspace}
	}
	return workspace.Source{Repo: state.Repo, Ref: state.Ref}
}

// snapshot notes the workspace as it is before a message's first attempt, so that the message's list
// has the changes of all its attempts. It is empty for a later one, and where there is no git.
func (m *Manager) snapshot(ctx context.Context, state *turn.State, folder string) (string, error) {
	if state.Baseline.Seq == state.Turn.Seq {
		return "", nil
	}
	return withGitTimeout(ctx, func(ctx context.Context) (string, error) { return m.Workspaces.Snapshot(ctx, folder) })
}

// gitTimeout keeps a slow repository from holding up a turn for the sake of a list.
const gitTimeout = 20 * time.Second

func withGitTimeout[T any](ctx context.Context, run func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	result, err := run(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("git took more than %s", gitTimeout)
	}
	return result, err
}
