//go:build linux

// Recorder stands in for Claude Code in the fault harness. It speaks enough of the stream-json
// protocol to stream, take steers, ask and be interrupted, and records all that it is given.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/oar-relay/oar/internal/harness/faults/history"
)

// leftover bounds the life of a process that the relay fails to end.
const leftover = 30 * time.Minute

func main() {
	// A full disk is staged as a limit on the relay's file sizes, which its agents inherit.
	var limit syscall.Rlimit
	must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit.Max, Max: limit.Max}))

	a := &agent{out: json.NewEncoder(os.Stdout)}
	if _, err := os.Stat(".git"); err == nil {
		a.workspace, err = syscall.Getwd()
		must(err)
	}
	for lines := read(os.Stdin); ; {
		select {
		case <-a.tick:
			a.work()
		case line, open := <-lines:
			if !open {
				time.Sleep(leftover) // like Claude Code in a turn, it does not stop because its input ends
				return
			}
			a.handle(line)
		}
	}
}

func read(r io.Reader) <-chan line {
	lines := make(chan line)
	go func() {
		defer close(lines)
		for decoder := json.NewDecoder(r); ; {
			var l line
			if decoder.Decode(&l) != nil {
				return
			}
			lines <- l
		}
	}()
	return lines
}

// A journal is the conversation's file of records.
type journal struct{ file *os.File }

// open also locks the file, and shares the lock with a child that leaves the process group as an
// agent's shells do. The kernel frees it when both are gone, so no clock is needed to see an overlap.
func (j *journal) open(script history.Script) {
	if script.Errand == history.Cling {
		signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	}
	var err error
	j.file, err = os.OpenFile(filepath.Join(os.Getenv(history.RecordsVariable), script.Conversation), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(err)
	if syscall.Flock(int(j.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		j.record(history.Overlapped, script.String(), "")
	}
	child := &exec.Cmd{
		Path: "/bin/sleep", Args: []string{"sleep", fmt.Sprint(leftover.Seconds())},
		ExtraFiles: []*os.File{j.file}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	must(child.Start())
}

func (j *journal) record(deed history.Deed, text, detail string) {
	must(json.NewEncoder(j.file).Encode(history.Record{At: time.Now(), PID: os.Getpid(), Deed: deed, Text: text, Detail: detail}))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
