package workspace

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func (f *fixture) remove(id string, source Source) (kept string) {
	f.t.Helper()
	kept, err := f.Remove(f.t.Context(), id, source)
	require.NoError(f.t, err)
	return kept
}

func TestRemoveLeavesANamedFolderAlone(t *testing.T) {
	f := newFixture(t)
	empty := t.TempDir()
	f.prepare("c1", Source{Folder: empty})
	require.Empty(t, f.remove("c1", Source{Folder: empty}))
	require.DirExists(t, empty)
}

func TestDefaultFolderGoesOnlyIfEmpty(t *testing.T) {
	f := newFixture(t)
	place := f.prepare("c1", Source{})
	f.write(place.Path, ".notes", "")
	require.Contains(t, f.remove("c1", Source{}), place.Path)

	f.delete(place.Path, ".notes")
	require.Empty(t, f.remove("c1", Source{}))
	require.NoDirExists(t, place.Path)
	require.Empty(t, f.remove("c1", Source{}))
}

func TestUntouchedWorktreeGoesWithItsBranch(t *testing.T) {
	onPathAndURL(t, func(t *testing.T, f *fixture, repo string) {
		source := Source{Repo: repo}
		require.Empty(t, f.remove("c1", source), "never prepared")
		place, other := f.prepare("c1", source), f.prepare("c2", source)

		require.Empty(t, f.remove("c1", source))
		require.NoDirExists(t, place.Path)
		require.Empty(t, f.sh(other.Path, "branch", "--list", "oar/c1"))
		require.Empty(t, f.remove("c1", source), "already removed")
	})
}

func TestWorktreeWithUnsavedWorkStays(t *testing.T) {
	for name, work := range map[string]func(f *fixture, dir string){
		"edit":    func(f *fixture, dir string) { f.write(dir, "a.txt", "work") },
		"ignored": func(f *fixture, dir string) { f.write(dir, "work.log", "work") },
		"untracked and hidden by configuration": func(f *fixture, dir string) {
			f.sh(dir, "config", "status.showUntrackedFiles", "no")
			f.write(dir, "new", "work")
		},
		"assumed unchanged": func(f *fixture, dir string) {
			f.sh(dir, "update-index", "--assume-unchanged", "a.txt")
			f.write(dir, "a.txt", "work")
		},
		"detached commit": func(f *fixture, dir string) {
			f.sh(dir, "switch", "--detach")
			f.commit(dir, "a.txt", "work")
		},
		"locked":          func(f *fixture, dir string) { f.sh(dir, "worktree", "lock", dir) },
		"unknown to git":  func(f *fixture, dir string) { f.delete(dir, ".git") },
		"repository gone": func(f *fixture, _ string) { f.delete(f.repo, "") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			place := f.prepare("c1", Source{Repo: f.repo})
			work(f, place.Path)
			require.Contains(t, f.remove("c1", Source{Repo: f.repo}), "Kept the worktree "+place.Path)
			require.Equal(t, "b", f.read(place.Path, "b.txt"))
		})
	}
}

func TestBranchStaysUntilItsCommitsAreOnAnOrdinaryRef(t *testing.T) {
	onPathAndURL(t, func(t *testing.T, f *fixture, repo string) {
		source := Source{Repo: repo}
		place, other := f.prepare("c1", source), f.prepare("c2", source)
		work := f.commit(place.Path, "a.txt", "work")
		f.sh(other.Path, "merge", work)

		require.Contains(t, f.remove("c1", source), "Kept the branch oar/c1")
		require.NoDirExists(t, place.Path)
		require.Equal(t, work, f.sh(other.Path, "rev-parse", "oar/c1"))

		f.sh(other.Path, "branch", "release", work)
		require.Empty(t, f.remove("c1", source))
		require.Empty(t, f.sh(other.Path, "branch", "--list", "oar/c1"))
	})
}

func TestFetchKeepsATagThatOnlyTheCloneHas(t *testing.T) {
	f := newFixture(t)
	source := Source{Repo: f.serve(nil)}
	place := f.prepare("c1", source)
	work := f.commit(place.Path, "a.txt", "work")
	f.sh(place.Path, "tag", "mine")
	require.Empty(t, f.remove("c1", source))

	require.Equal(t, work, f.sh(f.prepare("c2", source).Path, "rev-parse", "mine"))
}
