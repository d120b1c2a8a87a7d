package history

import (
	"fmt"
	"slices"
	"strings"
)

// A Claim is something that must hold in every run.
type Claim string

// The claims. The last three are about a whole relay, and the harness looks at them itself.
const (
	NothingLost       Claim = "no acknowledged message is lost"
	NothingDoubled    Claim = "no message is doubled"
	OneFinalState     Claim = "every message ends in exactly one final state"
	EndsForACause     Claim = "a message ends as its client and its agent made it end"
	InOrder           Claim = "turns run in order"
	OneAgent          Claim = "a conversation never has two agents at once"
	CancelledNeverRan Claim = "a cancelled message never reaches an agent"
	SteerOnce         Claim = "a steer reaches an agent at most once"
	FirstAnswerWins   Claim = "a card takes one answer, which is what the agent hears"
	ReplacedIsSilent  Claim = "a replaced attempt writes nothing"
	EventsOnce        Claim = "a watcher sees each event once and in order, or is told to reset"
	EndingIsKept      Claim = "a crash in finalize neither runs the turn again nor changes its ending"
	OwnFiles          Claim = "a message lists exactly its own files, before the next turn"
	UsageOnce         Claim = "usage is counted once"

	KeepsServing Claim = "the relay keeps serving"
	CountsReturn Claim = "the counts return to zero"
	NothingLeaks Claim = "no process, goroutine, queue or key leaks"
)

// A Violation is evidence against a claim.
type Violation struct {
	Claim    Claim
	Evidence string
}

func (v Violation) String() string { return fmt.Sprintf("%s: %s", v.Claim, v.Evidence) }

type checker struct {
	*Conversation
	stored     map[string]Message  // by text
	records    map[string][]Record // by text
	violations []Violation
}

// Check returns all that is wrong with a conversation. One that lived through a span that Redis
// forgot only has to converge: each message is there once, unless it was sent within such a span,
// and is final, and every watcher ends up with the transcript.
func Check(conversation *Conversation) []Violation {
	c := &checker{Conversation: conversation, stored: map[string]Message{}, records: map[string][]Record{}}
	for _, record := range c.Agents {
		c.records[record.Text] = append(c.records[record.Text], record)
	}
	c.checkTranscript()
	c.checkWatchers()
	if len(c.Forgotten) > 0 {
		return c.violations
	}
	for _, send := range c.Sends {
		if message, ok := c.stored[send.Text]; ok {
			for _, response := range send.Responses {
				c.checkSighting("a client", response)
			}
			c.checkEnding(send, message)
			c.checkDeliveries(message)
			c.checkAnswers(send, message)
			c.checkFiles(message)
		}
	}
	c.checkTurns()
	c.checkCrashes()
	c.checkUsage()
	return c.violations
}

func (c *checker) report(claim Claim, format string, args ...any) {
	c.violations = append(c.violations, Violation{Claim: claim, Evidence: c.Name + ": " + fmt.Sprintf(format, args...)})
}

func (c *checker) checkTranscript() {
	for _, message := range c.Transcript.Items {
		if twin, doubled := c.stored[message.Text]; doubled {
			c.report(NothingDoubled, "%q is both %s and %s", message.Text, twin.ID, message.ID)
			continue
		}
		c.stored[message.Text] = message
		if !slices.ContainsFunc(c.Sends, func(s *Send) bool { return s.Text == message.Text }) {
			c.report(NothingDoubled, "nobody sent %s, %q", message.ID, message.Text)
		}
		if !message.Final() {
			c.report(OneFinalState, "%q is still %s", message.Text, message.State)
		}
	}
	var previous Message
	for _, send := range c.Sends {
		message, ok := c.stored[send.Text]
		switch {
		case ok && message.Seq <= previous.Seq:
			c.report(InOrder, "%q is stored before %q, which was sent first", message.Text, previous.Text)
		case ok:
			previous = message
		case len(send.Responses) > 0 && !slices.ContainsFunc(c.Forgotten, send.Span.Overlaps):
			c.report(NothingLost, "%q is not in the transcript", send.Text)
		}
	}
}

// checkSighting compares a message as someone saw it with how it ended.
func (c *checker) checkSighting(who string, seen Message) {
	switch last, ok := c.stored[seen.Text]; {
	case !ok:
		c.report(NothingLost, "%s saw %q, which is not in the transcript", who, seen.Text)
	case seen.ID != last.ID:
		c.report(NothingDoubled, "%s saw %q as %s, and the transcript has it as %s", who, seen.Text, seen.ID, last.ID)
	case seen.Final() && (seen.State != last.State || seen.FinishedAt != last.FinishedAt || seen.Reply != last.Reply):
		c.report(OneFinalState, "%s saw %q end as %s at %s with %q, and then it ended as %s at %s with %q",
			who, seen.Text, seen.State, seen.FinishedAt, seen.Reply, last.State, last.FinishedAt, last.Reply)
	}
}

// failuresOfFaults are the only ways to fail for a message whose agent never reports an error.
var failuresOfFaults = []string{"steer_failed", "steer_stopped", "recovery_limit", killed}

const killed = "session_killed"

func (c *checker) checkEnding(send *Send, m Message) {
	var wrong string
	switch {
	case !m.Final():
	case send.CancelAccepted && m.State != Cancelled:
		wrong = "its Cancel was accepted"
	case send.StopAccepted && m.State != Stopped:
		wrong = "its Stop was accepted"
	case m.State == Cancelled && !send.CancelAsked:
		wrong = "nobody cancelled it"
	case m.State == Stopped && !send.StopAsked:
		wrong = "nobody stopped it"
	case m.Failure.Code == killed && !c.KillAsked:
		wrong = "nobody killed its session"
	case m.State == Failed && !slices.Contains(failuresOfFaults, m.Failure.Code):
		wrong = "no fault accounts for its note: " + m.Failure.Note
	case m.State == Steered && len(c.deeds(m, Folded)) == 0:
		wrong = "no agent took it in"
	case m.State == Done && !c.completed(m):
		wrong = fmt.Sprintf("no agent completed it with the reply %q", m.Reply)
	}
	if wrong != "" {
		c.report(EndsForACause, "%q ended as %s, though %s", m.Text, m.State, wrong)
	}
	if !oneAuthor(words(m.Reply)) {
		c.report(ReplacedIsSilent, "the reply to %q is not one attempt's: %q", m.Text, m.Reply)
	}
}

// completed reports whether an agent completed a message with the reply that it shows.
func (c *checker) completed(m Message) bool {
	return slices.ContainsFunc(c.deeds(m, Completed), func(r Record) bool { return r.Detail == words(m.Reply) })
}

// words undoes the paragraph that the relay begins after a tool call.
func words(reply string) string { return strings.ReplaceAll(reply, "\n", "") }

// oneAuthor reports whether a reply is the first words of one turn of one agent.
func oneAuthor(reply string) bool {
	var pid, turn int
	_, _ = fmt.Sscanf(reply, "%d.%d", &pid, &turn) // what does not parse does not match below
	var want strings.Builder
	for n := 0; want.Len() < len(reply); n++ {
		want.WriteString(Word(pid, turn, n))
	}
	return want.String() == reply
}

func (c *checker) deeds(m Message, deed Deed) []Record {
	return slices.DeleteFunc(slices.Clone(c.records[m.Text]), func(r Record) bool { return r.Deed != deed })
}

// checkDeliveries allows a message to reach an agent once for each attempt that got past
// prepare, or else once as a steer.
func (c *checker) checkDeliveries(m Message) {
	kept := len(c.deeds(m, Given)) - len(c.deeds(m, Withdrew))
	prompted := m.Attempt
	for _, attempt := range m.Earlier {
		if attempt.Phase == Prepare {
			prompted--
		}
	}
	switch {
	case m.State == Cancelled && kept > prompted: // one that waits for its retry can be cancelled too
		c.report(CancelledNeverRan, "%q reached an agent %d times in %d attempts", m.Text, kept, prompted)
	case m.Attempt == 0 && kept > 1:
		c.report(SteerOnce, "%q reached an agent %d times", m.Text, kept)
	case m.Attempt > 0 && len(c.deeds(m, Folded)) > 0:
		c.report(SteerOnce, "%q was folded into a turn, and had a turn of its own too", m.Text)
	case m.Attempt > 0 && kept > prompted:
		c.report(NothingDoubled, "%q reached an agent %d times in %d attempts", m.Text, kept, prompted)
	}
}

func (c *checker) checkAnswers(send *Send, m Message) {
	stored := map[string]string{} // by card
	var answers []string
	for _, card := range m.Cards {
		if card.Answer != nil && len(card.Answer.Selections) > 0 {
			stored[card.ID] = strings.Join(card.Answer.Selections[0], ", ")
			answers = append(answers, stored[card.ID])
		}
	}
	for card, accepted := range send.Answers {
		if slices.ContainsFunc(accepted, func(answer string) bool { return answer != stored[card] }) {
			c.report(FirstAnswerWins, "card %s of %q accepted %q and shows %q", card, m.Text, accepted, stored[card])
		}
	}
	for _, heard := range c.deeds(m, Heard) {
		if !slices.Contains(answers, heard.Detail) {
			c.report(FirstAnswerWins, "the agent of %q heard %q, and its cards show %q", m.Text, heard.Detail, answers)
		}
	}
}

// checkTurns reads the agents' records in order. A steer may overtake a message that was sent to
// wait in the queue; nothing else overtakes anything, and a retry comes before all that follows it.
func (c *checker) checkTurns() {
	var newest, newestQueued, running Message
	taken := map[string]bool{}
	for _, record := range c.Agents {
		if record.Deed == Overlapped {
			c.report(OneAgent, "agent %d was given %q while another was alive", record.PID, record.Text)
		}
		m, ok := c.stored[record.Text]
		if !ok || record.Deed != Began && record.Deed != Folded || m.ID == running.ID {
			continue
		}
		before := newest
		if m.Delivery == "queue" {
			before, newestQueued = newestQueued, m
		}
		switch {
		case taken[m.ID] && record.Deed == Began:
			c.report(InOrder, "%q began again after %q", m.Text, running.Text)
		case m.Seq < before.Seq:
			c.report(InOrder, "%q was taken up after %q", m.Text, before.Text)
		}
		if taken[m.ID] = true; m.Seq > newest.Seq {
			newest = m
		}
		// An agent can begin a late steer by itself just as its turn is cut off. The steer then fails.
		if record.Deed == Began && m.Attempt > 0 {
			running = m
		}
	}
}
