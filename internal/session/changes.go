package session

import (
	"context"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	// gitTimeout keeps a slow repository from holding up a turn for the sake of a list.
	gitTimeout      = 20 * time.Second
	maxChangedFiles = 1000
)

// takeBaseline notes the workspace as it is before a message's first attempt. It is stored, so that
// a message's list has the changes of all its attempts.
func (l *live) takeBaseline(state *turn.State) {
	seq := state.Turn.Seq
	l.call(func(ctx context.Context, _ agent.Agent) error {
		folder, baseline := l.place()
		if baseline.Seq == seq {
			return nil
		}
		limited, cancel := context.WithTimeout(ctx, gitTimeout)
		defer cancel()
		snapshot, err := l.m.Workspaces.Snapshot(limited, folder)
		if err != nil && ctx.Err() == nil {
			l.log.Warn("cannot take a snapshot of the workspace", "error", err)
		}
		if snapshot == "" {
			return nil
		}
		baseline = turn.Baseline{Seq: seq, Snapshot: snapshot}
		l.mu.Lock()
		l.baseline = baseline
		l.mu.Unlock()
		return l.record(ctx, turn.Record{Baseline: baseline})
	})
}

func (l *live) place() (folder string, baseline turn.Baseline) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.folder, l.baseline
}

func (l *live) tracksFiles(seq int) bool {
	folder, baseline := l.place()
	return folder != "" && baseline.Seq == seq
}

// changedFiles lists what changed since a message's baseline. It also works once the agent is closed.
func (l *live) changedFiles(seq int) []turn.FileChange {
	if !l.tracksFiles(seq) {
		return nil
	}
	folder, baseline := l.place()
	ctx, cancel := context.WithTimeout(l.m.ctx, gitTimeout)
	defer cancel()
	changes, err := l.m.Workspaces.Changes(ctx, folder, baseline.Snapshot)
	if err != nil {
		l.log.Warn("cannot list the changed files", "error", err)
	}
	return changes[:min(len(changes), maxChangedFiles)]
}
