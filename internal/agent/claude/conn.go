package claude

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/proc"
)

// A conn exchanges lines of JSON with one process.
type conn struct {
	process *proc.Process
	// messages is closed once the process and its tree are gone.
	messages chan message
	// broken is why the conn itself ended the process. It may be read once messages is closed.
	broken string
	// open ends with close.
	open     context.Context
	shut     context.CancelFunc
	routines sync.WaitGroup

	mu     sync.Mutex
	outbox []byte
	posted chan struct{}
}

func connect(process *proc.Process) *conn {
	c := &conn{process: process, messages: make(chan message), posted: make(chan struct{}, 1)}
	c.open, c.shut = context.WithCancel(context.Background())
	c.routines.Go(c.read)
	c.routines.Go(c.write)
	return c
}

func (c *conn) close() {
	c.shut()
	c.process.Close()
	c.routines.Wait()
}

// send never blocks, so a process that has stopped reading holds up nobody.
func (c *conn) send(value object) {
	line := encode(value)
	c.mu.Lock()
	c.outbox = append(c.outbox, line...)
	c.mu.Unlock()
	select {
	case c.posted <- struct{}{}:
	default:
	}
}

func (c *conn) request(id string, request object) {
	c.send(object{"type": "control_request", "request_id": id, "request": request})
}

func (c *conn) respond(id string, response object) {
	c.send(object{"type": "control_response", "response": object{"subtype": "success", "request_id": id, "response": response}})
}

func (c *conn) refuse(id, why string) {
	c.send(object{"type": "control_response", "response": object{"subtype": "error", "request_id": id, "error": why}})
}

func (c *conn) write() {
	for {
		select {
		case <-c.open.Done():
			return
		case <-c.posted:
		}
		c.mu.Lock()
		lines := c.outbox
		c.outbox = nil
		c.mu.Unlock()
		if _, err := c.process.Stdin.Write(lines); err != nil {
			return // the process has exited, which read reports
		}
	}
}

var (
	// expendable matches the start of a line that nobody waits for: one that only shows something,
	// or is no message at all.
	expendable = regexp.MustCompile(`^([^{]|\{"type":"(user|assistant|stream_event)")`)
	toolResult = regexp.MustCompile(`^\{"type":"user".*?"tool_use_id":"([^"\\]+)"`)
)

// standIn replaces an expendable line that is too long. Only a tool's result needs that, to end its call.
func standIn(head []byte) []byte {
	match := toolResult.FindSubmatch(head)
	if match == nil {
		return nil
	}
	result := object{
		"type": "tool_result", "tool_use_id": string(match[1]),
		"content": fmt.Sprintf("The output is over %d MiB, and is not shown.", agent.MaxLine>>20),
	}
	return encode(object{"type": "user", "message": object{"content": []object{result}}})
}

func (c *conn) read() {
	defer close(c.messages)
	defer c.process.Close()
	lines := agent.NewLines(c.process.Stdout, agent.MaxLine)
	for {
		line, err := lines.Next()
		switch {
		case errors.Is(err, agent.ErrLineTooLong) && expendable.Match(line):
			line = standIn(line)
		case errors.Is(err, agent.ErrLineTooLong):
			c.broken = fmt.Sprintf("It sent a message of more than %d MiB.", agent.MaxLine>>20)
			return
		case err != nil:
			return
		}
		if m, ok := decode(line); ok {
			select {
			case c.messages <- m:
			case <-c.open.Done():
				return
			}
		}
	}
}

// exitReason says how the process ended, with its complaint or else the last of its stderr.
func (c *conn) exitReason(complaint string) string {
	how := "exit status 0"
	if err := c.process.Err(); err != nil {
		how = err.Error()
	}
	if why := cmp.Or(c.broken, complaint, c.process.Stderr()); why != "" {
		return fmt.Sprintf("Claude Code ended (%s). %s", how, why)
	}
	return fmt.Sprintf("Claude Code ended (%s).", how)
}
