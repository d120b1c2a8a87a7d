package session

import (
	"context"
	"slices"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// Besides agent events, these reach a session through its agent's channel, and so in order with them.
type (
	launched struct{}
	// storing marks the start and the end of a wait for the store, which is not a launch's fault.
	storing bool
	// barrier is closed once all that came before it has been handled.
	barrier chan struct{}
)

// handle takes the events that concern the agent, whether or not a turn is running.
func (s *session) handle(event any) {
	if _, fromAgent := event.(agent.Event); fromAgent && s.attempt != nil {
		s.attempt.silence.Heard(s.m.clock.now())
	}
	if s.saveThoughtBefore(event); s.live == nil {
		return
	}
	switch event := event.(type) {
	case launchStep:
		s.live.reach(event, s.m.clock.now())
	case storing:
		s.live.step.since, s.live.step.paused = s.m.clock.now(), bool(event)
	case launched:
		s.launched()
	case barrier:
		close(event)
	case agent.Died:
		s.died(event.Err)
	case agent.ModelChanged:
		s.live.model = event.Model
		s.commit(turn.Record{SeatID: s.seat, Model: &event.Model})
	case agent.TaskStarted:
		s.commit(turn.StartTask{SeatID: s.seat, ID: event.ID, Description: event.Description})
	case agent.TaskEnded:
		delete(s.live.stoppingTasks, event.ID)
		s.idleSince = s.m.clock.now()
		s.commit(turn.EndTask{SeatID: s.seat, ID: event.ID, Status: event.Status})
	case agent.Continued:
		s.continued(event.TurnID)
	case *ask:
		s.ask(event)
	case withdrawal:
		s.withdrawAsk(event.ask)
	case *relayCall:
		s.trackRelayCall(event)
	default:
		s.handleWork(event)
	}
}

// handleWork takes the events that may be a subagent's, and so need no running turn.
func (s *session) handleWork(event any) {
	switch event := event.(type) {
	case agent.Spent:
		s.spent(event)
	case agent.ToolStarted:
		s.toolStarted(event)
	case agent.ToolEnded:
		s.toolEnded(event)
	case agent.Thinking:
		s.think(event)
	case agent.Notice:
		s.remark(event.Parent, turn.Remark{Text: s.redact(event.Text)})
	default:
		if s.attempt != nil && s.attempt.prompted {
			s.handleInTurn(s.attempt, event)
		}
	}
}

func (s *session) handleInTurn(a *attempt, event any) {
	switch event := event.(type) {
	case agent.Text:
		a.add(event.Text)
	case agent.Retract:
		a.retract(event.Bytes)
	case agent.Paragraph:
		a.endParagraph()
	case agent.ModelRequest:
		a.silence.ModelRequest = event.Open
	case agent.Compaction:
		s.commit(turn.Compact{Attempt: a.Attempt, Offset: len(a.text), Active: event.Active})
	case agent.SteerTaken:
		s.steerTaken(event.ID)
	case agent.Withdrawn:
		s.withdrawn(event.ID)
	case probed:
		a.silence.Probed(event.began, event.alive)
	case agent.Ended:
		s.ended(event)
	}
}

// stopTasks passes on each Stop of a background task once.
func (s *session) stopTasks() {
	for _, task := range s.state.Tasks {
		if _, told := s.live.stoppingTasks[task.ID]; told || task.Stopping == "" {
			continue
		}
		s.live.stoppingTasks[task.ID] = s.m.clock.now() + turn.StopGrace
		s.live.call(func(ctx context.Context, a agent.Agent) error {
			if stopper, ok := a.(agent.TaskStopper); ok {
				return stopper.StopTask(ctx, task.ID)
			}
			return nil
		})
	}
}

// A relayCall marks the start or the end of a call to a relay tool.
type relayCall struct {
	// awaits is the conversation that it waits for, if any.
	awaits string
	// attempt is the one that the call began in, or nil until it has begun.
	attempt *attempt
	begun   chan struct{}
}

func (s *session) trackRelayCall(call *relayCall) {
	a, begins := s.attempt, !isClosed(call.begun)
	if begins {
		call.attempt = a
		defer close(call.begun)
	}
	if a == nil || call.attempt != a {
		return
	}
	a.silence.Heard(s.m.clock.now())
	if begins {
		a.silence.RelayCalls++
	} else {
		a.silence.RelayCalls--
	}
	if call.awaits == "" {
		return
	}
	if begins {
		a.awaits = append(a.awaits, call.awaits)
	} else {
		i := slices.Index(a.awaits, call.awaits)
		a.awaits = slices.Delete(a.awaits, i, i+1)
	}
	s.commit(turn.Await{Attempt: a.Attempt, Conversations: slices.Clone(a.awaits)})
}
