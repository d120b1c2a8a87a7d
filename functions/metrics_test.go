package functions_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

// scrape returns the lines of /metrics, once Prometheus's own linter has passed them.
func scrape(t *testing.T, client *relaytest.Client) []string {
	t.Helper()
	response := client.Do(http.MethodGet, "/metrics", nil)
	require.Equal(t, http.StatusOK, response.Status)
	problems, err := promlint.New(bytes.NewReader(response.Body)).Lint()
	require.NoError(t, err)
	require.Empty(t, problems)
	return strings.Split(string(response.Body), "\n")
}

func TestMetricsCoverWorkersInOtherProcessesAndOutliveThem(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		world.Env["OAR_CONCURRENCY"] = "3"
		api := world.API()
		c := api.Create(relaytest.JSON{"max_attempts": 3})
		first, second := c.Send("/sleep 10s"), c.Queue("/fail")
		assert.Contains(t, scrape(t, api.Client), `oar_queue_messages{state="parked"} 2`)

		time.Sleep(8 * time.Second)
		worker := world.Worker()
		world.Worker()
		c.Reach(first, turn.Running)
		assert.Subset(t, scrape(t, api.Client), []string{
			`oar_queue_messages{state="parked"} 0`, `oar_queue_messages{state="pending"} 1`, `oar_queue_messages{state="processing"} 1`,
			`oar_workers{pool="test"} 2`, `oar_worker_slots{pool="test"} 6`, `oar_retries_total{cause="early_failure",provider="demo"} 0`,
		})

		c.Reach(second, turn.Failed)
		worker.Stop(0)
		lines := scrape(t, api.Client)
		assert.Subset(t, lines, []string{
			`oar_workers{pool="test"} 1`,
			`oar_queue_wait_seconds_bucket{provider="demo",le="5"} 0`,
			`oar_queue_wait_seconds_bucket{provider="demo",le="15"} 1`,
			`oar_queue_wait_seconds_bucket{provider="demo",le="30"} 2`,
			`oar_queue_wait_seconds_count{provider="demo"} 2`, // retries do not wait again
			`oar_queue_wait_seconds_sum{provider="demo"} 26`,
			`oar_turn_duration_seconds_bucket{provider="demo",state="done",le="5"} 0`,
			`oar_turn_duration_seconds_bucket{provider="demo",state="done",le="15"} 1`,
			`oar_turn_duration_seconds_sum{provider="demo",state="done"} 10`,
			`oar_turn_duration_seconds_count{provider="demo",state="failed"} 1`,
			`oar_retries_total{cause="early_failure",provider="demo"} 2`,
			`oar_retries_total{cause="stuck",provider="demo"} 0`,
		})
		assert.Equal(t, lines, scrape(t, world.API().Client))
	})
}

func TestMetricsCountTheRetryOfADeadWorkersTurn(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		api, worker := world.API(), world.Worker()
		c := api.Create(nil)
		message := c.Reach(c.Send("/sleep 1h"), turn.Running)
		worker.Cut()
		c.Reach(message, turn.Queued)
		lines := scrape(t, api.Client)
		assert.Contains(t, lines, `oar_retries_total{cause="worker_died",provider="demo"} 1`)
		assert.NotContains(t, strings.Join(lines, "\n"), "oar_workers{")
	})
}

func TestMetricsNeedTheTokenAndTheStore(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		api := world.API()
		assert.Equal(t, http.StatusUnauthorized, api.Do(http.MethodGet, "/metrics", nil, "Authorization", "").Status)
		api.Cut()
		assert.Equal(t, http.StatusServiceUnavailable, api.Do(http.MethodGet, "/metrics", nil).Status)
	})
}
