package acp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
)

const (
	// maxMessage stays under the length at which the SDK drops the connection.
	maxMessage = 10<<20 - 2
	// exitGrace is how long a program that closed its output has to exit by itself.
	exitGrace = 2 * time.Second
	// firstPromptID keeps the IDs of prompts apart from those that the SDK gives its requests.
	firstPromptID = 1 << 30
)

var errMessageTooLong = errors.New("it sent a message of more than 10 MiB")

// A link is the connection to an agent's process.
//
// It reads the agent's output itself and hands the SDK only requests and responses. The SDK would
// hang up on a long line or on a backlog of notifications; here those are dealt with in order as
// they are read, so a slow worker slows the agent down. So is the answer to a prompt, because what
// follows it belongs to another turn.
type link struct {
	*sdk.Connection
	process *proc.Process
	input   *input
	prompts atomic.Int64

	pumped chan struct{}
	// failure says why the connection ended, once pumped is closed.
	failure error
}

// A listener takes what an agent sends.
type listener interface {
	request(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError)
	notification(method string, params json.RawMessage)
	answered(result json.RawMessage, refusal *sdk.RequestError)
	skipped()
}

func newLink(process *proc.Process, workers *sync.WaitGroup, to listener) *link {
	messages, feed := io.Pipe()
	l := &link{process: process, input: &input{pipe: process.Stdin}, pumped: make(chan struct{})}
	l.Connection = sdk.NewConnection(to.request, l.input, messages)
	l.SetLogger(slog.New(slog.DiscardHandler))
	workers.Go(func() {
		if l.failure = pump(process.Stdout, feed, to); l.failure == nil {
			l.failure = l.exit()
		}
		process.Close()
		close(l.pumped)
		_ = feed.Close()
		<-l.Done()
	})
	return l
}

// prompt sends a prompt, whose answer goes to the listener.
func (l *link) prompt(request sdk.PromptRequest) {
	message := object{"jsonrpc": "2.0", "id": firstPromptID + l.prompts.Add(1), "method": sdk.AgentMethodSessionPrompt, "params": request}
	_, _ = l.input.Write([]byte(encode(message) + "\n"))
}

// pump returns nil at the end of the output.
func pump(output io.Reader, feed io.Writer, to listener) error {
	lines := agent.NewLines(output, agent.MaxLine)
	for {
		line, err := lines.Next()
		switch {
		case errors.Is(err, agent.ErrLineTooLong) && hasID(line):
			return errMessageTooLong // one side would wait for ever
		case errors.Is(err, agent.ErrLineTooLong):
			to.skipped()
			continue
		case err != nil:
			return nil
		}
		var message struct {
			ID             any
			Method         string
			Params, Result json.RawMessage
			Error          *sdk.RequestError
		}
		err = json.Unmarshal(line, &message)
		switch id, _ := message.ID.(float64); {
		case err != nil:
		case id >= firstPromptID && message.Method == "":
			to.answered(message.Result, message.Error)
		case message.ID == nil && message.Method != "$/cancel_request":
			to.notification(message.Method, message.Params)
		case len(line) > maxMessage:
			return errMessageTooLong
		default:
			if _, err := feed.Write(append(line, '\n')); err != nil {
				return err
			}
		}
	}
}

// exit says how the program ended, once its output has.
func (l *link) exit() error {
	select {
	case <-l.process.Done():
	case <-time.After(exitGrace):
		return errors.New("it closed its output")
	}
	err := l.process.Err()
	if err == nil {
		err = errors.New("exit status 0")
	}
	if said := l.process.Stderr(); said != "" {
		return fmt.Errorf("%w: %s", err, said)
	}
	return err
}

// broken says why the connection has ended, or nil if it has not.
func (l *link) broken() error {
	select {
	case <-l.pumped:
		return l.failure
	default:
		return nil
	}
}

// hasID reports whether the beginning of a message shows it to be a request or a response.
func hasID(head []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(head))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return false
	}
	for {
		key, err := decoder.Token()
		if key == "id" || key == "result" || key == "error" {
			return true
		}
		if err != nil || decoder.Decode(new(json.RawMessage)) != nil {
			return false
		}
	}
}

// input takes whole messages, one at a time. It hides a broken pipe, so that a dying agent is
// reported once, with its exit status.
type input struct {
	mu   sync.Mutex
	pipe io.Writer
}

func (in *input) Write(message []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	_, _ = in.pipe.Write(message)
	return len(message), nil
}
