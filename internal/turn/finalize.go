package turn

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// A Baseline is a snapshot of the workspace, against which a message's changes are listed.
type Baseline struct {
	Seq      int    `json:"seq"`
	Snapshot string `json:"snapshot"`
	// Late says that earlier attempts had another baseline, which a continuation has replaced.
	Late bool `json:"late,omitempty"`
	// Unlisted says that an attempt has ended since the changes were last listed.
	Unlisted bool `json:"unlisted,omitempty"`
	// Claims counts the workers that took the listing over, the last at ClaimedAt.
	Claims    int       `json:"claims,omitempty"`
	ClaimedAt time.Time `json:"claimed_at,omitzero"`
}

// A FileChange is one file that a turn changed in a git workspace.
type FileChange struct {
	Path   string `json:"path" doc:"Relative to the workspace."`
	Change string `json:"change" enum:"added,modified,deleted"`
}

const maxChangedFiles = 1000

// Finalizing returns the message that has to be finalized before anything else runs, or 0. The worker
// that has the seat does it, and if none has, any of the pool.
//
// A turn that ends out of its worker's reach, as by Kill, is final at once and finalized afterwards.
// One that is requeued that way leaves it to its next attempt.
func (s *State) Finalizing() int {
	switch {
	case s.Turn != nil && s.Turn.Phase == PhaseFinalize:
		return s.Turn.Seq
	case s.Turn == nil && s.Baseline.Unlisted && s.Head() != s.Baseline.Seq:
		return s.Baseline.Seq
	}
	return 0
}

// Finalize records what an attempt changed, and ends its turn if that is still open.
type Finalize struct {
	SeatID
	// Token is the turn's, or empty if that has ended.
	Token string
	Files []FileChange
	// Problem says why there is no list.
	Problem string
}

func (c Finalize) apply(m *machine) error {
	if err := m.checkSeat(c.SeatID); err != nil {
		return err
	}
	if m.Finalizing() != 0 && m.Fence() == c.Token { // else a repeat, after a lost reply
		m.finalize(c.Files, c.Problem)
	}
	return nil
}

func (m *machine) finalize(files []FileChange, problem string) {
	message := m.change(m.Finalizing())
	m.subject, m.Baseline = message, Baseline{Seq: m.Baseline.Seq, Snapshot: m.Baseline.Snapshot, Late: m.Baseline.Late}
	if m.Baseline.Late {
		files = mergeChanges(message.ChangedFiles, files)
	}
	switch {
	case problem != "":
		m.notice(message.Seq, len(message.Reply), "The changed files could not be listed: "+problem)
	case len(files) > maxChangedFiles:
		m.notice(message.Seq, len(message.Reply), fmt.Sprintf("%d files changed, of which the first %d are listed.", len(files), maxChangedFiles))
		fallthrough
	default:
		message.ChangedFiles = files[:min(len(files), maxChangedFiles)]
	}
	if m.Turn != nil {
		m.end()
	} else {
		m.unseat() // the seat came with no agent
	}
}

// mergeChanges returns what two lists amount to, one after the other.
func mergeChanges(first, second []FileChange) (merged []FileChange) {
	changes := map[string]string{}
	for _, file := range slices.Concat(first, second) {
		switch before := changes[file.Path]; {
		case before == "added" && file.Change == "deleted":
			delete(changes, file.Path)
		case before == "deleted" && file.Change == "added":
			changes[file.Path] = "modified"
		case before != "added":
			changes[file.Path] = file.Change
		}
	}
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		merged = append(merged, FileChange{Path: path, Change: changes[path]})
	}
	return merged
}

// takeOverFinalizing gives a worker the seat, so that it finalizes what another could not.
func (m *machine) takeOverFinalizing(seat Seat) {
	if m.Baseline.Claims++; m.Baseline.Claims > m.env.Rules.MaxAttempts {
		m.finalize(nil, "the worker kept dying.")
		return
	}
	m.Seat, m.Baseline.ClaimedAt = seat, m.env.Now
	if m.Turn != nil {
		m.Turn.ReportedAt = m.env.Now
	}
}
