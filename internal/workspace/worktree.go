package workspace

import (
	"context"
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
}

func (m *Manager) worktreeAt(path string) worktree {
	id := filepath.Base(path)
	return worktree{path: path, branch: branchPrefix + id, pending: filepath.Join(m.root, pendingFolder, id)}
}

// ready needs no lock, given the order in which it looks.
func (w worktree) ready() bool { return isTop(w.path) && !exists(w.pending) }

func (w worktree) ref() string { return "refs/heads/" + w.branch }

func (m *Manager) prepareWorktree(ctx context.Context, tree worktree, source Source, slow func(string)) error {
	if tree.ready() {
		return nil
	}
	repo, err := m.repositoryOf(ctx, source.Repo)
	if err != nil {
		return err
	}
	seen, _ := repo.lastFetch()
	if slow != nil {
		line := repo.activity() + " " + source.Repo
		defer after(m.slowAfter, func() { slow(line) })()
	}

	lock, err := repo.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if tree.ready() {
		return nil
	}
	if !exists(tree.pending) && occupied(tree.path) {
		return fmt.Errorf("%s holds files but is no worktree; move them away", tree.path)
	}
	if err := repo.update(ctx, seen); err != nil {
		return err
	}
	return repo.checkOut(ctx, tree, source.Ref)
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
	// A branch that is there already may hold the conversation's work, and is never reset.
	add := []string{"worktree", "add", "--", tree.path, tree.branch}
	if r.commit(ctx, tree.ref()) == "" {
		commit, err := r.resolve(ctx, ref)
		if err != nil {
			return err
		}
		add = []string{"worktree", "add", "-b", tree.branch, "--", tree.path, commit}
	}

	if err := writeFile(tree.pending, ""); err != nil {
		return err
	}
	if err := r.discard(ctx, tree); err != nil {
		return err
	}
	if err := r.runHolding(ctx, tree.pending, add...); err != nil {
		return err
	}
	return os.Remove(tree.pending)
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
	// This fails if git has no record of it. Pruning would also drop the user's records.
	_, _ = r.run(ctx, "worktree", "remove", "--force", "--force", "--", tree.path)
	return ctx.Err()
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
