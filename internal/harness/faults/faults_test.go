//go:build linux

package faults

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/relaytest"
)

func options(t *testing.T, store Store) Options {
	t.Helper()
	if agenttest.Need(t, "git"); store != Embedded {
		agenttest.Need(t, "redis-server")
	}
	logging.Disable()
	o := Options{Store: store, Seed: 1, Messages: 500, Clients: 12, Pause: 200 * time.Millisecond, Log: t.Output(), Relay: relaytest.Binary(t)}
	var err error
	o.Dir, err = os.MkdirTemp("", "faults") //nolint:usetesting // it has to be short, and outlive a failure
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the logs and histories are in", o.Dir)
			return
		}
		require.NoError(t, os.RemoveAll(o.Dir))
	})
	return o
}

func TestThePromiseHoldsThroughEveryFault(t *testing.T) {
	for _, store := range []Store{Sentinel, Embedded} {
		t.Run(string(store), func(t *testing.T) {
			t.Parallel()
			o := options(t, store)
			o.Faults = len(kindsFor(o))
			report, err := Run(t.Context(), o)
			t.Logf("\n%s", report)
			require.NoError(t, err)
			assert.Empty(t, report.Violations)

			assert.Len(t, report.Faults, o.Faults)
			assert.Positive(t, report.Answers)
			assert.Positive(t, report.Files)
			assert.Equal(t, map[string]int{
				"worker in prepare": 1, "worker in run": 1, "worker in finalize": 1, "worker in late finalize": 1,
				"agent in prepare": 1, "agent in run": 1, "agent in finalize": 1,
			}, report.Crashes)
			assert.Positive(t, report.Retries["run"])
			for _, ending := range []string{"done", "steered", "cancelled", "stopped", "failed:session_killed"} {
				assert.Positive(t, report.Endings[ending], ending)
			}
		})
	}
}

func TestTheRelayConvergesAfterRedisLosesWrites(t *testing.T) {
	o := options(t, Sentinel)
	o.Forgetful, o.Only, o.Faults, o.Messages = true, []string{"power-loss", "failover-behind"}, 2, 200
	report, err := Run(t.Context(), o)
	t.Logf("\n%s", report)
	require.NoError(t, err)
	assert.Empty(t, report.Violations)
	assert.Positive(t, report.Forgetting)
}

func TestASeedFixesTheSchedule(t *testing.T) {
	planned := func(seed uint64) (blows []any) {
		steps, err := schedule(Options{Store: Sentinel, Seed: seed, Faults: 50})
		require.NoError(t, err)
		for i, step := range steps {
			for _, b := range step {
				blows = append(blows, []any{i, b.name, b.choice, b.duration})
			}
		}
		return blows
	}
	first := planned(1)
	assert.Len(t, first, 50)
	assert.Equal(t, first, planned(1))
	assert.NotEqual(t, first, planned(2))
}

func TestAFaultThatTheArrangementLacksIsRefused(t *testing.T) {
	_, err := schedule(Options{Store: Embedded, Faults: 1, Only: []string{"kill-redis"}})
	assert.EqualError(t, err, `this run has no fault "kill-redis"`)
}

func TestADumpShowsStrayGoroutines(t *testing.T) {
	const (
		head = "a line of the log\nSIGQUIT: quit\nPC=0x1 m=0 sigcode=0\n\n"
		idle = "goroutine 1 [select]:\nmain.serve()\n\n"
	)
	assert.Empty(t, strayGoroutines(head+idle))
	assert.Len(t, strayGoroutines(head+idle+"goroutine 9 [select]:\ngithub.com/oar-relay/oar/internal/session.(*session).run(0x1)\n"), 1)
	assert.Len(t, strayGoroutines(head+strings.Repeat(idle, idleGoroutines+1)), 1)
	assert.Len(t, strayGoroutines("no dump"), 1)
}
