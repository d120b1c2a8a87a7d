package agenttest

import (
	"fmt"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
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
		case agent.Paragraph, agent.ToolStarted:
			paragraph = true
		}
	}
	return text
}

func (events Events) String() string {
	var lines strings.Builder
	for _, event := range events {
		fmt.Fprintf(&lines, "\n\t%T%+.300v", event, event)
	}
	return lines.String()
}
