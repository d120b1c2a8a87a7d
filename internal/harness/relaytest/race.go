package relaytest

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
)

// racing reports whether the test itself runs under the race detector.
func racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// watchRaces returns a value for GORACE, and fails the test at its end if a process that had it
// found a race. Reports go to files, since a killed process has no exit status to tell of one, and
// nobody reads a keeper's stderr. The detector's pause at each exit would only slow the tests.
func watchRaces(tb testing.TB) string {
	tb.Helper()
	folder := agenttest.Folder(tb)
	tb.Cleanup(func() {
		reports, err := os.ReadDir(folder)
		require.NoError(tb, err)
		for _, report := range reports {
			text, err := os.ReadFile(filepath.Join(folder, report.Name()))
			assert.NoError(tb, err)
			tb.Errorf("a process found a race (%s):\n%s", report.Name(), text)
		}
	})
	return "atexit_sleep_ms=0 log_path='" + filepath.Join(folder, "pid") + "'"
}
