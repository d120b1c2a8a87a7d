package store

import (
	"sync"
	"time"

	"github.com/oar-relay/oar/internal/turn"
)

// recentFor is how long a process goes by its own commits before it reads a conversation again.
// Meanwhile it reckons Redis's time from its own clock, so this bounds the error in that.
const recentFor = 2 * time.Second

// recent holds the last commit of each conversation whose agent is in this process, where the next
// one is likely to be made too. That one then needs no read. What is held may be out of date, which
// the commit finds out.
type recent struct {
	mu        sync.Mutex
	worker    string
	snapshots map[string]*snapshot
}

func (r *recent) serve(worker string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.worker = worker
}

func (r *recent) put(snap *snapshot, worker string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if worker == "" || worker != r.worker {
		return
	}
	if r.snapshots == nil {
		r.snapshots = map[string]*snapshot{}
		time.AfterFunc(recentFor, r.clear)
	}
	r.snapshots[snap.id] = snap
}

func (r *recent) take(id string) *snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	snap := r.snapshots[id]
	delete(r.snapshots, id)
	return snap
}

func (r *recent) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.snapshots = nil
}

// cache keeps the state, and the message that runs or is next.
func (s *Store) cache(snap *snapshot, state *turn.State, c *commit) {
	if s.journal != nil { // a journal cannot take back a commit that conflicts
		return
	}
	head := fieldMessage(state.Head())
	values := map[string]string{fieldRevision: c.revision, fieldState: snap.values[fieldState]}
	if value := snap.values[head]; value != "" {
		values[head] = value
	}
	for _, w := range c.durable {
		if w.Field == fieldState || w.Field == head {
			values[w.Field] = string(w.Value)
		}
	}
	s.recent.put(&snapshot{id: snap.id, values: values, epoch: snap.epoch, readAt: snap.readAt, skew: snap.skew}, state.Seat.Worker)
}

// firstSnapshot returns the snapshot to try a command on first. It names what the command is likely to
// read, which saves a round trip if it has to be fetched.
func (s *Store) firstSnapshot(id string, command turn.Command) *snapshot {
	snap := newSnapshot(id)
	var receipt string
	if reader, ok := command.(turn.Reader); ok {
		seq, key := reader.Reads()
		field := fieldMessage(seq)
		if key != "" {
			field = fieldReceipt(key)
			receipt = field
		}
		snap.fields = append(snap.fields, field)
	}
	last := s.recent.take(id)
	if last == nil {
		return snap
	}
	if age := time.Since(last.readAt); age >= 0 && age < recentFor {
		snap.values, snap.epoch, snap.readAt, snap.skew = last.values, last.epoch, last.readAt, last.skew
		snap.now = last.readAt.Add(age + last.skew).UTC()
		snap.cached, snap.presumedAbsent = true, receipt
		if receipt != "" {
			snap.values[receipt] = ""
		}
	}
	return snap
}
