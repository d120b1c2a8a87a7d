package functions_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

type monitoredTask struct{ ID, Queue, Type, Payload string }

// monitored returns the turns' tasks that Asynqmon's own API lists in a state.
func monitored(client *relaytest.Client, state string) (tasks []monitoredTask) {
	type listing struct {
		Queues []struct{ Queue string }
		Tasks  []monitoredTask
	}
	for _, queue := range relaytest.Call[listing](client, http.MethodGet, "/monitor/api/queues", nil).Queues {
		if queue.Queue != "janitor" {
			tasks = append(tasks, relaytest.Call[listing](client, http.MethodGet, "/monitor/api/queues/"+queue.Queue+"/"+state+"_tasks", nil).Tasks...)
		}
	}
	return tasks
}

func TestTheMonitorShowsARunningTurnAndAWaitingRetryByIDsOnly(t *testing.T) {
	for _, store := range []string{"embedded", "redis"} {
		t.Run(store, func(t *testing.T) {
			host := relaytest.NewHost(t, relaytest.Env{"OAR_RETRY_EARLY_FAILURE": "1h", "OAR_RETRY_FAILURE": "1h"})
			if store == "redis" {
				host.Env["OAR_REDIS_URL"] = relaytest.StartRedis(t).URL
			}
			relay := host.Start("serve").Client
			running, failing := relay.Create(nil), relay.Create(nil)
			running.Reach(running.Send("/sleep 1h\na private prompt"), turn.Running)
			retry := failing.Await(failing.Send("/fail\na private prompt"), func(m turn.Message) bool { return m.Retry != nil }).Retry

			var active, scheduled []monitoredTask
			relaytest.Eventually(t, "the monitor shows both", func() bool {
				active, scheduled = monitored(relay, "active"), monitored(relay, "scheduled")
				return len(active) == 1 && len(scheduled) == 1
			})
			assert.Equal(t, "turn:start", active[0].Type)
			assert.Contains(t, active[0].Payload, `"conversation":"`+running.ID+`"`)
			assert.Equal(t, "turn:retry:"+string(retry.Cause), scheduled[0].Type)
			assert.Contains(t, scheduled[0].Payload, `"conversation":"`+failing.ID+`"`)
			assert.NotContains(t, active[0].Payload+scheduled[0].Payload, "private")

			task := "/monitor/api/queues/" + scheduled[0].Queue + "/scheduled_tasks/" + scheduled[0].ID
			assert.Equal(t, http.StatusMethodNotAllowed, relay.Do(http.MethodDelete, task, nil).Status)
			assert.Equal(t, scheduled, monitored(relay, "scheduled"))
		})
	}
}

func TestTheMonitorNeedsASignInAndMayLoadFromNoOtherHost(t *testing.T) {
	relaytest.Virtual(t, func(t *testing.T, world *relaytest.World) {
		api := world.API()
		for _, path := range []string{"/monitor/", "/monitor/api/queues"} {
			assert.Equal(t, http.StatusUnauthorized, api.Do(http.MethodGet, path, nil, "Authorization", "").Status)
		}
		page := api.Do(http.MethodGet, "/monitor/", nil)
		require.Contains(t, string(page.Body), "Asynq")
		assert.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'self'")
	})
}
