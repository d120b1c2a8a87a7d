package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const branchPrefix = "oar/"

// A worktree is a conversation's own checkout.
type worktree struct {
	path   string
	branch string
	// pending is a file that exists from before the checkout begins until it is whole. While it
	// does, no agent has been in path, and whatever is there may be thrown away.
	pending string
	// draft is a path that a repair may use.
	draft string
	// subfolderFile holds the way from path to the agent's folder. It is absent if the two are one.
	subfolderFile string
}

func (m *Manager) worktreeAt(path string) worktree {
	id := filepath.Base(path)
	return worktree{
		path:          path,
		branch:        branchPrefix + id,
		pending:       filepath.Join(m.root, pendingFolder, id),
		draft:         filepath.Join(m.root, draftsFolder, id),
		subfolderFile: filepath.Join(m.root, subfoldersFolder, id),
	}
}

// ready needs no lock, given the order in which it looks.
func (w worktree) ready() bool { return knownToGit(w.path) && !exists(w.pending) }

// holdsWork reports whether there are files that an agent may have written.
func (w worktree) holdsWork() bool { return !exists(w.pending) && occupied(w.path) }

func (w worktree) ref() string { return "refs/heads/" + w.branch }

func (w worktree) subfolder() string {
	content, _ := os.ReadFile(w.subfolderFile) // absent for most
	return string(content)
}

// folder is where the agent works.
func (w worktree) folder() string { return filepath.Join(w.path, w.subfolder()) }

// prepareWorktree reports whether there was anything to do.
func (m *Manager) prepareWorktree(ctx context.Context, tree worktree, source Source, slow func(string)) (created bool, err error) {
	if !tree.ready() {
		created, err = m.makeWorktree(ctx, tree, source, slow)
	}
	switch {
	case err == nil && !exists(tree.folder()):
		return true, m.restoreSubfolder(ctx, tree)
	case err != nil && isPath(source.Repo) && tree.lostRepository():
		return false, fmt.Errorf("%w. The conversation's files are still in %s. Put the repository back, or a new clone of it; "+
			"if it has moved, run `git worktree repair` where it is now", err, tree.path)
	}
	return created, err
}

// makeWorktree returns false if another process was first.
func (m *Manager) makeWorktree(ctx context.Context, tree worktree, source Source, slow func(string)) (bool, error) {
	repo, err := m.repositoryOf(ctx, source.Repo)
	if err != nil {
		return false, err
	}
	seen, _ := repo.lastFetch()
	if slow != nil {
		line := repo.activity() + " " + source.Repo
		defer after(m.slowAfter, func() { slow(line) })()
	}

	lock, err := repo.lock(ctx)
	if err != nil {
		return false, err
	}
	defer lock.Close()
	if tree.ready() {
		return false, nil
	}
	if err := repo.ensureBranch(ctx, tree, source.Ref, seen); err != nil {
		return false, err
	}
	if repo.subfolder != "" {
		if err := writeFile(tree.subfolderFile, repo.subfolder); err != nil {
			return false, err
		}
	}
	if tree.holdsWork() {
		return true, repo.repair(ctx, tree)
	}
	return true, repo.checkOut(ctx, tree)
}

func (r repository) activity() string {
	switch {
	case r.url == "":
		return "Checking out"
	case exists(r.dir):
		return "Fetching"
	}
	return "Cloning"
}

func (r repository) checkOut(ctx context.Context, tree worktree) error {
	if err := writeFile(tree.pending, ""); err != nil {
		return err
	}
	if err := r.discard(ctx, tree); err != nil {
		return err
	}
	checkout, err := r.checkoutOf(ctx, tree, tree.path)
	if err != nil {
		return errors.Join(err, os.Remove(tree.pending))
	}
	if err := r.runHolding(ctx, tree.pending, append([]string{"worktree", "add"}, checkout...)...); err != nil {
		return err
	}
	if err := r.attach(ctx, tree, tree.path); err != nil {
		return err
	}
	return os.Remove(tree.pending)
}

// restoreSubfolder brings the agent's folder back if it was deleted, or left out of a sparse checkout.
func (m *Manager) restoreSubfolder(ctx context.Context, tree worktree) error {
	// This fails if the branch no longer has the folder, which then starts empty.
	_, _ = m.git.in(tree.path).run(ctx, "checkout", "--ignore-skip-worktree-bits", "--", ":(literal)"+tree.subfolder())
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return os.MkdirAll(tree.folder(), 0o700)
}

// discard clears away a worktree that is missing or was never finished.
func (r repository) discard(ctx context.Context, tree worktree) error {
	if exists(tree.pending) {
		// The git of a killed worker may still be writing here, and would delete the next checkout.
		orphan, err := waitForLock(ctx, tree.pending)
		if err != nil {
			return err
		}
		defer orphan.Close()
	}
	if err := os.RemoveAll(tree.path); err != nil {
		return err
	}
	// Pruning would also drop the user's records.
	return os.RemoveAll(r.recordOf(tree))
}

// after calls f once d has passed. Calling stop prevents that, or waits for f to return.
func after(d time.Duration, f func()) (stop func()) {
	done := make(chan struct{})
	timer := time.AfterFunc(d, func() {
		defer close(done)
		f()
	})
	return func() {
		if !timer.Stop() {
			<-done
		}
	}
}
