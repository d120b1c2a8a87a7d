package agenttest_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
)

// A verdict notes what a helper would have done to the test.
type verdict struct {
	testing.TB
	said []string
}

func (v *verdict) Errorf(format string, args ...any) {
	v.said = append(v.said, fmt.Sprintf(format, args...))
}
func (v *verdict) Fatalf(string, ...any) { v.said = append(v.said, "fail") }
func (v *verdict) Skipf(string, ...any)  { v.said = append(v.said, "skip") }

func TestMissingSkipsOnlyWhereThatIsAllowed(t *testing.T) {
	for _, c := range []struct{ ci, strict, want string }{{"", "", "skip"}, {"true", "", "fail"}, {"", "1", "fail"}} {
		t.Setenv("CI", c.ci)
		t.Setenv("OAR_TEST_STRICT", c.strict)
		v := &verdict{TB: t}
		agenttest.Missing(v, "a program")
		assert.Equal(t, c.want, v.said[0])
	}
}

func TestMachineFindsNoInstalledClient(t *testing.T) {
	installed := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(installed, "claude"), nil, 0o700))
	t.Setenv("PATH", installed+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("ANTHROPIC_API_KEY", "the developer's")
	machine := agenttest.Machine(t)

	assert.Empty(t, machine.Find("", "claude"))
	assert.Empty(t, machine.Get("ANTHROPIC_API_KEY"))
	assert.NotEmpty(t, machine.Find("", "sh"))
}

func TestProcessThatIsLeftIsReportedAndEnded(t *testing.T) {
	machine, other := agenttest.Machine(t), agenttest.Machine(t)
	require.Empty(t, agenttest.Processes(t, machine))
	left := exec.CommandContext(t.Context(), "sh", "-c", "echo; read line")
	left.Env = machine.Environ()
	_, err := left.StdinPipe()
	require.NoError(t, err)
	output, err := left.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, left.Start())
	_, err = output.Read(make([]byte, 1))
	require.NoError(t, err)

	v := &verdict{TB: t}
	agenttest.AssertNoProcesses(v, other)
	assert.Empty(t, v.said)
	agenttest.AssertNoProcesses(v, machine)
	require.Len(t, v.said, 1)
	assert.Contains(t, v.said[0], "read line")
	assert.Error(t, left.Wait())
}
