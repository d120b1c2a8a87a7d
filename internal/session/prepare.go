package session

import (
	"context"

	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// A claim brings a task to its session.
type claim struct {
	Task
	// early asks for the agent alone.
	early       bool
	taken, done chan struct{}
}

func (s *session) claim(request claim) {
	defer close(request.taken)
	defer s.report(false)

	if s.saveSpend(); s.attempt != nil {
		s.reread() // a new task may be the first sign that the attempt was replaced
	}
	if request.early {
		s.launchEarly()
	} else if s.attempt == nil && s.claimTurn(request.Task) {
		s.releaseTask()
		s.taskDone = request.done
		return
	}
	close(request.done)
}

func (s *session) claimTurn(task Task) (started bool) {
	command := turn.Claim{Attempt: turn.Attempt{Seq: task.Message, Token: store.Nonce()}, Dispatch: task.Dispatch, Worker: s.m.Worker}
	if !s.reported.busy {
		s.reported.busy = s.m.Capacity.takePlace() // the next report gives it back if it is not used
		command.NoRoom = !s.reported.busy
	}
	if s.live != nil && s.live.untracked {
		command.Warm = s.seat
	}
	outcome := s.commit(command)
	if outcome == nil || s.state.Fence() != command.Token {
		return false
	}
	s.seat = turn.SeatID(s.state.Seat.ID)
	s.begin(uuid.NewString())
	s.attempt.message = outcome.Message
	s.prepare()
	return true
}

// launchEarly launches the agent of a conversation that has no message yet.
func (s *session) launchEarly() {
	seat := store.Nonce()
	if s.live == nil && s.commit(turn.Warm{SeatID: turn.SeatID(seat), Worker: s.m.Worker}) != nil && s.state.Seat.ID == seat {
		s.seat = turn.SeatID(seat)
		s.live, s.idleSince = s.m.launch(s.state, s.log), s.m.clock.now()
	}
}

// prepare is a turn's first phase. It takes one step toward the prompt, and is called again once an
// agent that it had to launch is ready.
func (s *session) prepare() {
	if s.live != nil && s.live.ready && !s.live.setModel(s.state.Model) {
		s.replaceAgent("to change its model")
	}
	switch {
	case s.attempt == nil:
	case s.live == nil:
		s.live, s.attempt.launched = s.m.launch(s.state, s.log), true
	case s.live.ready:
		s.inspect()
	}
}

// replaceAgent ends the agent so that prepare launches another, and says what that costs.
func (s *session) replaceAgent(why string) {
	s.endAgent()
	if s.state.RunsTasks() {
		s.notice("The agent was restarted " + why + ", which ended its background tasks.")
	}
}

// inspect checks the workspace, takes its snapshot, and reads what the agent needs of the transcript.
func (s *session) inspect() {
	state, live := s.state, s.live
	room := live.briefing.TranscriptRoom(state, s.attempt.message)
	s.startJob(func(ctx context.Context) func() {
		if !live.watch.Intact() {
			return s.workspaceLost
		}
		snapshot, problem := s.m.snapshot(ctx, state, live.folder)
		transcript, err := s.m.transcript(ctx, state.ID, room)
		return func() {
			if err != nil {
				s.abandon(turn.Finish{Fault: turn.Faultf(turn.CodeAgentError, "The relay could not read the transcript for a new agent: %v.", err)})
			} else if s.prepared(snapshot, problem) {
				s.prompt(transcript)
			}
		}
	})
}

// workspaceLost starts over, as an agent stays in the folder that it was started in even once that
// is gone. The launch makes the workspace again, or fails.
func (s *session) workspaceLost() {
	if s.attempt.launched {
		s.abandon(turn.Finish{Fault: turn.Faultf(turn.CodeNoWorkspace, "The folder %s was removed while the agent started.", s.live.folder)})
		return
	}
	s.replaceAgent("because its workspace had been removed or replaced")
	s.prepare()
}

// prepared stores the snapshot and the end of the phase, if either is news.
func (s *session) prepared(snapshot string, problem error) (goesOn bool) {
	a := s.attempt
	s.live.untracked = snapshot == "" && problem == nil && s.state.Baseline.Seq != a.Seq
	if problem != nil {
		s.notice("This turn's changed files will not be listed: " + s.m.Launcher.Redact(problem.Error()) + ".")
	}
	if s.attempt == a && (snapshot != "" || s.state.Turn.Phase == turn.PhasePrepare) {
		s.commit(turn.Prepared{Attempt: a.Attempt, Snapshot: snapshot})
	}
	return s.attempt == a
}

func (s *session) prompt(transcript string) {
	a, live := s.attempt, s.live
	if transcript != "" {
		s.notice("The agent has no session to resume, so it was given the transcript.")
	}
	if s.attempt != a || s.state.Turn.Stopping() {
		return
	}
	a.given = givenPrompt{Prompt: agent.Prompt{ID: a.turnID, MessageID: a.messageID, Text: a.message.Text}, briefing: live.briefing}
	a.given.Preamble, live.briefing = live.briefing.Preamble(s.state, a.message, transcript)
	live.setMode(s.state.Mode)
	prompt := a.given.Prompt
	live.call(func(ctx context.Context, a agent.Agent) error { return a.Prompt(ctx, prompt) })
	s.handOver()
}

// handOver notes that the attempt is now the agent's.
func (s *session) handOver() {
	a := s.attempt
	a.prompted, s.live.lastMessage = true, a.messageID
	a.silence.Start(s.m.clock.now())
	s.reopenCarriedAsks()
}
