package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// changes lists what a turn does to dir, as a restarted worker would see it.
func (f *fixture) changes(dir string, turn func()) []string {
	f.t.Helper()
	snapshot, err := f.Snapshot(f.t.Context(), dir)
	require.NoError(f.t, err)
	require.Less(f.t, len(snapshot), 100)
	turn()
	changes, err := New(f.root, f.environ).Changes(f.t.Context(), dir, snapshot)
	require.NoError(f.t, err)
	var lines []string
	for _, change := range changes {
		lines = append(lines, change.Change+" "+change.Path)
	}
	return lines
}

func (f *fixture) touch(dir, name string) {
	f.t.Helper()
	earlier := time.Now().Add(-2 * snapshotLife)
	require.NoError(f.t, os.Chtimes(filepath.Join(dir, name), earlier, earlier))
}

func TestChangesListWhatATurnDidWhetherCommittedOrNot(t *testing.T) {
	for name, finish := range map[string]func(f *fixture){
		"left":      func(*fixture) {},
		"staged":    func(f *fixture) { f.sh(f.repo, "add", "--all") },
		"committed": func(f *fixture) { f.commit(f.repo, "a.txt", "A") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.commit(f.repo, "edited", "0")
			for _, name := range []string{"edited", "untouched", "edited again", "scratch"} {
				f.write(f.repo, name, "1")
			}
			got := f.changes(f.repo, func() {
				f.write(f.repo, "a.txt", "A")
				f.delete(f.repo, "b.txt")
				f.delete(f.repo, "scratch")
				f.write(f.repo, "edited again", "2")
				f.write(f.repo, "new dir/\"é\"\n.txt", "")
				f.write(f.repo, "debug.log", "ignored")
				f.touch(f.repo, "untouched")
				f.touch(f.repo, ".gitignore")
				finish(f)
			})
			require.Equal(t, []string{
				"modified a.txt", "deleted b.txt", "modified edited again", "added new dir/\"é\"\n.txt", "deleted scratch",
			}, got)
		})
	}
}

func TestUndoingAnEarlierEditIsAChange(t *testing.T) {
	f := newFixture(t)
	f.write(f.repo, "a.txt", "dirty")
	f.delete(f.repo, "b.txt")
	require.Equal(t, []string{"modified a.txt", "added b.txt"}, f.changes(f.repo, func() { f.sh(f.repo, "restore", ".") }))
}

func TestFileThatEndsAsItBeganIsNoChange(t *testing.T) {
	f := newFixture(t)
	require.Empty(t, f.changes(f.repo, func() {
		f.write(f.repo, "brief", "")
		f.commit(f.repo, "a.txt", "changed")
		f.write(f.repo, "a.txt", "a")
		f.delete(f.repo, "brief")
		f.sh(f.repo, "rm", "--cached", "b.txt")
	}))
}

func TestModesLinksAndNestedRepositoriesCount(t *testing.T) {
	f := newFixture(t)
	got := f.changes(f.repo, func() {
		require.NoError(t, os.Chmod(filepath.Join(f.repo, "a.txt"), 0o700))
		require.NoError(t, os.Symlink("gone", filepath.Join(f.repo, "link")))
		f.delete(f.repo, "b.txt")
		f.write(f.repo, "b.txt/inner", "")
		f.sh(f.repo, "init", "nested")
	})
	require.Equal(t, []string{"modified a.txt", "deleted b.txt", "added b.txt/inner", "added link", "added nested"}, got)
}

func TestConflictedFileIsAChange(t *testing.T) {
	f := newFixture(t)
	f.sh(f.repo, "switch", "--create", "other")
	f.commit(f.repo, "a.txt", "theirs")
	f.sh(f.repo, "switch", "main")
	f.commit(f.repo, "a.txt", "ours")
	require.Equal(t, []string{"modified a.txt"}, f.changes(f.repo, func() {
		_, err := f.try(f.repo, "merge", "other")
		require.Error(t, err)
	}))
}

func TestFirstCommitOfARepositoryIsCompared(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		f := newFixture(t)
		dir := filepath.Join(f.home, "new")
		f.sh(f.home, "init", "--object-format="+format, dir)
		f.write(dir, "old", "")
		require.Equal(t, []string{"added new"}, f.changes(dir, func() { f.commit(dir, "new", "") }), format)
	}
}

func TestWorkspaceInsideARepositorySeesOnlyItsOwnFiles(t *testing.T) {
	f := newFixture(t)
	dir := filepath.Join(f.repo, "apps", "[web]")
	f.commit(dir, "old", "")
	require.Equal(t, []string{"modified old", "added src/new"}, f.changes(dir, func() {
		f.write(f.repo, "a.txt", "outside")
		f.commit(dir, "old", "changed")
		f.write(f.repo, "b.txt", "outside")
		f.write(dir, "src/new", "")
	}))
}

func TestLargeFilesAreComparedWithoutBeingRead(t *testing.T) {
	f := newFixture(t)
	resize := func(name string, size int64) {
		require.NoError(t, os.Truncate(filepath.Join(f.repo, name), size))
	}
	for _, name := range []string{"grows", "stays"} {
		f.write(f.repo, name, "")
		resize(name, 1<<40) // sparse
	}
	require.Equal(t, []string{"modified grows"}, f.changes(f.repo, func() { resize("grows", 1<<40+1) }))
}

func TestFilesBeyondTheHashBudgetAreStillCompared(t *testing.T) {
	f := newFixture(t)
	for i := range hashBudget/maxHashed + 2 {
		f.write(f.repo, fmt.Sprintf("data/%02d", i), strings.Repeat("x", maxHashed))
	}
	f.write(f.repo, "last", "1")
	require.Equal(t, []string{"modified last"}, f.changes(f.repo, func() { f.write(f.repo, "last", "22") }))
}

func TestLookingNeitherWritesToTheRepositoryNorRunsItsPrograms(t *testing.T) {
	f := newFixture(t)
	f.commit(f.repo, ".gitattributes", "*.txt filter=a=b.c\n")
	program := filepath.Join(f.home, "program")
	ran := f.tripwire(program)
	for _, key := range []string{"core.fsmonitor", "filter.a=b.c.clean"} {
		f.sh(f.repo, "config", key, program)
	}
	f.sh(f.repo, "config", "filter.a=b.c.required", "true")
	f.touch(f.repo, "b.txt")
	state := func() []string {
		return []string{f.read(f.repo, ".git/index"), f.sh(f.repo, "count-objects"), f.sh(f.repo, "show-ref", "--head")}
	}
	before := state()

	require.Equal(t, []string{"modified a.txt"}, f.changes(f.repo, func() { f.write(f.repo, "a.txt", "A") }))
	require.Equal(t, before, state())
	require.NoFileExists(t, ran)

	f.sh(f.repo, "status")
	require.FileExists(t, ran, "a plain git status does run them")
}

func TestFolderOutsideGitNeedsNoGit(t *testing.T) {
	f := newFixture(t)
	dir := f.prepare("c1", Source{}).Path
	t.Setenv("PATH", "")
	snapshot, err := f.Snapshot(t.Context(), dir)
	require.NoError(t, err)
	require.Empty(t, snapshot)
	require.Empty(t, f.changes(dir, func() { f.write(dir, "new", "") }))
}

func TestOldSnapshotsAreSweptAndBadOnesRefused(t *testing.T) {
	f := newFixture(t)
	snapshot := func(content string) string {
		f.write(f.repo, "a.txt", content)
		name, err := New(f.root, f.environ).Snapshot(t.Context(), f.repo)
		require.NoError(t, err)
		return name
	}
	old, recent := snapshot("old"), snapshot("recent")
	_, list, _ := strings.Cut(old, "+")
	f.touch(filepath.Join(f.root, snapshotsFolder), list)
	snapshot("new")

	_, err := f.Changes(t.Context(), f.repo, recent)
	require.NoError(t, err)
	_, err = f.Changes(t.Context(), f.repo, old)
	require.ErrorIs(t, err, os.ErrNotExist)
	_, err = f.Changes(t.Context(), f.repo, "--all")
	require.ErrorContains(t, err, "not a snapshot")
}

// BenchmarkTurn is what a turn pays for its list of changes in a folder of 20,000 files.
func BenchmarkTurn(b *testing.B) {
	f := newFixture(b)
	for i := range 20_000 {
		name := fmt.Sprintf("src/%d/%d.txt", i/50, i)
		f.write(f.repo, name, strings.Repeat(name, 50))
		f.touch(f.repo, name) // git rereads a file that is as new as its index
	}
	turns := func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			require.Len(b, f.changes(f.repo, func() { f.write(f.repo, "a.txt", b.Name()+fmt.Sprint(i)) }), 1)
		}
	}
	b.Run("untracked", turns)
	f.commit(f.repo, "a.txt", "a")
	b.Run("tracked", turns)
}
