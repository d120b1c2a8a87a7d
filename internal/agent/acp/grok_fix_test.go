package acp_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/providers"
	"github.com/oar-relay/oar/internal/turn"
)

func (b *bench) fix(ctx context.Context, fix agent.Fix, report func(agent.Progress)) error {
	return b.driver().(agent.Fixer).Fix(ctx, fix, report)
}

// benchWithNPM has no Grok, and the real npm with a registry on loopback.
func benchWithNPM(t *testing.T) *bench {
	b := newBench(t, realGrok)
	realGrok.Uninstall(t, b.machine)
	agenttest.AddNPM(t, b.machine)
	return b
}

func TestGrokIsInstalledIntoTheDataFolder(t *testing.T) {
	b := benchWithNPM(t)
	require.Equal(t, agent.FixInstall, b.check().Fix)
	watched := b.driver().Watched()

	require.NoError(t, b.fix(t.Context(), agent.FixInstall, func(agent.Progress) {}))

	assert.NotEqual(t, watched, b.driver().Watched())
	assert.Contains(t, b.driver().Watched(), filepath.Join(b.machine.DataDir, "grok", "grok"))
	assert.NoDirExists(t, grokFile(b.machine, "bin"))
	assert.Equal(t, "Done.", b.launch(turn.ModeAgent).Turn(task).Text())
}

func TestCutOffInstallLeavesNothing(t *testing.T) {
	b := benchWithNPM(t)
	ctx, cutOff := context.WithCancel(t.Context())
	defer cutOff()
	err := b.fix(ctx, agent.FixInstall, func(progress agent.Progress) {
		if strings.HasPrefix(progress.Text, "Unpacking") {
			cutOff()
		}
	})

	require.ErrorIs(t, err, context.Canceled)
	left, err := os.ReadDir(b.machine.DataDir)
	require.NoError(t, err)
	assert.Empty(t, left)
	assert.Equal(t, agent.FixInstall, b.check().Fix)
}

func TestInstallSaysThatItNeedsNPM(t *testing.T) {
	err := providers.Find("grok").Driver(agenttest.Machine(t)).(agent.Fixer).Fix(t.Context(), agent.FixInstall, func(agent.Progress) {})
	assert.ErrorContains(t, err, "needs npm")
}

func TestInstallIsNotOfferedForAWrongPath(t *testing.T) {
	machine := agenttest.Machine(t)
	machine.Env[grokVariable] = filepath.Join(machine.Home(), "missing")
	status := providers.Find("grok").Driver(machine).Check(t.Context())

	assert.Contains(t, status.Lacks, grokVariable)
	assert.Empty(t, status.Fix)
}

// signedOutBench has a Grok without a key, and a device login that gives the verdict once it is set.
func signedOutBench(t *testing.T, verdict *atomic.Value) *bench {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /oauth2/device/code", func(w http.ResponseWriter, r *http.Request) {
		page := "http://" + r.Host + "/activate"
		_ = json.NewEncoder(w).Encode(object{
			"device_code": "device", "user_code": "ABCD-1234", "expires_in": 600, "interval": 1,
			"verification_uri": page, "verification_uri_complete": page + "?user_code=ABCD-1234",
		})
	})
	mux.HandleFunc("POST /oauth2/token", func(w http.ResponseWriter, _ *http.Request) {
		if verdict.Load() != "granted" {
			w.WriteHeader(http.StatusBadRequest)
		}
		_ = json.NewEncoder(w).Encode(object{
			"error": verdict.Load(), "access_token": "dummy", "refresh_token": "dummy", "expires_in": 3600, "token_type": "Bearer",
		})
	})
	issuer := httptest.NewServer(mux)
	t.Cleanup(issuer.Close)
	verdict.Store("authorization_pending")

	b := newBench(t, realGrok)
	delete(b.machine.Env, grokKey)
	agenttest.ConfineGrok(b.machine, issuer.URL)
	return b
}

func TestGrokIsSignedInWithADeviceCode(t *testing.T) {
	var verdict atomic.Value
	b := signedOutBench(t, &verdict)
	require.Equal(t, agent.FixSignIn, b.check().Fix)
	require.Equal(t, turn.CodeNotSignedIn, b.launchFault().Code)

	var shown agent.Progress
	require.NoError(t, b.fix(t.Context(), agent.FixSignIn, func(progress agent.Progress) {
		shown = progress
		verdict.Store("granted")
	}))

	assert.Equal(t, b.machine.Env["GROK_OAUTH2_ISSUER"]+"/activate?user_code=ABCD-1234", shown.URL)
	assert.Equal(t, "ABCD-1234", shown.Code)
	assert.FileExists(t, grokFile(b.machine, "auth.json"))
	assert.Contains(t, b.driver().Watched(), grokFile(b.machine, "auth.json"))
	assert.True(t, b.check().Ready)
	b.launch(turn.ModeAgent)
}

func TestDeclinedSignInFails(t *testing.T) {
	var verdict atomic.Value
	b := signedOutBench(t, &verdict)
	err := b.fix(t.Context(), agent.FixSignIn, func(agent.Progress) { verdict.Store("access_denied") })

	assert.ErrorContains(t, err, "denied")
	assert.Equal(t, agent.FixSignIn, b.check().Fix)
}
