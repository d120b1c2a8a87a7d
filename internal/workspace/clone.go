package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A clone keeps the remote's branches under trackedRefs, and whatever else it asked for under fetchedRefs.
const (
	trackedRefs = "refs/remotes/origin/"
	fetchedRefs = "refs/fetched/"
)

// lastFetch names the latest fetch that began, and says whether it succeeded.
func (r repository) lastFetch() (id string, succeeded bool) {
	record, _ := os.ReadFile(r.fetchRecord()) // without a record, there was none
	return strings.CutSuffix(string(record), " ok")
}

func (r repository) fetchRecord() string { return r.lockPath + ".fetch" }

// update makes the clone current. seen is the lastFetch from before the wait for the lock: a later
// one is recent enough, so a crowd of new conversations shares a fetch.
func (r repository) update(ctx context.Context, seen string) error {
	if r.url == "" {
		return nil
	}
	switch id, succeeded := r.lastFetch(); {
	case !exists(r.dir):
		if err := r.create(ctx); err != nil {
			return err
		}
	case !succeeded:
		r.breakRefLocks()
	case id != seen:
		return nil
	}

	id := rand.Text()
	if err := writeFile(r.fetchRecord(), id); err != nil {
		return err
	}
	if err := r.fetch(ctx, "refs/heads/*:"+trackedRefs+"*"); err != nil {
		return err
	}
	if err := r.followHead(ctx); err != nil {
		return err
	}
	return writeFile(r.fetchRecord(), id+" ok")
}

// create sets up an empty clone, which appears whole or not at all.
func (r repository) create(ctx context.Context) error {
	draft := r.dir + ".new"
	if err := errors.Join(os.RemoveAll(draft), os.MkdirAll(draft, 0o700)); err != nil {
		return err
	}
	g := r.remote().in(draft).withEnv("GIT_DIR=" + draft)
	refs, err := g.run(ctx, "ls-remote", "--", r.url)
	if err != nil {
		return err
	}
	format := "sha1"
	if strings.IndexByte(refs, '\t') == sha256Length {
		format = "sha256"
	}
	if _, err := g.run(ctx, "init", "--bare", "--object-format="+format); err != nil {
		return err
	}
	if _, err := g.run(ctx, "remote", "add", "--", "origin", r.url); err != nil {
		return err
	}
	return os.Rename(draft, r.dir)
}

// breakRefLocks removes what a killed fetch left behind, which would fail every later one.
func (r repository) breakRefLocks() {
	for _, refs := range []string{"remotes", "tags"} {
		_ = filepath.WalkDir(filepath.Join(r.dir, "refs", refs), func(path string, _ fs.DirEntry, _ error) error {
			if strings.HasSuffix(path, ".lock") {
				_ = os.Remove(path) //nolint:gosec // the clone is private; the fetch reports a lock that stays
			}
			return nil
		})
	}
}

// remote is git with the shorter patience that a network deserves.
func (r repository) remote() git {
	g := r.git
	g.patience = r.stallAfter
	return g
}

// fetch also brings the tags. It prunes none, since one that the remote lacks may be an agent's.
func (r repository) fetch(ctx context.Context, refspec string) error {
	_, err := r.remote().run(ctx, "fetch", "--progress", "--force", "--prune", "--tags", "--update-shallow", "--", "origin", refspec)
	return err
}

// followHead makes origin/HEAD lead to the same commit as the remote's HEAD, or to none.
func (r repository) followHead(ctx context.Context) error {
	out, err := r.remote().run(ctx, "ls-remote", "--symref", "origin", "HEAD")
	if err != nil {
		return err
	}
	first, _, _ := strings.Cut(out, "\n")
	target, hasHead := strings.CutSuffix(first, "\tHEAD")
	switch branch, onBranch := strings.CutPrefix(target, "ref: refs/heads/"); {
	case !hasHead:
		_, err = r.run(ctx, "update-ref", "--no-deref", "-d", trackedRefs+"HEAD")
	case onBranch:
		_, err = r.run(ctx, "symbolic-ref", trackedRefs+"HEAD", trackedRefs+branch)
	default: // it is detached, or a bundle's
		if err = r.fetch(ctx, "+HEAD:"+fetchedRefs+"HEAD"); err == nil {
			_, err = r.run(ctx, "symbolic-ref", trackedRefs+"HEAD", fetchedRefs+"HEAD")
		}
	}
	return err
}
