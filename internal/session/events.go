package session

import (
	"context"
	"slices"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// Besides agent events, these reach a session through its agent's channel, and so in order with them.
type (
	launched struct{}
	prompted struct{ turnID string }
	// progress is a line from setting up, such as a slow clone.
	progress struct{ text string }
	// barrier is closed once all that came before it has been handled.
	barrier chan struct{}
)

// handle takes the events that concern the agent, whether or not a turn is running.
func (s *session) handle(event any) {
	if s.attempt != nil && s.attempt.watching() {
		if _, fromAgent := event.(agent.Event); fromAgent {
			s.attempt.heard(s.m.clock.now())
		}
	}
	switch event := event.(type) {
	case launched:
		s.live.ready = true
	case barrier:
		close(event)
	case agent.Died:
		s.died(event.Err)
	case agent.TaskStarted:
		s.commit(turn.StartTask{SeatID: s.live.seat, ID: event.ID, Description: event.Description})
	case agent.TaskEnded:
		delete(s.live.stoppingTasks, event.ID)
		s.idleSince = s.m.clock.now()
		s.commit(turn.EndTask{SeatID: s.live.seat, ID: event.ID, Status: event.Status})
	case agent.Continued:
		s.continued(event.TurnID)
	case *ask:
		s.ask(event)
	case withdrawal:
		s.withdraw(event.ask)
	case *relayCall:
		s.trackRelayCall(event)
	default:
		if s.attempt != nil {
			s.handleInTurn(s.attempt, event)
		}
	}
}

func (s *session) handleInTurn(a *attempt, event any) {
	switch event := event.(type) {
	case agent.Text:
		a.add(event.Text)
	case agent.Spent:
		a.usage = a.usage.Plus(event.Usage)
	case agent.Retract:
		a.retract(event.Bytes)
	case agent.Paragraph:
		a.endParagraph()
	case agent.ToolStarted:
		a.endParagraph()
		a.openTool(event.ID, event.Name)
		s.record(turn.OpenTool{Attempt: a.Attempt, Offset: len(a.text), ID: event.ID, Name: event.Name, Summary: event.Summary, Input: event.Input})
	case agent.ToolEnded:
		if a.closeTool(event.ID) {
			s.commit(turn.CloseTool{Attempt: a.Attempt, ID: event.ID, Output: event.Output, Failed: event.Failed})
		}
	case agent.Notice:
		s.record(turn.Note{Attempt: a.Attempt, Offset: len(a.text), Text: event.Text})
	case progress:
		s.record(turn.Note{Attempt: a.Attempt, Offset: len(a.text), Text: event.text})
	case agent.ModelRequest:
		a.modelRequest = event.Open
	case agent.Compaction:
		s.commit(turn.Compact{Attempt: a.Attempt, Offset: len(a.text), Active: event.Active})
	case agent.SteerTaken:
		if seq, ok := a.steers[event.ID]; ok {
			delete(a.steers, event.ID)
			s.commit(turn.Fold{Attempt: a.Attempt, Steer: seq})
		}
	case prompted:
		if event.turnID == a.turnID {
			a.heard(s.m.clock.now())
		}
	case probed:
		s.probed(event)
	case agent.Ended:
		s.ended(event)
	}
}

// record spares the store the activity of a flood, which it would not keep.
func (s *session) record(command turn.Command) {
	if s.state.Turn.Activity < turn.MaxActivity {
		s.commit(command)
	}
}

func (s *session) continued(turnID string) {
	if s.attempt != nil {
		s.attempt.endParagraph()
		return
	}
	token := store.Nonce()
	if s.commit(turn.Continue{SeatID: s.live.seat, Token: token}) != nil && s.state.Fence() == token {
		s.join(turnID)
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
	a.heard(s.m.clock.now())
	if begins {
		a.relayCalls++
	} else {
		a.relayCalls--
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
