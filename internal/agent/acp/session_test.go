package acp

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
)

// inTurn returns a turn on a session that has no program.
func inTurn(t *testing.T, host agent.Host, d dialect) *run {
	s := newSession(d, agent.Spec{Workspace: "/nonexistent/workspace"}, host)
	t.Cleanup(s.end)
	r := newRun(s, "P")
	s.id, s.launched, s.prompted, s.awaiting, r.promptID = "$SESSION", true, r, r, "first"
	return r
}

func TestAuthenticateThatHangsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fromAgent, agentOut := io.Pipe()
		agentIn, toAgent := io.Pipe()
		defer agentOut.Close()
		defer toAgent.Close()
		sdk.NewConnection(func(_ context.Context, method string, _ json.RawMessage) (any, *sdk.RequestError) {
			if method == "authenticate" {
				<-t.Context().Done()
			}
			return nil, sdk.NewAuthRequired(nil)
		}, agentOut, agentIn).SetLogger(slog.New(slog.DiscardHandler))
		host := agenttest.NewHost(t)
		s := newSession(dialect{logins: []string{cursorLogin}}, agent.Spec{}, host)
		s.link = &link{Connection: sdk.NewConnection(nil, toAgent, fromAgent)}
		s.link.SetLogger(slog.New(slog.DiscardHandler))
		s.greeting.AuthMethods = []struct{ ID string }{{cursorLogin}}

		start := time.Now()
		_, err := s.open(t.Context())
		assert.True(t, needsLogin(err), err)
		assert.Equal(t, 20*time.Second, time.Since(start))
		assert.Equal(t, agent.Launching{WaitsFor: "the agent to sign in"}, host.Events()[1])
	})
}

func TestGrokGateRefusesBeforeGrokWouldGoAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := agenttest.NewHost(t)
		host.Respond(agenttest.Ignore)
		start := time.Now()
		verdict := grokGate(t.Context(), inTurn(t, host, dialect{}).asker(nil),
			grokHook{ToolName: "run_terminal_command", ToolInput: json.RawMessage(`{"command":"touch flag"}`)})

		assert.Less(t, time.Since(start), grokHookLimit)
		assert.Len(t, host.Requests(), 1)
		assert.True(t, strings.HasPrefix(encode(verdict.(object)), `{"decision":"deny"`), "%v", verdict)
	})
}

func TestCommandLineIsSplitWithoutAShell(t *testing.T) {
	machine := agenttest.Machine(t)
	machine.Env[commandVariable] = `KEY=c2VjcmV0== NOTE='two words' cat "$HOME" '$(id); *' LATE=1`
	p, err := locateCustom(machine)

	require.NoError(t, err)
	assert.Equal(t, filepath.Join(machine.Env["PATH"], "cat"), p.Path)
	assert.Equal(t, []string{"$HOME", "$(id); *", "LATE=1"}, p.Args)
	assert.Equal(t, map[string]string{"KEY": "c2VjcmV0==", "NOTE": "two words"}, p.Set)
}
