// Package agenttest tests agent drivers: on the pinned programs, on an otherwise empty machine,
// with a host that records. Run is the conformance suite that every provider passes.
package agenttest

import (
	"cmp"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// Missing skips a test that lacks something. Where CI or OAR_TEST_STRICT is set, it fails the test.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") != "" || os.Getenv("OAR_TEST_STRICT") != "" {
		tb.Fatalf("missing: %s", what)
	}
	tb.Skipf("missing: %s", what)
}

// Program returns the native binary of a pinned agent: "claude", "copilot" or "grok". It never
// looks on the PATH, where the developer's own, signed-in client may be.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	platform := cmp.Or(npmNames[runtime.GOOS], runtime.GOOS) + "-" + cmp.Or(npmNames[runtime.GOARCH], runtime.GOARCH)
	folder, known := map[string]string{
		"claude":  "@anthropic-ai/claude-code-" + platform,
		"copilot": "@github/copilot-" + platform,
		"grok":    "@xai-official/grok-" + platform + "/bin",
	}[name]
	require.True(tb, known, "no program called %q is pinned", name)

	path := filepath.Join(modules(tb), folder, name)
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if !exists(path) && exists(path+".br") {
		unpack(tb, path)
	}
	if !exists(path) {
		Missing(tb, "the pinned "+name+", which scripts/test installs")
	}
	return path
}

var npmNames = map[string]string{"windows": "win32", "amd64": "x64"}

// Cache returns a folder that outlives the test. As XDG_CACHE_HOME it saves a program from
// unpacking itself into every new home.
func Cache(tb testing.TB) string {
	tb.Helper()
	cache := filepath.Join(modules(tb), ".cache", "agents")
	require.NoError(tb, os.MkdirAll(cache, 0o700))
	return cache
}

func modules(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	require.NoError(tb, err)
	for !exists(filepath.Join(dir, "go.mod")) {
		require.NotEqual(tb, dir, filepath.Dir(dir), "the test runs outside the repository")
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, "scripts", "tools", "node_modules")
}

// unpack decompresses path.br to path. Another package's tests may be doing the same.
func unpack(tb testing.TB, path string) {
	tb.Helper()
	node, err := exec.LookPath("node")
	if err != nil {
		Missing(tb, "node, to unpack "+filepath.Base(path))
	}
	const script = `const [from, to] = process.argv.slice(1)
fs.writeFileSync(to, zlib.brotliDecompressSync(fs.readFileSync(from)), {mode: 0o700})`
	partial := path + "." + rand.Text()
	output, err := exec.CommandContext(tb.Context(), node, "-e", script, path+".br", partial).CombinedOutput()
	require.NoError(tb, err, "%s", output)
	require.NoError(tb, os.Rename(partial, path))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Need ends the test through Missing unless every one of the programs is on the PATH.
func Need(tb testing.TB, programs ...string) {
	tb.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Missing(tb, program)
		}
	}
}
