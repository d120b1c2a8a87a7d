//go:build unix

package copilot_test

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
)

func (r *rig) signalCLI(signal syscall.Signal) {
	for _, process := range agenttest.Processes(r.t, r.machine) {
		if strings.HasPrefix(process.Command, agenttest.Program(r.t, "copilot")) {
			require.NoError(r.t, syscall.Kill(process.PID, signal))
		}
	}
}

func TestAFrozenCLIFailsTheProbeAndCanStillBeClosed(t *testing.T) {
	t.Parallel()
	r, s := start(t, login, nil)
	prober := s.Agent.(agent.Prober)
	require.NoError(t, prober.Probe(t.Context()))

	r.signalCLI(syscall.SIGSTOP)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, prober.Probe(ctx), context.DeadlineExceeded)

	ctx, cancel = context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	require.Error(t, s.Agent.Prompt(ctx, agenttest.NewPrompt(strings.Repeat("more than any pipe holds ", 1<<19))))
	s.Close()
	agenttest.AssertNoProcesses(t, r.machine)
}
