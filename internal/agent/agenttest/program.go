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
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" || os.Getenv("OAR_TEST_STRICT") != "" {
		t.Fatalf("missing: %s", what)
	}
	t.Skipf("missing: %s", what)
}

// Program returns the native binary of a pinned agent: "claude", "copilot" or "grok". It never
// looks on the PATH, where the developer's own, signed-in client may be.
func Program(t testing.TB, name string) string {
	t.Helper()
	platform := cmp.Or(npmNames[runtime.GOOS], runtime.GOOS) + "-" + cmp.Or(npmNames[runtime.GOARCH], runtime.GOARCH)
	folder, known := map[string]string{
		"claude":  "@anthropic-ai/claude-code-" + platform,
		"copilot": "@github/copilot-" + platform,
		"grok":    "@xai-official/grok-" + platform + "/bin",
	}[name]
	require.True(t, known, "no program called %q is pinned", name)

	path := filepath.Join(modules(t), folder, name)
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if !exists(path) && exists(path+".br") {
		unpack(t, path)
	}
	if !exists(path) {
		Missing(t, "the pinned "+name+", which scripts/test installs")
	}
	return path
}

var npmNames = map[string]string{"windows": "win32", "amd64": "x64"}

// Cache returns a folder that outlives the test. As XDG_CACHE_HOME it saves a program from
// unpacking itself into every new home.
func Cache(t testing.TB) string {
	t.Helper()
	cache := filepath.Join(modules(t), ".cache", "agents")
	require.NoError(t, os.MkdirAll(cache, 0o700))
	return cache
}

func modules(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for !exists(filepath.Join(dir, "go.mod")) {
		require.NotEqual(t, dir, filepath.Dir(dir), "the test runs outside the repository")
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, "scripts", "tools", "node_modules")
}

// unpack decompresses path.br to path. Another package's tests may be doing the same.
func unpack(t testing.TB, path string) {
	t.Helper()
	node, err := exec.LookPath("node")
	if err != nil {
		Missing(t, "node, to unpack "+filepath.Base(path))
	}
	const script = `const [from, to] = process.argv.slice(1)
fs.writeFileSync(to, zlib.brotliDecompressSync(fs.readFileSync(from)), {mode: 0o700})`
	partial := path + "." + rand.Text()
	output, err := exec.CommandContext(t.Context(), node, "-e", script, path+".br", partial).CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.NoError(t, os.Rename(partial, path))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
