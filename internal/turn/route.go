package turn

import (
	"cmp"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"time"
)

// Patience is how long a message waits for one busy worker before it looks to the others: about
// what it costs to launch an agent there.
const Patience = time.Second

// Routing is what the rules have learned while they looked for a worker for the queue's head.
type Routing struct {
	// PassedOn counts the workers that had no slot or no room for it.
	PassedOn  int       `json:"passed_on,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	// NoRoom says that every worker that could take it is at its limit of agents.
	NoRoom bool `json:"no_room,omitempty"`
}

func (m *machine) inPool(worker Worker) bool { return m.Pool == "" || worker.Pool == m.Pool }

// servingPool returns the pool that would take a turn now. For a conversation without one, a pool
// that lacks the provider is better than none, since its failure says what to install.
func (m *machine) servingPool() (pool string, ok bool) {
	for _, worker := range m.env.Relay.Workers {
		if worker.Draining || !m.inPool(worker) {
			continue
		}
		if worker.has(m.Provider) {
			return worker.Pool, true
		}
		pool, ok = worker.Pool, true
	}
	return pool, ok
}

// candidates returns the workers of a pool that should take a turn: those that have the provider,
// or all if none has. whole says that they are all that take the pool's tasks.
func (m *machine) candidates(pool string) (workers []Worker, whole bool) {
	all := m.env.Relay.Pool(pool)
	if ready := slices.DeleteFunc(slices.Clone(all), func(w Worker) bool { return !w.has(m.Provider) }); len(ready) > 0 {
		return ready, len(ready) == len(all)
	}
	return all, true
}

func (m *machine) suits(worker Worker) bool {
	candidates, _ := m.candidates(worker.Pool)
	return worker.ID == m.Seat.Worker || slices.ContainsFunc(candidates, func(w Worker) bool { return w.ID == worker.ID })
}

// route sends a dispatch to the worker that has the agent, unless that was too busy for it.
// Background tasks would be lost in a move, so with those it stays.
func (m *machine) route(dispatch *Dispatch) {
	m.Routing.NoRoom = false
	if seated, ok := m.env.Relay.Worker(m.Seat.Worker); ok && !seated.Draining && (m.Routing.PassedOn == 0 || m.RunsTasks()) {
		dispatch.Worker, dispatch.Pool = seated.ID, seated.Pool
		return
	}
	candidates, whole := m.candidates(dispatch.Pool)
	if !whole {
		spread := int(crc32.ChecksumIEEE([]byte(m.ID)) >> 16)
		dispatch.Worker = candidates[(spread+m.Routing.PassedOn)%len(candidates)].ID
	}
	m.Routing.NoRoom = all(candidates, func(w Worker) bool { return w.AtAgentLimit })
}

// PassOn says that a task has waited its Patience for a slot on the one worker that it was sent to.
type PassOn struct{ Dispatch string }

func (c PassOn) apply(m *machine) error {
	if m.Dispatch == nil || m.Dispatch.ID != c.Dispatch || m.Dispatch.Worker == "" || m.RunsTasks() {
		return nil
	}
	candidates, _ := m.candidates(m.Dispatch.Pool)
	if slices.ContainsFunc(candidates, func(w Worker) bool { return w.ID != m.Dispatch.Worker }) {
		m.Routing.PassedOn++
		m.Dispatch = nil // settle issues the next
	}
	return nil
}

// Pool returns the workers of a pool that take turns.
func (r *Relay) Pool(name string) []Worker {
	return slices.DeleteFunc(slices.Clone(r.Workers), func(w Worker) bool { return w.Pool != name || w.Draining })
}

// Pools names the pools that have a worker which takes turns.
func (r *Relay) Pools() (names []string) {
	for _, worker := range r.Workers {
		if !worker.Draining && !slices.Contains(names, worker.Pool) {
			names = append(names, worker.Pool)
		}
	}
	return names
}

// Capacity is how many turns of a provider a pool can work on at once.
func (r *Relay) Capacity(pool, provider string) (slots int) {
	for _, worker := range r.Pool(pool) {
		if worker.has(provider) {
			slots += worker.Concurrency
		}
	}
	return slots
}

// PoolsFor returns the pools that may take a new conversation, the least loaded first. unfinished
// counts the messages of each pool.
func (r *Relay) PoolsFor(conversation Profile, unfinished map[string]int) []string {
	pools := slices.DeleteFunc(r.Pools(), func(pool string) bool { return conversation.Pool != "" && pool != conversation.Pool })
	load := func(pool string) float64 {
		if capacity := r.Capacity(pool, conversation.Provider); capacity > 0 {
			return float64(unfinished[pool]) / float64(capacity)
		}
		return math.Inf(1)
	}
	slices.SortFunc(pools, func(a, b string) int {
		// Conversations that are made together, before any has a message, must not all pick the same.
		return cmp.Or(cmp.Compare(load(a), load(b)), strings.Compare(digest(conversation.ID+a), digest(conversation.ID+b)))
	})
	return pools
}
