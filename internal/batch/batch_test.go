package batch_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/batch"
)

// slowQueue takes a second for each batch, and fails one that begins with "bad".
func slowQueue(ran *[][]string) *batch.Queue[string] {
	return &batch.Queue[string]{MaxSize: 10, Run: func(items []string) error {
		time.Sleep(time.Second)
		if *ran = append(*ran, items); items[0] == "bad" {
			return errors.New("refused")
		}
		return nil
	}}
}

// add returns the batch of the last item, once the first that can run has begun.
func add(q *batch.Queue[string], items ...string) (last *batch.Batch[string]) {
	for _, item := range items {
		last = q.Add(item, len(item))
		synctest.Wait()
	}
	return last
}

func TestALoneItemRunsAtOnceAndThoseThatComeMeanwhileShareBatchesUpToTheSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran [][]string
		began := time.Now()
		require.NoError(t, add(slowQueue(&ran), "one", "two", "three", "four", "far too large", "six").Wait())
		assert.Equal(t, [][]string{{"one"}, {"two", "three"}, {"four"}, {"far too large"}, {"six"}}, ran)
		assert.Equal(t, 5*time.Second, time.Since(began))
	})
}

func TestAnErrorGoesToItsBatchAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := slowQueue(new([][]string))
		before, sharing, after := add(q, "one"), add(q, "bad", "three"), add(q, "four")
		require.NoError(t, before.Wait())
		require.EqualError(t, sharing.Wait(), "refused")
		require.NoError(t, after.Wait())
	})
}

func TestABatchThatWaitedTooLongIsNotRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran [][]string
		q := slowQueue(&ran)
		q.Patience = 1500 * time.Millisecond
		require.ErrorIs(t, add(q, "the first", "the second", "the third").Wait(), batch.ErrBusy)
		require.NoError(t, add(q, "later").Wait())
		assert.Equal(t, [][]string{{"the first"}, {"the second"}, {"later"}}, ran)
	})
}

func TestThePauseIsLeftOutWhileBatchesAreBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := slowQueue(new([][]string))
		q.Pause = func(n int) time.Duration { return time.Duration(n) * time.Minute }
		began := time.Now()
		require.NoError(t, add(q, "the first", "two", "three", "the fourth").Wait())
		assert.Equal(t, time.Minute+3*time.Second, time.Since(began))
		time.Sleep(time.Minute)
	})
}
