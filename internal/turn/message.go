package turn

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MessageState is where a message stands.
type MessageState string

// The states of a message.
const (
	Queued    MessageState = "queued"
	Running   MessageState = "running"
	Waiting   MessageState = "waiting"
	Done      MessageState = "done"
	Failed    MessageState = "failed"
	Stopped   MessageState = "stopped"
	Cancelled MessageState = "cancelled"
	Steered   MessageState = "steered"
)

// Delivery says what becomes of a message that is sent during a turn.
type Delivery string

// The deliveries.
const (
	DeliverAuto      Delivery = "auto"
	DeliverQueue     Delivery = "queue"
	DeliverInterrupt Delivery = "interrupt"
	DeliverReject    Delivery = "reject"
)

// A Message is a prompt and all that came of it.
type Message struct {
	ID             string       `json:"id"`
	ConversationID string       `json:"conversation_id"`
	Seq            int          `json:"seq" doc:"Counts the conversation's messages from 1, in the order sent."`
	State          MessageState `json:"state"`
	Text           string       `json:"text" doc:"Empty for a continuation."`
	Reply          string       `json:"reply" doc:"The reply's text so far."`
	Delivery       Delivery     `json:"delivery,omitempty"`
	Attempts       int          `json:"attempts" doc:"The attempts begun that count toward the limit."`
	Attempt        int          `json:"attempt" doc:"The number of the latest attempt, free ones included. Deltas and activity carry it."`
	Earlier        []Earlier    `json:"earlier,omitempty" doc:"The latest attempts that ended in a requeue."`
	ActivityCount  int          `json:"activity_count" doc:"How many steps there are. A background subagent can add more after the turn has ended."`
	Cards          []Card       `json:"cards,omitempty" doc:"The turn's cards, open and closed."`
	Failure        *Failure     `json:"failure,omitempty"`
	Notice         string       `json:"notice,omitempty" doc:"Why the message was cancelled, or what a done turn had to go without."`
	Continuation   bool         `json:"continuation,omitempty" doc:"The turn has no prompt: background work has ended, or needs an answer."`
	Offered        bool         `json:"offered,omitempty" doc:"It was handed to the running turn as a steer and can no longer be changed."`
	Withdrawable   bool         `json:"withdrawable,omitempty" doc:"It is offered, and its agent can give it back, so Cancel still works."`
	Cancelling     bool         `json:"cancelling,omitempty" doc:"A Cancel is on its way to the agent."`
	SteeredInto    string       `json:"steered_into,omitempty" doc:"The message whose turn took this one in."`
	Stopping       bool         `json:"stopping,omitempty" doc:"A Stop is on its way to the agent."`
	Dropped        bool         `json:"dropped,omitempty" doc:"It left the counts and is never retried."`
	ResentAs       string       `json:"resent_as,omitempty" doc:"The message that Resend made of this one."`
	Deadline       time.Time    `json:"deadline,omitzero"`
	CreatedAt      time.Time    `json:"created_at"`
	StartedAt      time.Time    `json:"started_at,omitzero" doc:"When the first attempt began."`
	FinishedAt     time.Time    `json:"finished_at,omitzero" doc:"Set once the state is final. A steered message is final when its turn is."`
	DurationMS     *int64       `json:"duration_ms,omitempty" doc:"The time of all ended attempts."`
	Usage          Usage        `json:"usage,omitzero" doc:"Over all attempts. While the turn runs, events carry it as the conversation's turn_usage."`
	ChangedFiles   []FileChange `json:"changed_files,omitempty"`

	// The rest is derived by Show and never stored.
	Position *int    `json:"position,omitempty" doc:"The place in the queue, from 0."`
	WaitsFor string  `json:"waits_for,omitempty" enum:"turn,steer,retry,slot,agent" doc:"What a queued message waits for: an earlier turn, its moment to steer, its retry, a free slot on a worker, or room for one more agent."`
	Retry    *Retry  `json:"retry,omitempty"`
	Parked   *Parked `json:"parked,omitempty"`
	Card     *Card   `json:"card,omitempty" doc:"The oldest open card."`
}

// Earlier is an attempt that ended in a requeue.
type Earlier struct {
	Attempt   int       `json:"attempt"`
	Cause     Cause     `json:"cause"`
	Detail    string    `json:"detail"`
	Phase     Phase     `json:"phase,omitempty" doc:"In prepare, the agent had not seen the prompt."`
	Reply     string    `json:"reply,omitempty"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at"`
}

// Retry says when and why a message is tried again.
type Retry struct {
	Cause  Cause     `json:"cause"`
	At     time.Time `json:"at"`
	Detail string    `json:"detail,omitempty" doc:"The last attempt's error."`
}

// Final reports whether the message has reached its last state.
func (m *Message) Final() bool { return !m.FinishedAt.IsZero() }

// SeqOf returns the message number within a message's or a card's id, or 0.
func SeqOf(id string) int {
	head, _, _ := strings.Cut(id, "-")
	if head == "" {
		return 0
	}
	seq, _ := strconv.Atoi(head[1:]) // an id that is not ours finds nothing
	return seq
}

// newMessage adds a message to the transcript. The nonce keeps its id from being used again if a
// failover takes the conversation back to an earlier state.
func (m *machine) newMessage(text string) *Message {
	m.LastSeq++
	m.UpdatedAt = m.env.Now
	message := &Message{
		ID:             fmt.Sprintf("m%d-%s", m.LastSeq, m.env.Nonce),
		ConversationID: m.ID,
		Seq:            m.LastSeq,
		State:          Queued,
		Text:           text,
		CreatedAt:      m.env.Now,
	}
	m.out.Messages = append(m.out.Messages, message)
	m.subject = message
	return message
}

// conclude gives a message its final state.
func (m *machine) conclude(message *Message, state MessageState) {
	message.State, message.FinishedAt = state, m.env.Now
	message.Stopping = false
	message.setOffered(false, false)
}

func (m *Message) setOffered(offered, withdrawable bool) {
	m.Offered, m.Withdrawable, m.Cancelling = offered, withdrawable, false
}

func (m *Message) addEarlier(attempt Earlier) {
	const kept = 20 // free attempts have no limit of their own
	m.Earlier = append(m.Earlier[max(len(m.Earlier)-kept+1, 0):], attempt)
}
