package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyNarrowsScenariosAndSubjects(t *testing.T) {
	chosen, err := choose("turns,control,node")
	require.NoError(t, err)
	require.Len(t, chosen, 1)
	assert.Equal(t, "turns", chosen[0].name)
	assert.Equal(t, []string{node}, chosen[0].subjects)

	_, err = choose("turns,rediss")
	assert.ErrorContains(t, err, `"rediss"`)
	_, err = choose("control,node")
	assert.ErrorContains(t, err, "none of control applies to node")
}

func TestATableShowsMediansAndTheirRatio(t *testing.T) {
	var results table
	for _, value := range []float64{90, 1, 3} {
		results.add("time", onRedis, value)
		results.add("time", node, 4)
	}
	var out strings.Builder
	results.print(&out, "title")
	assert.Regexp(t, `time +3\.00 +- +4\.00 +0\.75\n`, out.String())
}

func TestATrialEndsAtItsFirstFailure(t *testing.T) {
	broken := errors.New("broken")
	err := try(t.Context(), embedded, &table{}, func(run *trial) {
		run.each(2, func(int) { run.check(broken) })
		t.Error("the scenario went on")
	})
	assert.ErrorIs(t, err, broken)
}
