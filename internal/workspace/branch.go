package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ensureBranch makes the conversation's branch at ref, unless the repository has no commit to make
// it at. One that is there already may hold the conversation's work, and is never reset.
func (r repository) ensureBranch(ctx context.Context, tree worktree, ref, seenFetch string) error {
	_ = os.Remove(filepath.Join(r.gitDir, tree.ref()+".lock")) // left if git was killed while it made the branch
	if r.commit(ctx, tree.ref()) != "" {
		return nil
	}
	if err := r.update(ctx, seenFetch); err != nil {
		return err
	}
	commit, err := r.resolve(ctx, cmp.Or(ref, "HEAD"))
	if err != nil {
		return err
	}
	if r.subfolder != "" && !r.hasFolder(ctx, commit, r.subfolder) {
		return fmt.Errorf("the repository %s has no folder %s in %s; check the path, commit the folder, or name a ref that has it",
			cmp.Or(r.url, r.dir), r.subfolder, cmp.Or(ref, "HEAD"))
	}
	if commit != "" {
		_, err = r.run(ctx, "branch", "--", tree.branch, commit)
	}
	return err
}

func (g git) hasFolder(ctx context.Context, commit, folder string) bool {
	kind, _ := g.run(ctx, "cat-file", "-t", commit+":"+folder) // fails if there is nothing by that name
	return commit != "" && kind == "tree"
}

// resolve returns the commit that a conversation starts from, or "" in an empty repository.
func (r repository) resolve(ctx context.Context, ref string) (string, error) {
	tracked := trackedRefs + strings.TrimPrefix(ref, "refs/heads/")
	names := []string{ref, tracked}
	if r.url != "" {
		names = []string{tracked, ref} // a clone's own branches are the agents', and may be stale
	}
	for _, name := range names {
		if commit := r.commit(ctx, name); commit != "" {
			return commit, nil
		}
	}
	if ref == "HEAD" {
		return r.onlyStart(ctx)
	}

	missing := fmt.Errorf("it has no branch, tag or commit called %q", ref)
	if r.url == "" {
		return "", missing
	}
	// A remote may serve more than its branches and tags, such as refs/pull/1/head.
	fetched := fetchedRefs + digest(ref)
	if err := r.fetch(ctx, "+"+ref+":"+fetched); err != nil {
		return "", fmt.Errorf("%w (%w)", missing, err)
	}
	return r.run(ctx, "rev-parse", "--verify", fetched+"^{commit}")
}

// onlyStart stands in for a HEAD that leads nowhere, as in many a bundle: it returns the commit of
// the only branch, or else of the only tag, or else "". Among several it does not guess.
func (r repository) onlyStart(ctx context.Context) (string, error) {
	branches := "refs/heads/"
	if r.url != "" {
		branches = trackedRefs
	}
	for _, prefix := range []string{branches, "refs/tags/"} {
		out, err := r.run(ctx, "for-each-ref", "--format=%(refname)", prefix)
		if err != nil {
			return "", err
		}
		names := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(out, prefix, "")), func(name string) bool {
			return strings.HasPrefix(name, branchPrefix)
		})
		if len(names) > 1 {
			return "", fmt.Errorf("it has no default branch; name a ref, such as %s or %s", names[0], names[1])
		} else if len(names) == 1 {
			return r.run(ctx, "rev-parse", "--verify", prefix+names[0]+"^{commit}")
		}
	}
	return "", nil
}

// checkoutOf returns the arguments with which git worktree add checks the conversation's branch out
// at path. Before version 2.42 it cannot add a branch without commits, so that gets a detached,
// empty commit, which attach then replaces.
func (r repository) checkoutOf(ctx context.Context, tree worktree, path string) ([]string, error) {
	if r.commit(ctx, tree.ref()) != "" {
		other, err := r.run(ctx, "for-each-ref", "--format=%(worktreepath)", tree.ref())
		if other != "" {
			err = fmt.Errorf("the branch %s is checked out in %s; run `git switch --detach` there", tree.branch, other)
		}
		return []string{"--", path, tree.branch}, err
	}
	empty, err := r.run(ctx, "mktree")
	if err != nil {
		return nil, err
	}
	anonymous := r.withEnv("GIT_AUTHOR_NAME=OAR", "GIT_AUTHOR_EMAIL=oar", "GIT_COMMITTER_NAME=OAR", "GIT_COMMITTER_EMAIL=oar")
	commit, err := anonymous.run(ctx, "commit-tree", "-m", "Empty", empty)
	return []string{"--detach", "--", path, commit}, err
}

// attach puts the worktree at path on the conversation's branch.
func (r repository) attach(ctx context.Context, tree worktree, path string) error {
	_, err := r.withEnv("GIT_DIR="+recordNamedBy(path)).run(ctx, "symbolic-ref", "HEAD", tree.ref())
	return err
}
