//go:build unix

package proc

import (
	"slices"
	"syscall"
	"time"
)

const (
	// programGrace is the time between SIGTERM and SIGKILL.
	programGrace = 2 * time.Second
	// orphanGrace replaces it once the program has exited, since a retry may be waiting.
	orphanGrace = 500 * time.Millisecond
	// patience ends the wait for a process that cannot be killed, such as another user's.
	patience = 10 * time.Second
)

// An entry is a row of the system's process table.
type entry struct {
	identity
	parent, group int
	dead          bool
}

// A family is the descendants of root and of the members of a process group.
type family struct {
	root, group int
	// known keeps hold of members whose parent has since died.
	known []identity
}

// living lists the members, parents before their children.
func (f *family) living() []identity {
	var members []identity
	children := map[int][]identity{}
	for _, e := range processTable() {
		switch {
		case e.dead:
		case e.group == f.group, f.root != 0 && e.parent == f.root, slices.Contains(f.known, e.identity):
			members = append(members, e.identity)
		default:
			children[e.parent] = append(children[e.parent], e.identity)
		}
	}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i].pid]...)
	}
	f.known = members
	return members
}

// sweep ends a family. A keeper also passes the signals that its program has exited and that it has
// no children left; only the latter proves that no process forked its way past a reading of the table.
func sweep(f *family, exited, childless <-chan struct{}) {
	members := f.living()
	for _, member := range members {
		_ = member.askToEnd()
	}
	killAt, giveUpAt := time.Now().Add(programGrace), time.Now().Add(patience)
	for (len(members) > 0 || childless != nil) && time.Now().Before(giveUpAt) {
		select {
		case <-exited:
			exited = nil
			if time.Until(killAt) > orphanGrace {
				killAt = time.Now().Add(orphanGrace)
			}
		case <-childless:
			childless = nil
		case <-time.After(pollInterval):
		}
		if members = f.living(); time.Now().After(killAt) {
			for _, member := range members {
				_ = member.signal(syscall.SIGKILL)
			}
		}
	}
}
