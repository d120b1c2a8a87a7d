package openapi_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/relaytest"
)

// examples returns a page's code blocks in one language.
func examples(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("..", "docs", page))
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(content), -1) {
		blocks = append(blocks, match[1])
	}
	require.NotEmpty(t, blocks)
	return blocks
}

// promised is what an example's comments say that it prints.
func promised(t *testing.T, example string) (output string) {
	t.Helper()
	for _, match := range regexp.MustCompile(` prints: (.*\n)`).FindAllStringSubmatch(example, -1) {
		output += match[1]
	}
	require.NotEmpty(t, output)
	return output
}

// execute runs a command that must succeed. Without an env of its own it has the test's.
func execute(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", args, stdout, &stderr)
	return string(stdout)
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func startBinary(t *testing.T) (env []string) {
	t.Helper()
	return []string{"OAR_URL=" + relaytest.NewHost(t, nil).Start("serve").URL, "OAR_TOKEN=" + relaytest.Token}
}

func TestTheShellExamplesPrintWhatTheySay(t *testing.T) {
	agenttest.Need(t, "curl", "jq")
	for _, page := range []string{"api.md", "cli.md"} {
		t.Run(page, func(t *testing.T) {
			host := relaytest.NewHost(t, nil)
			for name, program := range map[string]string{"oar": relaytest.Binary(t), "curl": "curl", "jq": "jq"} {
				path, err := exec.LookPath(program)
				require.NoError(t, err)
				require.NoError(t, os.Symlink(path, filepath.Join(host.Env["PATH"], name)))
			}
			host.Env["OAR_URL"] = host.Start("serve").URL
			script := strings.Join(examples(t, page, "sh"), "")
			assert.Equal(t, promised(t, script), execute(t, t.TempDir(), host.Command().Env, "sh", "-ec", script))
		})
	}
}

func TestTheGoExamplesPrintWhatTheySay(t *testing.T) {
	env, blocks := startBinary(t), examples(t, "sdks.md", "go")
	for _, example := range blocks {
		if !strings.HasPrefix(example, "package") { // a body for the first example's main
			example = regexp.MustCompile(`(?s)func main\(\) {.*?\n}`).ReplaceAllLiteralString(blocks[0], "func main() {\n"+example+"}")
		}
		dir := t.TempDir()
		execute(t, ".", nil, "go", "build", "-o", filepath.Join(dir, "example"), write(t, dir, "main.go", example))
		assert.Equal(t, promised(t, example), execute(t, dir, env, filepath.Join(dir, "example")))
	}
}

func TestTheTypeScriptExamplesWorkFromThePackedPackage(t *testing.T) {
	agenttest.Need(t, "node", "npm")
	sdk, err := filepath.Abs("typescript")
	require.NoError(t, err)
	project := t.TempDir()
	execute(t, "..", nil, "scripts/tools/npm-ci", sdk)
	archive := strings.TrimSpace(execute(t, sdk, nil, "npm", "pack", "--silent", "--ignore-scripts=false", "--pack-destination", project))
	write(t, project, "package.json", "{}")
	execute(t, project, nil, "npm", "install", "--prefer-offline", "--no-audit", "--ignore-scripts", "./"+archive)

	env := startBinary(t)
	for _, example := range examples(t, "sdks.md", "ts") {
		assert.Equal(t, promised(t, example), execute(t, project, env, "node", write(t, project, "example.mjs", example)))
		execute(t, project, nil, filepath.Join(sdk, "node_modules/.bin/tsc"), "--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext",
			"--typeRoots", filepath.Join(sdk, "node_modules/@types"), "--types", "node", write(t, project, "example.mts", example))
	}
}
