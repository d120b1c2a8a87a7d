package session

import (
	"context"
	"time"

	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/turn"
)

// finalizeGrace is how long the finalizing of a stopped turn may go on.
const finalizeGrace = 2 * time.Second

// finalize is a turn's last phase. It goes by the stored state alone, so it is the same for a turn
// that has just ended here, one that was killed, and one whose worker died.
func (s *session) finalize() {
	state, agentGone := s.state, s.live == nil
	s.seat = turn.SeatID(state.Seat.ID)
	s.startJob(func(ctx context.Context) func() {
		files, err := withGitTimeout(ctx, func(ctx context.Context) ([]turn.FileChange, error) {
			if agentGone { // a dead worker's may still be writing
				if err := proc.End(ctx, state.Process); err != nil {
					return nil, err
				}
			}
			return s.m.Workspaces.Changes(ctx, state.Workspace, state.Baseline.Snapshot)
		})
		command := turn.Finalize{Token: state.Fence(), Files: files}
		if err != nil {
			command.Problem = s.m.Launcher.Redact(err.Error()) + "."
		}
		return func() { s.finalized(command) }
	})
}

func (s *session) stopFinalizing() {
	s.cancelJob()
	s.finalized(turn.Finalize{Token: s.state.Fence(), Problem: "git was still at work after the Stop."})
}

func (s *session) finalized(command turn.Finalize) {
	command.SeatID = s.seat
	if s.commit(command) == nil && s.state.Finalizing() != 0 {
		s.state = &turn.State{} // the store will not take it, so trying again would only spin
		s.letGoIfReplaced()
	}
	s.idleSince = s.m.clock.now()
}
