package acp

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// cancelEvery is how often a cancel is repeated: one that overtakes its prompt has no effect.
const cancelEvery = 500 * time.Millisecond

// A run is one turn.
type run struct {
	*session
	id string
	// ctx ends when the turn is interrupted or over.
	ctx      context.Context
	stop     context.CancelFunc
	requests sync.WaitGroup
	finished chan struct{}

	stream sync.Mutex // guards the rest, and keeps events in order
	over   bool
	calls  map[string]*call
	// draft is how many bytes of the reply the present model request has written.
	draft   int
	message string
	// held is text that is a failure if nothing follows it.
	held string
	// sequel is what to tell the agent if it stops without another word.
	sequel string
}

func newRun(s *session, id string) *run {
	r := &run{session: s, id: id, calls: map[string]*call{}, finished: make(chan struct{})}
	r.ctx, r.stop = context.WithCancel(s.life)
	return r
}

// locked runs f unless the turn is over.
func (r *run) locked(f func()) {
	r.stream.Lock()
	defer r.stream.Unlock()
	if !r.over {
		f()
	}
}

// A result is the answer to a prompt.
type result struct {
	StopReason sdk.StopReason
	Usage      *totals
	Meta       json.RawMessage `json:"_meta"`
}

func (r *run) play(text string) {
	defer close(r.finished)
	ended := agent.Ended{TurnID: r.id}
	for text != "" && ended.Fault == nil && r.ctx.Err() == nil {
		answer, err := r.prompt(text)
		r.host.Emit(agent.Spent{Usage: r.spent(answer)})
		r.locked(func() { text, ended.Fault = r.conclude(answer, err) })
	}
	if r.ctx.Err() != nil {
		ended.Fault = nil
	}

	r.stop()
	r.mu.Lock()
	r.run = nil
	r.mu.Unlock()
	r.requests.Wait()
	r.locked(func() {
		r.over = true
		if r.life.Err() == nil && r.link.broken() == nil {
			r.host.Emit(ended)
		}
	})
}

func (r *run) prompt(text string) (result, error) {
	if err := r.applyMode(r.ctx); err != nil {
		return result{}, err
	}
	// An agent would take this for one of its commands, such as the one that stops it from asking.
	if strings.HasPrefix(strings.TrimSpace(text), "/") {
		text = "The user writes:\n\n" + text
	}
	answered := make(chan struct{})
	var cancelling sync.WaitGroup
	cancelling.Go(func() { r.cancelOnStop(answered) })
	defer cancelling.Wait() // so that no cancel can reach the next turn
	defer close(answered)
	return sdk.SendRequest[result](r.link.Connection, r.life, sdk.AgentMethodSessionPrompt,
		sdk.PromptRequest{SessionId: r.sessionID(), Prompt: []sdk.ContentBlock{sdk.TextBlock(text)}})
}

func (r *run) cancelOnStop(answered <-chan struct{}) {
	select {
	case <-answered:
		return
	case <-r.ctx.Done():
	}
	for {
		// It fails only if the session is being closed.
		_ = r.link.SendNotification(r.life, sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: r.sessionID()})
		select {
		case <-answered:
			return
		case <-time.After(cancelEvery):
		}
	}
}

// conclude says how a prompt went, and what to prompt next if the turn is to go on.
func (r *run) conclude(answer result, err error) (next string, fault *turn.Fault) {
	if refusal, ok := errors.AsType[*sdk.RequestError](err); ok {
		return "", r.fault(refusal, turn.CodeAgentError)
	}
	switch {
	case err != nil:
		return "", turn.Faultf(turn.CodeAgentError, "%s failed: %s", r.dialect.name, r.quote(err.Error()))
	case r.held != "":
		return "", r.fault(&sdk.RequestError{Message: strings.TrimPrefix(r.held, "Error: ")}, turn.CodeAgentError)
	case r.sequel != "":
		next, r.sequel = r.sequel, ""
		r.paragraph()
		return next, nil
	}
	switch answer.StopReason {
	case sdk.StopReasonCancelled:
		return "", turn.Faultf(turn.CodeAgentError, "%s cancelled the turn by itself.", r.dialect.name)
	case sdk.StopReasonRefusal:
		return "", turn.Faultf(turn.CodeRejected, "The model refused to go on with this message.")
	case sdk.StopReasonMaxTokens:
		r.notice("The reply was cut off at the model's token limit.")
	case sdk.StopReasonMaxTurnRequests:
		r.notice("The agent stopped at its limit of model requests for one turn.")
	}
	return "", nil
}

func (r *run) spent(answer result) turn.Usage {
	if r.dialect.usage != nil {
		return r.dialect.usage(answer.Meta)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.meter.read(answer.Usage)
}

// ask puts a request to the host, and withdraws it if the agent does or the turn ends.
func (r *run) ask(ctx context.Context, request turn.Request) turn.Answer {
	if r.ctx.Err() != nil {
		return turn.Answer{Verdict: turn.Withdrawn, Text: "The turn is over."}
	}
	if request.Kind == turn.CardQuestion && len(request.Questions) == 0 {
		return turn.Answer{Verdict: turn.Unanswered, Text: "The request held no question."}
	}
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	defer context.AfterFunc(r.ctx, withdraw)()
	answer := r.host.Ask(ctx, request)
	if request.Kind == turn.CardPlan && answer.Verdict == turn.Allowed {
		r.planApproved()
	}
	return answer
}
