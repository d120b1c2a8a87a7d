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
}

func (m *Manager) worktreeAt(path string) worktree {
	id := filepath.Base(path)
	return worktree{
		path:    path,
		branch:  branchPrefix + id,
		pending: filepath.Join(m.root, pendingFolder, id),
		draft:   filepath.Join(m.root, draftsFolder, id),
	}
}

// ready needs no lock, given the order in which it looks.
func (w worktree) ready() bool { return knownToGit(w.path) && !exists(w.pending) }

// holdsWork reports whether there are files that an agent may have written.
func (w worktree) holdsWork() bool { return !exists(w.pending) && occupied(w.path) }

func (w worktree) ref() string { return "refs/heads/" + w.branch }

// prepareWorktree reports whether there was anything to do.
func (m *Manager) prepareWorktree(ctx context.Context, tree worktree, source Source, slow func(string)) (bool, error) {
	if tree.ready() {
		return false, nil
	}
	repo, err := m.repositoryOf(ctx, source.Repo)
	if err != nil {
		if tree.holdsWork() {
			err = fmt.Errorf("%w. The conversation's files are still in %s. Put the repository back, "+
				"or run `git worktree repair` where it is now", err, tree.path)
		}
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
	if err := repo.update(ctx, seen); err != nil {
		return false, err
	}
	if tree.holdsWork() {
		return true, repo.repair(ctx, tree, source.Ref)
	}
	return true, repo.checkOut(ctx, tree, source.Ref)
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

func (r repository) checkOut(ctx context.Context, tree worktree, ref string) error {
	if err := writeFile(tree.pending, ""); err != nil {
		return err
	}
	if err := r.discard(ctx, tree); err != nil {
		return err
	}
	if err := r.ensureBranch(ctx, tree, ref); err != nil {
		return errors.Join(err, os.Remove(tree.pending))
	}
	if err := r.runHolding(ctx, tree.pending, "worktree", "add", "--", tree.path, tree.branch); err != nil {
		return err
	}
	return os.Remove(tree.pending)
}

// ensureBranch makes the conversation's branch at ref. One that is there already may hold the
// conversation's work, and is never reset.
func (r repository) ensureBranch(ctx context.Context, tree worktree, ref string) error {
	if r.commit(ctx, tree.ref()) != "" {
		other, err := r.run(ctx, "for-each-ref", "--format=%(worktreepath)", tree.ref())
		if other != "" {
			return fmt.Errorf("the branch %s is checked out in %s; run `git switch --detach` there", tree.branch, other)
		}
		return err
	}
	commit, err := r.resolve(ctx, ref)
	if err == nil {
		_, err = r.run(ctx, "branch", "--", tree.branch, commit)
	}
	return err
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
	_ = os.Remove(filepath.Join(r.gitDir, tree.ref()+".lock")) // left if git was killed while it made the branch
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
