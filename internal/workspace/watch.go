package workspace

import (
	"os"

	"github.com/oar-relay/oar/internal/turn"
)

// A Watch tells whether a place is still the one that an agent was started in.
type Watch struct {
	place Place
	// folder stays open, or a new folder could be given its inode and pass for it.
	folder *os.File
}

// Watch begins to watch a place that Prepare returned. The error is a *turn.Fault.
func (m *Manager) Watch(place Place) (*Watch, error) {
	folder, err := os.Open(place.Path)
	if err != nil {
		return nil, turn.Faultf(turn.CodeNoWorkspace, "The folder %s cannot be used: %v.", place.Path, reason(err))
	}
	return &Watch{place: place, folder: folder}, nil
}

// Intact is false if the folder is gone or was replaced, or is in a worktree of the relay's that git
// no longer knows. Prepare then mends it, for a new agent. Intact starts no process.
func (w *Watch) Intact() bool {
	then, err := w.folder.Stat()
	if err != nil {
		return false
	}
	now, err := os.Stat(w.place.Path)
	return err == nil && os.SameFile(then, now) && (w.place.top == "" || knownToGit(w.place.top))
}

// Close ends the watch.
func (w *Watch) Close() { _ = w.folder.Close() }
