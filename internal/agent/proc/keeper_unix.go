//go:build unix

package proc

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
)

// A keeper's arguments are its name, its wiring, and the command.
const (
	keeperName = "oar-keeper"
	onPipes    = "--pipes"
	onTerminal = "--terminal"

	lifelineFD = 3
	reportFD   = 4
)

// canKeep stops an executable that would not act as a keeper from starting itself over and over.
var canKeep atomic.Bool

// A report is sent twice: when the program has started, and when its tree is gone.
type report struct {
	PID   int
	Error string
}

func (r report) err() error {
	if r.Error == "" {
		return nil
	}
	return errors.New(r.Error)
}

// Main must be called first in main and in TestMain. It returns at once, unless this process was
// started as a keeper: then it never does.
func Main() {
	if len(os.Args) < 3 || os.Args[0] != keeperName {
		canKeep.Store(true)
		return
	}
	syscall.CloseOnExec(lifelineFD)
	syscall.CloseOnExec(reportFD)
	reports := json.NewEncoder(os.NewFile(reportFD, "reports"))
	_ = reports.Encode(keep(os.Args[2:], os.Args[1] == onTerminal, reports))
	syscall.Exit(0) // os.Exit would run the hooks of a test build, which take a second
}

func keep(argv []string, terminal bool, reports *json.Encoder) report {
	runtime.LockOSThread() // the parent-death signal is tied to the thread that forks
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	attributes := &syscall.SysProcAttr{Setsid: true, Setctty: terminal}
	if err := adoptOrphans(attributes); err != nil {
		return report{Error: "adopt orphans: " + err.Error()}
	}
	pid, err := syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attributes})
	if err != nil {
		return report{Error: err.Error()}
	}
	// The worker has to notice when the program closes its ends.
	ends{os.Stdin, os.Stdout}.close()
	_ = reports.Encode(report{PID: pid}) // if the worker is dead, the lifeline says so too

	var status syscall.WaitStatus
	exited, childless, cut := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(childless)
		reap(pid, func(s syscall.WaitStatus) {
			status = s
			close(exited)
		})
	}()
	go func() {
		defer close(cut)
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
	}()
	select {
	case <-asked:
	case <-cut:
	case <-exited:
	}

	sweep(&family{root: os.Getpid(), group: pid}, exited, childless)
	select {
	case <-exited:
		return report{Error: describe(status)}
	default:
		return report{Error: "it could not be killed"}
	}
}

// reap collects children, adopted ones too, until there are none.
func reap(program int, exited func(syscall.WaitStatus)) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case pid == program:
			exited(status)
			program = 0 // an orphan may get the same pid
		case err != nil && !errors.Is(err, syscall.EINTR):
			return
		}
	}
}

func describe(status syscall.WaitStatus) string {
	switch {
	case status.Signaled():
		return "signal: " + status.Signal().String()
	case status.ExitStatus() != 0:
		return fmt.Sprintf("exit status %d", status.ExitStatus())
	}
	return ""
}
