package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestAMissingGrokIsInstalledByItsButtonAfterAConfirmation(t *testing.T) {
	r := prepare(t, grok, play{}.Script)
	delete(r.host.Env, "OAR_GROK_PATH")
	agenttest.AddNPM(t, r.host.Machine)
	c := r.serve().open(turn.ModeAgent)
	missing := c.Reach(c.Queue("Hello."), turn.Failed)
	assert.Equal(t, turn.CodeNotInstalled, missing.Failure.Code)
	assert.Equal(t, []string{"Install Grok CLI", "Grok settings"}, buttons(missing))
	assert.Equal(t, agent.FixInstall, r.report(grok.id).Fix)

	const fix = "/v1/providers/grok/fix"
	unconfirmed := r.Do(http.MethodPost, fix, object{"fix": "install"})
	assert.Equal(t, http.StatusUnprocessableEntity, unconfirmed.Status)
	assert.Contains(t, unconfirmed.Detail(), `"confirm": true`)
	assert.Nil(t, r.report(grok.id).FixRun)

	require.Equal(t, http.StatusAccepted, r.Do(http.MethodPost, fix, object{"fix": "install", "confirm": true}).Status)
	relaytest.Eventually(t, "the installation ends", func() bool { return r.report(grok.id).FixRun.State != "running" })
	report := r.report(grok.id)
	require.Equal(t, "done", report.FixRun.State, report.FixRun.Text)
	assert.True(t, report.Ready, report.Lacks)
	assert.FileExists(t, filepath.Join(r.host.DataDir, "grok", "grok"))
	assert.Equal(t, defaultReply, say(c, "Hello.").Reply)
}

func TestASignedOutGrokOffersToSignIn(t *testing.T) {
	r := prepare(t, grok, play{}.Script)
	delete(r.host.Env, "XAI_API_KEY")
	c := r.serve().open(turn.ModeAgent)
	message := c.Reach(c.Queue("Hello."), turn.Failed)

	assert.Equal(t, turn.CodeNotSignedIn, message.Failure.Code)
	assert.Equal(t, []string{"Sign in to Grok", "Grok settings"}, buttons(message))
}
