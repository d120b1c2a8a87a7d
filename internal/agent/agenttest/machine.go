package agenttest

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
)

// basicTools are what agents' shells and the tests' commands need.
var basicTools = strings.Fields(`sh bash env awk base64 basename cat chmod cp cut date dirname
	echo false find git grep head id kill ln ls mkdir mkfifo mktemp mv nohup pgrep printenv printf ps
	pwd readlink realpath rm sed seq setsid sleep sort stat stty tail tee test touch tr true uname
	wc which whoami xargs`)

// Machine returns a machine with an empty home and data folder. Its PATH is one folder that holds
// only basic tools, so no coding client that is installed here can be found. When the test ends,
// no process that was started with its environment may be left.
func Machine(tb testing.TB) agent.Machine {
	tb.Helper()
	bin := Folder(tb)
	for _, tool := range basicTools {
		if path, err := exec.LookPath(tool); err == nil {
			require.NoError(tb, os.Symlink(path, filepath.Join(bin, filepath.Base(path))))
		}
	}
	machine := agent.NewMachine(map[string]string{
		"HOME":       Folder(tb),
		"TMPDIR":     Folder(tb),
		"PATH":       bin,
		"SHELL":      filepath.Join(bin, "bash"),
		markVariable: rand.Text(),
	}, Folder(tb))
	if processesVisible() {
		tb.Cleanup(func() { AssertNoProcesses(tb, machine) })
	}
	return machine
}

// Folder returns a temporary folder. Unlike that of t.TempDir, its path has no link in it and is
// short enough for the sockets that agents create.
func Folder(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("", "oar") //nolint:usetesting // its path is too long
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, os.RemoveAll(dir)) })
	resolved, err := filepath.EvalSymlinks(dir)
	require.NoError(tb, err)
	return resolved
}
