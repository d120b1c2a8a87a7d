// Package workspace gives each conversation a folder to work in, and tells which files a turn
// changed there. It drives the git program, version 2.31 or later.
package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/oar-relay/oar/internal/turn"
)

// The root holds a folder named after each conversation, and these.
const (
	clonesFolder     = ".clones"
	draftsFolder     = ".drafts"
	locksFolder      = ".locks"
	pendingFolder    = ".pending"
	snapshotsFolder  = ".snapshots"
	subfoldersFolder = ".subfolders"
)

// A Manager keeps the workspaces under one root. Any number of goroutines and processes may share
// a root.
type Manager struct {
	root string
	home string
	git  git
	// slowAfter is how long preparing may take before the user is told.
	slowAfter time.Duration
	// stallAfter is how long a remote may stay silent.
	stallAfter time.Duration
	// sweptOn is the day on which old snapshots were last removed.
	sweptOn atomic.Int64
}

// New returns a manager that creates root when it first needs it, and runs git in environ.
func New(root string, environ []string) *Manager {
	if absolute, err := filepath.Abs(root); err == nil {
		root = absolute
	}
	return &Manager{
		root:       root,
		home:       homeIn(environ),
		git:        newGit(environ),
		slowAfter:  time.Second,
		stallAfter: 2 * time.Minute,
	}
}

// A Place is where a conversation works.
type Place struct {
	// Path is absolute and free of links, so equal folders have equal paths. If the source
	// names a subfolder of a repository, it is that subfolder of the worktree.
	Path string
	// Branch is empty unless the place is a worktree of the conversation's own.
	Branch string
	// Created says that Prepare had to make, remake or repair the place just now.
	Created bool
	// top is the top of the conversation's worktree, if it has one.
	top string
}

// Prepare returns a conversation's place, and makes it if it is not there yet. If that takes a
// while, slow gets a line for the user; it may be nil, and is not called after Prepare returns.
// The error is a *turn.Fault unless ctx has ended.
func (m *Manager) Prepare(ctx context.Context, conversationID string, source Source, slow func(line string)) (Place, error) {
	path, err := m.pathOf(conversationID)
	if err == nil {
		err = Validate(source)
	}
	if err != nil {
		return Place{}, turn.Faultf(turn.CodeNoWorkspace, "The workspace is not valid: %v.", err)
	}

	var place Place
	switch {
	case source.Folder != "":
		path = source.Folder
	case source.Repo != "":
		tree := m.worktreeAt(path)
		if place.Created, err = m.prepareWorktree(ctx, tree, source, slow); err != nil {
			if ctx.Err() != nil {
				return Place{}, ctx.Err()
			}
			return Place{}, turn.Faultf(turn.CodeCloneFailed, "No worktree could be made from %s: %v.", source.Repo, err)
		}
		path, place.Branch, place.top = tree.folder(), tree.branch, tree.path
	default:
		place.Created = !exists(path)
		if err := os.MkdirAll(path, 0o700); err != nil {
			return Place{}, turn.Faultf(turn.CodeNoWorkspace, "The workspace %s could not be created: %v.", path, reason(err))
		}
	}
	if place.Path, err = m.Resolve(path); err != nil {
		return Place{}, err
	}
	return place, nil
}

// plainID matches what is safe as the name of both a folder and a branch.
var plainID = regexp.MustCompile(`^[A-Za-z0-9][\w-]*$`)

func (m *Manager) pathOf(conversationID string) (string, error) {
	if !plainID.MatchString(conversationID) {
		return "", fmt.Errorf("%q is not a conversation's id", conversationID)
	}
	return filepath.Join(m.root, conversationID), nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// writeFile also creates the file's folder.
func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}
