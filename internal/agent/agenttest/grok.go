package agenttest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
)

const grokConfig = `[features]
telemetry = false
remote_fetch = false
[models]
default = "mock"
[model.mock]
model = "mock"
base_url = %[1]q
env_key = "XAI_API_KEY"
[model.other]
model = "other"
base_url = %[1]q
env_key = "XAI_API_KEY"
`

// AddGrok puts the pinned Grok on a machine, with the models "mock" and "other" at url.
func AddGrok(tb testing.TB, machine agent.Machine, url, key string) {
	tb.Helper()
	machine.Env["OAR_GROK_PATH"], machine.Env["XAI_API_KEY"] = Program(tb, "grok"), key
	ConfineGrok(machine, url)
	folder := filepath.Join(machine.Home(), ".grok")
	require.NoError(tb, os.MkdirAll(folder, 0o700))
	require.NoError(tb, os.WriteFile(filepath.Join(folder, "config.toml"), fmt.Appendf(nil, grokConfig, url+"/v1"), 0o600))
}

// ConfineGrok points all of Grok's services at url. Its proxy is there too, to refuse any other host.
func ConfineGrok(machine agent.Machine, url string) {
	maps.Copy(machine.Env, map[string]string{
		"GROK_XAI_API_BASE_URL":        url + "/v1",
		"GROK_CLI_CHAT_PROXY_BASE_URL": url + "/v1",
		"GROK_OAUTH2_ISSUER":           url,
		"GROK_OAUTH2_CLIENT_ID":        "test",
		"GROK_TELEMETRY_ENABLED":       "false",
		"HTTPS_PROXY":                  url,
	})
}
