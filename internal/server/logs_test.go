package server_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestLogsHaveIDsAndNeverAPromptOrASecret(t *testing.T) {
	const private = "Confidential"
	redis := relaytest.StartRedis(t, "--user", "oar", "on", ">"+private+"-password", "~*", "&*", "+@all")
	relay := relaytest.NewHost(t, relaytest.Env{
		"OAR_LOG_LEVEL": "debug", "OAR_LOG_FORMAT": "json", "OAR_RETRY_DIED": "0", "OAR_SHUTDOWN_GRACE": "0",
		"OAR_REDIS_URL":    strings.Replace(redis.URL, "//", "//oar:"+private+"-password@", 1),
		"OAR_WEBHOOK_URLS": "http://127.0.0.1:" + relaytest.FreePort(t) + "/" + private, "OAR_WEBHOOK_SECRET": "whsec_" + strings.Repeat(private, 3),
		"OAR_TOKNE": private, "ANTHROPIC_API_KEY": private,
	}).Start("serve")

	c := relay.Create(relaytest.JSON{"title": private, "max_attempts": 2})
	asking := c.Reach(c.Send("/ask\n"+private), turn.Waiting)
	c.Answer(asking, relaytest.JSON{"text": private})
	require.Contains(t, c.Reach(asking, turn.Done).Reply, private)
	crashed := c.Reach(c.Send("/crash\n"+private), turn.Failed)
	relay.Do(http.MethodPost, c.Path+"/messages", `{"text": `+private)
	relay.Do(http.MethodGet, "/v1/queue", nil, "Authorization", "Bearer "+private)
	relaytest.Eventually(t, "the webhook fails", func() bool { return strings.Contains(relay.Output(), "cannot send a notification") })
	redis.Kill()
	require.Equal(t, http.StatusServiceUnavailable, relay.Do(http.MethodPost, c.Path+"/messages", relaytest.JSON{"text": private}).Status)
	redis.Start()
	relay.Signal(syscall.SIGTERM)
	relay.ExitCode()

	assert.NotContains(t, relay.Output(), private)
	assert.NotContains(t, relay.Output(), relaytest.Token)
	type record struct {
		Msg, Conversation, Message string
		Attempt                    int
	}
	var records []record
	for line := range strings.Lines(relay.Output()) {
		if strings.HasPrefix(line, "{") { // the rest is the greeting, on stdout
			records = append(records, record{})
			require.NoError(t, json.Unmarshal([]byte(line), &records[len(records)-1]))
		}
	}
	assert.Subset(t, records, []record{
		{Msg: "attempt began", Conversation: c.ID, Message: asking.ID, Attempt: 1},
		{Msg: "attempt ended", Conversation: c.ID, Message: asking.ID, Attempt: 1},
		{Msg: "attempt was cut off", Conversation: c.ID, Message: crashed.ID, Attempt: 2},
	})
}
