package history

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The messages of the sound history, by index.
const (
	retried = iota
	steer
	cancelled
	asking
	stopped
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func second(n int) Span {
	return Span{From: noon.Add(time.Duration(n) * time.Second), To: noon.Add(time.Duration(n)*time.Second + time.Millisecond)}
}

// sound returns a history in which an agent died in run and a worker in finalize, and nothing is wrong.
func sound() *Conversation {
	c := &Conversation{Name: "c1", Watchers: make([][]Event, 2)}
	emit := func(event Event) {
		event.ID = "e" + strconv.Itoa(len(c.Watchers[0]))
		c.Watchers[0], c.Watchers[1] = append(c.Watchers[0], event), append(c.Watchers[1], event)
		c.Transcript.LastEventID = event.ID
	}
	become := func(i int, state string) {
		m := &c.Transcript.Items[i]
		switch m.State = state; state {
		case "queued":
			m.Reply = ""
		case Running:
			m.Attempt++
		default:
			m.FinishedAt = "then"
		}
		emit(Event{Message: new(*m)})
	}
	record := func(pid, i int, deeds ...Deed) {
		for _, deed := range deeds {
			m := &c.Transcript.Items[i]
			c.Agents = append(c.Agents, Record{PID: pid, Deed: deed, Text: m.Text, Detail: map[Deed]string{Heard: "yes", Completed: m.Reply}[deed]})
			if deed == Began {
				c.Files = append(c.Files, FileFor(m.Text, pid, deed))
				m.ChangedFiles = append(m.ChangedFiles, File{FileFor(m.Text, pid, deed)})
			}
			if deed == Completed {
				m.Usage.OutputTokens++
			}
		}
	}
	run := func(pid, i int) {
		become(i, Running)
		record(pid, i, Given, Began)
		for n := range 2 {
			m := &c.Transcript.Items[i]
			emit(Event{Delta: &Delta{MessageID: m.ID, Attempt: m.Attempt, Offset: len(m.Reply), Text: Word(pid, i, n)}})
			m.Reply += Word(pid, i, n)
		}
	}

	emit(Event{Fetched: &Page{LastEventID: "e0"}})
	for i, delivery := range []string{"queue", "auto", "queue", "queue", "queue"} {
		m := Message{ID: "m" + strconv.Itoa(i), Seq: i + 1, State: "queued", Text: "text " + strconv.Itoa(i), Delivery: delivery}
		c.Sends = append(c.Sends, &Send{Text: m.Text, Span: second(i), Responses: []Message{m}})
		c.Transcript.Items = append(c.Transcript.Items, m)
		become(i, "queued")
	}
	c.Sends[cancelled].CancelAsked, c.Sends[cancelled].CancelAccepted = true, true
	become(cancelled, Cancelled)

	run(10, retried)
	become(retried, "queued")
	run(11, retried)
	record(11, steer, Given, Withdrew, Given, Folded)
	record(11, retried, Completed)
	become(retried, Done)
	become(steer, Steered)

	run(11, asking)
	c.Sends[asking].Answers = map[string][]string{"card": {"yes"}}
	c.Transcript.Items[asking].Cards = []Card{{ID: "card", Answer: &Answer{Selections: [][]string{{"yes"}}}}}
	record(11, asking, Heard, Completed)
	c.Crashes = []Crash{{Finalize, c.Transcript.Items[asking]}}
	become(asking, Done)

	run(11, stopped)
	c.Sends[stopped].StopAsked, c.Sends[stopped].StopAccepted = true, true
	become(stopped, Stopped)
	return c
}

func (c *Conversation) addRecords(i int, deeds ...Deed) {
	for _, deed := range deeds {
		c.Agents = append(c.Agents, Record{PID: 12, Deed: deed, Text: c.Sends[i].Text})
	}
}

// interject gives both watchers an event just before their last.
func (c *Conversation) interject(event Event) {
	event.ID = "extra"
	for i, events := range c.Watchers {
		c.Watchers[i] = slices.Insert(events, len(events)-1, event)
	}
}

// change alters a message wherever it was seen.
func (c *Conversation) change(i int, alter func(*Message)) {
	alter(&c.Transcript.Items[i])
	for _, event := range c.Watchers[0] {
		if m := event.Message; m != nil && m.ID == c.Transcript.Items[i].ID && m.Final() {
			alter(m)
		}
	}
}

func (c *Conversation) firstDelta() int {
	return slices.IndexFunc(c.Watchers[0], func(e Event) bool { return e.Delta != nil })
}

func TestSoundHistoryPasses(t *testing.T) {
	assert.Empty(t, Check(sound()))
}

func TestDoctoredHistoriesAreCaught(t *testing.T) {
	tests := []struct {
		name     string
		claim    Claim
		evidence string
		doctor   func(c *Conversation)
	}{
		{"a message vanishes", NothingLost, "is not in the transcript", func(c *Conversation) {
			c.Sends = append(c.Sends, &Send{Text: "gone", Responses: []Message{{}}})
		}},
		{"a watcher saw a message that vanished", NothingLost, "watcher 1 saw", func(c *Conversation) {
			c.interject(Event{Message: &Message{ID: "m9", Text: "gone"}})
		}},
		{"a send is stored twice", NothingDoubled, "is both m0 and m9", func(c *Conversation) {
			c.Transcript.Items = append(c.Transcript.Items, Message{ID: "m9", Text: c.Sends[0].Text})
		}},
		{"a repeat gets another id", NothingDoubled, "as m9", func(c *Conversation) {
			c.Sends[0].Responses = append(c.Sends[0].Responses, Message{ID: "m9", Text: c.Sends[0].Text})
		}},
		{"a message comes from nowhere", NothingDoubled, "nobody sent", func(c *Conversation) { c.Sends = c.Sends[1:] }},
		{"one attempt prompts twice", NothingDoubled, "2 times in 1 attempts", func(c *Conversation) { c.addRecords(asking, Given) }},
		{"a message never ends", OneFinalState, "is still", func(c *Conversation) {
			c.change(stopped, func(m *Message) { m.State, m.FinishedAt = Running, "" })
		}},
		{"a client saw another ending", OneFinalState, "a client saw", func(c *Conversation) {
			c.Sends[asking].Responses[0].State, c.Sends[asking].Responses[0].FinishedAt = Failed, "then"
		}},
		{"a final message runs again", OneFinalState, "go from done to running", func(c *Conversation) {
			c.interject(Event{Message: &Message{ID: "m0", Text: c.Sends[0].Text, State: Running, Attempt: 3}})
		}},
		{"an accepted Cancel has no effect", EndsForACause, "Cancel was accepted", func(c *Conversation) { c.Sends[asking].CancelAccepted = true }},
		{"an accepted Stop has no effect", EndsForACause, "Stop was accepted", func(c *Conversation) { c.Sends[asking].StopAccepted = true }},
		{"a Stop hits another turn", EndsForACause, "nobody stopped it", func(c *Conversation) { c.Sends[stopped].StopAsked = false }},
		{"a message is cancelled unasked", EndsForACause, "nobody cancelled it", func(c *Conversation) { c.Sends[cancelled].CancelAsked = false }},
		{"a message fails for no fault", EndsForACause, "no fault accounts", func(c *Conversation) {
			c.change(steer, func(m *Message) { m.State, m.Failure.Code = Failed, "launch_failed" })
		}},
		{"a steer only seems taken", EndsForACause, "no agent took it in", func(c *Conversation) {
			c.Agents = slices.DeleteFunc(c.Agents, func(r Record) bool { return r.Deed == Folded })
		}},
		{"a reply is cut short", EndsForACause, "no agent completed it", func(c *Conversation) {
			c.change(asking, func(m *Message) { m.Reply = Word(11, asking, 0) })
		}},
		{"the transcript swaps two messages", InOrder, "which was sent first", func(c *Conversation) {
			c.Sends[0], c.Sends[1] = c.Sends[1], c.Sends[0]
		}},
		{"a turn overtakes an older one", InOrder, "was taken up after", func(c *Conversation) {
			c.Agents = slices.Insert(c.Agents, 0, Record{Deed: Began, Text: c.Sends[asking].Text})
		}},
		{"a steer is overtaken", InOrder, `"text 1" was taken up after`, func(c *Conversation) { c.addRecords(steer, Folded) }},
		{"a retry comes after the next turn", InOrder, "began again", func(c *Conversation) { c.addRecords(retried, Began) }},
		{"two agents live at once", OneAgent, "agent 12", func(c *Conversation) { c.addRecords(stopped, Overlapped) }},
		{"a cancelled message is delivered", CancelledNeverRan, "1 times", func(c *Conversation) { c.addRecords(cancelled, Given) }},
		{"a steer is delivered twice", SteerOnce, "2 times", func(c *Conversation) { c.addRecords(steer, Given) }},
		{"a folded steer is replayed", SteerOnce, "a turn of its own", func(c *Conversation) { c.addRecords(stopped, Folded) }},
		{"two answers are accepted", FirstAnswerWins, "accepted", func(c *Conversation) { c.Sends[asking].Answers["card"] = []string{"yes", "no"} }},
		{"the agent hears another answer", FirstAnswerWins, "heard", func(c *Conversation) { c.addRecords(asking, Heard) }},
		{"an old attempt streams", ReplacedIsSilent, "from attempt 0", func(c *Conversation) {
			c.interject(Event{Delta: &Delta{MessageID: "m4", Attempt: 0}})
		}},
		{"text comes after the end", ReplacedIsSilent, "which was done", func(c *Conversation) {
			c.interject(Event{Delta: &Delta{MessageID: "m0", Attempt: 2}})
		}},
		{"two attempts share a reply", ReplacedIsSilent, "not one attempt's", func(c *Conversation) {
			c.change(stopped, func(m *Message) { m.Reply += Word(10, stopped, 2) })
		}},
		{"a session is killed unasked", EndsForACause, "nobody killed", func(c *Conversation) {
			c.change(stopped, func(m *Message) { m.State, m.Failure.Code = Failed, killed })
			c.Sends[stopped].StopAccepted = false
		}},
		{"an agent is prompted in prepare", NothingDoubled, "2 times in 1 attempts", func(c *Conversation) {
			c.change(retried, func(m *Message) { m.Earlier = []Attempt{{Prepare}} })
		}},
		{"a crash in finalize runs the turn again", EndingIsKept, "in attempt 2", func(c *Conversation) {
			c.change(asking, func(m *Message) { m.Attempt++ })
		}},
		{"a crash in finalize fails the turn", EndingIsKept, "ended as failed", func(c *Conversation) {
			c.change(asking, func(m *Message) { m.State = Failed })
		}},
		{"a crash in finalize loses the reply", EndingIsKept, `with ""`, func(c *Conversation) {
			c.change(asking, func(m *Message) { m.Reply = "" })
		}},
		{"a retry forgets the first attempt's files", OwnFiles, `lists ["text 0, began by 11"]`, func(c *Conversation) {
			c.change(retried, func(m *Message) { m.ChangedFiles = m.ChangedFiles[1:] })
		}},
		{"a message lists another's file", OwnFiles, "and wrote []", func(c *Conversation) {
			c.change(cancelled, func(m *Message) { m.ChangedFiles = []File{{c.Files[0]}} })
		}},
		{"files come after the next turn began", OwnFiles, "after m4 began", func(c *Conversation) {
			late := c.Transcript.Items[asking]
			c.change(asking, func(m *Message) { m.ChangedFiles = nil })
			c.interject(Event{Message: &late})
		}},
		{"no event tells of late files", EventsOnce, "with the files []", func(c *Conversation) {
			c.Watchers[0][len(c.Watchers[0])-1].Message.ChangedFiles = nil
		}},
		{"usage is lost", UsageOnce, "has no usage", func(c *Conversation) { c.Transcript.Items[asking].Usage.OutputTokens = 0 }},
		{"usage is added twice", UsageOnce, "have 3 tokens", func(c *Conversation) { c.Transcript.Items[asking].Usage.OutputTokens++ }},
		{"a watcher misses an event", EventsOnce, "where another got", func(c *Conversation) { c.Watchers[1] = slices.Delete(c.Watchers[1], 2, 3) }},
		{"a watcher gets two events swapped", EventsOnce, "where another got", func(c *Conversation) {
			c.Watchers[1][2], c.Watchers[1][3] = c.Watchers[1][3], c.Watchers[1][2]
		}},
		{"a watcher gets an event twice", EventsOnce, "twice", func(c *Conversation) { c.Watchers[1] = slices.Insert(c.Watchers[1], 2, c.Watchers[1][2]) }},
		{"a watcher falls silent", EventsOnce, "ended at", func(c *Conversation) { c.Watchers[1] = c.Watchers[1][:5] }},
		{"all watchers miss some text", EventsOnce, "at offset", func(c *Conversation) {
			c.Watchers = [][]Event{slices.Delete(c.Watchers[0], c.firstDelta(), c.firstDelta()+1)}
		}},
		{"all watchers miss an ending", EventsOnce, "as queued", func(c *Conversation) {
			c.Watchers = [][]Event{slices.DeleteFunc(c.Watchers[0], func(e Event) bool { return e.Message != nil && e.Message.State == Cancelled })}
		}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			c := sound()
			test.doctor(c)
			var evidence string
			for _, violation := range Check(c) {
				if violation.Claim == test.claim {
					evidence += violation.Evidence + "\n"
				}
			}
			assert.Contains(t, evidence, test.evidence)
		})
	}
}

func TestAnAttemptThatWasCutOffMayRunAgainAfterACrashInFinalize(t *testing.T) {
	c := sound()
	c.Crashes = []Crash{{Finalize, Message{Text: c.Sends[retried].Text, Attempt: 1, Reply: Word(10, retried, 0)}}}
	assert.Empty(t, Check(c))
}

func TestOnlyTheLatestTurnCanAwaitItsFiles(t *testing.T) {
	c := sound()
	c.Transcript.Items[stopped].StartedAt = noon
	c.Transcript.Items[asking].ChangedFiles = nil
	assert.False(t, c.AwaitsFiles())

	c.Transcript.Items[stopped].ChangedFiles = nil
	assert.True(t, c.AwaitsFiles())
}

func TestAResetExcusesTheEventsBeforeIt(t *testing.T) {
	c := sound()
	c.Watchers[1] = append(c.Watchers[1][:3], Event{ID: c.Transcript.LastEventID, Fetched: &c.Transcript})
	assert.Empty(t, Check(c))
}

func TestASteerMayOvertakeAMessageThatWasSentToWait(t *testing.T) {
	c := &Conversation{}
	for i, delivery := range []string{"queue", "queue", "auto"} {
		m := Message{ID: strconv.Itoa(i), Seq: i + 1, Text: strconv.Itoa(i), Delivery: delivery, Attempt: 1, State: Stopped, FinishedAt: "then"}
		c.Transcript.Items, c.Sends = append(c.Transcript.Items, m), append(c.Sends, &Send{Text: m.Text, StopAsked: true})
	}
	for _, i := range []int{0, 2, 1} {
		c.addRecords(i, Given, Began)
	}
	assert.Empty(t, Check(c))
}

func TestRedisMayForgetOnlyWhatWasSentWithinTheSpan(t *testing.T) {
	c := sound()
	c.Sends = append(c.Sends, &Send{Text: "gone", Span: second(9), Responses: []Message{{}}})
	c.Forgotten = []Span{second(9)}
	assert.Empty(t, Check(c))

	c.Forgotten = []Span{second(10)}
	assert.Equal(t, []Violation{{NothingLost, `c1: "gone" is not in the transcript`}}, Check(c))
}

func TestRecordsAreReadUpToTheLastWholeLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "c1")
	require.NoError(t, os.WriteFile(path, []byte(`{"PID":1,"Deed":"given"}`+"\n"+`{"PID":`), 0o600))
	records, err := ReadRecords(path)
	require.NoError(t, err)
	assert.Equal(t, []Record{{PID: 1, Deed: Given}}, records)
}
