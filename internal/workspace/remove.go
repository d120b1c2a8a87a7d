package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Remove deletes what Prepare made for a conversation, except for work that exists nowhere else.
// kept says in a sentence what stayed and why. It is empty if nothing did, and for a folder that
// the user named, which is never touched.
func (m *Manager) Remove(ctx context.Context, conversationID string, source Source) (kept string, err error) {
	path, err := m.pathOf(conversationID)
	switch {
	case err != nil || source.Folder != "":
		return "", err
	case source.Repo != "":
		return m.removeWorktree(ctx, m.worktreeAt(path), source.Repo)
	case occupied(path):
		return fmt.Sprintf("Kept the folder %s, which is not empty.", path), nil
	case exists(path):
		return "", os.Remove(path)
	}
	return "", nil
}

func (m *Manager) removeWorktree(ctx context.Context, tree worktree, from string) (string, error) {
	keep := func(why error) (string, error) {
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		if !exists(tree.path) {
			return "", nil
		}
		return fmt.Sprintf("Kept the worktree %s and its branch %s: %v.", tree.path, tree.branch, why), nil
	}

	repo, err := m.repositoryOf(ctx, from)
	if err != nil {
		return keep(fmt.Errorf("its repository cannot be read (%w)", err))
	}
	if !exists(repo.dir) {
		return keep(fmt.Errorf("its repository %s is gone", repo.dir))
	}
	lock, err := repo.lock(ctx)
	if err != nil {
		return "", err
	}
	defer lock.Close()

	if !tree.holdsWork() {
		if err := repo.discard(ctx, tree); err != nil {
			return "", err
		}
		if err := os.RemoveAll(tree.pending); err != nil {
			return "", err
		}
	} else if err := m.removeIfSaved(ctx, repo, tree); err != nil {
		return keep(err)
	}
	if err := os.RemoveAll(tree.subfolderFile); err != nil {
		return "", err
	}
	return repo.removeBranch(ctx, tree)
}

// removeIfSaved removes a finished worktree, or says why it has to stay.
func (m *Manager) removeIfSaved(ctx context.Context, repo repository, tree worktree) error {
	if !knownToGit(tree.path) {
		return errors.New("git no longer knows it as a worktree")
	}
	inside, err := m.git.in(tree.path).withoutFilters(ctx)
	if err != nil {
		return err
	}
	if err := inside.checkFilesSaved(ctx); err != nil {
		return err
	}
	if _, err := inside.run(ctx, "symbolic-ref", "--quiet", "HEAD"); err != nil {
		if merged, err := inside.merged(ctx, "HEAD"); err != nil || !merged {
			return cmp.Or(err, errors.New("its detached HEAD has unmerged commits"))
		}
	}
	// Unforced, this also spares a worktree that the user locked, or one with submodules.
	remover, err := repo.withoutFilters(ctx)
	if err == nil {
		_, err = remover.run(ctx, "worktree", "remove", "--", tree.path)
	}
	return err
}

func (g git) checkFilesSaved(ctx context.Context) error {
	status, err := g.run(ctx, "status", "--porcelain", "--ignored", "--untracked-files=normal", "--ignore-submodules=dirty")
	if err != nil {
		return err
	}
	if status != "" {
		return errors.New("it holds uncommitted, untracked or ignored files")
	}

	// Status is blind to files marked assume-unchanged or skip-worktree.
	files, err := g.run(ctx, "ls-files", "-v", "-z")
	for file := range strings.SplitSeq(files, "\x00") {
		if tag, path, ok := strings.Cut(file, " "); ok && tag != "H" && exists(filepath.Join(g.dir, path)) {
			return fmt.Errorf("git was told to overlook changes to %s", path)
		}
	}
	return err
}

func (r repository) removeBranch(ctx context.Context, tree worktree) (string, error) {
	if r.commit(ctx, tree.ref()) == "" {
		return "", ctx.Err()
	}
	merged, err := r.merged(ctx, tree.ref())
	if err != nil {
		return "", err
	}
	if !merged {
		return fmt.Sprintf("Kept the branch %s in %s: it has unmerged commits.", tree.branch, r.dir), nil
	}
	if _, err := r.run(ctx, "branch", "--delete", "--force", "--", tree.branch); err != nil {
		return fmt.Sprintf("Kept the branch %s in %s: %v.", tree.branch, r.dir, err), ctx.Err()
	}
	return "", nil
}

// merged reports whether all of a ref's commits are on a tag, on a remote, or on a branch that is
// no conversation's. Another conversation's branch could be the next to go.
func (g git) merged(ctx context.Context, ref string) (bool, error) {
	only, err := g.run(ctx, "rev-list", "--max-count=1", ref, "--not",
		"--exclude="+branchPrefix+"*", "--branches", "--tags", "--remotes", "--glob="+fetchedRefs+"*", "--")
	return only == "", err
}
