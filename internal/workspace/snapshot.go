package workspace

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A snapshot is the state of a work tree: a commit, and the files that differed from it.
type snapshot struct {
	head  string
	dirty map[string]mark
}

// unborn stands for the commit of a branch that has none yet.
const unborn = "unborn"

// snapshotLife is far longer than a turn lasts, even one that waits for a card or a usage limit.
const snapshotLife = 14 * 24 * time.Hour

var snapshotName = regexp.MustCompile(`^(` + unborn + `|[0-9a-f]{40,64})(?:\+([0-9a-f]+))?$`)

// save returns a short name for a snapshot: the commit, plus the digest of the list of dirty files
// if there are any. The list goes into a file under the root.
func (m *Manager) save(s snapshot) (string, error) {
	if len(s.dirty) == 0 {
		return s.head, nil
	}
	var list strings.Builder
	for _, path := range slices.Sorted(maps.Keys(s.dirty)) {
		fmt.Fprintf(&list, "%s\x00%s\x00", path, s.dirty[path])
	}
	name := digest(list.String())
	folder := filepath.Join(m.root, snapshotsFolder)
	m.sweep(folder)

	draft := filepath.Join(folder, rand.Text())
	if err := writeFile(draft, list.String()); err != nil {
		return "", err
	}
	return s.head + "+" + name, os.Rename(draft, filepath.Join(folder, name))
}

func (m *Manager) load(name string) (snapshot, error) {
	match := snapshotName.FindStringSubmatch(name)
	if match == nil {
		return snapshot{}, fmt.Errorf("%q is not a snapshot", name)
	}
	s := snapshot{head: match[1], dirty: map[string]mark{}}
	if match[2] == "" {
		return s, nil
	}
	list, err := os.ReadFile(filepath.Join(m.root, snapshotsFolder, match[2]))
	if err != nil {
		return snapshot{}, fmt.Errorf("read a snapshot: %w", err)
	}
	if digest(string(list)) != match[2] {
		return snapshot{}, fmt.Errorf("snapshot %s is damaged", name)
	}
	for path, value := range pairs(string(list)) {
		s.dirty[path] = mark(value)
	}
	return s, nil
}

// sweep removes the lists that have outlived their use, at most once a day.
func (m *Manager) sweep(folder string) {
	const day = 24 * 60 * 60
	if today := time.Now().Unix() / day; m.sweptOn.Swap(today) == today {
		return
	}
	entries, _ := os.ReadDir(folder) // what is missed today goes another day
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > snapshotLife {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}
