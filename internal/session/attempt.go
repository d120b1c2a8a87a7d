package session

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// An attempt is the worker's side of a running turn. While there is one, there is a live agent.
type attempt struct {
	turn.Attempt
	messageID string
	number    int
	// turnID is what the agent calls the turn.
	turnID string
	log    *slog.Logger
	// ended is closed for the task that started the attempt, if one did.
	ended chan struct{}

	reply
	usage turn.Usage
	// steers maps the id of each prompt that the agent was given, and has not taken, to its message.
	steers map[string]int
	asks   map[string]*ask
	// relayCalls counts the open calls of relay tools, and awaits lists what they wait for.
	relayCalls int
	awaits     []string

	silence
	// killAt is when an agent that was interrupted has had its time.
	killAt time.Duration
}

func (s *session) claim(request claim) {
	defer close(request.taken)
	defer s.report(false)

	if s.attempt != nil {
		s.reread() // a new task may be the first sign that the attempt was replaced
	}
	if request.early {
		s.startEarly()
	} else if s.attempt == nil {
		attempt := turn.Attempt{Seq: request.Message, Token: store.Nonce()}
		outcome := s.commit(turn.Claim{Attempt: attempt, Dispatch: request.Dispatch, Worker: s.m.Worker})
		if outcome != nil && s.state.Fence() == attempt.Token {
			s.start(outcome.Message)
			s.attempt.ended = request.ended
			return
		}
	}
	close(request.ended)
}

// startEarly launches the agent of a conversation that has no message yet.
func (s *session) startEarly() {
	seat := store.Nonce()
	if s.live == nil && s.commit(turn.Warm{SeatID: turn.SeatID(seat), Worker: s.m.Worker}) != nil && s.state.Seat.ID == seat {
		s.live, s.idleSince = s.m.launch(s.state, s.log), s.m.clock.now()
	}
}

// start prompts the conversation's agent, which it launches if need be.
func (s *session) start(message *turn.Message) {
	if s.live != nil && s.state.Model != s.live.model {
		s.endAgent()
	}
	if s.live == nil {
		s.live = s.m.launch(s.state, s.log)
	}
	s.live.setMode(s.state.Mode)
	s.begin(uuid.NewString())
	s.live.prompt(s.state, s.attempt.turnID, message)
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
	s.live.used = true
	s.live.takeBaseline(s.state)
}

// join takes up a turn that the agent has already begun.
func (s *session) join(turnID string) {
	s.begin(turnID)
	s.attempt.heard(s.m.clock.now())
}

func (s *session) deliverSteers(offered []*turn.Message) (delivered bool) {
	given, turnID := slices.Collect(maps.Values(s.attempt.steers)), s.attempt.turnID
	for _, message := range offered {
		if slices.Contains(given, message.Seq) {
			continue
		}
		prompt := agent.Prompt{ID: uuid.NewString(), MessageID: message.ID, Text: message.Text}
		s.attempt.steers[prompt.ID], delivered = message.Seq, true
		s.live.call(func(ctx context.Context, a agent.Agent) error {
			if steerer, ok := a.(agent.Steerer); ok {
				return steerer.Steer(ctx, turnID, prompt)
			}
			return nil
		})
	}
	return delivered
}

func (s *session) stop() {
	switch {
	case !s.live.ready:
		s.abandon(turn.Finish{})
	case s.attempt.killAt == 0:
		s.attempt.killAt = s.m.clock.now() + turn.StopGrace
		turnID := s.attempt.turnID
		s.live.call(func(ctx context.Context, a agent.Agent) error { return a.Interrupt(ctx, turnID) })
	}
}

// ended finishes the turn that the agent ended, and takes up the next if the agent has begun one.
func (s *session) ended(event agent.Ended) {
	a := s.attempt
	if event.TurnID != a.turnID { // a continuation that crossed the prompt: its text is part of this reply
		a.endParagraph()
		return
	}
	finish := turn.Finish{Fault: event.Fault, Unknown: a.messagesOf(event.Unknown), Begun: a.messagesOf(event.Begun)}
	if len(finish.Begun) > 0 {
		finish.NextToken = store.Nonce()
	}
	// After a fault that the user has to mend, only a new agent will see the new key or login.
	if fault := event.Fault; fault != nil && fault.Code != turn.CodeAgentError && fault.Code != turn.CodeUsageLimit {
		finish.AgentGone = true
	}
	ended := a.ended
	a.ended = nil // the task goes on with a turn that follows at once
	if s.finish(finish) && finish.NextToken != "" && s.state.Fence() == finish.NextToken {
		s.join(event.Begun[0])
		s.attempt.ended = ended
	} else if ended != nil {
		close(ended)
	}
}

func (a *attempt) messagesOf(promptIDs []string) []int {
	var seqs []int
	for _, id := range promptIDs {
		if seq, ok := a.steers[id]; ok {
			seqs = append(seqs, seq)
		}
	}
	return seqs
}

// died ends whatever the agent was doing when it failed.
func (s *session) died(err error) {
	fault, isFault := errors.AsType[*turn.Fault](err)
	switch {
	case s.attempt == nil:
		s.log.Info("idle agent ended")
		s.vacate()
	case isFault:
		s.abandon(turn.Finish{Fault: fault})
	case isClosed(s.m.draining): // some supervisors signal the agents along with their worker
		s.handBack()
	default:
		detail := cmp.Or(err, errors.New("no reason was given")).Error()
		s.abandon(turn.Finish{Cause: turn.CauseWorkerDied, Detail: turn.Clip("The agent died: "+detail, 2000)})
	}
}

// abandon ends the attempt together with its agent.
func (s *session) abandon(finish turn.Finish) {
	finish.AgentGone, finish.Unknown = true, slices.Collect(maps.Values(s.attempt.steers))
	s.finish(finish)
}

func (s *session) finish(finish turn.Finish) (stored bool) {
	a, live := s.attempt, s.live
	// A reply that came all at once goes with the commit, unless something slow comes first.
	if (a.saved > 0 || a.pending != nil || finish.AgentGone || live.tracksFiles(a.Seq)) && !s.saveReply() {
		return false
	}
	if finish.AgentGone {
		s.endAgent() // first, so that the next attempt never runs beside it
	}
	finish.Attempt, finish.Reply, finish.Rest, finish.Usage = a.Attempt, string(a.text), a.delta(), a.usage
	if finish.Cause != turn.CauseRestart { // a shutdown cannot wait for git, and the next attempt lists them
		finish.Files = live.changedFiles(a.Seq)
	}
	s.attempt = nil
	stored = s.commit(finish) != nil
	a.release()
	s.idleSince = s.m.clock.now()
	switch {
	case finish.Fault != nil:
		a.log.Info("attempt failed", "code", finish.Fault.Code)
	case finish.Cause != "":
		a.log.Info("attempt was cut off", "cause", finish.Cause)
	default:
		a.log.Debug("attempt ended")
	}
	return stored
}

func (s *session) forgetAttempt() {
	s.attempt.release()
	s.attempt = nil
}

// release lets go of everything that waits on the attempt.
func (a *attempt) release() {
	for _, ask := range a.asks {
		ask.answer <- turn.Answer{Verdict: turn.Withdrawn, Text: "The turn has ended."}
	}
	if a.ended != nil {
		close(a.ended)
	}
}
