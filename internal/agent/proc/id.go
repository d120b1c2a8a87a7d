package proc

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"sync"
	"time"
)

// pollInterval is how often a process that is not our child is looked at while it ends.
const pollInterval = 25 * time.Millisecond

// An identity tells a process from a later one with the same pid.
type identity struct {
	pid   int
	start uint64
}

// machine names the space in which this process's pids mean something.
var machine = sync.OnceValue(func() string {
	host, _ := os.Hostname() // the space alone is already meant to be unique
	space, err := pidSpace()
	if err != nil {
		return unknownMachine
	}
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(host+"\x00"+space)))
})

const (
	unknownMachine = "unknown"
	idFormat       = "%s:%d:%d"
)

// Self is the id of this process: its machine, pid and start time.
func Self() string { return idOf(os.Getpid()) }

func idOf(pid int) string {
	start, err := startTime(pid)
	if err != nil {
		return fmt.Sprintf(idFormat, unknownMachine, pid, 0)
	}
	return fmt.Sprintf(idFormat, machine(), pid, start)
}

// local parses an id if it is from this machine.
func local(id string) (p identity, ok bool) {
	_, err := fmt.Sscanf(id, machine()+":%d:%d", &p.pid, &p.start)
	return p, err == nil && p.pid > 0 && machine() != unknownMachine
}

// Gone reports whether the process is certainly gone. It never is if it ran on another machine, in
// another container or, since that cannot be told apart, before a reboot.
func Gone(id string) bool {
	p, ok := local(id)
	return ok && p.gone()
}

// End ends the process that Process.ID named, with its tree, and waits for that. It does nothing if
// the process is gone or on another machine.
func End(ctx context.Context, id string) error {
	p, ok := local(id)
	if !ok || p.gone() {
		return nil
	}
	if err := p.askToEnd(); err != nil && !p.gone() {
		return fmt.Errorf("end process %d: %w", p.pid, err)
	}
	for !p.gone() {
		select {
		case <-ctx.Done():
			return fmt.Errorf("end process %d: %w", p.pid, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
	return nil
}
