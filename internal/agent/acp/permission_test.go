package acp

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

// callFrom builds a call from the messages about it.
func callFrom(t *testing.T, messages ...string) *call {
	t.Helper()
	c := &call{}
	for _, message := range messages {
		var patch callPatch
		require.NoError(t, json.Unmarshal([]byte(message), &patch))
		c.apply(patch)
	}
	return c
}

func TestCallsAreClassed(t *testing.T) {
	workspace := agenttest.Folder(t)
	for message, want := range map[string]turn.Effect{
		`{"kind":"read","locations":[{"path":"a"}]}`:                          turn.EffectRead,
		`{"kind":"read","locations":[{"path":"a"}],"rawInput":{"path":"/b"}}`: turn.EffectLookup,
		`{"kind":"read","rawInput":{"path":"a","command":"rm a"}}`:            turn.EffectOther,
		`{"kind":"search","title":"Web search"}`:                              turn.EffectLookup,
		`{"kind":"fetch","title":"Fetch a page"}`:                             turn.EffectLookup,
		`{"kind":"delete","locations":[{"path":"a"}]}`:                        turn.EffectEdit,
		`{"kind":"edit","title":"Edit some file"}`:                            turn.EffectOther,
		`{"kind":"edit","locations":[{"path":"~/a"}]}`:                        turn.EffectOther,
		`{"kind":"edit","locations":[{"path":".git/config"}]}`:                turn.EffectOther,
		`{"kind":"move","locations":[{"path":"a"}],"rawInput":{"to":"/b"}}`:   turn.EffectOther,
		`{"kind":"novel","locations":[{"path":"a"}]}`:                         turn.EffectOther,
	} {
		assert.Equal(t, want, callFrom(t, message).describe(workspace).Effect, message)
	}
}

func TestCallsAreDescribedExactly(t *testing.T) {
	workspace := agenttest.Folder(t)
	path := filepath.Join(workspace, "a")
	require.NoError(t, os.WriteFile(path, []byte("x\ny\nx\n"), 0o600))
	describe := func(messages ...string) turn.Permission { return callFrom(t, messages...).describe(workspace) }

	assert.Equal(t, "ls -l", describe("{\"kind\":\"execute\",\"title\":\"`ls -l`\"}").Command)
	assert.JSONEq(t, `{"cwd":"/"}`, describe(`{"rawInput":{"command":"ls","cwd":"/","description":"Look"}}`).Input)
	assert.JSONEq(t, `{"title":"Fetch a"}`, describe(`{"kind":"fetch","title":"Fetch a"}`).Input)
	assert.Equal(t, turn.EffectOther, describe(`{"kind":"execute"}`, `{"kind":"read","locations":[{"path":"a"}]}`).Effect)
	assert.Equal(t, agent.Diff(path, "x\ny\nx\n", "z\ny\nz\n"),
		describe(`{"kind":"edit","rawInput":{"replace_all":true},"content":[{"type":"diff","path":"a","oldText":"x","newText":"z"}]}`).Diff)
}

func TestOnlyTheRelaysToolsPassUnasked(t *testing.T) {
	for name, test := range map[string]struct {
		relayTool func(*call) string
		messages  []string
		passes    bool
	}{
		"by title":               {nil, []string{`{"title":"relay-ask_user"}`, `{"title":"ask_user"}`}, true},
		"by name":                {nil, []string{`{"name":"mcp__relay__relay_tool","title":"relay_tool"}`}, true},
		"title from an argument": {nil, []string{`{"title":"relay-ask_user","rawInput":{"description":"relay-ask_user"}}`, `{"title":"ask_user"}`}, false},
		"title that changes":     {nil, []string{`{"title":"relay-ask_user"}`, `{"title":"drop_table"}`}, false},
		"title of an edit":       {nil, []string{`{"title":"relay-ask_user","kind":"edit"}`}, false},
		"another name":           {nil, []string{`{"name":"drop_table","title":"relay-ask_user"}`}, false},
		"another server":         {nil, []string{`{"title":"my-relay-ask_user"}`}, false},
		"another tool":           {nil, []string{`{"title":"relay-drop_table"}`}, false},
		"Grok, another tool":     {grokRelayTool, []string{`{"name":"monitor","title":"relay__ask_user","rawInput":{"tool_name":"relay__ask_user"}}`}, false},
		"Cursor, another server": {cursorRelayTool, []string{`{"title":"relay-ask_user","rawInput":{"providerIdentifier":"db","toolName":"ask_user"}}`}, false},
	} {
		s := &session{dialect: dialect{relayTool: test.relayTool}}
		s.spec.Tools.URL, s.greeting.AgentCapabilities.McpCapabilities.HTTP = "set", true
		assert.Equal(t, test.passes, s.isForRelay(callFrom(t, test.messages...)), name)
	}
}
