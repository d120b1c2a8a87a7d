package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/oar-relay/oar/internal/turn"
)

// An index is one conversation's share of everything that is derived from the conversations.
type index struct {
	members      []member
	counts       turn.Counts
	pool         string
	fence        string
	due, checked time.Time
}

// A member is an entry of a sorted set.
type member struct{ key, name string }

func indexOf(state *turn.State) index {
	if state.ID == "" {
		return index{}
	}
	x := index{counts: state.Counts(), pool: state.Pool, fence: state.Fence(), due: state.Due, checked: state.Checked}
	created := stamp(state.CreatedAt) + state.ID
	x.members = []member{{keyByCreation, created}, {keyByUpdate, stamp(state.UpdatedAt) + state.ID}}
	for name, value := range state.Labels {
		x.members = append(x.members, member{keyByLabel(name, value), created})
	}
	if state.Active() {
		x.members = append(x.members, member{keyActive, state.ID})
	}
	if x.fence != "" {
		x.members = append(x.members, member{keyReported, x.fence})
	}
	if mayShareFolder(state) {
		x.members = append(x.members, member{keyBusyIn(state.Pool, state.Workspace), state.ID})
	}
	return x
}

func mayShareFolder(state *turn.State) bool {
	return state.Turn != nil && state.Workspace != "" && state.Home == ""
}

const stampLength = 14

// stamp writes a time so that text order is time order.
func stamp(t time.Time) string { return fmt.Sprintf("%0*x", stampLength, t.UnixMicro()) }

// changeTo returns the commands that turn one share into another.
func (x index) changeTo(next index, id string) []command {
	var commands []command
	for _, m := range x.members {
		if !slices.Contains(next.members, m) {
			commands = append(commands, command{"ZREM", m.key, m.name})
		}
	}
	for _, m := range next.members {
		if !slices.Contains(x.members, m) {
			commands = append(commands, command{"ZADD", m.key, 0, m.name})
		}
	}
	add := func(key, field string, n int) {
		if n != 0 {
			commands = append(commands, command{"HINCRBY", key, field, n})
		}
	}
	add(keyCounts, "pending", next.counts.Pending-x.counts.Pending)
	add(keyCounts, "processing", next.counts.Processing-x.counts.Processing)
	add(keyCounts, "parked", next.counts.Parked-x.counts.Parked)
	if x.pool == next.pool {
		add(keyPoolLoad, x.pool, next.counts.Total()-x.counts.Total())
	} else {
		add(keyPoolLoad, x.pool, -x.counts.Total())
		add(keyPoolLoad, next.pool, next.counts.Total())
	}
	switch {
	case x.due.Equal(next.due) && x.checked.Equal(next.checked):
	case next.due.IsZero():
		commands = append(commands, command{"ZREM", keyDeadlines, id})
	default:
		commands = append(commands, command{"ZADD", keyDeadlines, next.due.UnixMicro(), id})
	}
	return commands
}
