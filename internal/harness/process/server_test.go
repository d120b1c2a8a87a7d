//go:build unix

package process

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARelayIsReadyOnceItNamesItsAddress(t *testing.T) {
	var log Buffer
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "echo listening on http://127.0.0.1:7; exec sleep 600")
	p, addr, err := StartRelay(t.Context(), cmd, &log)
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1:7", addr)
	assert.False(t, p.Exited())

	p.Kill()
	assert.Equal(t, "signal: killed", p.Wait().String())
	assert.Equal(t, p.Output(), log.String())
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	_, _, err := StartRelay(t.Context(), exec.CommandContext(t.Context(), "sh", "-c", "echo no $0 >&2; exit 3", "token"), nil)
	assert.ErrorContains(t, err, "exit status 3\nno token")
}
