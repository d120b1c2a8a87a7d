// Package gate lets the fault harness hold a program at a known point. A gate is a socket. While the
// harness listens on it, a program that comes to it waits; at other times it goes straight on.
package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/oar-relay/oar/internal/harness/faults/history"
)

// A Gate is a point in a turn.
type Gate string

// The gates.
const (
	// Git is before git reads a workspace's status, as it does in prepare and in finalize.
	Git Gate = "git.socket"
	// Agent is after an agent has begun a turn and written its first file.
	Agent Gate = "agent.socket"
)

// A Visitor is a process at a gate.
type Visitor struct {
	PID       int
	Workspace string
}

// Pass returns when the harness lets the calling process go on.
func (g Gate) Pass(workspace string) {
	socket := filepath.Join(os.Getenv(history.RecordsVariable), string(g))
	conn, err := new(net.Dialer).DialContext(context.Background(), "unix", socket)
	if err != nil {
		return
	}
	defer conn.Close()
	// However the connection ends, that is the signal.
	_ = json.NewEncoder(conn).Encode(Visitor{PID: os.Getpid(), Workspace: workspace})
	_, _ = io.Copy(io.Discard, conn)
}

// Hold keeps each visitor waiting during a call of visit, until that returns true or ctx ends.
// records is the folder that history.RecordsVariable names.
func (g Gate) Hold(ctx context.Context, records string, visit func(Visitor) bool) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(records, string(g)))
	if err != nil {
		return err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for done := false; !done; {
		conn, err := listener.Accept()
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		var visitor Visitor
		done = json.NewDecoder(conn).Decode(&visitor) == nil && visit(visitor)
		_ = conn.Close() // nothing was written
	}
	return nil
}
