package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// A repository is what worktrees are made from. Where it can be, it is the user's own, so that the
// branches appear there. A URL, a bundle or a read-only repository gets a bare clone under the root.
type repository struct {
	git
	url    string // what the clone fetches from; empty for the user's own
	gitDir string
	// subfolder is where in a worktree the agent works, if not at the top.
	subfolder  string
	lockPath   string
	stallAfter time.Duration
}

func (m *Manager) repositoryOf(ctx context.Context, repo string) (repository, error) {
	clone := m.cloneOf(repo)
	if !isPath(repo) {
		return clone, nil
	}
	found, err := m.locate(repo)
	if err != nil {
		if exists(clone.dir) {
			return clone, nil // its branches outlive a bundle
		}
		return repository{}, err
	}
	clone.url, clone.subfolder = found.path, found.subfolder
	if found.bundle {
		return clone, nil
	}

	own := m.git.in(found.path).withEnv("GIT_CEILING_DIRECTORIES=" + filepath.Dir(found.path))
	own.options = slices.Concat(own.options, []string{"-c", "safe.bareRepository=all"}) // the user named it
	gitDir, err := own.run(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil || readOnly(gitDir) {
		return clone, err
	}
	return repository{git: own, gitDir: gitDir, subfolder: found.subfolder, lockPath: filepath.Join(m.root, locksFolder, digest(gitDir))}, nil
}

func (m *Manager) cloneOf(repo string) repository {
	url := withPlainScheme(repo)
	key := digest(strings.TrimRight(url, "/"))
	gitDir := filepath.Join(m.root, clonesFolder, key+".git")
	return repository{
		git: m.git.in(gitDir).withEnv("GIT_DIR=" + gitDir), url: url, gitDir: gitDir,
		lockPath: filepath.Join(m.root, locksFolder, key), stallAfter: m.stallAfter,
	}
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
