package workspace

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func (f *fixture) watch(place Place) *Watch {
	f.t.Helper()
	watch, err := f.Watch(place)
	require.NoError(f.t, err)
	f.t.Cleanup(watch.Close)
	require.True(f.t, watch.Intact())
	return watch
}

// mend prepares a damaged place again.
func (f *fixture) mend(watch *Watch, source Source) {
	f.t.Helper()
	require.False(f.t, watch.Intact())
	place := f.prepare("c1", source)
	require.True(f.t, place.Created)
	require.Equal(f.t, watch.place.Path, place.Path)
	f.watch(place)
	require.False(f.t, f.prepare("c1", source).Created)
}

func TestOrdinaryWorkLeavesAPlaceIntact(t *testing.T) {
	f := newFixture(t)
	place := f.prepare("c1", Source{Repo: f.repo})
	watch := f.watch(place)
	f.sh(place.Path, "switch", "--create", "other")
	f.commit(place.Path, "a.txt", "work")
	f.sh(f.repo, "gc")
	t.Setenv("PATH", "")
	require.True(t, watch.Intact())
}

func TestFolderThatIsGoneOrReplacedIsNotIntact(t *testing.T) {
	f := newFixture(t)
	watch := f.watch(f.prepare("c1", Source{}))
	f.delete(f.root, "c1")
	f.mend(watch, Source{})
	require.False(t, watch.Intact(), "the agent is still in the old folder")
}

func TestRemovedWorktreeIsMadeAgainFromItsBranch(t *testing.T) {
	for name, damage := range map[string]func(f *fixture, dir string){
		"removed": func(f *fixture, dir string) { f.sh(dir, "worktree", "remove", dir) },
		"deleted": func(f *fixture, dir string) { f.delete(dir, "") },
		"replaced by an empty folder": func(f *fixture, dir string) {
			f.delete(dir, "")
			require.NoError(f.t, os.Mkdir(dir, 0o700))
		},
		"removed and written to": func(f *fixture, dir string) {
			f.sh(dir, "worktree", "remove", dir)
			f.write(dir, "b.txt", "b")
		},
	} {
		t.Run(name, func(t *testing.T) {
			onPathAndURL(t, func(t *testing.T, f *fixture, repo string) {
				place := f.prepare("c1", Source{Repo: repo})
				watch := f.watch(place)
				f.commit(place.Path, "a.txt", "work")
				damage(f, place.Path)

				f.mend(watch, Source{Repo: repo})
				require.Equal(t, "work", f.read(place.Path, "a.txt"))
				require.Equal(t, "## oar/c1", f.sh(place.Path, "status", "--short", "--branch"))
			})
		})
	}
}

func TestWorktreeThatGitForgotIsRepairedWithItsFiles(t *testing.T) {
	for name, damage := range map[string]func(f *fixture, dir string){
		"no .git file": func(f *fixture, dir string) { f.delete(dir, ".git") },
		"pruned": func(f *fixture, dir string) {
			gitDir := f.sh(dir, "rev-parse", "--git-common-dir")
			require.NoError(f.t, os.Rename(dir, dir+".away"))
			f.sh(gitDir, "worktree", "prune")
			require.NoError(f.t, os.Rename(dir+".away", dir))
		},
		"repository replaced": func(f *fixture, dir string) {
			f.sh(f.home, "clone", f.repo, "copy")
			f.delete(f.sh(dir, "rev-parse", "--git-common-dir"), "")
			f.delete(f.repo, "")
			require.NoError(f.t, os.Rename(filepath.Join(f.home, "copy"), f.repo))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onPathAndURL(t, func(t *testing.T, f *fixture, repo string) {
				place := f.prepare("c1", Source{Repo: repo})
				watch := f.watch(place)
				f.write(place.Path, "a.txt", "work")
				f.write(place.Path, "new", "work")
				damage(f, place.Path)

				f.mend(watch, Source{Repo: repo})
				require.Equal(t, "## oar/c1\n M a.txt\n?? new", f.sh(place.Path, "status", "--short", "--branch"))
				f.commit(place.Path, "a.txt", "more")
				require.Contains(t, f.remove("c1", Source{Repo: repo}), "Kept the branch")
			})
		})
	}
}

func TestWorktreeMovesWithTheRoot(t *testing.T) {
	onPathAndURL(t, func(t *testing.T, f *fixture, repo string) {
		place := f.prepare("c1", Source{Repo: repo})
		f.write(place.Path, "a.txt", "staged")
		f.sh(place.Path, "add", "a.txt")
		require.NoError(t, os.Rename(f.root, f.root+"2"))
		f.Manager = New(f.root+"2", f.environ)

		place = f.prepare("c1", Source{Repo: repo})
		f.sh(place.Path, "worktree", "prune")
		require.Equal(t, "M  a.txt", f.sh(place.Path, "status", "--short"))
	})
}

func TestMovedRepositoryFailsWithCuresThatWork(t *testing.T) {
	for cure, apply := range map[string]func(f *fixture){
		"Put the repository back": func(f *fixture) { require.NoError(f.t, os.Rename(f.repo+"2", f.repo)) },
		"git worktree repair":     func(f *fixture) { f.sh(f.repo+"2", "worktree", "repair") },
	} {
		t.Run(cure, func(t *testing.T) {
			f := newFixture(t)
			source := Source{Repo: f.repo}
			watch := f.watch(f.prepare("c1", source))
			require.NoError(t, os.Rename(f.repo, f.repo+"2"))
			require.False(t, watch.Intact())
			_, err := f.Prepare(t.Context(), "c1", source, nil)
			requireFault(t, err, turn.CodeCloneFailed, cure)

			apply(f)
			f.commit(f.prepare("c1", source).Path, "a.txt", "work")
		})
	}
}

func TestBranchThatTheUserCheckedOutFailsWithACureThatWorks(t *testing.T) {
	f := newFixture(t)
	source := Source{Repo: f.repo}
	f.sh(f.repo, "worktree", "remove", f.prepare("c1", source).Path)
	f.sh(f.repo, "switch", "oar/c1")
	_, err := f.Prepare(t.Context(), "c1", source, nil)
	requireFault(t, err, turn.CodeCloneFailed, "checked out in "+f.repo+"; run `git switch --detach` there")

	f.sh(f.repo, "switch", "--detach")
	require.True(t, f.prepare("c1", source).Created)
}

func TestFileInAWorktreesPlaceFailsWithACureThatWorks(t *testing.T) {
	f := newFixture(t)
	source := Source{Repo: f.repo}
	f.write(f.root, "c1", "words")
	_, err := f.Prepare(t.Context(), "c1", source, nil)
	requireFault(t, err, turn.CodeCloneFailed, "move it away")

	require.NoError(t, os.Rename(filepath.Join(f.root, "c1"), filepath.Join(f.home, "c1")))
	require.True(t, f.prepare("c1", source).Created)
}
