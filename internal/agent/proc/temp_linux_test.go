package proc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheTemporaryFoldersOfProcessesThatAreGoneAreRemoved(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	ours, err := MkdirTemp()
	require.NoError(t, err)
	p, _ := start(t, shell("sleep 600"))
	folderOf := func(id string) string {
		folder := filepath.Join(os.TempDir(), tempPrefix+strings.ReplaceAll(id, ":", ".")+"-1")
		require.NoError(t, os.MkdirAll(filepath.Join(folder, "inside"), 0o700))
		return folder
	}
	abandoned, elsewhere, foreign := folderOf(p.ID()), folderOf("othermachine:1:1"), folderOf("notes")
	p.Close()

	require.NoError(t, RemoveAbandoned())
	assert.NoDirExists(t, abandoned)
	for _, folder := range []string{ours, elsewhere, foreign} {
		assert.DirExists(t, folder)
	}
}
