package agenttest

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// Events are what an agent emitted, in order.
type Events []agent.Event

// All picks the events of one type.
func All[E agent.Event](events Events) []E {
	var picked []E
	for _, event := range events {
		if e, ok := event.(E); ok {
			picked = append(picked, e)
		}
	}
	return picked
}

// Text is the reply that the events add up to, with a blank line between paragraphs.
func (events Events) Text() string {
	var text string
	paragraph := false
	for _, event := range events {
		switch e := event.(type) {
		case agent.Text:
			if paragraph && text != "" {
				text += "\n\n"
			}
			text, paragraph = text+e.Text, false
		case agent.Retract:
			text = text[:len(text)-e.Bytes]
		case agent.Paragraph:
			paragraph = true
		case agent.ToolStarted:
			paragraph = paragraph || e.Parent == ""
		}
	}
	return text
}

// Usage is what the events add up to having spent.
func (events Events) Usage() (total turn.Usage) {
	for _, spent := range All[agent.Spent](events) {
		total = total.Plus(spent.Usage)
	}
	return total
}

// AssertSound checks what must hold of an adapter's events, whatever its program has sent.
func (events Events) AssertSound(tb testing.TB) {
	tb.Helper()
	var reply string
	started := map[string]bool{}
	for _, event := range events {
		switch e := event.(type) {
		case agent.Text:
			reply += e.Text
		case agent.Retract:
			require.True(tb, 0 < e.Bytes && e.Bytes <= len(reply), "more was taken back than was said:%v", events)
			reply = reply[:len(reply)-e.Bytes]
		case agent.ToolStarted:
			require.NotContains(tb, e.Summary, "\n")
			started[e.ID] = true
		case agent.ToolEnded:
			require.True(tb, started[e.ID], "a call ended that is not open:%v", events)
			delete(started, e.ID)
		case agent.Ended:
			reply = ""
		}
		require.True(tb, utf8.ValidString(reply), "the reply is not whole characters:%v", events)
	}
}

func (events Events) String() string {
	var lines strings.Builder
	for _, event := range events {
		fmt.Fprintf(&lines, "\n\t%T%.400s", event, fmt.Sprintf("%+v", event))
	}
	return lines.String()
}
