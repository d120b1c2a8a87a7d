package copilot_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

// fakeVariable makes the test binary a CLI of that version, which does what the real one does not.
const fakeVariable = "FAKE_COPILOT_VERSION"

// fakeSettingVariable is the model in the fake's user settings.
const fakeSettingVariable = "FAKE_COPILOT_MODEL_SETTING"

type fakeCLI struct{ session, model string }

func (*fakeCLI) print(message object) {
	message["jsonrpc"] = "2.0"
	body, _ := json.Marshal(message)
	fmt.Printf("Content-Length: %d\r\n\r\n%s", len(body), body)
}

func (f *fakeCLI) event(kind string, data any) {
	event := object{"id": "e", "timestamp": "2027-01-01T00:00:00Z", "type": kind, "data": data}
	f.print(object{"method": "session.event", "params": object{"sessionId": f.session, "event": event}})
}

func (f *fakeCLI) serve(version string) {
	for input := bufio.NewReader(os.Stdin); ; {
		var length int
		if _, err := fmt.Fscanf(input, "Content-Length: %d\n\n", &length); err != nil {
			return
		}
		var request struct {
			ID     any
			Method string
			Params struct{ SessionID, Prompt, ModelID string }
		}
		if json.NewDecoder(io.LimitReader(input, int64(length))).Decode(&request) != nil {
			return
		}
		f.session = cmp.Or(request.Params.SessionID, f.session)
		f.print(object{"id": request.ID, "result": object{
			"protocolVersion": 3, "version": version, "sessionId": f.session, "messageId": request.Params.Prompt,
			"modelId": f.model, "isAuthenticated": true, "settings": object{"model": object{"value": os.Getenv(fakeSettingVariable)}},
		}})
		switch request.Method {
		case "session.model.switchTo":
			f.model = request.Params.ModelID
		case "session.send":
			f.answer(request.Params.Prompt)
		case "session.permissions.handlePendingPermissionRequest":
			hook := object{"sessionId": f.session, "hookType": "postToolUse", "input": object{"toolName": "task_complete"}}
			f.print(object{"id": 1, "method": "hooks.invoke", "params": hook})
		}
	}
}

// answer plays the part that the prompt names. The prompt is also the message's id.
func (f *fakeCLI) answer(prompt string) {
	if prompt != "steer" && prompt != "crossing" {
		f.event("user.message", object{"messageId": prompt})
	}
	switch prompt {
	case "garbage":
		fmt.Print("warning\x00\xff\n\nContent-Length: many\r\n\r\nContent-Length: 3\r\n\r\n{{{", strings.Repeat("x", 2*agent.MaxLine), "\nno line end")
		f.event("never.heard.of", object{})
		f.event("assistant.message_delta", object{"deltaContent": 7})
		f.event("tool.execution_complete", object{"toolCallId": "never started"})
	case "enormous":
		fmt.Print("Content-Length: 999999999999\r\n\r\n")
	case "quota":
		quota := object{"premium": object{"remainingPercentage": 0, "resetDate": "2031-02-01T00:00:00Z"}}
		f.event("model.call_failure", object{"source": "top_level", "errorCode": "quota_exceeded", "quotaSnapshots": quota})
		f.event("assistant.idle", object{"aborted": true})
		return
	case "last tool":
		f.event("tool.execution_start", object{"toolCallId": "call", "toolName": "task_complete"})
		f.event("permission.requested", object{"requestId": "ask", "permissionRequest": object{"kind": "novel", "toolCallId": "call", "what": "all"}})
		return
	case "crossing":
		f.event("model.call_start", object{})
		f.event("user.message", object{"messageId": prompt, "delivery": "steering"})
	case "abort":
		f.event("assistant.idle", object{"aborted": true})
		return
	case "fallback":
		f.event("session.model_change", object{"source": "plan_mode", "newModel": "planner"})
		f.event("session.model_change", object{"source": "automatic", "newModel": "spare"})
	case "model":
		prompt = "by " + cmp.Or(f.model, "default")
	case "steer":
		f.event("user.message", object{"messageId": prompt, "delivery": "queued"})
	}
	f.event("assistant.message", object{"content": "Answered " + prompt + "."})
	f.event("assistant.idle", object{})
}

func newFake(t *testing.T, version string) *rig {
	r := &rig{t: t, fixture: openAI, machine: agenttest.Machine(t), workspace: agenttest.Folder(t)}
	program, err := filepath.Abs(os.Args[0])
	require.NoError(t, err)
	r.machine.Env["OAR_COPILOT_PATH"], r.machine.Env[fakeVariable], r.machine.Env["OPENAI_API_KEY"] = program, version, key
	return r
}

func TestGarbageAndUnknownEventsAreSkipped(t *testing.T) {
	t.Parallel()
	outcome := newFake(t, "1.0.102").launch(turn.ModeAgent).Turn("garbage")
	assert.Equal(t, "Answered garbage.", outcome.Text())
	assert.Empty(t, agenttest.All[agent.ToolEnded](outcome.Events))
}

func TestAnEnormousMessageEndsTheAgentWithItsCause(t *testing.T) {
	t.Parallel()
	s := newFake(t, "1.0.102").launch(turn.ModeAgent)
	_ = s.Agent.Prompt(t.Context(), agenttest.NewPrompt("enormous")) // the end may overtake the receipt
	assert.ErrorContains(t, agenttest.Await[agent.Died](s.Host, nil).Err, "too long")
}

func TestASteerThatTheCLIRunsAfterTheTurnIsTheNextTurn(t *testing.T) {
	t.Parallel()
	s := newFake(t, "1.0.102").launch(turn.ModeAgent)
	steered := make(chan struct{})
	s.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
		<-steered
		return agenttest.Allow(ctx, request)
	})
	id := s.Begin("last tool")
	next := steer(t, s, id, "steer")
	close(steered)

	assert.Equal(t, []string{next}, s.Finish(id).Begun)
	assert.Equal(t, "Answered steer.", s.Finish(next).Text())
	unknownKind := &turn.Permission{Tool: "task_complete", Effect: turn.EffectOther, Input: `{"kind":"novel","what":"all"}`}
	assert.Equal(t, unknownKind, s.AwaitRequest().Permission)
}

func TestASpentQuotaComesWithItsReset(t *testing.T) {
	t.Parallel()
	s := newFake(t, "1.0.102").launch(turn.ModeAgent)
	fault := s.AwaitEnd(s.Begin("quota")).Fault

	require.NotNil(t, fault)
	assert.Equal(t, turn.CodeUsageLimit, fault.Code)
	assert.Equal(t, "2031-02-01", fault.Until.Format(time.DateOnly))
}

func TestAPromptThatAContinuationTakesInIsASteer(t *testing.T) {
	t.Parallel()
	s := newFake(t, "1.0.102").launch(turn.ModeAgent)
	id := s.Begin("crossing")

	continuation := s.Finish(agenttest.Await[agent.Continued](s.Host, nil).TurnID)
	assert.Equal(t, []agent.SteerTaken{{ID: id}}, agenttest.All[agent.SteerTaken](continuation.Events))
	assert.Equal(t, "Answered crossing.", continuation.Text())
}

func TestAnAbortThatNobodyAskedForIsAFault(t *testing.T) {
	t.Parallel()
	fault := failsWith(t, newFake(t, "1.0.102").launch(turn.ModeAgent), "abort", turn.CodeCutShort)
	assert.Contains(t, fault.Detail, "broke the turn off")
}

func TestAModelThatTheCLIFallsBackOnIsReported(t *testing.T) {
	t.Parallel()
	outcome := newFake(t, "1.0.102").launch(turn.ModeAgent).Turn("fallback")
	assert.Equal(t, []agent.ModelChanged{{Model: "spare"}}, agenttest.All[agent.ModelChanged](outcome.Events))
}

func TestOnASubscriptionNoModelMeansTheUsersSettingOrElseTheDefault(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{"favourite": "Answered by favourite.", "": "Answered by default."} {
		r := newFake(t, "1.0.102")
		r.fixture, r.machine.Env[fakeSettingVariable] = login, setting
		s := r.launch(turn.ModeAgent)
		assert.Equal(t, "Answered by mock.", s.Turn("model").Text())
		require.NoError(t, s.Agent.(agent.ModelSetter).SetModel(t.Context(), ""))
		assert.Equal(t, want, s.Turn("model").Text())
	}
}

func TestAnOldCLIIsRefused(t *testing.T) {
	t.Parallel()
	r := newFake(t, "1.0.80")
	assert.Contains(t, r.driver().Check(t.Context()).Lacks, "version 1.0.80, and 1.0.102 or later is needed")
	assert.Equal(t, turn.CodeNotInstalled, r.launchFault().Code)
}
