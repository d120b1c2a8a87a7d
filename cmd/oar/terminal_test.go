//go:build unix

package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rt "github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

const ctrlC, ctrlD = "\x03", "\x04"

// A terminal is a command on a pty.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	master *os.File
	chunks chan string
	// unread is what was shown after the last text that the test waited for.
	unread string
}

// atTerminal starts a command. A stdin that is not nil replaces the terminal there.
func (s shell) atTerminal(stdin io.Reader, args ...string) *terminal {
	s.t.Helper()
	cmd := s.Command(args...)
	cmd.Dir, cmd.Stdin = s.folder, stdin
	master, err := pty.StartWithAttrs(cmd, nil, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1})
	require.NoError(s.t, err)
	term := &terminal{t: s.t, cmd: cmd, master: master, chunks: make(chan string)}
	go func() {
		defer close(term.chunks)
		for buffer := make([]byte, 4096); ; {
			n, err := master.Read(buffer)
			if err != nil {
				return
			}
			term.chunks <- string(buffer[:n])
		}
	}()
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill() // it has usually ended
		for term.read() {
			continue
		}
		_ = cmd.Wait()
		_ = master.Close()
	})
	return term
}

func (t *terminal) read() bool {
	t.t.Helper()
	select {
	case chunk, open := <-t.chunks:
		t.unread += chunk
		return open
	case <-time.After(rt.Patience):
		require.FailNow(t.t, "the command has gone silent", t.unread)
		return false
	}
}

func (t *terminal) shows(text string) *terminal {
	t.t.Helper()
	for !strings.Contains(t.unread, text) {
		require.True(t.t, t.read(), "it ended without %q:\n%s", text, t.unread)
	}
	_, t.unread, _ = strings.Cut(t.unread, text)
	return t
}

func (t *terminal) types(keys string) *terminal {
	t.t.Helper()
	_, err := t.master.WriteString(keys)
	require.NoError(t.t, err)
	return t
}

func (t *terminal) exits(code int) {
	t.t.Helper()
	for t.read() {
		continue
	}
	_ = t.cmd.Wait() // the code tells
	require.Equal(t.t, code, t.cmd.ProcessState.ExitCode(), t.unread)
}

func TestCardsAreAskedAtTheTerminal(t *testing.T) {
	s := newShell(t, nil)
	s.Start("serve")
	send := func(prompt string) *terminal { return s.atTerminal(nil, "send", "-p", "demo", prompt) }
	send("/ask").shows("2. Downstream").shows("> ").types("\n").shows("> ").types("2\n").shows("I was told: Downstream").exits(exitOK)
	send("/plan").shows("Launch the boat").shows("Approve?").types("Swim.\n").shows("The plan was denied. Swim.").exits(exitOK)
	send("/permission make").shows("│ make").shows("Allow?").types("a\n").shows("was allowed").exits(exitOK)
	assert.Contains(t, s.ok("send", "--continue", "/permission make"), "was allowed")
	send("/ask").shows("> ").types(ctrlD).exits(exitWaiting)

	piped := s.atTerminal(strings.NewReader("/ask"), "send", "-p", "demo")
	piped.shows("> ").types("sideways\n").shows("I was told: sideways").exits(exitOK)
}

func TestWhatWasTypedBeforeACardDoesNotAnswerIt(t *testing.T) {
	s := newShell(t, nil)
	s.Start("serve")
	s.ok("queue", "pause")
	term := s.atTerminal(nil, "send", "-p", "demo", "/permission rm -r .").shows("Parked").types("y\ny\ny").shows("y\r\ny\r\ny")
	s.ok("queue", "resume")
	term.shows("Allow?").types("\n").shows("Allow?").types("n\n").shows("was denied").exits(exitOK)
}

func TestAnAnswerFromElsewhereEndsTheQuestion(t *testing.T) {
	s := newShell(t, nil)
	relay := s.Start("serve")
	conversation, message := s.start(relay, "/ask")
	term := s.atTerminal(nil, "tail").shows("Type a number").shows("> ")
	conversation.Answer(conversation.Reread(message), rt.JSON{"text": "Upstream"})
	term.shows("answered elsewhere").shows("I was told: Upstream")
	conversation.Queue("next")
	term.shows("> next").shows("echo: next")
	relay.Do("DELETE", conversation.Path, nil)
	term.shows("deleted").exits(exitError)
}

func TestCtrlCOffersToStopTheTurn(t *testing.T) {
	s := newShell(t, nil)
	relay := s.Start("serve")
	conversation := relay.Create(nil)
	send := func(prompt string) *terminal {
		return s.atTerminal(nil, "send", "--conversation", conversation.ID, prompt)
	}

	send("/sleep 1h").shows("• sleep").types(ctrlC).shows("Stop the turn?").types("\n").shows("The turn goes on").exits(exitInterrupted)
	send("second").shows("Queued").types(ctrlC).shows("Cancel the queued message?").types(ctrlC).exits(exitInterrupted)
	send("third").shows("Queued").types(ctrlC).shows("Cancel the queued message?").types("y\n").exits(exitStopped)
	transcript := conversation.Transcript()
	assert.Equal(t, []turn.MessageState{turn.Running, turn.Queued, turn.Cancelled}, []turn.MessageState{transcript[0].State, transcript[1].State, transcript[2].State})

	s.ok("stop", conversation.ID)
	send("/stream 2 1h").shows("1").types(ctrlC).shows("Stop the turn?").types("y\n").exits(exitStopped)
	assert.False(t, conversation.Get().Busy)
}

func TestAReplyOutlastsARestartOfTheRelay(t *testing.T) {
	s := newShell(t, rt.Env{"OAR_ADDR": "127.0.0.1:" + rt.FreePort(t)})
	relay := s.Start("serve")
	s.ok("queue", "pause")
	term := s.atTerminal(nil, "send", "-p", "demo", "patient").shows("Parked")
	relay.Kill()
	term.shows("Reconnecting")
	s.Start("serve")
	s.ok("queue", "resume")
	term.shows("echo: patient").exits(exitOK)
}

func TestATerminalIsAskedBeforeTheQueueIsEmptiedAndGetsAQRCode(t *testing.T) {
	s := newShell(t, rt.Env{"OAR_PUBLIC_URL": "https://relay.example.com"})
	relay := s.Start("serve")
	s.ok("queue", "pause")
	s.start(relay, "one")
	ask := func() *terminal {
		return s.atTerminal(nil, "queue", "empty").shows("Drop all queue rows in pending, processing, and parked states?").
			shows("This is a local maintenance action and cannot be undone.")
	}
	ask().types("\n").exits(exitError)
	ask().types("y\n").shows("Queue emptied: dropped 1 row.").exits(exitOK)

	delete(s.Env, "OAR_PUBLIC_URL")
	s.atTerminal(nil, "url").shows("█ ▄▄▄▄▄ █").shows("https://relay.example.com/#token=" + rt.Token).exits(exitOK)
}

func TestAMessageBetweenAttemptsShowsItsLastError(t *testing.T) {
	s := newShell(t, rt.Env{"OAR_RETRY_EARLY_FAILURE": "1h", "OAR_RETRY_FAILURE": "1h"})
	s.Start("serve")
	for _, args := range [][]string{{"send", "-p", "demo", "/fail"}, {"tail"}} {
		s.atTerminal(nil, args...).shows("The demo agent failed, as /fail asked.").shows("The next attempt starts at")
	}
}

func TestAQueuedMessageSaysWhatItWaitsForAsThatChanges(t *testing.T) {
	s := newShell(t, rt.Env{"OAR_CONCURRENCY": "1", "OAR_MAX_AGENTS": "2"})
	relay := s.Start("serve")
	conversation, asking := s.start(relay, "/ask")
	conversation.Reach(asking, turn.Waiting)
	s.fails(exitWaiting, "send", "-p", "demo", "/ask")

	third := s.atTerminal(nil, "send", "-p", "demo", "third").shows("OAR_MAX_AGENTS")
	assert.Contains(t, s.ok("ls"), "waits for agent")

	conversation.Queue("/limit 1h")
	behind := s.atTerminal(nil, "send", "--conversation", conversation.ID, "behind").shows("a turn that waits for an answer")
	conversation.Answer(conversation.Reread(asking), rt.JSON{"text": "Upstream"})
	behind.shows("Parked: Demo's usage limit was reached. It goes on at")
	third.shows("echo: third").exits(exitOK)
}
