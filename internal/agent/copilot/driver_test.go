package copilot_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func (r *rig) launchFault() *turn.Fault {
	_, err := agenttest.TryLaunch(r.t, r.driver(), r.spec(turn.ModeAgent))
	fault, ok := errors.AsType[*turn.Fault](err)
	require.True(r.t, ok, "the error is no fault: %v", err)
	return fault
}

func TestCheckReportsTheVersionAndTheModel(t *testing.T) {
	t.Parallel()
	r := newRig(t, openAI, play{}.script)
	r.machine.Env["OPENAI_MODEL"] = "compass"
	assert.Equal(t, agent.Status{Ready: true, Version: "1.0.102", Models: []string{"compass"}}, r.driver().Check(t.Context()))
	assert.Equal(t, []string{agenttest.Program(t, "copilot")}, r.driver().Watched())

	r.fixture.Model = ""
	r.launch(turn.ModeAgent).Turn("Report.")
	assert.Equal(t, "compass", r.lastRequest().Model)
}

func TestTheLauncherThatNpmInstallsWorksToo(t *testing.T) {
	t.Parallel()
	node, err := exec.LookPath("node")
	if err != nil {
		agenttest.Missing(t, "node")
	}
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r := newRig(t, fixture, play{"Report.": {mockmodel.Say("Dry.")}}.script)
		launcher := filepath.Join(filepath.Dir(agenttest.Program(t, "copilot")), "..", "copilot", "npm-loader.js")
		require.NoError(t, os.Symlink(node, filepath.Join(r.machine.Env["PATH"], "node")))
		require.NoError(t, os.Symlink(launcher, filepath.Join(r.machine.Env["PATH"], "copilot")))
		delete(r.machine.Env, "OAR_COPILOT_PATH")

		assert.Equal(t, "Dry.", r.launch(turn.ModeAgent).Turn("Report.").Text())
	})
}

func TestOpenAINamesTheSettingThatIsWrong(t *testing.T) {
	t.Parallel()
	r := newRig(t, openAI, play{}.script)
	r.fixture.Model = ""
	assert.Contains(t, r.launchFault().Detail, "OPENAI_MODEL")

	r.machine.Env["OPENAI_BASE_URL"] = "localhost:11434"
	assert.Contains(t, r.driver().Check(t.Context()).Lacks, "Set OPENAI_BASE_URL")

	r.machine.Env["OPENAI_BASE_URL"], r.machine.Env["OPENAI_API_KEY"] = "", " \n"
	assert.Contains(t, r.driver().Check(t.Context()).Lacks, "Set OPENAI_API_KEY")
	assert.Equal(t, turn.CodeBadKey, r.launchFault().Code)
}

func TestASignedOutCLIIsNotReady(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r := newRig(t, fixture, play{}.script)
		for _, name := range []string{"COPILOT_OFFLINE", "COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_API_KEY"} {
			delete(r.machine.Env, name)
		}
		deadEnd := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(deadEnd.Close)
		r.machine.Env["HTTPS_PROXY"], r.machine.Env["HTTP_PROXY"] = deadEnd.URL, deadEnd.URL
		r.machine.Env["COPILOT_DISABLE_KEYTAR"] = "1" // the developer's own login may be in the keychain

		status := r.driver().Check(t.Context())
		assert.False(t, status.Ready)
		assert.Contains(t, status.Lacks, "copilot login")
		assert.Contains(t, r.driver().Watched(), r.home("config.json"))
		assert.Equal(t, turn.CodeNotSignedIn, r.launchFault().Code)
	})
}

func TestAProgramThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r := newRig(t, fixture, play{}.script)
		program := filepath.Join(agenttest.Folder(t), "copilot")
		writeFile(t, program, "#!/bin/sh\necho no room on board >&2\nexit 7\n")
		r.machine.Env["OAR_COPILOT_PATH"] = program

		_, err := agenttest.TryLaunch(t, r.driver(), r.spec(turn.ModeAgent))
		assert.ErrorContains(t, err, "exit status 7")
		assert.ErrorContains(t, err, "no room on board")
	})
}
