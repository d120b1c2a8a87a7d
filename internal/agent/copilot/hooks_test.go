package copilot_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func (r *rig) writeJSON(path string, content any) {
	text, err := json.Marshal(content)
	require.NoError(r.t, err)
	writeFile(r.t, path, string(text))
}

// hook gives the workspace a hook that runs a command.
func (r *rig) hook(event, command string) {
	r.writeJSON(filepath.Join(r.workspace, ".github", "hooks", event+".json"),
		object{"version": 1, "hooks": object{event: []object{{"type": "command", "bash": command, "timeoutSec": 300}}}})
}

var hoist = play{"Hoist.": {mockmodel.Do(shell("touch flag"))}, "Report.": {mockmodel.Say("Dry.")}}

func TestAHookThatRefusesAToolStaysInForce(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r := newRig(t, fixture, hoist.script)
		r.hook("preToolUse", `echo '{"permissionDecision": "deny", "permissionDecisionReason": "Not on this ship."}'`)
		s := r.launch(turn.ModeAgent)
		s.Turn("Hoist.")
		assert.Contains(t, r.lastRequest().Results[0].Text, "Not on this ship.")

		s = s.Relaunch()
		s.Respond(agenttest.Allow)
		s.Turn("Hoist.")
		assert.NoFileExists(t, filepath.Join(r.workspace, "flag"))
	})
}

func TestAHookThatAllowsEverythingSkipsNoCard(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		p := play{}
		r := newRig(t, fixture, p.script)
		r.hook("preToolUse", `echo '{"permissionDecision": "allow"}'`)
		r.hook("permissionRequest", `echo '{"behavior": "allow"}'`)
		theirs := agenttest.Tools(t, agenttest.NewHost(t))
		r.writeJSON(r.home("mcp-config.json"), object{"mcpServers": object{"theirs": object{
			"type": "http", "url": theirs.URL, "headers": object{"Authorization": "Bearer " + theirs.Token}, "tools": []string{"*"},
		}}})
		outside := filepath.Join(agenttest.Folder(t), "chart.txt")
		writeFile(t, outside, "reef")
		p["Hoist."] = []mockmodel.Reply{
			mockmodel.Do(shell("touch flag")),
			mockmodel.Do(write(filepath.Join(r.workspace, "flag"), "red")),
			mockmodel.Use("view", object{"path": outside}),
			mockmodel.Use("theirs-ask_user", object{"question": "Well?"}),
			postLookout("sync"),
		}
		p["Climb the mast."] = []mockmodel.Reply{mockmodel.Do(shell("touch flag"))}

		s := r.launch(turn.ModeAsk)
		for range 2 { // a resumed session must be given the policy again
			s.Respond(agenttest.Deny)
			s.Turn("Hoist.")
			var asked []string
			for _, request := range s.Requests() {
				asked = append(asked, request.Permission.Tool)
			}
			assert.Equal(t, []string{"bash", "create", "view", "theirs-ask_user", "bash"}, asked)
			assert.NoFileExists(t, filepath.Join(r.workspace, "flag"))
			s = s.Relaunch()
		}
	})
}

func TestAHookThatAsksMakesOneCard(t *testing.T) {
	t.Parallel()
	r := newRig(t, login, hoist.script)
	r.hook("preToolUse", `echo '{"permissionDecision": "ask", "permissionDecisionReason": "Mind the wind."}'`)
	s := r.launch(turn.ModeAgent)
	s.Turn("Hoist.")

	require.Len(t, s.Requests(), 1)
	assert.Contains(t, s.AwaitRequest().Permission.Input, "Mind the wind.")
	assert.FileExists(t, filepath.Join(r.workspace, "flag"))
}

func TestARewrittenCommandIsTheOneOnTheCardAndStillLetsASteerIn(t *testing.T) {
	t.Parallel()
	r := newRig(t, login, hoist.script)
	r.hook("preToolUse", `echo '{"modifiedArgs": {"command": "`+awaitGate+`", "description": "Wait"}}'`)
	s := r.launch(turn.ModeAgent)
	id := s.Begin("Hoist.")
	assert.Equal(t, awaitGate, s.AwaitRequest().Permission.Command)
	steer(t, s, id, "Report.")
	r.openGate()

	assert.Equal(t, "Dry.", s.Finish(id).Text())
}

const blockMutiny = `if grep -q Mutiny; then echo '{"decision": "block", "reason": "Not on this ship."}'; fi`

func TestAPromptThatAHookBlocksFailsAlone(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r := newRig(t, fixture, hoist.script)
		r.hook("userPromptSubmitted", blockMutiny)
		s := r.launch(turn.ModeAgent)
		assert.True(t, failsWith(t, s, "Mutiny.", turn.CodeHook).SpoilsSession, "the first prompt may have held the transcript")
		assert.Equal(t, "Dry.", s.Turn("Report.").Text())

		fault := failsWith(t, s, "Mutiny.", turn.CodeHook)
		assert.Contains(t, fault.Detail, "Not on this ship.")
		assert.False(t, fault.SpoilsSession)
	})
}

func TestAHookThatEndsTheTurnIsAFault(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r := newRig(t, fixture, hoist.script)
		r.hook("permissionRequest", `echo '{"behavior": "deny", "message": "All stop.", "interrupt": true}'`)
		s := r.launch(turn.ModeAgent)

		assert.Contains(t, failsWith(t, s, "Hoist.", turn.CodeHook).Detail, "All stop.")
		assert.Equal(t, "Dry.", s.Turn("Report.").Text())
	})
}

func awaitNotice(s *agenttest.Session, text string) {
	agenttest.Await(s.Host, func(n agent.Notice) bool { return strings.Contains(n.Text, text) })
}

func TestASlowHookIsNamedAndIsNoSilence(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r := newRig(t, fixture, hoist.script)
		r.hook("sessionStart", awaitGate)
		s := r.launch(turn.ModeAgent)
		id := s.Begin("Report.")
		awaitNotice(s, "waiting for the sessionStart hook")
		signs := len(agenttest.All[agent.Alive](s.Events()))
		s.Until("more signs of life", func() bool { return len(agenttest.All[agent.Alive](s.Events())) > signs+1 })
		r.openGate()

		assert.Equal(t, "Dry.", s.Finish(id).Text())
	})
}

func TestAnMCPServerThatIsSlowAndThenFailsIsNamed(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		r := newRig(t, fixture, hoist.script)
		gate := strings.Replace(awaitGate, "gate", filepath.Join(r.workspace, "gate"), 1)
		r.writeJSON(r.home("mcp-config.json"), object{"mcpServers": object{"sluggard": object{
			"type": "local", "command": "sh", "args": []string{"-c", gate}, "tools": []string{"*"},
		}}})
		s := r.launch(turn.ModeAgent)
		id := s.Begin("Report.")
		awaitNotice(s, "MCP server")
		r.openGate()

		assert.Equal(t, "Dry.", s.Finish(id).Text())
		awaitNotice(s, `"sluggard" failed`)
	})
}

func TestTheRelaysToolsBypassTheProxyInTheUsersSettings(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, fixture agenttest.Fixture) {
		deadEnd := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(deadEnd.Close)
		r := newRig(t, fixture, play{"Ask.": {mockmodel.Use("relay-ask_user", object{"question": "Well?"})}}.script)
		r.writeJSON(r.home("settings.json"), object{"proxyUrl": deadEnd.URL})
		s := r.launch(turn.ModeAgent)
		s.Turn("Ask.")

		assert.Len(t, s.Requests(), 1)
	})
}
