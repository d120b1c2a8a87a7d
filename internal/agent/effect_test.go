//go:build unix

package agent_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

func TestPathsAreClassedByWhereTheyLead(t *testing.T) {
	root := t.TempDir()
	// The workspace is reached through a link, and lies below a guarded name.
	for _, dir := range []string{".claude/ws/.git", ".claude/ws/src/deep", "outside/sub"} {
		require.NoError(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
	}
	workspace := filepath.Join(root, "link")
	require.NoError(t, os.Symlink(".claude/ws", workspace))
	for name, target := range map[string]string{
		"out": root + "/outside/sub", "dangling": root + "/outside/new", "loop": "loop",
		"alias": ".git", ".cursor": "src", "deep": "src/deep",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(workspace, name)))
	}

	expect := func(read, edit turn.Effect, paths ...string) {
		t.Helper()
		for _, path := range paths {
			assert.Equal(t, read, agent.ReadEffect(workspace, "main.go", path), "read %q", path)
			assert.Equal(t, edit, agent.EditEffect(workspace, "main.go", path), "edit %q", path)
		}
	}
	expect(turn.EffectRead, turn.EffectEdit,
		"new/folder/file", workspace+"/a", root+"/.claude/ws/a", "src/../a", "deep/a", ".gitignore", ".github/README.md")
	expect(turn.EffectRead, turn.EffectOther,
		".", ".git/config", ".GIT/hooks/x", "alias/config", "src/.claude/settings.json", ".mcp.json", ".cursor/hooks.json",
		".grok", ".github/hooks/a.json", ".github/extensions/x/extension.mjs", ".git./config")
	expect(turn.EffectLookup, turn.EffectOther,
		"", "../a", "/etc/hosts", workspace+"-2/a", "out/new/a", "out/../a", "deep/../../a", "new/../out/a", "dangling", "loop", "~/a")

	assert.Equal(t, turn.EffectLookup, agent.ReadEffect(workspace))
	assert.Equal(t, turn.EffectOther, agent.EditEffect(workspace))
}

func TestDiffIsUnified(t *testing.T) {
	assert.Equal(t, "--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n", agent.Diff("f", "a\nb\n", "a\nc\n"))
	assert.Empty(t, agent.Diff("f", "a", "a"))
}
