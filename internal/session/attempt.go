package session

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// An attempt is the worker's side of a turn, until the agent's part of that has ended.
type attempt struct {
	turn.Attempt
	messageID string
	number    int
	// turnID is what the agent calls the turn.
	turnID string
	log    *slog.Logger

	// message is the one that was claimed. It is nil for a turn that the agent began.
	message *turn.Message
	// launched says that the agent was launched for this attempt, and prompted that it has the turn.
	launched, prompted bool
	// given is the attempt's own prompt, and behind one that waits for this turn to end.
	given, behind givenPrompt

	reply
	// steers maps the id of each prompt that the agent was given, and has not taken, to its message.
	steers map[string]int
	// askedBack lists those that it was asked to give back.
	askedBack []int
	asks      map[string]*ask
	// awaits lists the conversations that open calls of relay tools wait for.
	awaits []string

	silence turn.Silence
	// killAt is when an agent that was interrupted has had its time.
	killAt time.Duration
}

// A givenPrompt is a prompt, and what the agent had been told before it.
type givenPrompt struct {
	agent.Prompt
	briefing turn.Briefing
}

// begin takes up the turn that the state says is running.
func (s *session) begin(turnID string) {
	running := s.state.Turn
	s.attempt = &attempt{
		Attempt: running.Attempt, messageID: running.MessageID, number: running.Number, turnID: turnID,
		log:    s.log.With("message", running.MessageID, "attempt", running.Number),
		steers: map[string]int{}, asks: map[string]*ask{},
	}
	s.attempt.log.Debug("attempt began")
}

func (s *session) stop() {
	switch a := s.attempt; {
	case !s.live.ready:
		s.abandon(turn.Finish{})
	case !a.prompted:
		s.finish(turn.Finish{})
	case a.killAt == 0:
		a.killAt = s.m.clock.now() + turn.StopGrace
		s.cancelJob() // or the agent's answer would wait for git
		turnID := a.turnID
		s.live.call(func(ctx context.Context, a agent.Agent) error { return a.Interrupt(ctx, turnID) })
	}
}

// ended finishes the turn that the agent ended, and notes the next if the agent has begun one.
func (s *session) ended(event agent.Ended) {
	a := s.attempt
	if event.TurnID != a.turnID {
		s.withdrawn(event.TurnID) // a prompt that ends before its turn has come never ran
		return
	}
	if a.killAt == 0 {
		s.m.Observe(s.state.Provider, s.redacted(event.Fault))
	}
	if _, waits := a.steers[a.behind.ID]; waits {
		isBehind := func(id string) bool { return id == a.behind.ID }
		event.Begun = slices.Insert(slices.DeleteFunc(event.Begun, isBehind), 0, a.behind.ID)
		event.Unknown = slices.DeleteFunc(event.Unknown, isBehind)
	}
	finish := turn.Finish{Fault: event.Fault, Aftermath: turn.Aftermath{Unknown: a.messagesOf(event.Unknown), Begun: a.messagesOf(event.Begun)}}
	if len(finish.Begun) > 0 {
		finish.NextToken = store.Nonce()
		s.live.next = nextTurn{token: finish.NextToken, turnID: event.Begun[0], previous: a}
	}
	s.finish(finish)
}

// died ends whatever the agent was doing when it failed.
func (s *session) died(err error) {
	fault, isFault := errors.AsType[*turn.Fault](err)
	if fault.ConcernsAccount() {
		s.m.Observe(s.state.Provider, s.redacted(fault))
	}
	switch {
	case s.attempt == nil:
		s.log.Info("idle agent ended")
		s.vacate()
	case isFault:
		s.abandon(turn.Finish{Fault: fault})
	case isClosed(s.m.draining): // some supervisors signal the agents along with their worker
		s.handBack()
	default:
		detail := s.redact(cmp.Or(err, errors.New("no reason was given")).Error())
		s.abandon(turn.Finish{Cause: turn.CauseWorkerDied, Detail: "The agent died: " + detail, Aftermath: turn.Aftermath{AgentDied: true}})
	}
}

// redact strikes the worker's secrets from an agent's words, and its credential for the relay's tools.
func (s *session) redact(text string) string {
	launcher := s.m.Launcher
	if token := s.live.toolsToken.Load(); token != nil {
		launcher.Secrets = append(slices.Clip(launcher.Secrets), *token)
	}
	return launcher.Redact(text)
}

func (s *session) redacted(fault *turn.Fault) *turn.Fault {
	if fault == nil {
		return nil
	}
	clean := *fault
	clean.Detail = s.redact(fault.Detail)
	return &clean
}

// abandon ends the attempt together with its agent.
func (s *session) abandon(finish turn.Finish) {
	finish.AgentGone, finish.Unknown = true, slices.Collect(maps.Values(s.attempt.steers))
	s.finish(finish)
}

// finish ends the agent's part of the attempt. What is left to finalize, follow finds in the state.
func (s *session) finish(finish turn.Finish) {
	a := s.attempt
	s.cancelJob()
	agentGoes := finish.AgentGone || finish.Fault.EndsAgent()
	// A reply that came all at once goes with the commit, unless something slow comes first.
	if s.saveThoughts(); s.attempt != a || (a.saved > 0 || a.pending != nil || agentGoes) && !s.saveReply() {
		return
	}
	finish.Fault = s.redacted(finish.Fault)
	if agentGoes {
		s.endAgent() // first, so that the next attempt never runs beside it
	}
	finish.Attempt, finish.Reply, finish.Rest = a.Attempt, string(a.text), a.delta()
	s.attempt = nil
	s.closeAsks(a, s.commit(finish))
	if s.live != nil && len(s.live.steps) > turn.MaxActivity && !s.state.RunsTasks() {
		clear(s.live.steps) // no subagent is left to add to them
	}
	s.idleSince = s.m.clock.now()
	switch {
	case finish.Fault != nil:
		a.log.Info("attempt failed", "code", finish.Fault.Code)
	case finish.Cause != "":
		a.log.Info("attempt was cut off", "cause", finish.Cause)
	default:
		a.log.Debug("attempt ended")
	}
}
