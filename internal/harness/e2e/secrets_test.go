package e2e

import (
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestNoSecretReachesRedisALogAnErrorAnExportOrACommandLine(t *testing.T) {
	const password, key = "password-of-redis", "key-that-the-vendor-refuses"
	r := prepare(t, claudeAPI, func(request mockmodel.Request) mockmodel.Reply {
		if strings.Contains(request.Prompt, "Refuse") {
			return mockmodel.Fail(http.StatusUnauthorized, "invalid x-api-key: "+request.Key)
		}
		return mockmodel.Say("Hello.")
	})
	redis := relaytest.StartRedis(t, "--user", "oar", "on", ">"+password, "~*", "&*", "+@all")
	r.with(relaytest.Env{"OAR_REDIS_URL": strings.Replace(redis.URL, "//", "//oar:"+password+"@", 1), "ANTHROPIC_API_KEY": key, "OAR_LOG_LEVEL": "debug"}).serve()
	cookie, err := http.ParseSetCookie(r.Do(http.MethodPost, "/v1/session", object{"token": relaytest.Token}).Header.Get("Set-Cookie"))
	require.NoError(t, err)
	c := r.open(turn.ModeAgent)
	say(c, "Greet me.")
	places := map[string]string{}
	for _, process := range r.processes("") {
		places["command lines"] += process.Command
	}
	c.Reach(c.Send("Refuse this."), turn.Failed)

	places["the export"] = string(r.Do(http.MethodGet, "/v1/export", nil).Body)
	places["the providers"] = string(r.Do(http.MethodGet, "/v1/providers", nil).Body)
	redis.Kill()
	places["an error"] = string(r.Do(http.MethodGet, c.Path, nil).Body)
	places["the log"] = r.Output()
	require.NoError(t, filepath.WalkDir(redis.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			places["all that was written to Redis"] += read(t, path)
		}
		return err
	}))

	require.Contains(t, places["all that was written to Redis"], "Greet me.")
	require.Contains(t, places["the export"], "Greet me.")
	for place, text := range places {
		for _, secret := range []string{relaytest.Token, password, key, cookie.Value} {
			assert.False(t, strings.Contains(text, secret), "%s is in %s", secret, place) //nolint:testifylint // NotContains would print it all
		}
	}
}
