package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/oar-relay/oar/internal/turn"
)

// guarded lists the files and folders from which git or an agent takes commands to run or
// permissions to grant. To edit one, at any depth, is as good as to run a command.
var guarded = []string{
	".git", ".gitconfig", ".gitmodules", ".husky", ".vscode", ".mcp.json", ".agents",
	".claude", ".claude.json", ".codex", ".copilot", ".cursor", ".gemini", ".grok",
	".github/copilot", ".github/extensions", ".github/hooks", ".github/lsp.json", ".github/mcp.json",
}

// ReadEffect classes the reading of paths, which are absolute or relative to the workspace.
func ReadEffect(workspace string, paths ...string) turn.Effect {
	if len(paths) == 0 {
		return turn.EffectLookup
	}
	for _, path := range paths {
		if _, inside := Within(workspace, path); !inside {
			return turn.EffectLookup
		}
	}
	return turn.EffectRead
}

// EditEffect classes the writing, moving or deleting of paths, which are absolute or relative to
// the workspace.
func EditEffect(workspace string, paths ...string) turn.Effect {
	if len(paths) == 0 {
		return turn.EffectOther
	}
	for _, path := range paths {
		// A guarded name may itself be a link, so the path counts both as written and as resolved.
		written := strings.TrimPrefix(filepath.Clean(path), filepath.Clean(workspace)+string(filepath.Separator))
		resolved, inside := Within(workspace, path)
		if !inside || resolved == "." || isGuarded(resolved) || !filepath.IsAbs(written) && isGuarded(written) {
			return turn.EffectOther
		}
	}
	return turn.EffectEdit
}

// isGuarded ignores case and what Windows drops from a name, as some file systems do.
func isGuarded(relative string) bool {
	names := strings.Split(filepath.ToSlash(strings.ToLower(relative)), "/")
	for i, name := range names {
		name, _, _ = strings.Cut(name, ":")
		names[i] = strings.TrimRight(name, ". ")
	}
	path := "/" + strings.Join(names, "/") + "/"
	return slices.ContainsFunc(guarded, func(name string) bool { return strings.Contains(path, "/"+name+"/") })
}

// Within reports whether path leads into dir once links are followed, and where, relative to dir.
// The path need not exist yet.
func Within(dir, path string) (relative string, inside bool) {
	// Programs differ on whether they expand "~" and "file:", and on whether ".." undoes a link.
	if path == "" || strings.HasPrefix(path, "~") || strings.HasPrefix(path, "file:") || !filepath.IsAbs(dir) {
		return "", false
	}
	if !filepath.IsAbs(path) {
		if os.IsPathSeparator(path[0]) || filepath.VolumeName(path) != "" {
			return "", false // on Windows, relative to a drive
		}
		path = dir + string(filepath.Separator) + path
	}
	root, rootErr := resolve(dir)
	target, targetErr := resolve(path)
	cleaned, cleanedErr := resolve(filepath.Clean(path))
	relative, err := filepath.Rel(root, target)
	if errors.Join(rootErr, targetErr, cleanedErr, err) != nil || target != cleaned || !filepath.IsLocal(relative) {
		return "", false
	}
	return relative, true
}

// resolve follows the links in as much of an absolute path as exists. A link to nothing is an error.
func resolve(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	path = strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator))
	parent, name := filepath.Split(path)
	if _, missing := os.Lstat(path); missing == nil || name == "" || name == ".." {
		return "", err
	}
	resolved, err = resolve(parent)
	return filepath.Join(resolved, name), err
}

// Diff is the change of a file's text as a unified diff, or "" if there is none.
func Diff(path, before, after string) string { return udiff.Unified(path, path, before, after) }
