package config_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/config"
)

// inFolder returns a configuration whose data folder holds some files.
func inFolder(t *testing.T, dir string, files map[string]string) *config.Config {
	t.Helper()
	c := load(t, env{"OAR_DATA_DIR": dir})
	require.NoError(t, c.MakeDataDir())
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return c
}

func TestTheTokenIsGeneratedOnceEvenByProcessesThatStartTogether(t *testing.T) {
	dir := t.TempDir()
	starts := []*config.Config{inFolder(t, dir, nil), inFolder(t, dir, nil), inFolder(t, dir, nil)}
	var together sync.WaitGroup
	for _, c := range starts {
		together.Go(func() { assert.NoError(t, c.EnsureToken()) })
	}
	together.Wait()
	later, elsewhere := inFolder(t, dir, nil), inFolder(t, t.TempDir(), nil)
	require.NoError(t, later.EnsureToken())
	require.NoError(t, elsewhere.EnsureToken())

	assert.GreaterOrEqual(t, len(later.Token), 16)
	assert.NotEqual(t, later.Token, elsewhere.Token)
	for _, c := range starts {
		assert.Equal(t, later.Token, c.Token)
	}
}

func TestThePoolIsKeptFromTheFirstStart(t *testing.T) {
	dir := t.TempDir()
	first := inFolder(t, dir, nil)
	require.NoError(t, first.EnsurePool())
	assert.Regexp(t, config.PoolPattern, first.Pool)
	kept, err := os.ReadFile(filepath.Join(dir, "pool"))
	require.NoError(t, err)
	assert.Equal(t, first.Pool+"\n", string(kept))

	renamed := inFolder(t, dir, map[string]string{"pool": "an-earlier-name\n"})
	require.NoError(t, renamed.EnsurePool())
	assert.Equal(t, "an-earlier-name", renamed.Pool)
}

func TestVariablesWinOverTheKeptValuesAndAreNotWritten(t *testing.T) {
	c := inFolder(t, t.TempDir(), map[string]string{"pool": "kept"})
	c.Token, c.Pool = "given-0123456789", "given"
	require.NoError(t, c.EnsureToken())
	require.NoError(t, c.EnsurePool())
	assert.Equal(t, []string{"given-0123456789", "given"}, []string{c.Token, c.Pool})
	assert.NoFileExists(t, c.TokenPath())
}

func TestKeptValuesSurviveAnEditor(t *testing.T) {
	c := inFolder(t, t.TempDir(), map[string]string{"token": "\ufeffEdited-0123456789 \r\n\r\n", "pool": "\ufeff\r\n Laptop\r\n"})
	require.NoError(t, c.EnsureToken())
	require.NoError(t, c.EnsurePool())
	assert.Equal(t, []string{"Edited-0123456789", "laptop"}, []string{c.Token, c.Pool})
}

func TestABadKeptValueNamesItsFileAndIsNotEchoed(t *testing.T) {
	c := inFolder(t, t.TempDir(), map[string]string{"token": "hunter2", "pool": "two\nlines"})
	err := c.EnsureToken()
	require.ErrorContains(t, err, c.TokenPath()+" must hold 16 or more")
	assert.NotContains(t, err.Error(), "hunter2")
	assert.ErrorContains(t, c.EnsurePool(), filepath.Join(c.DataDir, "pool")+" must hold a pool's name")
}

func TestTheDataFolderIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	existing := t.TempDir()
	require.NoError(t, os.Chmod(existing, 0o755)) //nolint:gosec // as mkdir leaves it
	for _, dir := range []string{existing, filepath.Join(t.TempDir(), "new", "oar")} {
		c := inFolder(t, dir, nil)
		require.NoError(t, c.EnsureToken())
		require.NoError(t, c.EnsurePool())
		for name, mode := range map[string]fs.FileMode{".": 0o700, "token": 0o600, "pool": 0o600} {
			info, err := os.Stat(filepath.Join(dir, name))
			require.NoError(t, err)
			assert.Equal(t, mode, info.Mode().Perm(), name)
		}
	}
}

func TestAnUnusableDataFolderIsNamed(t *testing.T) {
	c := inFolder(t, t.TempDir(), map[string]string{"file": ""})
	assert.ErrorContains(t, load(t, env{"OAR_DATA_DIR": filepath.Join(c.DataDir, "file")}).MakeDataDir(), "OAR_DATA_DIR takes a folder")
	c.WorkspacesDir = filepath.Join(c.DataDir, "work")
	assert.ErrorContains(t, c.MakeDataDir(), "OAR_WORKSPACES_DIR takes a folder outside the data folder")
}
