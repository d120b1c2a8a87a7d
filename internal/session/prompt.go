package session

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/store"
	"github.com/oar-relay/oar/internal/turn"
)

// How much of the transcript an agent gets in place of a session that is lost.
const (
	transcriptPage  = 200
	transcriptBytes = 200 << 10
	transcriptPart  = 16 << 10
)

// A briefing is what an agent has been told so far.
type briefing struct {
	knowsHistory bool
	mode         turn.Mode
}

func (l *live) prompt(state *turn.State, turnID string, message *turn.Message) {
	l.call(func(ctx context.Context, a agent.Agent) error {
		if state.Home == "" { // the user's folder may have gone while the agent was idle
			if _, err := l.m.Workspaces.Resolve(state.Workspace); err != nil {
				return err
			}
		}
		preamble, err := l.preamble(ctx, state, message)
		if err != nil {
			return err
		}
		l.send(prompted{turnID})
		return a.Prompt(ctx, agent.Prompt{ID: turnID, MessageID: message.ID, Preamble: preamble, Text: message.Text})
	})
}

func (l *live) preamble(ctx context.Context, state *turn.State, message *turn.Message) (string, error) {
	var parts []string
	fresh := state.Totals.Turns == 0 && message.Attempt == 1
	if !fresh && !l.briefing.knowsHistory {
		transcript, err := l.transcript(ctx)
		if err != nil {
			return "", err
		}
		if transcript != "" {
			parts = append(parts, "You have no memory of this conversation so far. This is its transcript:\n\n"+transcript)
		}
	}
	if len(message.Earlier) > 0 {
		last := message.Earlier[len(message.Earlier)-1]
		note := "Your last attempt at the message below was cut off and may have been partly done. " +
			"Check what is already done, and do not repeat it."
		if !l.briefing.knowsHistory && last.Reply != "" {
			note += " You had written:\n\n" + turn.Clip(last.Reply, transcriptPart)
		}
		parts = append(parts, note)
	}
	// Agent mode is how agents behave anyway, so a new one needs no word about it.
	if state.Mode != l.briefing.mode && (!fresh || state.Mode != turn.ModeAgent) {
		parts = append(parts, state.Mode.Guidance())
	}
	l.briefing = briefing{knowsHistory: true, mode: state.Mode}
	if len(parts) == 0 {
		return "", nil
	}
	return "<relay-note>\n" + strings.Join(parts, "\n\n") + "\n</relay-note>", nil
}

// transcript returns the latest exchanges that an agent took part in, oldest first.
func (l *live) transcript(ctx context.Context) (string, error) {
	var exchanges []string
	size := 0
	for cursor, more := "", true; more && size < transcriptBytes; {
		page, err := persist(ctx, l.log, func() (store.Page[*turn.Message], error) {
			return l.m.Store.Messages(ctx, l.conversation, cursor, transcriptPage)
		})
		if err != nil {
			return "", err
		}
		for _, message := range slices.Backward(page.Items) {
			if text := exchange(message); text != "" && size < transcriptBytes {
				exchanges, size = append(exchanges, text), size+len(text)
			}
		}
		cursor, more = page.Next, page.Next != ""
	}
	slices.Reverse(exchanges)
	return strings.Join(exchanges, "\n"), nil
}

// exchange is empty for a message that no agent has finished with.
func exchange(message *turn.Message) (text string) {
	if !message.Final() || message.Attempt == 0 && message.State != turn.Steered {
		return ""
	}
	if message.Text != "" {
		text += fmt.Sprintf("User: %s\n", turn.Clip(message.Text, transcriptPart))
	}
	if message.State != turn.Steered {
		text += fmt.Sprintf("You (%s): %s\n", message.State, turn.Clip(message.Reply, transcriptPart))
	}
	return text
}
