package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// A repository is what worktrees are made from: the user's own if the source names a path, so that
// the branches appear there, or else the root's bare clone of the URL.
type repository struct {
	git
	url        string // empty for the user's own
	gitDir     string
	lockPath   string
	stallAfter time.Duration
}

func (m *Manager) repositoryOf(ctx context.Context, repo string) (repository, error) {
	r := repository{stallAfter: m.stallAfter}
	var key string
	if isPath(repo) {
		path, err := m.canonical(repo)
		if err != nil {
			return r, err
		}
		// The ceiling keeps a mistaken path from naming some repository above it.
		finder := m.git.in(path).withEnv("GIT_CEILING_DIRECTORIES=" + filepath.Dir(path))
		if r.gitDir, err = finder.run(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir"); err != nil {
			return r, err
		}
		r.git, key = m.git.in(path), digest(r.gitDir)
	} else {
		r.url, key = repo, digest(strings.TrimRight(repo, "/"))
		r.gitDir = filepath.Join(m.root, clonesFolder, key+".git")
		r.git = m.git.in(r.gitDir).withEnv("GIT_DIR=" + r.gitDir)
	}
	r.lockPath = filepath.Join(m.root, locksFolder, key)
	return r, nil
}

// lock waits for the repository, because git's commands on worktrees trip over each other.
func (r repository) lock(ctx context.Context) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(r.lockPath), 0o700); err != nil {
		return nil, err
	}
	return waitForLock(ctx, r.lockPath)
}

func waitForLock(ctx context.Context, path string) (*flock.Flock, error) {
	lock := flock.New(path)
	_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
	return lock, err
}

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
	if err := r.fetch(ctx, "refs/heads/*:refs/remotes/origin/*"); err != nil {
		return err
	}
	if err := r.followDefaultBranch(ctx); err != nil {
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
	g := r.in(draft).withEnv("GIT_DIR=" + draft)
	if _, err := g.run(ctx, "init", "--bare"); err != nil {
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
	_, err := r.remote().run(ctx, "fetch", "--progress", "--force", "--prune", "--tags", "--", "origin", refspec)
	return err
}

func (r repository) followDefaultBranch(ctx context.Context) error {
	out, err := r.remote().run(ctx, "ls-remote", "--symref", "origin", "HEAD")
	if err != nil {
		return err
	}
	target, _, _ := strings.Cut(out, "\t")
	if branch, ok := strings.CutPrefix(target, "ref: refs/heads/"); ok {
		_, err = r.run(ctx, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/"+branch)
	}
	return err
}

// resolve returns the commit that a conversation starts from.
func (r repository) resolve(ctx context.Context, ref string) (string, error) {
	ref = cmp.Or(ref, "HEAD")
	tracked := "refs/remotes/origin/" + strings.TrimPrefix(ref, "refs/heads/")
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
		return "", errors.New("it has no commit on its default branch; make one, or name a ref")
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

const fetchedRefs = "refs/fetched/"

// commit returns the commit that name leads to, or "".
func (g git) commit(ctx context.Context, name string) string {
	id, _ := g.run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}")
	return id
}

// digest turns any text into a short name for a file or a ref.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
