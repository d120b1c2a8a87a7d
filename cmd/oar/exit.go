package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/oar-relay/oar/openapi"
)

// The exit codes are stable: scripts match on them.
const (
	exitOK          = 0
	exitError       = 1
	exitUsage       = 2
	exitFailed      = 3
	exitStopped     = 4
	exitWaiting     = 5
	exitUnreachable = 6
	exitInterrupted = 130
)

const exitCodes = `Exit codes:
    0  the turn is done
    1  the relay refused the request, or another error
    2  the command line or the prompt is wrong
    3  the turn failed
    4  the turn was stopped, or the message cancelled
    5  the turn waits for an answer to a card, and goes on once it has one
    6  no relay answers
  130  interrupted; the turn goes on`

// An exitStatus ends the program with a code, and with a message unless that is empty.
type exitStatus struct {
	code    int
	message string
}

func (e *exitStatus) Error() string { return e.message }

func exit(code int, format string, args ...any) error {
	return &exitStatus{code: code, message: fmt.Sprintf(format, args...)}
}

// report prints the error that a command ended with, and returns the exit code.
func report(stderr io.Writer, err error) int {
	if err == nil {
		return exitOK
	}
	code, message := exitError, err.Error()
	if status, ok := errors.AsType[*exitStatus](err); ok {
		code = status.code
	} else if _, ok := errors.AsType[*url.Error](err); ok {
		code = exitUnreachable
	} else if problem, ok := errors.AsType[*openapi.Problem](err); ok && problem.Status == http.StatusUnauthorized {
		message += " Set OAR_TOKEN to the relay's token."
	}
	if message != "" {
		fmt.Fprintln(stderr, "oar:", harmless(message))
	}
	return code
}
