//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/oar-relay/oar/internal/harness/faults/history"
	"github.com/oar-relay/oar/internal/harness/process"
)

const (
	// conversationLength is how many messages a client sends before it moves on to a new conversation.
	conversationLength = 200
	// gitConversationLength keeps the relay's snapshot of a workspace within what full-disk lets it write.
	gitConversationLength = 50
	// backlog is how many unfinished messages make a client wait.
	backlog = 4
)

// A client is the user of one conversation.
type client struct {
	run    *run
	random *rand.Rand
	path   string
	// workspace is set if the conversation has a git repository.
	workspace string
	history.Conversation
	watchers []*watcher
	// meddledWith is the last turn that the client steered, stopped or killed.
	meddledWith string
	// mu guards the sends while two requests race.
	mu sync.Mutex
}

// converse lives through one conversation, has it checked, and deletes it.
func (r *run) converse(ctx context.Context, number uint64, inGit bool) (err error) {
	c := &client{run: r, random: seeded(r.Seed, number)}
	c.Name = fmt.Sprint("c", number)
	length := conversationLength
	if inGit {
		length = gitConversationLength
		if c.workspace, err = r.newWorkspace(c.Name); err != nil {
			return err
		}
	}
	began := time.Now()
	if c.path, err = r.create(ctx, c.Name, c.workspace); err != nil {
		return err
	}
	if inGit {
		r.inGit.Store(c.workspace, c)
		defer r.inGit.Delete(c.workspace)
	}
	creation := history.Span{From: began, To: time.Now()}
	watching, stopWatching := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	for _, hangUpEvery := range []int{0, 20 + c.random.IntN(200)} {
		w := &watcher{run: r, path: c.path, hangUpEvery: hangUpEvery, changed: make(chan struct{}, 1)}
		c.watchers = append(c.watchers, w)
		watchers.Go(func() { w.watch(watching) })
	}
	err = c.talk(ctx, length)
	if err == nil {
		err = c.settle(ctx)
	} else {
		_ = r.get(ctx, transcriptOf(c.path), &c.Transcript) // for the evidence, if it can be had
	}
	stopWatching()
	watchers.Wait()
	if ctx.Err() != nil {
		return nil // what ended the run has been reported
	}

	c.ID, c.Forgotten = c.path, r.forgottenWithin(history.Span{From: began, To: time.Now()})
	if refusedWith(err, http.StatusNotFound) && slices.ContainsFunc(c.Forgotten, creation.Overlaps) {
		return nil // Redis forgot the conversation itself
	}
	for _, w := range c.watchers {
		c.Watchers = append(c.Watchers, w.until(c.Transcript.LastEventID))
	}
	if err = errors.Join(err, r.judge(&c.Conversation, err != nil)); err != nil {
		return fmt.Errorf("%s: %w", c.Name, err)
	}
	return r.remove(ctx, c.path)
}

// talk keeps a few messages unfinished, and steers, stops or kills each turn that it sees at work.
func (c *client) talk(ctx context.Context, length int) error {
	for len(c.Sends) < length && !c.run.enough() {
		var working history.Message
		err := c.answerUntil(ctx, func(unfinished int, current history.Message) bool {
			if script, _ := history.ParseScript(current.Text); current.ID != "" && script.Errand != history.Say && current.ID != c.meddledWith {
				working, c.meddledWith = current, current.ID
			}
			return unfinished < backlog || working.ID != ""
		})
		switch {
		case err != nil:
		case working.ID == "":
			process.Sleep(ctx, c.run.pause(c.random))
			err = c.send(ctx, c.random.IntN(8) == 0)
		case c.random.IntN(5) == 0:
			err = c.stop(ctx, working)
		case c.workspace != "" && c.random.IntN(4) == 0:
			err = c.kill(ctx)
		default:
			err = c.send(ctx, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// answerUntil answers cards until the first watcher's view is as wanted.
func (c *client) answerUntil(ctx context.Context, wanted func(unfinished int, current history.Message) bool) error {
	w := c.watchers[0]
	for giveUp := time.After(patience); ; {
		unfinished, current := w.view()
		if wanted(unfinished, current) {
			return nil
		}
		if err := c.answer(ctx, current); err != nil {
			return err
		}
		select {
		case <-w.changed:
		case <-time.After(time.Second):
			if err := c.run.get(ctx, c.path, nil); err != nil {
				return err
			}
		case <-giveUp:
			return fmt.Errorf("gave up waiting for %d unfinished messages", unfinished)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// send sends a message, and now and then cancels it.
func (c *client) send(ctx context.Context, steer bool) error {
	script := history.Script{Conversation: c.Name, Number: len(c.Sends) + 1, Errand: history.Say}
	switch roll := c.random.IntN(100); {
	case roll < 2:
		script.Errand, script.Millis = history.Work, 500+c.random.IntN(2500)
	case roll < 35:
		script.Errand, script.Millis = history.Work, 5+c.random.IntN(300)
	case roll < 42:
		script.Errand = history.Ask
	}
	send := &history.Send{Text: script.String(), Span: history.Span{From: time.Now()}, Answers: map[string][]string{}}
	c.Sends = append(c.Sends, send)
	body := object{"text": send.Text, "delivery": "queue"}
	if steer {
		body["delivery"] = "auto"
	}
	err := c.race(func(int) error {
		_, err := c.change(ctx, send, post(c.path+"/messages", send.Text, body))
		return err
	})
	if send.Span.To = time.Now(); err != nil {
		return err
	}
	if len(send.Responses) == 0 {
		return fmt.Errorf("%q was refused", send.Text)
	}
	c.run.acknowledged.Add(1)

	if send.CancelAsked = c.random.IntN(12) == 0; send.CancelAsked {
		send.CancelAccepted, err = c.change(ctx, send, post(c.path+"/messages/"+send.Responses[0].ID+"/cancel", "", nil))
	}
	return err
}

func (c *client) stop(ctx context.Context, message history.Message) error {
	send := c.sendOf(message)
	accepted, err := c.change(ctx, send, post(c.path+"/messages/"+message.ID+"/stop", "", nil))
	send.StopAsked, send.StopAccepted = true, send.StopAccepted || accepted
	return err
}

// kill lets the turn get under way first, or it would always be in prepare.
func (c *client) kill(ctx context.Context) error {
	process.Sleep(ctx, time.Duration(c.random.IntN(200))*time.Millisecond)
	c.KillAsked = true
	return c.unlessTooLate(ctx, c.run.call(ctx, post(c.path+"/kill", "", nil), nil))
}

func (c *client) sendOf(message history.Message) *history.Send {
	if i := slices.IndexFunc(c.Sends, func(s *history.Send) bool { return s.Text == message.Text }); i >= 0 {
		return c.Sends[i]
	}
	return &history.Send{Answers: map[string][]string{}} // the checker reports a message that nobody sent
}

// race does something once, or sometimes twice at once, as from two devices.
func (c *client) race(do func(device int) error) error {
	errs := make([]error, 1+c.random.IntN(10)/9)
	var devices sync.WaitGroup
	for device := range errs {
		devices.Go(func() { errs[device] = do(device) })
	}
	devices.Wait()
	return errors.Join(errs...)
}

// change makes a call that returns a message, and that the relay may refuse because it comes too late.
func (c *client) change(ctx context.Context, send *history.Send, req request) (accepted bool, err error) {
	var message history.Message
	if err := c.run.call(ctx, req, &message); err != nil {
		return false, c.unlessTooLate(ctx, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	send.Responses = append(send.Responses, message)
	return true, nil
}

func (c *client) unlessTooLate(ctx context.Context, err error) error {
	switch {
	case refusedWith(err, http.StatusConflict):
		return nil
	case refusedWith(err, http.StatusNotFound) && c.run.Forgetful: // the message may be lost, or the conversation
		return c.run.get(ctx, c.path, nil)
	}
	return err
}

func (c *client) answer(ctx context.Context, message history.Message) error {
	open := slices.IndexFunc(message.Cards, func(card history.Card) bool { return card.Answer == nil })
	if open < 0 {
		return nil
	}
	card, send := message.Cards[open].ID, c.sendOf(message)
	if _, answered := send.Answers[card]; answered && !c.run.Forgetful {
		return nil
	}
	send.Answers[card] = nil
	return c.race(func(device int) error {
		text := fmt.Sprintf("device %d at %s", device, card)
		if err := c.run.call(ctx, post(c.path+"/cards/"+card+"/answer", "", object{"text": text}), nil); err != nil {
			return c.unlessTooLate(ctx, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		send.Answers[card] = append(send.Answers[card], text)
		return nil
	})
}

// settle waits until every message is final and has its files, and every watcher has come to the transcript's end.
func (c *client) settle(ctx context.Context) (err error) {
	idle := func(unfinished int, _ history.Message) bool { return unfinished == 0 }
	gaveUp := await(ctx, "all is final, with its files, and every watcher has seen so", func() bool {
		c.Transcript = history.Page{}
		if err = errors.Join(c.answerUntil(ctx, idle), c.run.get(ctx, transcriptOf(c.path), &c.Transcript)); err != nil {
			return true
		}
		if c.Files, err = filesIn(c.workspace); err != nil {
			return true
		}
		return (c.run.Forgetful || !c.AwaitsFiles()) &&
			!slices.ContainsFunc(c.Transcript.Items, func(m history.Message) bool { return !m.Final() }) &&
			!slices.ContainsFunc(c.watchers, func(w *watcher) bool { return w.position() != c.Transcript.LastEventID })
	})
	return errors.Join(gaveUp, err)
}
