package workspace

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

func TestNamedFolderHasOnePathHoweverItIsSpelled(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, os.Symlink(f.repo, filepath.Join(f.home, "link")))
	for _, folder := range []string{f.repo, f.repo + "/", "~/my repo", "~/link", "~/link/../my repo"} {
		require.Equal(t, Place{Path: f.repo}, f.prepare("c1", Source{Folder: folder}))
	}
	require.NoDirExists(t, f.root)
}

func TestUnusableFolderIsReportedByItsPath(t *testing.T) {
	f := newFixture(t)
	for folder, why := range map[string]string{"~/gone": "it does not exist", "~/my repo/a.txt": "it is not a folder"} {
		_, err := f.Prepare(t.Context(), "c1", Source{Folder: folder}, nil)
		requireFault(t, err, turn.CodeNoWorkspace, folder+" cannot be used: "+why)
		_, err = f.Folders(folder)
		requireFault(t, err, turn.CodeNoWorkspace, folder)
	}
	_, err := f.Resolve(".")
	requireFault(t, err, turn.CodeNoWorkspace, "not an absolute path")
}

func TestDefaultFolderIsPrivateAndKeepsItsFiles(t *testing.T) {
	f := newFixture(t)
	place := f.prepare("c1", Source{})
	f.write(place.Path, "notes", "kept")
	require.True(t, place.Created)

	place.Created = false
	require.Equal(t, place, f.prepare("c1", Source{}))
	require.Equal(t, "kept", f.read(place.Path, "notes"))
	require.NotEqual(t, place, f.prepare("c2", Source{}))
	info, err := os.Stat(place.Path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o700), info.Mode().Perm())
}

func TestConversationIDCannotLeaveTheRoot(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"", "..", "../c1", clonesFolder} {
		_, err := f.Prepare(t.Context(), id, Source{}, nil)
		require.Error(t, err)
		_, err = f.Remove(t.Context(), id, Source{})
		require.Error(t, err)
	}
}

func TestPickerListsVisibleFoldersByName(t *testing.T) {
	f := newFixture(t)
	f.write(f.home, "Zoo/file", "")
	f.write(f.home, ".hidden/file", "")
	f.write(f.home, "file", "")
	require.NoError(t, os.Symlink("Zoo", filepath.Join(f.home, "link")))
	require.NoError(t, os.Symlink("gone", filepath.Join(f.home, "broken")))

	listing, err := f.Folders("")
	require.NoError(t, err)
	require.Equal(t, Listing{Path: f.home, Parent: filepath.Dir(f.home), Folders: []Folder{
		{Name: "link", Path: filepath.Join(f.home, "link")},
		{Name: "my repo", Path: f.repo, Git: true},
		{Name: "Zoo", Path: filepath.Join(f.home, "Zoo")},
	}}, listing)
}

func TestPickerCutsALongListingShort(t *testing.T) {
	f := newFixture(t)
	for i := range maxListed {
		require.NoError(t, os.Mkdir(filepath.Join(f.home, strconv.Itoa(i)), 0o700))
	}
	listing, err := f.Folders("~")
	require.NoError(t, err)
	require.Len(t, listing.Folders, maxListed)
	require.True(t, listing.Truncated)
}
