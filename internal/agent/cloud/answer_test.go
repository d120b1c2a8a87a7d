package cloud

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/turn"
)

// ask makes the remote agent wait for an answer to a call, and lets the relay get as far as it can.
func (w *world) ask(use object) (id string) {
	id = w.emit(requestStart(), use)
	w.emit(requestEnd(1, 1), idle("requires_action"))
	synctest.Wait()
	return id
}

func makeCall() object { return toolUse("bash", object{"command": "make"}, "ask") }

func TestCallsAreDescribedAndClassed(t *testing.T) {
	for _, c := range []struct {
		input string
		want  turn.Permission
	}{
		{`{"command":"ls","timeout_ms":5}`, turn.Permission{Tool: "bash", Effect: turn.EffectOther, Command: "ls"}},
		{`{"restart":true}`, turn.Permission{Tool: "bash", Effect: turn.EffectOther, Input: `{"restart":true}`}},
		{`{"url":"u"}`, turn.Permission{Tool: "web_fetch", Effect: turn.EffectLookup, Input: `{"url":"u"}`}},
		{`{"file_path":7}`, turn.Permission{Tool: "write", Effect: turn.EffectOther, Input: `{"file_path":7}`}},
		{`{"file_path":"a"}`, turn.Permission{Tool: "a_new_tool", Effect: turn.EffectOther, Input: `{"file_path":"a"}`}},
	} {
		assert.Equal(t, &c.want, call{event: event{Name: c.want.Tool, Input: json.RawMessage(c.input)}}.permission())
	}

	input := `{"file_path":"a","old_string":"x\n","new_string":"y\n","replace_all":true}`
	edit := call{event: event{Name: "edit", Input: json.RawMessage(input)}}.permission()
	assert.Equal(t, turn.EffectEdit, edit.Effect)
	assert.Contains(t, edit.Diff, "-x\n+y\n")
	assert.Contains(t, edit.Input, "replace_all")
}

func TestRefusalTellsTheAgentWhy(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.begin("Go.")
		id := w.ask(makeCall())

		assert.Equal(t, []object{toolDenied(id, agenttest.Refusal)}, w.sent("user.tool_confirmation"))
	})
}

func TestQuestionWaitsForHoursAcrossReconnects(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
			time.Sleep(8 * time.Hour)
			return agenttest.Choose("Yes")(ctx, request)
		})
		w.begin("Go.")
		w.ask(customToolUse("ask_user", object{"question": "Sure?"}))
		time.Sleep(8*time.Hour + time.Second)

		assert.Len(t, w.Requests(), 1)
		require.Len(t, w.sent("user.custom_tool_result"), 1)
		assert.Equal(t, "Yes", textOf(w.sent("user.custom_tool_result")[0]))
		assert.Empty(t, w.endings())
	})
}

func TestStopWithdrawsAnOpenQuestion(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var withdrawn atomic.Bool
		w.Respond(func(ctx context.Context, request turn.Request) turn.Answer {
			defer withdrawn.Store(true)
			return agenttest.Ignore(ctx, request)
		})
		prompt := w.begin("Go.")
		w.ask(customToolUse("ask_user", object{"question": "Sure?"}))
		began := time.Now()
		w.Interrupt(prompt.ID)
		w.Finish(prompt.ID)
		synctest.Wait()

		assert.Less(t, time.Since(began), time.Second)
		assert.True(t, withdrawn.Load())
		assert.Empty(t, w.sent("user.custom_tool_result"))
	})
}

func TestFollowingAttemptAsksOnlyWhatIsStillOpen(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Respond(agenttest.Allow)
		first := w.begin("Go.")
		w.ask(toolUse("bash", object{"command": "answered"}, "ask"))
		w.Respond(agenttest.Ignore)
		open := w.ask(toolUse("bash", object{"command": "open"}, "ask"))
		w.restart()
		assert.Len(t, w.sent("user.tool_confirmation"), 1, "closing answered the card")

		w.Respond(agenttest.Allow)
		w.try(agenttest.Retry(first))
		require.Len(t, w.Requests(), 1)
		assert.Equal(t, "open", w.Requests()[0].Permission.Command)
		assert.Equal(t, toolAllowed(open), w.sent("user.tool_confirmation")[1])
	})
}

func TestRelayToolThatWasCutOffIsNotRunTwice(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var calls atomic.Int32
		mcp.AddTool(w.tools, &mcp.Tool{Name: "relay_tool"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ object) (*mcp.CallToolResult, any, error) {
			calls.Add(1)
			select {
			case <-ctx.Done():
			case <-t.Context().Done():
			}
			return nil, nil, context.Canceled
		})
		first := w.begin("Go.")
		w.ask(customToolUse("relay_tool", object{"action": "prompt"}))
		w.restart()
		w.try(agenttest.Retry(first))

		assert.EqualValues(t, 1, calls.Load())
		require.Len(t, w.sent("user.custom_tool_result"), 1)
		assert.Contains(t, textOf(w.sent("user.custom_tool_result")[0]), "may or may not")
	})
}

func TestAnswerIsSentUntilTheServiceTakesIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.begin("Go.")
		w.refuseWhere(isSend, http.StatusInternalServerError, "oops")
		w.ask(makeCall())
		w.pass(time.Minute)
		w.setIntercept(nil)
		w.pass(time.Minute)
		assert.Len(t, w.Requests(), 1)
		assert.Len(t, w.sent("user.tool_confirmation"), 1)

		w.refuseWhere(isSend, http.StatusInternalServerError, "oops")
		w.ask(makeCall())
		assert.Contains(t, w.AwaitEnd(prompt.ID).Fault.Detail, "did not take the answer")
	})
}

func TestPlanNeedsApprovalOnlyInPlanMode(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		propose := func() object {
			w.ask(customToolUse(planTool, object{"plan": "1. Row."}))
			results := w.sent("user.custom_tool_result")
			return results[len(results)-1]
		}
		w.SetMode(turn.ModePlan)
		w.begin("Plan.")

		refused := propose()
		assert.Equal(t, true, refused["is_error"])
		assert.Contains(t, textOf(refused), agenttest.Refusal)
		w.Respond(agenttest.Allow)
		assert.Contains(t, textOf(propose()), "approved the plan")
		assert.Contains(t, textOf(propose()), "not in plan mode")

		card := turn.Request{Kind: turn.CardPlan, Plan: "1. Row."}
		assert.Equal(t, []turn.Request{card, card}, w.Requests())
	})
}
