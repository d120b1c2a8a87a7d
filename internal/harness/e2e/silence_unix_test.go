//go:build unix

package e2e

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

var pondering = play{"Ponder it.": {{Text: []string{"Hmm."}, Hold: mockmodel.Forever}}, "Still there?": {mockmodel.Say("Aye.")}}

func TestCopilotsSilenceInAModelRequestEndsTheTurn(t *testing.T) {
	r := prepare(t, copilot, pondering.Script).with(relaytest.Env{"OAR_TURN_STALL_MODEL": "4s"}).serve()
	c := r.open(turn.ModeAgent)
	message := c.Reach(c.Queue("Ponder it."), turn.Failed)

	assert.Equal(t, turn.CodeSilent, message.Failure.Code)
	assert.Contains(t, message.Failure.Note,
		"System note: the Copilot runtime sent nothing for 4s while a model request was running, so the relay ended the turn.")
	assert.Equal(t, "Aye.", say(c, "Still there?").Reply)
}

func TestAFrozenCopilotFailsItsProbeAndIsReplaced(t *testing.T) {
	r := prepare(t, copilot, pondering.Script).with(relaytest.Env{"OAR_TURN_STALL_IDLE": "8s", "OAR_TURN_STALL_MODEL": "0"}).serve()
	require.True(t, r.report(copilot.id).Ready) // by which the checks' processes are gone
	c := r.open(turn.ModeAgent)
	message := awaitReply(c, c.Queue("Ponder it."), "Hmm.")
	for _, process := range r.processes(agenttest.Program(t, "copilot")) {
		require.NoError(t, syscall.Kill(process.PID, syscall.SIGSTOP))
	}

	message = c.Reach(message, turn.Failed)
	assert.Regexp(t, `the Copilot runtime stopped answering \(nothing for \d+s, no reply when asked\), so the relay ended the turn`, message.Failure.Note)
	assert.Equal(t, "Hmm.", message.Reply)
	r.awaitOnly(r.PID())
	assert.Equal(t, "Aye.", say(c, "Still there?").Reply)
}
