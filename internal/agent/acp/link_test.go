package acp_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/acp"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	updateHead = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"$SESSION","update":`
	chunkHead  = updateHead + `{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"`
	chunkTail  = `"}}}}`
	mebibyte   = 1 << 20
)

func printer(t *testing.T, output printing) *bench {
	return newBench(t, fakeCursor, mockmodel.Use("print", output))
}

func TestGarbageIsSkipped(t *testing.T) {
	garbage := strings.Join([]string{
		"not JSON \x00\x1b[31m", "", "null", "[1]", `{"id":`, `{"id":99,"result":{}}`, `{"id":{"a":1}}`, `{"method":7}`,
		`{"method":"novelty"}`, `{"method":"session/update"}`, `{"method":"$/cancel_request"}`,
		updateHead + `{"sessionUpdate":"novelty"}}}`,
		updateHead + `{"sessionUpdate":"agent_message_chunk","content":7}}}`,
		updateHead + `{"sessionUpdate":"agent_message_chunk","content":null}}}`,
		updateHead + `{"sessionUpdate":"tool_call_update","toolCallId":"unheard-of","status":"completed"}}}`,
	}, "\n")
	outcome := printer(t, printing{Head: garbage}).launch(turn.ModeAgent).Turn(task)

	assert.Equal(t, agenttest.Events{agent.Launching{}, agent.Text{Text: "Done."}}, outcome.Events[1:])
}

func TestEnormousUpdateIsSkipped(t *testing.T) {
	output := printing{Head: chunkHead, Body: "x", Times: agent.MaxLine + mebibyte, Tail: chunkTail}
	outcome := printer(t, output).launch(turn.ModeAgent).Turn(task)

	assert.Equal(t, "Done.", outcome.Text())
	assert.Len(t, agenttest.All[agent.Notice](outcome.Events), 1)
}

func TestEnormousRequestEndsTheAgent(t *testing.T) {
	for _, size := range []int{acp.MaxMessage, agent.MaxLine} {
		s := printer(t, printing{Head: `{"id":7,"method":"cursor/task","params":"`, Body: "x", Times: size, Tail: `"}`}).launch(turn.ModeAgent)
		s.Begin(task)

		assert.ErrorContains(t, agenttest.Await[agent.Died](s.Host, nil).Err, "more than 10 MiB")
		assert.Empty(t, agenttest.All[agent.Ended](s.Events()))
	}
}

// A heldHost takes no event until it is released.
type heldHost struct {
	*agenttest.Host
	held     chan struct{}
	released context.Context
}

func (h heldHost) Emit(event agent.Event) {
	if _, launching := event.(agent.Launching); launching {
		return
	}
	select {
	case h.held <- struct{}{}:
	case <-h.released.Done():
	}
	<-h.released.Done()
	h.Host.Emit(event)
}

func TestFloodWaitsForASlowWorker(t *testing.T) {
	const chunks = 5000
	b := printer(t, printing{Body: chunkHead + "x" + chunkTail + "\n", Times: chunks})
	released, release := context.WithCancel(t.Context())
	host := heldHost{agenttest.NewHost(t), make(chan struct{}), released}
	a, _, err := b.driver().Launch(t.Context(), b.spec, host)
	require.NoError(t, err)
	defer a.Close()
	defer release()

	prompt := agenttest.NewPrompt(task)
	require.NoError(t, a.Prompt(t.Context(), prompt))
	<-host.held
	require.NoError(t, a.SetMode(t.Context(), turn.ModePlan), "a worker that is behind can still call the agent")
	release()

	assert.Equal(t, strings.Repeat("x", chunks)+"Done.", host.AwaitEnd(prompt.ID).Text())
}

func TestStopRightAfterThePromptEndsTheTurn(t *testing.T) {
	s := newBench(t, realGrok, mockmodel.Reply{Wait: mockmodel.Forever}).launch(turn.ModeAgent)
	for delay := range 5 {
		id := s.Begin(task)
		<-time.After(time.Duration(delay) * time.Millisecond) // varies the race
		s.Interrupt(id)
		s.Finish(id)
	}
	assert.Len(t, agenttest.All[agent.Ended](s.Events()), 5)
}

func TestLaunchOfAMuteProgramEndsWithItsContext(t *testing.T) {
	b := newBench(t, fakeCursor)
	b.machine.Env[fakeQuirkVariable] = "mute"
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, _, err := b.driver().Launch(ctx, b.spec, agenttest.NewHost(t))

	assert.ErrorIs(t, err, context.DeadlineExceeded)
}
