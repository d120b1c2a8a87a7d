package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/openapi"
)

func tailCommand(environ map[string]string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "tail [conversation [message]]", Short: "Follow a conversation, or one message to its end",
		Long: `Prints a conversation's last turns and follows it until Ctrl-C, which stops nothing. It asks cards
at a terminal. Without an id it takes the conversation that was last used in the current folder.
With --json it prints the events, one to a line.

With a message's id it prints that reply and ends as oar send does.

` + exitCodes,
		Example:           "  oar tail\n  oar tail $(oar send --provider demo --no-wait hello)",
		Args:              idArgs(2),
		ValidArgsFunction: completeConversations(environ),
	}
	options := newFollowOptions(cmd)
	last := cmd.Flags().Uint16P("last", "n", 3, "how many finished turns to print first, up to 500")
	noFollow := cmd.Flags().Bool("no-follow", false, "print those turns and leave")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, cancel := context.WithCancel(cmd.Context())
		defer cancel()
		relay, err := connect(environ)
		if err != nil {
			return err
		}
		conversation, err := namedConversation(ctx, relay, args)
		if err != nil {
			return err
		}
		if len(args) < 2 {
			return tailConversation(ctx, options, relay, conversation, int(*last), !*noFollow)
		}
		f, err := options.follow(ctx, relay, conversation, "")
		if err != nil {
			return err
		}
		message, err := relay.GetMessage(ctx, conversation, strings.TrimSpace(args[1]), nil)
		if err != nil {
			return err
		}
		return f.toTheEnd(message)
	}
	return cmd
}

// A tail passes each turn of a conversation to its follower.
type tail struct {
	*follower
	// finished holds the messages whose end was shown or is not to be.
	finished map[string]bool
	// firstSeq is the oldest message that was read at the start.
	firstSeq int64
	// holdUp is what was last said about the queue.
	holdUp string
}

func tailConversation(ctx context.Context, options *followOptions, relay *openapi.Relay, conversation string, last int, follow bool) error {
	messages, eventID, err := history(ctx, relay, conversation, last)
	if err != nil {
		return err
	}
	options.stream = true // this is a log, in which each attempt has its place
	f, err := options.follow(ctx, relay, conversation, eventID)
	if err != nil {
		return err
	}
	if f.keyboard == nil && f.cards.value == cardsAsk {
		f.cards.value = cardsWait
	}
	f.message = &openapi.Message{}
	t := &tail{follower: f, finished: map[string]bool{}}
	for _, message := range slices.Backward(messages) {
		t.firstSeq = min(cmp.Or(t.firstSeq, message.Seq), message.Seq)
		if message.Final() {
			t.finished[message.ID] = last <= 0
			last--
		}
	}
	t.showAll(messages, eventID)
	t.showHoldUp()
	for err = t.out.err; follow && err == nil; {
		err = t.step(t.take)
	}
	t.out.endLine()
	return err
}

// history returns the newest messages, the finished ones in the order that they ended: enough to hold the
// running turn, however long the queue behind it, and that many finished ones.
func history(ctx context.Context, relay *openapi.Relay, conversation string, finished int) (messages []openapi.Message, eventID string, err error) {
	params := &openapi.ListMessagesParams{Limit: new(int64(min(finished+2, 500)))}
	for finished = max(finished, 1); finished > 0; params.Limit = new(int64(100)) {
		page, err := relay.ListMessages(ctx, conversation, params)
		if err != nil {
			return nil, "", err
		}
		messages, eventID = append(page.Items, messages...), cmp.Or(eventID, page.LastEventID)
		for _, message := range page.Items {
			// One that was cancelled or steered, or a continuation, may be newer than the running turn.
			if message.Final() && message.Attempt > 0 && !message.Continuation {
				finished--
			}
		}
		if params.Cursor = page.NextCursor; page.NextCursor == nil {
			break
		}
	}
	slices.SortStableFunc(messages, func(a, b openapi.Message) int { return a.FinishedAt.Compare(b.FinishedAt) })
	return messages, eventID, nil
}

// showAll shows finished messages, and then the running one.
func (t *tail) showAll(messages []openapi.Message, eventID string) {
	for _, final := range []bool{true, false} {
		for i := range messages {
			if message := &messages[i]; message.Final() == final && !t.finished[message.ID] {
				_ = t.take(received{event: openapi.Event{ID: eventID, Type: "message", Data: message}}) // out.err has it
			}
		}
	}
}

func (t *tail) take(r received) error {
	message, isMessage := r.event.Data.(*openapi.Message)
	_, isReset := r.event.Data.(*openapi.Reset)
	_, isDeletion := r.event.Data.(*openapi.Deletion)
	if t.out.json && r.event.Data != nil {
		if err := t.out.printJSON(r.event); err != nil || !isDeletion {
			return cmp.Or(err, r.err)
		}
	}
	switch {
	case isMessage:
		t.show(message)
		return nil
	case isReset:
		return t.catchUp()
	}
	defer t.showHoldUp()
	return t.follower.take(r)
}

// showHoldUp says what holds the queue back, unless the follower says so of its own message.
func (t *tail) showHoldUp() {
	why := holdUp(t.standing)
	if why != t.holdUp && why != "" && why != t.wait && !t.out.json {
		t.out.note("%s", why)
	}
	t.holdUp = why
}

func (t *tail) catchUp() error {
	messages, eventID, err := history(t.ctx, t.relay, t.conversation, 1)
	if err != nil {
		return errors.Join(errors.New("events were missed, and the transcript cannot be read"), err)
	}
	t.out.note("Some events were missed; this is where the conversation stands.")
	t.showAll(messages, eventID)
	return nil
}

func (t *tail) show(message *openapi.Message) {
	running := t.message.State == openapi.MessageStateRunning || t.message.State == openapi.MessageStateWaiting
	shown, known := t.finished[message.ID]
	if !known && message.Seq < t.firstSeq && message.Final() {
		shown = true // it ended long ago, and a background subagent has added to it
	}
	t.finished[message.ID] = message.Final()
	switch {
	case message.Final() && shown:
		return
	case message.ID == t.message.ID:
		t.update(message)
	case message.SteeredInto != "":
		if t.finished[message.ID] = true; !shown {
			t.out.note("Steered in: %s", excerpt(message.Text, 100))
		}
		return
	case message.State == openapi.MessageStateQueued && (message.Attempt == 0 || running):
		return
	case message.Final() && running:
		t.out.note("Not answered (%s): %s", message.State, excerpt(message.Text, 100))
		return
	default:
		t.out.endLine()
		t.out.print("> " + cmp.Or(excerpt(message.Text, 500), "(no prompt: background work)") + "\n")
		t.begin(message)
	}
	if message.Final() {
		t.printer.finish()
		t.showAccount()
		t.steps = message.ActivityCount // those of a turn that ended earlier are not gone through
		if err := t.outcome(); err != nil {
			t.out.note("%v", err)
		}
		t.out.print("\n")
	}
}
