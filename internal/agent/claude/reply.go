package claude

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
)

// converse turns the model's messages and the tools' results into the reply and its activity.
func (s *session) converse(m message) {
	r := s.current
	switch {
	case m.IsReplay:
		if m.Origin.Kind == taskNotification {
			s.notificationFolded(m.Message.Content.String())
		}
	case m.Parent != "":
		s.subagentSaid(m)
	case m.Type == "user":
		s.toolsEnded(m.Message.Content)
	case r == nil:
	case m.Type == "stream_event":
		s.stream(r, m)
	case m.Message.Model == "<synthetic>":
		// An error or a command's output, which the result repeats. A compaction replays old ones.
		r.errorKind = m.Error
	default:
		for _, b := range m.Message.Content {
			switch b.Type {
			case "text":
				s.confirm(r, b.Text)
			case "thinking":
				s.confirmThinking(r, b.Thinking)
			case "tool_use":
				s.ownToolStarted(r, b)
			}
		}
	}
}

func (s *session) stream(r *run, m message) {
	switch event := m.Event; {
	case event.Type == "message_start":
		s.retract(r)
		r.thinking.Reset()
		s.requestBegan(event.Message.Usage)
	case event.Type == "message_delta":
		s.requestSpent(event.Usage)
		s.requestEnded()
	case event.Type == "message_stop":
		s.show(agent.ModelRequest{})
	case event.Block.Type == "tool_use":
		s.offerSteers(r)
	case event.Delta.Type == "text_delta":
		r.unconfirmed.Add(event.Delta.Text)
		s.show(agent.Text{Text: event.Delta.Text})
	case event.Delta.Thinking != "":
		r.thinking.Add(event.Delta.Thinking)
		s.show(agent.Thinking{Text: event.Delta.Thinking})
	case event.Type == "content_block_delta":
		s.show(agent.Alive{})
	}
}

func (s *session) confirmThinking(r *run, text string) {
	if rest, _ := r.thinking.Rest(text); rest != "" {
		s.show(agent.Thinking{Text: rest})
	}
	r.thinking.Reset()
}

// confirm makes the reply agree with a finished block, which need not have been streamed.
func (s *session) confirm(r *run, text string) {
	rest, streamed := r.unconfirmed.Rest(text)
	if !streamed {
		s.retract(r)
	}
	if rest != "" {
		s.show(agent.Text{Text: rest})
	}
	s.show(agent.Paragraph{})
	r.unconfirmed.Reset()
	r.spoke = true
}

func (s *session) retract(r *run) {
	if r.unconfirmed.Len() > 0 {
		s.show(agent.Retract{Bytes: r.unconfirmed.Len()})
		r.unconfirmed.Reset()
	}
}

func (s *session) ownToolStarted(r *run, use block) {
	r.unconfirmed.Reset()
	r.usedTools = true
	if r.hidden && !r.stopping { // words can go unseen, deeds cannot
		r.hidden = false
		s.emit(agent.Continued{TurnID: r.id})
	}
	if use.Name == planTool {
		r.plan = field[string](use.Input, "plan")
	}
	s.offerSteers(r)
	s.toolStarted(use, "")
}

func (s *session) status(m message) {
	switch {
	case m.Status == "requesting":
		s.working()
		s.compact(false)
		s.show(agent.ModelRequest{Open: true})
	case m.Status == "compacting":
		s.working()
		s.compact(true)
		s.ledger.subagent = ""
	case m.CompactResult == "failed":
		s.compact(false)
		s.show(agent.Notice{Text: strings.TrimSpace("The compaction failed. " + m.CompactError)})
	case m.CompactResult != "":
		s.compact(false)
		s.askUsage()
	}
}

func (s *session) compact(active bool) {
	if r := s.current; r != nil && r.compacting != active {
		r.compacting = active
		s.show(agent.Compaction{Active: active})
	}
}

// retrying handles a model request that failed and will start over.
func (s *session) retrying(m message) {
	r := s.current
	if r == nil || r.stopping {
		return
	}
	s.retract(r)
	switch {
	case m.ErrorStatus != http.StatusUnauthorized && m.Error != "authentication_failed":
		cause := cmp.Or(http.StatusText(m.ErrorStatus), strings.ReplaceAll(m.Error, "_", " "))
		if m.ErrorStatus == 0 {
			cause = "no complete response"
		}
		s.show(agent.Notice{Text: fmt.Sprintf("The model request failed (%s). Claude Code makes retry %d.", cause, m.Attempt)})
	case m.Attempt > 1:
		// The first retry may have renewed a login. The other nine would only take three minutes.
		r.stopping, r.fault = true, s.account.refused()
		s.interrupt(r)
	}
}
