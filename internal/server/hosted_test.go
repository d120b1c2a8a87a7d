package server_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestTheRelayWorksOnARedisThatRefusesCONFIG(t *testing.T) {
	redis := relaytest.StartRedis(t, "--user", "default", "on", "nopass", "~*", "&*", "+@all", "-@admin", "-keys")
	require.ErrorContains(t, redis.Client.ConfigGet(t.Context(), "maxmemory-policy").Err(), "NOPERM")
	host := relaytest.NewHost(t, relaytest.Env{"OAR_REDIS_URL": redis.URL})
	api := host.Start("api")
	host.Start("worker")

	c := api.Create(nil)
	assert.Equal(t, "echo: hello", c.Reach(c.Send("hello"), turn.Done).Reply)
	assert.Contains(t, string(api.Do(http.MethodGet, "/metrics", nil).Body), `oar_turn_duration_seconds_count{provider="demo",state="done"} 1`)
	assert.Equal(t, http.StatusOK, api.Do(http.MethodGet, "/monitor/api/queues", nil).Status)
}

func TestNoRoleStartsOnARedisThatEvicts(t *testing.T) {
	for _, policy := range []string{"allkeys-lru", "volatile-ttl"} {
		redis := relaytest.StartRedis(t, "--maxmemory-policy", policy, "--rename-command", "CONFIG", "")
		host := relaytest.NewHost(t, relaytest.Env{"OAR_REDIS_URL": redis.URL})
		for _, role := range []string{"serve", "api", "worker"} {
			command := host.Command(role)
			var output strings.Builder
			command.Stderr = &output
			require.NoError(t, command.Start())
			impatient := time.AfterFunc(relaytest.Patience, func() { _ = command.Process.Kill() })
			require.Error(t, command.Wait())
			impatient.Stop()
			require.Contains(t, output.String(), "maxmemory-policy "+policy+", which can drop messages: set it to noeviction")
		}
		assert.Zero(t, redis.Client.DBSize(t.Context()).Val())
	}
}
