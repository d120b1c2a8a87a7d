package agent_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
)

func TestQuotesFromAnEnvFileReachNeitherADriverNorItsAgent(t *testing.T) {
	machine := agent.NewMachine(map[string]string{
		"OAR_TOKEN": `"0123456789abcdef"`, "COPY": "0123456789abcdef",
		"XAI_MODEL": `'grok'`, "GH_TOKEN": "\"gh-secret\"\r", "https_proxy": `"http://proxy.test"`,
		"GREETING": `"hello"`, "DEPLOY_KEY": "BEGIN\nEND\n",
	}, "")
	machine.Withheld, machine.Passed = []string{"XAI_"}, []string{"XAI_"}

	assert.Equal(t, "gh-secret", machine.Get("GH_TOKEN"))
	assert.Equal(t, []string{
		"DEPLOY_KEY=BEGIN\nEND\n", "GH_TOKEN=gh-secret", `GREETING="hello"`, "XAI_MODEL=grok", "https_proxy=http://proxy.test",
	}, machine.Environ())
	assert.Equal(t, "bad [hidden]", machine.Redact("bad 0123456789abcdef"))
}

func TestACommandLineKeepsItsOwnQuotes(t *testing.T) {
	program := filepath.Join(t.TempDir(), "my agent.exe")
	require.NoError(t, os.WriteFile(program, nil, 0o700))
	quoted := `"` + program + `"`
	for value, want := range map[string]string{
		quoted:                   quoted,
		quoted + ` "--acp"`:      quoted + ` "--acp"`,
		"'" + quoted + " --acp'": quoted + " --acp",
		`"agent --acp"`:          "agent --acp",
	} {
		assert.Equal(t, want, agent.NewMachine(map[string]string{"COMMAND": value}, "").CommandLine("COMMAND"))
	}
}
