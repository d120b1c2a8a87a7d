package turn_test

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/turn"
)

// transferred returns a world that has the conversation as an export and an import leave it.
func transferred(w *world) *world {
	next := *w
	next.fields, next.relay = maps.Clone(w.fields), turn.Relay{}
	everything := map[string]bool{}
	for field := range next.fields {
		everything[field] = true
	}
	source := next.state()
	fence := source.Fence()
	next.commit(turn.Detach(source, &snapshot{storage: &next.storage, fetched: everything, messages: map[int]*turn.Message{}}, w.now, w.rules), fence)

	state := next.state()
	arrival, err := turn.Arrive(state, w.now, w.rules)
	require.NoError(w, err)
	for seq := 1; seq <= state.LastSeq; seq++ {
		message := next.message(seq)
		require.NoError(w, arrival.Message(message), "%+v", message)
		for i := range message.ActivityCount {
			require.NoError(w, arrival.Activity(load[turn.Activity](&next.storage, activityField(seq, i))))
		}
	}
	require.True(w, arrival.Whole())
	arrival.Complete()
	next.save("state", state)
	return &next
}

func TestAConversationCanBeExportedAndImportedAtAnyMomentOfItsLife(t *testing.T) {
	for seed := range uint64(10) {
		r := &randomRun{audit: newAudit(newWorld(t, "demo")), rand: rand.New(rand.NewPCG(seed, 1))}
		for step := range 200 {
			r.step()
			if step%4 != 0 {
				continue
			}
			moved := &randomRun{audit: newAudit(transferred(r.world))}
			for _, was := range r.messages {
				is := moved.message(was.Seq)
				moved.messages = append(moved.messages, is)
				if was.Final() || was.State == turn.Queued && !was.Offered {
					require.Equal(t, was, is, "only what the turn had changes")
				}
			}
			moved.checkPlaces()
			moved.checkSums()
			require.Zero(t, moved.stored.Counts().Pending, "nothing runs unasked")
		}
	}
}
