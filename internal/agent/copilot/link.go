package copilot

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	sdk "github.com/github/copilot-sdk/go"
	"golang.org/x/mod/semver"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
	"github.com/oar-relay/oar/internal/turn"
)

// oldestVersion is the oldest CLI known to name the message that it takes, which turns depend on,
// and to ask whatever a hook allows.
const oldestVersion = "1.0.102"

const (
	maxGreeting = 64 << 10
	// exitTime is how long a CLI that hung up gets to exit, so that its own status can be told.
	exitTime = 2 * time.Second
)

// A link joins the SDK to a CLI that runs under a keeper.
//
// The SDK either starts the CLI itself or dials a port. So the link listens on loopback until the
// SDK has shown a token, stops listening, and from then on passes messages to and from the CLI.
type link struct {
	process   *proc.Process
	client    *sdk.Client
	version   string
	lastWords func() string

	// up ends when the link is lost or closed, with the reason as its cause.
	up      context.Context
	drop    context.CancelCauseFunc
	workers sync.WaitGroup
}

func newLink(process *proc.Process, lastWords func() string) *link {
	l := &link{process: process, lastWords: lastWords}
	l.up, l.drop = context.WithCancelCause(context.Background())
	l.workers.Go(func() {
		if err := process.Err(); err != nil {
			l.drop(fmt.Errorf("it ended with %w", err))
		}
		l.drop(errors.New("it exited"))
	})
	return l
}

// bound returns a context that also ends with the link.
func (l *link) bound(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(l.up, cancel)
	return ctx, func() { stop(); cancel() }
}

// explain adds the CLI's last words to an error, or to the reason why the link was lost.
func (l *link) explain(err error) error {
	if cause := context.Cause(l.up); cause != nil {
		err = cause
	}
	if said := l.lastWords(); said != "" {
		return fmt.Errorf("the Copilot CLI failed: %w; its last output: %s", err, said)
	}
	return fmt.Errorf("the Copilot CLI failed: %w", err)
}

// connect starts the SDK on the CLI's streams, and checks the CLI's version.
func (l *link) connect(ctx context.Context, fromCLI io.Reader, toCLI io.Writer) error {
	ctx, release := l.bound(ctx)
	defer release()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	token := rand.Text()
	l.workers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			l.workers.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(l.up, func() { _ = conn.Close() })()
				fromSDK := bufio.NewReader(conn)
				if greeting, ok := admit(fromSDK, token); ok {
					l.workers.Go(func() {
						_ = writeFrame(toCLI, greeting) // forward notices a CLI that is gone
						_, _ = io.Copy(toCLI, fromSDK)
					})
					l.forward(conn, fromCLI)
				}
			})
		}
	})

	l.client = sdk.NewClient(&sdk.ClientOptions{Connection: sdk.URIConnection{URL: listener.Addr().String(), ConnectionToken: token}})
	if err := l.client.Start(ctx); err != nil {
		return l.explain(err)
	}
	status, err := l.client.GetStatus(ctx)
	if err != nil {
		return l.explain(err)
	}
	l.version = status.Version
	if semver.Compare("v"+l.version, "v"+oldestVersion) < 0 {
		return turn.Faultf(turn.CodeNotInstalled, "The Copilot CLI is version %s, and %s or later is needed. %s", l.version, oldestVersion, installHint)
	}
	return nil
}

// admit checks the token in a client's first message, and returns that message without it.
func admit(client *bufio.Reader, token string) (greeting []byte, ok bool) {
	frame, err := readFrame(client, maxGreeting)
	var message map[string]any
	if err != nil || json.Unmarshal(frame, &message) != nil {
		return nil, false
	}
	params, _ := message["params"].(map[string]any)
	shown, _ := params["token"].(string)
	delete(params, "token")
	greeting, err = json.Marshal(message)
	return greeting, err == nil && subtle.ConstantTimeCompare([]byte(shown), []byte(token)) == 1
}

// forward passes the CLI's messages on until there are no more, and then drops the link.
func (l *link) forward(toSDK io.Writer, fromCLI io.Reader) {
	for frames := bufio.NewReaderSize(fromCLI, 64<<10); ; {
		frame, err := readFrame(frames, agent.MaxLine)
		if err == nil {
			err = writeFrame(toSDK, frame)
		}
		if errors.Is(err, errFrameTooLong) {
			l.drop(err)
		}
		if err != nil {
			break
		}
	}
	select {
	case <-l.up.Done():
	case <-time.After(exitTime):
		l.drop(errors.New("it closed its connection"))
	}
}

// close ends the CLI, with all that it started, and the SDK.
func (l *link) close() {
	if l.client != nil {
		l.client.ForceStop() // first, or it prints the broken connection on stdout
	}
	l.drop(errors.New("it was closed"))
	l.process.Close()
	l.workers.Wait()
}
