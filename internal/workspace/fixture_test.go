package workspace

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

// A fixture is a manager and a repository, under a temporary home and on the real git.
type fixture struct {
	*Manager
	t       testing.TB
	environ []string
	// repo is on the branch main, with a.txt, b.txt and a .gitignore for *.log.
	repo string
}

func newFixture(tb testing.TB) *fixture {
	tb.Helper()
	agenttest.Need(tb, "git")
	home, err := filepath.EvalSymlinks(tb.TempDir())
	require.NoError(tb, err)
	f := &fixture{t: tb, repo: filepath.Join(home, "my repo"), environ: testEnviron(home)}
	f.Manager = New(filepath.Join(home, "workspaces"), f.environ)
	f.write(home, ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n")
	f.sh(home, "init", f.repo)
	f.write(f.repo, "a.txt", "a")
	f.write(f.repo, "b.txt", "b")
	f.commit(f.repo, ".gitignore", "*.log\n")
	return f
}

func testEnviron(home string) []string {
	return []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
}

// sh runs git as a user would.
func (f *fixture) sh(dir string, args ...string) string {
	f.t.Helper()
	out, err := f.try(dir, args...)
	require.NoError(f.t, err, out)
	return out
}

func (f *fixture) try(dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(f.t.Context(), "git", args...)
	cmd.Dir, cmd.Env = dir, f.environ
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (f *fixture) write(dir, name, content string) {
	f.t.Helper()
	require.NoError(f.t, writeFile(filepath.Join(dir, name), content))
}

func (f *fixture) read(dir, name string) string {
	f.t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(f.t, err)
	return string(content)
}

func (f *fixture) delete(dir, name string) {
	f.t.Helper()
	require.NoError(f.t, os.RemoveAll(filepath.Join(dir, name)))
}

// commit writes a file, commits everything and returns the commit.
func (f *fixture) commit(dir, name, content string) string {
	f.t.Helper()
	f.write(dir, name, content)
	f.sh(dir, "add", "--all")
	f.sh(dir, "commit", "--message", "Change a file")
	return f.sh(dir, "rev-parse", "HEAD")
}

// tripwire writes a program that leaves the file ran behind.
func (f *fixture) tripwire(path string) (ran string) {
	f.t.Helper()
	ran = filepath.Join(f.home, "ran")
	require.NoError(f.t, writeFile(path, "#!/bin/sh\ntouch '"+ran+"'\ncat\n"))
	require.NoError(f.t, os.Chmod(path, 0o700))
	return ran
}

func (f *fixture) prepare(id string, source Source) Place {
	f.t.Helper()
	place, err := f.Prepare(f.t.Context(), id, source, nil)
	require.NoError(f.t, err)
	return place
}

// serve offers the repository over loopback HTTP. intercept may answer in git's place.
func (f *fixture) serve(intercept func(http.ResponseWriter, *http.Request) (answered bool)) (url string) {
	f.t.Helper()
	program, err := exec.LookPath("git")
	require.NoError(f.t, err)
	backend := &cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Root: "/repo.git",
		Env: append([]string{"GIT_PROJECT_ROOT=" + f.repo, "GIT_HTTP_EXPORT_ALL=1"}, f.environ...),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept == nil || !intercept(w, r) {
			backend.ServeHTTP(w, r)
		}
	}))
	f.t.Cleanup(server.Close)
	return server.URL + "/repo.git"
}

// onPathAndURL runs a test once for each way of naming the fixture's repository.
func onPathAndURL(t *testing.T, test func(t *testing.T, f *fixture, repo string)) {
	t.Helper()
	t.Run("path", func(t *testing.T) {
		f := newFixture(t)
		test(t, f, f.repo)
	})
	t.Run("URL", func(t *testing.T) {
		f := newFixture(t)
		test(t, f, f.serve(nil))
	})
}

func requireFault(t *testing.T, err error, code turn.Code, detail string) {
	t.Helper()
	var fault *turn.Fault
	require.ErrorAs(t, err, &fault)
	require.Equal(t, code, fault.Code)
	require.Contains(t, fault.Detail, detail)
}
