package workspace

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/turn"
)

// Snapshot notes the state of dir, the path of a Place, for a later call of Changes. It writes nothing
// to the repository, and returns "" if dir is not in a git work tree.
func (m *Manager) Snapshot(ctx context.Context, dir string) (string, error) {
	view, ok := m.viewOf(dir)
	if !ok {
		return "", nil
	}
	head, dirty, err := view.status(ctx)
	if err != nil {
		return "", err
	}
	// HEAD stands for every clean file, so only the dirty ones need a mark.
	marks := make(map[string]mark, len(dirty))
	budget := hashBudget
	for _, path := range slices.Sorted(maps.Keys(dirty)) {
		marks[path] = markOf(filepath.Join(view.dir, path), sha256Length, &budget)
	}
	return m.save(snapshot{head: head, dirty: marks})
}

// Changes lists, by path, the files under dir that differ from when the snapshot was taken, whether
// committed since or not. Ignored files are left out. An empty snapshot has no changes. In a
// conversation's own worktree, the files outside dir count too, and start with "../".
func (m *Manager) Changes(ctx context.Context, dir, snapshot string) ([]turn.FileChange, error) {
	view, ok := m.viewOf(dir)
	if !ok || snapshot == "" {
		return nil, nil
	}
	then, err := m.load(snapshot)
	if err != nil {
		return nil, err
	}
	head, dirty, err := view.status(ctx)
	if err != nil {
		return nil, err
	}
	committed, err := view.diff(ctx, then.head, head)
	if err != nil {
		return nil, err
	}

	// What each file that may have changed was, by the oldest witness.
	before := maps.Clone(dirty)
	for path, change := range committed {
		before[path] = change.before
	}
	maps.Copy(before, then.dirty)

	var changes []turn.FileChange
	for _, path := range slices.Sorted(maps.Keys(before)) {
		_, wasDirty := then.dirty[path]
		_, isDirty := dirty[path]
		now := committed[path].after
		if wasDirty || isDirty {
			now = before[path].again(filepath.Join(view.dir, path))
		}
		if change := before[path].changeTo(now); change != "" {
			changes = append(changes, turn.FileChange{Path: relativeTo(dir, filepath.Join(view.dir, path)), Change: change})
		}
	}
	return changes, nil
}

func relativeTo(dir, path string) string {
	relative, _ := filepath.Rel(dir, path) // both are absolute, and in one work tree
	return filepath.ToSlash(relative)
}

// A view is the part of a work tree that lies in one folder. Its paths are relative to that folder.
type view struct {
	git
	depth int // how far below the top the folder is
}

// viewOf starts no process, so that a workspace without git costs a turn next to nothing.
func (m *Manager) viewOf(dir string) (view, bool) {
	top, depth := dir, 0
	for ; !isTop(top); top = filepath.Dir(top) {
		if top == filepath.Dir(top) {
			return view{}, false
		}
		depth++
	}
	if depth > 0 && sameFile(filepath.Dir(top), m.root) {
		return view{git: m.git.in(top)}, true
	}
	return view{git: m.git.in(dir), depth: depth}, true
}

func (v view) relative(fromTop string) string {
	parts := strings.SplitN(strings.TrimSuffix(fromTop, "/"), "/", v.depth+1)
	return parts[len(parts)-1]
}

// status returns HEAD's commit, and every dirty file with the mark that it has in HEAD.
func (v view) status(ctx context.Context) (head string, dirty map[string]mark, err error) {
	g, err := v.withoutFilters(ctx)
	if err != nil {
		return "", nil, fmt.Errorf("read git's configuration: %w", err)
	}
	out, err := g.run(ctx, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
		"--no-renames", "--untracked-files=all", "--ignore-submodules=dirty", "--", ".")
	if err != nil {
		return "", nil, fmt.Errorf("read git's status: %w", err)
	}

	head, dirty = unborn, map[string]mark{}
	for record := range strings.SplitSeq(out, "\x00") {
		switch kind, rest, _ := strings.Cut(record, " "); kind {
		case "#":
			if commit, ok := strings.CutPrefix(rest, "branch.oid "); ok && commit != "(initial)" {
				head = commit
			}
		case "1": // XY sub mH mI mW hH hI path
			if f := strings.SplitN(rest, " ", 8); len(f) == 8 {
				dirty[v.relative(f[7])] = objectMark(f[2], f[5])
			}
		case "u": // XY sub m1 m2 m3 mW h1 h2 h3 path, where stage 2 is HEAD's
			if f := strings.SplitN(rest, " ", 10); len(f) == 10 {
				dirty[v.relative(f[9])] = objectMark(f[3], f[7])
			}
		case "?": // a file that was dropped from the index has been listed already
			if _, listed := dirty[v.relative(rest)]; !listed {
				dirty[v.relative(rest)] = absent
			}
		}
	}
	return head, dirty, nil
}

type transition struct{ before, after mark }

// diff returns the files that differ between two commits, of which one may be unborn.
func (v view) diff(ctx context.Context, from, to string) (map[string]transition, error) {
	switch {
	case from == to:
		return nil, nil
	case from == unborn:
		from = objectID("tree", nil, len(to))
	case to == unborn:
		to = objectID("tree", nil, len(from))
	}
	out, err := v.run(ctx, "diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", from, to, "--", ".")
	if err != nil {
		return nil, fmt.Errorf("compare commits: %w", err)
	}
	changed := map[string]transition{}
	for header, path := range pairs(out) {
		if f := strings.Fields(strings.TrimPrefix(header, ":")); len(f) == 5 { // modes, objects, status
			changed[v.relative(path)] = transition{objectMark(f[0], f[2]), objectMark(f[1], f[3])}
		}
	}
	return changed, nil
}
