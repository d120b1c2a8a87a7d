package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A worktree and its repository point at each other, as gitrepository-layout(5) describes. The
// worktree's .git file names a record under the repository's worktrees folder, and the record's
// gitdir file names that .git file.

// knownToGit reports whether both pointers of the worktree at top hold.
func knownToGit(top string) bool {
	dotGit := filepath.Join(top, ".git")
	if isFolder(dotGit) {
		return isTop(top) // it was made a repository of its own
	}
	record := recordNamedBy(top)
	return record != "" && exists(filepath.Join(record, "HEAD")) && sameFile(readPointer(filepath.Join(record, "gitdir")), dotGit)
}

func recordNamedBy(top string) string { return readPointer(filepath.Join(top, ".git")) }

// lostRepository reports whether the repository that the worktree points at is gone.
func (w worktree) lostRepository() bool {
	record := recordNamedBy(w.path)
	return record != "" && !exists(filepath.Dir(filepath.Dir(record)))
}

// readPointer returns the path that a file of git's holds, or "".
func readPointer(file string) string {
	content, _ := os.ReadFile(file) // a file that cannot be read points nowhere
	path := strings.TrimPrefix(strings.TrimRight(string(content), "\r\n"), "gitdir: ")
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(withoutLinks(filepath.Dir(file)), path)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// recordOf finds the repository's record of a worktree, even one from before the root was moved.
// It returns "" if there is none.
func (r repository) recordOf(tree worktree) string {
	folder := filepath.Join(r.gitDir, "worktrees")
	entries, _ := os.ReadDir(folder) // absent if there are no worktrees
	for _, entry := range entries {
		record := filepath.Join(folder, entry.Name())
		dotGit := readPointer(filepath.Join(record, "gitdir"))
		if top := filepath.Dir(dotGit); filepath.Base(top) == filepath.Base(tree.path) && (!exists(dotGit) || sameFile(top, tree.path)) {
			return record
		}
	}
	return ""
}

// repair makes the files at the worktree's path a worktree again, and changes none of them.
// Git's own repair would also rewrite the user's other worktrees, and cannot replace a record.
func (r repository) repair(ctx context.Context, tree worktree) error {
	if !isFolder(tree.path) || isFolder(filepath.Join(tree.path, ".git")) {
		return fmt.Errorf("%s is no worktree and cannot become one; move it away", tree.path)
	}
	record := r.recordOf(tree)
	if record == "" || !exists(filepath.Join(record, "HEAD")) {
		var err error
		if record, err = r.newRecord(ctx, tree); err != nil {
			return err
		}
	}
	top, err := filepath.EvalSymlinks(tree.path)
	if err != nil {
		return err
	}
	inside, dotGit := r.in(top).withEnv("GIT_DIR="+record, "GIT_WORK_TREE="+top), filepath.Join(top, ".git")
	if !exists(filepath.Join(record, "index")) {
		if _, err := inside.run(ctx, "reset", "--quiet"); err != nil {
			return err
		}
	}
	if !exists(dotGit) {
		// The folder was emptied and written to again. Git fails for each file that it leaves as it is.
		if _, _ = inside.run(ctx, "checkout-index", "--all", "--quiet"); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return errors.Join(
		writeFile(filepath.Join(record, "gitdir"), filepath.ToSlash(dotGit)+"\n"),
		writeFile(dotGit, "gitdir: "+filepath.ToSlash(record)+"\n"),
	)
}

// newRecord has git add a worktree without files in another place, and keeps only its record.
func (r repository) newRecord(ctx context.Context, tree worktree) (string, error) {
	if err := os.RemoveAll(tree.draft); err != nil {
		return "", err
	}
	if err := os.RemoveAll(r.recordOf(tree)); err != nil {
		return "", err
	}
	defer os.RemoveAll(tree.draft)
	checkout, err := r.checkoutOf(ctx, tree, tree.draft)
	if err != nil {
		return "", err
	}
	if _, err := r.run(ctx, append([]string{"worktree", "add", "--no-checkout"}, checkout...)...); err != nil {
		return "", err
	}
	return recordNamedBy(tree.draft), r.attach(ctx, tree, tree.draft)
}
