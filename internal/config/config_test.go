package config_test

import (
	"encoding/json"
	"log/slog"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/adrg/xdg"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/config"
	"github.com/oar-relay/oar/internal/turn"
)

type env = map[string]string

const webhookSecret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"

func load(t *testing.T, environ env) *config.Config {
	t.Helper()
	c, err := config.Load(environ)
	require.NoError(t, err)
	return c
}

func TestDefaults(t *testing.T) {
	c := load(t, nil)
	assert.Equal(t, &config.Config{
		Addr: "127.0.0.1:3333", DataDir: filepath.Join(xdg.StateHome, "oar"), WorkspacesDir: filepath.Join(xdg.Home, "oar-workspaces"),
		Concurrency: 8, MaxAttempts: 5,
		RetryStuck: 30 * time.Second, RetryDied: 2 * time.Second, RetryFailure: time.Minute, RetryEarlyFailure: 10 * time.Second,
		HeartbeatInterval: 10 * time.Second, JanitorInterval: 15 * time.Second,
		InactivityTimeout: 10 * time.Minute, OfflineTimeout: 45 * time.Second,
		MaxTurnDuration: time.Hour, BackgroundTimeout: 4 * time.Hour, StallIdle: 2 * time.Minute,
		CardTimeout: 8 * time.Hour, ShutdownGrace: 20 * time.Second,
		WebhookURLs: []string{}, LogLevel: slog.LevelInfo, LogFormat: "text",
	}, c)

	rules := c.Rules(nil)
	assert.Equal(t, turn.Stall{Idle: 2 * time.Minute, Model: 5 * time.Minute, Tool: 30 * time.Minute}, rules.Stall)
	assert.Equal(t, map[turn.Cause]turn.Backoff{
		turn.CauseStuck:        {First: 30 * time.Second},
		turn.CauseWorkerDied:   {First: 2 * time.Second},
		turn.CauseFailure:      {First: time.Minute, Doubles: true},
		turn.CauseEarlyFailure: {First: 10 * time.Second, Doubles: true},
	}, rules.Backoff)
}

func TestStallWindowsFollowTheIdleOneUnlessSet(t *testing.T) {
	c := load(t, env{"OAR_TURN_STALL_IDLE": "10s", "OAR_TURN_STALL_TOOL": "0"})
	assert.Equal(t, turn.Stall{Idle: 10 * time.Second, Model: 25 * time.Second}, c.Rules(nil).Stall)
}

func TestAValueLosesOnePairOfQuotes(t *testing.T) {
	plain := env{
		"OAR_ADDR": ":3333", "OAR_TOKEN": "0123456789abcdef", "OAR_DATA_DIR": "~/my data", "OAR_CONCURRENCY": "2", "OAR_RETENTION": "",
		"OAR_WEBHOOK_URLS": "https://a.test,https://b.test", "OAR_WEBHOOK_SECRET": webhookSecret, "OAR_ACP_COMMAND": "agent --acp",
	}
	for _, quote := range []string{`"`, "'"} {
		quoted := env{}
		for name, value := range plain {
			quoted[name] = quote + value + quote + "\r"
		}
		assert.Equal(t, load(t, plain), load(t, quoted))
	}
	for _, kept := range []string{`"/my agent" "--acp"`, `"a'`, `"`, `agent "x"`} {
		assert.Equal(t, kept, config.Clean(kept))
	}
	_, err := config.Load(env{"OAR_DATA_DIR": `"/data" # the volume`})
	assert.EqualError(t, err, "OAR_DATA_DIR starts with a quote that does not close at its end")
}

func TestABadValueNamesItsVariableAndWhatItTakes(t *testing.T) {
	for setting, takes := range map[string]string{
		"OAR_ADDR=3333":                              "a host and a port",
		"OAR_ADDR=localhost:99999":                   "a host and a port",
		"OAR_PUBLIC_URL=relay.example.com":           "an address with no path",
		"OAR_PUBLIC_URL=https://example.com/oar":     "an address with no path",
		"OAR_POOL=my pool":                           "up to 63 letters",
		"OAR_CONCURRENCY=0":                          `a whole number of 1 or more, not "0"`,
		"OAR_CONCURRENCY=eight":                      "a whole number of 1 or more",
		"OAR_MAX_ATTEMPTS=2.5":                       "a whole number of 1 or more",
		"OAR_RETRY_STUCK=30":                         `a duration such as 90s or 10m, of 0 or more, not "30"`,
		"OAR_RETRY_DIED=-2s":                         "a duration such as 90s or 10m, of 0 or more",
		"OAR_RETENTION=30d":                          "a duration such as 90s or 10m",
		"OAR_TURN_STALL_TOOL=long":                   "a duration such as 90s or 10m",
		"OAR_TURN_STALL_MODEL=-1s":                   "a duration such as 90s or 10m, of 0 or more",
		"OAR_HEARTBEAT_INTERVAL=500ms":               "a duration such as 90s or 10m, of 1s or more",
		"OAR_JANITOR_INTERVAL=0":                     "a duration such as 90s or 10m, of 1s or more",
		"OAR_OFFLINE_TIMEOUT=10s":                    "a duration longer than OAR_HEARTBEAT_INTERVAL, which is 10s",
		"OAR_INACTIVITY_TIMEOUT=5s":                  "a duration longer than OAR_HEARTBEAT_INTERVAL",
		"OAR_LOG_LEVEL=loud":                         "debug, info, warn or error",
		"OAR_LOG_FORMAT=xml":                         "text or json",
		"OAR_WEBHOOK_URLS=https://example.com/a,b.c": "http or https URLs with commas between, and number 2 is not one",
	} {
		name, value, _ := strings.Cut(setting, "=")
		_, err := config.Load(env{name: value})
		assert.ErrorContains(t, err, name+" takes "+takes, setting)
	}
}

func TestSeveralBadValuesAreReportedTogether(t *testing.T) {
	_, err := config.Load(env{"OAR_CONCURRENCY": "x", "OAR_CARD_TIMEOUT": "y"})
	assert.ErrorContains(t, err, "OAR_CONCURRENCY")
	assert.ErrorContains(t, err, "OAR_CARD_TIMEOUT")
}

func TestWebhooksNeedASecret(t *testing.T) {
	for _, secret := range []string{"", "whsec_c2hvcnQ=", "not base64, though long enough to be one"} {
		_, err := config.Load(env{"OAR_WEBHOOK_URLS": "https://example.com/hook", "OAR_WEBHOOK_SECRET": secret})
		assert.ErrorContains(t, err, "OAR_WEBHOOK_SECRET takes whsec_ and 24 to 64 random bytes")
	}
}

func TestAnErrorNeverEchoesASecret(t *testing.T) {
	environ := env{
		"OAR_TOKEN": "hunter2", "OAR_PUBLIC_URL": "https://me:hunter2@example.com",
		"OAR_WEBHOOK_URLS": "example.com/hunter2", "OAR_WEBHOOK_SECRET": "hunter2",
	}
	_, err := config.Load(environ)
	for name := range environ {
		require.ErrorContains(t, err, name+" takes ")
	}
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestValuesAreReadAsPeopleTypeAndSaveThem(t *testing.T) {
	tidy := env{
		"OAR_ADDR": "0.0.0.0:80", "OAR_TOKEN": "Mixed-Case-Token-0123", "OAR_PUBLIC_URL": "https://relay.example.com", "OAR_POOL": "laptop",
		"OAR_CONCURRENCY": "3", "OAR_CARD_TIMEOUT": "1h30m", "OAR_TURN_STALL_TOOL": "5m", "OAR_LOG_LEVEL": "debug", "OAR_LOG_FORMAT": "json",
		"OAR_WEBHOOK_URLS": "https://example.com/A,https://example.com/B", "OAR_WEBHOOK_SECRET": webhookSecret,
		"OAR_DATA_DIR": filepath.Join(xdg.Home, "data"),
	}
	want := load(t, tidy)
	require.Equal(t, 90*time.Minute, want.CardTimeout)
	require.Equal(t, "Mixed-Case-Token-0123", want.Token)
	require.Equal(t, []string{"https://example.com/A", "https://example.com/B"}, want.WebhookURLs)

	for _, around := range [][2]string{{"  ", "\t "}, {"", "\r"}, {"\ufeff", "\r\n"}, {"", "\u00a0"}} {
		padded := env{"OAR_MAX_ATTEMPTS": around[0] + around[1]} // blank is unset
		for name, value := range tidy {
			padded[name] = around[0] + value + around[1]
		}
		assert.Equal(t, want, load(t, padded), "%q", around)
	}

	typed := maps.Clone(tidy)
	maps.Copy(typed, env{
		"OAR_PUBLIC_URL": "HTTPS://Relay.Example.com/", "OAR_POOL": "Laptop", "OAR_CARD_TIMEOUT": "1H 30M", "OAR_TURN_STALL_TOOL": "5 M",
		"OAR_LOG_LEVEL": "DEBUG", "OAR_LOG_FORMAT": "JSON", "OAR_WEBHOOK_URLS": "https://example.com/A, https://example.com/B,",
		"OAR_DATA_DIR": "~/data",
	})
	assert.Equal(t, want, load(t, typed))
}

func TestAnUnknownNameGetsTheNearestRealOne(t *testing.T) {
	for unknown, nearest := range map[string]string{
		"OAR_CONCURENCY": "OAR_CONCURRENCY", "OAR_REDIS": "OAR_REDIS_URL", "OAR_WEBHOOK_URL": "OAR_WEBHOOK_URLS",
		"oar_token": "OAR_TOKEN", "\ufeffOAR_ADDR": "OAR_ADDR",
	} {
		assert.Equal(t, []string{unknown + " is not a setting and has no effect. Did you mean " + nearest + "?"},
			config.Warnings(env{unknown: "hunter2", "OAR_POOL": "known", "BOARD_SIZE": "not ours"}))
	}
}

func TestTheLoggerHasTheLevelAndFormat(t *testing.T) {
	var text, lines strings.Builder
	load(t, nil).NewLogger(&text).Info("hello", "conversation", "c1")
	assert.Contains(t, text.String(), "level=INFO msg=hello conversation=c1")

	log := load(t, env{"OAR_LOG_FORMAT": "json", "OAR_LOG_LEVEL": "warn"}).NewLogger(&lines)
	log.Info("left out")
	log.Warn("hello", "conversation", "c1")
	var record map[string]string
	require.NoError(t, json.Unmarshal([]byte(lines.String()), &record))
	assert.Equal(t, "c1", record["conversation"])
}
