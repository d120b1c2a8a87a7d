package history

import (
	"fmt"
	"slices"
)

// checkWatchers holds that all watchers agree on which event follows which, and that each one's
// events, applied to what it fetched, spell the transcript.
func (c *checker) checkWatchers() {
	successor := map[string]string{}
	for i, events := range c.Watchers {
		w := &replay{checker: c, who: fmt.Sprintf("watcher %d", i+1), seen: map[string]bool{}}
		for _, event := range events {
			if event.Fetched != nil {
				w.start(event.Fetched)
				continue
			}
			// Where Redis forgot, one event can have had two successors.
			if other, known := successor[w.last]; known && other != event.ID && len(c.Forgotten) == 0 {
				c.report(EventsOnce, "%s got %s after %s, where another got %s", w.who, event.ID, w.last, other)
			}
			successor[w.last] = event.ID
			w.apply(event)
		}
		w.finish()
	}
}

// A replay is the transcript as one watcher has pieced it together.
type replay struct {
	*checker
	who      string
	messages map[string]Message // by id
	seen     map[string]bool
	last     string
	// begun is the message whose turn began last.
	begun string
}

func (w *replay) start(page *Page) {
	w.messages, w.last, w.begun = map[string]Message{}, page.LastEventID, ""
	for _, message := range page.Items {
		w.applyMessage(message)
	}
}

func (w *replay) apply(event Event) {
	if w.seen[event.ID] {
		w.report(EventsOnce, "%s got %s twice", w.who, event.ID)
		return
	}
	w.seen[event.ID], w.last = true, event.ID
	switch {
	case event.Message != nil:
		w.applyMessage(*event.Message)
	case event.Delta != nil:
		w.applyDelta(*event.Delta)
	}
}

func (w *replay) applyMessage(m Message) {
	switch before := w.messages[m.ID]; {
	case before.Final() && !m.Final():
		w.report(OneFinalState, "%s saw %q go from %s to %s", w.who, m.Text, before.State, m.State)
	case m.Attempt < before.Attempt:
		w.report(EventsOnce, "%s saw %q go back from attempt %d to %d", w.who, m.Text, before.Attempt, m.Attempt)
	case m.State == Done && m.Reply != before.Reply && before.ID != "" && len(w.Forgotten) == 0:
		w.report(EventsOnce, "%s saw %q streamed as %q and end as %q", w.who, m.Text, before.Reply, m.Reply)
	case before.Final() && !slices.Equal(m.ChangedFiles, before.ChangedFiles) && w.begun != "" && w.begun != m.ID && len(w.Forgotten) == 0:
		w.report(OwnFiles, "%s saw %q get its files after %s began", w.who, m.Text, w.begun)
	case m.State == Running:
		w.begun = m.ID
	}
	if w.messages[m.ID] = m; len(w.Forgotten) == 0 {
		w.checkSighting(w.who, m)
	}
}

func (w *replay) applyDelta(delta Delta) {
	m := w.messages[delta.MessageID]
	switch {
	case m.State != Running && m.State != Waiting || m.Attempt != delta.Attempt:
		w.report(ReplacedIsSilent, "%s got text from attempt %d at %s, which was %s in attempt %d", w.who, delta.Attempt, delta.MessageID, m.State, m.Attempt)
	// These agents never take text back, so it is sent again only if Redis forgot some.
	case delta.Offset > len(m.Reply), delta.Offset < len(m.Reply) && len(w.Forgotten) == 0:
		w.report(EventsOnce, "%s got text at offset %d of %q, and had %d bytes", w.who, delta.Offset, m.Text, len(m.Reply))
	default:
		m.Reply = m.Reply[:delta.Offset] + delta.Text
		w.messages[m.ID] = m
	}
}

func (w *replay) finish() {
	if w.last != w.Transcript.LastEventID {
		w.report(EventsOnce, "%s ended at %s, and the transcript at %s", w.who, w.last, w.Transcript.LastEventID)
		return
	}
	if len(w.messages) != len(w.Transcript.Items) {
		w.report(EventsOnce, "%s knows %d messages of %d", w.who, len(w.messages), len(w.Transcript.Items))
	}
	for _, m := range w.Transcript.Items {
		if got := w.messages[m.ID]; got.State != m.State || got.Reply != m.Reply {
			w.report(EventsOnce, "%s has %q as %s with %q, and the transcript as %s with %q", w.who, m.Text, got.State, got.Reply, m.State, m.Reply)
		} else if !slices.Equal(got.ChangedFiles, m.ChangedFiles) {
			w.report(EventsOnce, "%s has %q with the files %q, and the transcript with %q", w.who, m.Text, got.ChangedFiles, m.ChangedFiles)
		}
	}
}
