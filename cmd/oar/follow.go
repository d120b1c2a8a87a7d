package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/oar-relay/oar/openapi"
)

// followOptions are the flags of the commands that show replies.
type followOptions struct {
	out    *output
	stream bool
	cards  *choice
}

const (
	cardsAsk  = "ask"
	cardsWait = "wait"
	cardsExit = "exit"
)

func newFollowOptions(cmd *cobra.Command) *followOptions {
	options := &followOptions{out: newOutput(cmd)}
	cmd.Flags().BoolVar(&options.stream, "stream", false, "stream into a pipe or file too, though a retry then leaves both attempts in it")
	options.cards = choiceFlag(cmd, "cards", cardsAsk, "at a card: ask if there is a terminal, wait for an answer from elsewhere, or exit with 5",
		cardsAsk, cardsWait, cardsExit)
	return options
}

// A follower shows one message at a time, as a conversation's events change it.
type follower struct {
	*followOptions
	ctx          context.Context
	relay        *openapi.Relay
	conversation string
	keyboard     *keyboard
	printer      printer

	events     <-chan received
	interrupts chan os.Signal

	message *openapi.Message
	// standing is the conversation as it was last seen.
	standing *openapi.Conversation
	// What was last said about the message: why it is queued, its card, its attempt that was cut off,
	// and how many of its steps.
	wait, card    string
	cutOff, steps int64
}

// received is an event, the stream's end, or news of the connection.
type received struct {
	event openapi.Event
	err   error
	news  string
}

// follow opens the conversation's events. The follower works until ctx ends.
func (o *followOptions) follow(ctx context.Context, relay *openapi.Relay, conversation, after string) (*follower, error) {
	stream, err := relay.Follow(ctx, conversation, after)
	if err != nil {
		return nil, err
	}
	standing, err := relay.GetConversation(ctx, conversation)
	if err != nil {
		stream.Close()
		return nil, err
	}
	events := make(chan received, 64)
	pass := func(r received) {
		select {
		case events <- r:
		case <-ctx.Done():
		}
	}
	stream.OnConnection = func(lost error) {
		if lost != nil {
			pass(received{news: "Lost the connection to the relay. Reconnecting…"})
		} else {
			pass(received{news: "Reconnected."})
		}
	}
	go func() {
		defer stream.Close()
		for r := (received{}); r.err == nil && ctx.Err() == nil; {
			r.event, r.err = stream.Next()
			pass(r)
		}
	}()
	return &follower{
		followOptions: o, ctx: ctx, relay: relay, conversation: conversation, standing: standing, events: events, keyboard: openKeyboard(),
		printer: printer{out: o.out, streams: !o.out.json && (o.stream || isTerminal(o.out.stdout))},
	}, nil
}

// catchInterrupts makes Ctrl-C a matter for the follower.
func (f *follower) catchInterrupts() {
	f.interrupts = make(chan os.Signal, 1)
	signal.Notify(f.interrupts, os.Interrupt)
	context.AfterFunc(f.ctx, func() { signal.Stop(f.interrupts) })
}

var errInterrupted = errors.New("interrupted")

// toTheEnd follows one message until it is final, and returns what the program ends with.
func (f *follower) toTheEnd(message *openapi.Message) error {
	f.catchInterrupts()
	f.begin(message)
	var err error
	for err == nil && (!f.message.Final() || f.message.SteeredInto != "" || f.steps < f.message.ActivityCount) {
		if err = f.step(f.take); errors.Is(err, errInterrupted) {
			err = f.offerStop()
		}
	}
	if f.out.json {
		_ = f.out.printJSON(f.message) // out.err has it
	} else if err == nil {
		f.printer.finish()
		f.showAccount()
	}
	f.out.endLine()
	return cmp.Or(err, f.out.err, f.outcome())
}

// step does the next thing that is due, or else waits for an event and passes it to take.
func (f *follower) step(take func(received) error) error {
	switch m := f.message; {
	case f.out.err != nil:
		return f.out.err
	case m.SteeredInto != "":
		f.out.note("The running turn took the message in, and answers it.")
		host, err := f.relay.GetMessage(f.ctx, f.conversation, m.SteeredInto, nil)
		if err == nil {
			f.begin(host)
		}
		return err
	case f.steps < m.ActivityCount:
		return f.showMissedNotices()
	case m.Card != nil && m.Card.ID != f.card:
		f.card = m.Card.ID
		return f.meetCard(m.Card, take)
	}
	select {
	case r := <-f.events:
		return take(r)
	case <-f.interrupts:
		return errInterrupted
	}
}

// take applies what concerns the current message.
func (f *follower) take(r received) error {
	if r.news != "" {
		f.out.note("%s", r.news)
	}
	switch data := r.event.Data.(type) {
	case *openapi.Message:
		if data.ID == f.message.ID {
			f.update(data)
		}
	case *openapi.Delta:
		if data.MessageID == f.message.ID && data.Attempt == f.message.Attempt && !f.message.Final() && !f.printer.apply(data) {
			return f.refetch()
		}
	case *openapi.Activity:
		return f.takeStep(data)
	case *openapi.Conversation:
		f.standing = data
		f.showWait()
	case *openapi.Reset:
		return f.refetch()
	case *openapi.Deletion:
		return errors.New("the conversation was deleted")
	}
	return r.err
}

func (f *follower) refetch() error {
	standing, err := f.relay.GetConversation(f.ctx, f.conversation)
	if err != nil {
		return err
	}
	f.standing = standing
	message, err := f.relay.GetMessage(f.ctx, f.conversation, f.message.ID, nil)
	if err == nil {
		f.update(message)
	}
	return err
}

// begin makes a message the current one.
func (f *follower) begin(message *openapi.Message) {
	f.printer.abandon()
	f.wait, f.card, f.cutOff, f.steps = "", "", 0, 0
	if last := len(message.Earlier) - 1; last >= 0 {
		if f.cutOff = message.Earlier[last].Attempt; message.State == openapi.MessageStateQueued {
			f.cutOff-- // between attempts, the last error is news
		}
	}
	f.update(message)
}

func (f *follower) update(message *openapi.Message) {
	f.message = message
	for _, earlier := range message.Earlier {
		if earlier.Attempt > f.cutOff {
			f.cutOff = earlier.Attempt
			f.printer.abandon()
			f.out.note("Attempt %d was cut off: %s", earlier.Attempt, earlier.Detail)
		}
	}
	f.printer.set(message.Reply)
	f.showWait()
}

// outcome is how a final message ends the program.
func (f *follower) outcome() error {
	switch m := f.message; {
	case m.Failure != nil && m.State == openapi.MessageStateFailed:
		return exit(exitFailed, "%s", m.Failure.Note)
	case m.State == openapi.MessageStateStopped:
		return exit(exitStopped, "The turn was stopped.")
	case m.State == openapi.MessageStateCancelled:
		return exit(exitStopped, "%s", cmp.Or(m.Notice, "The message was cancelled."))
	case m.Notice != "":
		return exit(exitOK, "%s", m.Notice)
	}
	return nil
}

// resume is the command that takes up the message again.
func (f *follower) resume() string {
	return fmt.Sprintf("oar tail %s %s", f.conversation, f.message.ID)
}

func (f *follower) offerStop() error {
	leave := exit(exitInterrupted, "The turn goes on. Follow it with: %s", f.resume())
	if f.keyboard == nil {
		return leave
	}
	question := "Stop the turn? [y/N] "
	if f.message.State == openapi.MessageStateQueued {
		question = "Cancel the queued message? [y/N] "
	}
	f.out.midLine = false
	f.out.prompt("\n" + question)
	select {
	case line, open := <-f.keyboard.next():
		if !open || !isYes(line) {
			return leave
		}
		f.keyboard.received()
	case <-f.interrupts:
		f.out.prompt("\n")
		return leave
	}
	signal.Stop(f.interrupts) // should the relay hang, the next Ctrl-C ends the program
	_, err := stopTurn(f.ctx, f.relay, f.conversation, f.message.ID, false)
	if isConflict(err) { // it has ended meanwhile or cannot be taken back, and the events tell the rest
		f.out.note("%v", err)
		return nil
	}
	return err
}
