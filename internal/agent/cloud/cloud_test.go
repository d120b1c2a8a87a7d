package cloud

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

func TestCheckNamesTheVariableToSet(t *testing.T) {
	for variable, env := range map[string]map[string]string{
		"ANTHROPIC_API_KEY":  {"ANTHROPIC_API_KEY": " \n"},
		"ANTHROPIC_BASE_URL": {"ANTHROPIC_API_KEY": "key", "ANTHROPIC_BASE_URL": "localhost:1"},
	} {
		status := New(agent.NewMachine(env, "")).Check(t.Context())
		assert.False(t, status.Ready)
		assert.Contains(t, status.Lacks, variable)
	}
}

func TestConversationsShareOneEnvironmentAndAnAgentPerModel(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for _, model := range []string{"", "a", "b", "c", "d", "", "d"} {
			require.NoError(t, w.launch(agent.Spec{Model: model}))
		}

		assert.Len(t, w.created("environments"), 1)
		assert.Len(t, w.created("agents"), 5)
		assert.Len(t, w.created("sessions"), 8)
	})
}

func TestSessionThatCannotBeReachedIsNotGivenUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.refuseWhere(func(r *http.Request) bool { return r.Method == http.MethodGet }, http.StatusBadGateway, "down")

		assert.Equal(t, turn.CodeAgentError, faultOf(w.launch(agent.Spec{Handle: w.Handle()})).Code)
		assert.Len(t, w.created("sessions"), 1)
	})
}

func TestSessionIsResumedOnlyOnceItHasHadAMessage(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.restart()
		assert.False(t, w.Start.Resumed)
		w.begin("Go.")
		w.restart()
		assert.True(t, w.Start.Resumed)
		assert.Len(t, w.created("sessions"), 1)
	})
}

func TestAnotherModelGetsANewSessionAndEmptyIsTheDefault(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		require.NoError(t, w.launch(agent.Spec{Model: "other"}))
		w.begin("Go.")
		w.Close()
		require.NoError(t, w.launch(agent.Spec{Model: "other", Handle: w.Handle()}))
		assert.True(t, w.Start.Resumed)

		w.restart()
		assert.False(t, w.Start.Resumed)
		assert.Contains(t, w.notices(), "cannot change its model")
		sessions := w.created("sessions")
		assert.Equal(t, sessions[0]["agent"], sessions[len(sessions)-1]["agent"])
	})
}

func TestHandleWithoutAModelKeepsItsSession(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.begin("Go.")
		w.Close()
		require.NoError(t, w.launch(agent.Spec{Model: "other", Handle: `{"session":"` + w.created("sessions")[0]["id"].(string) + `"}`}))
		assert.True(t, w.Start.Resumed)
	})
}

func TestUnreadableHandleStartsANewSession(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		require.NoError(t, w.launch(agent.Spec{Handle: "not a handle"}))
		assert.False(t, w.Start.Resumed)
	})
}

func TestRefusedMessageFailsByItsCause(t *testing.T) {
	for _, c := range []struct {
		status              int
		message, retryAfter string
		want                turn.Code
	}{
		{status: 400, message: "Your credit balance is too low.", want: turn.CodeNoBalance},
		{status: 400, message: "text too long", want: turn.CodeRejected},
		{status: 401, message: "revoked", want: turn.CodeBadKey},
		{status: 402, message: "pay up", want: turn.CodeNoBalance},
		{status: 403, message: "not in the beta", want: turn.CodeBadKey},
		{status: 429, message: "slow down", retryAfter: "20", want: turn.CodeAgentError},
		{status: 429, message: "come back later", retryAfter: "3600", want: turn.CodeUsageLimit},
		{status: 529, message: "overloaded", want: turn.CodeAgentError},
		{status: 307, message: "a redirect", want: turn.CodeRejected},
	} {
		t.Run(c.message, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.setIntercept(func(rw http.ResponseWriter, r *http.Request) bool {
					if isSend(r) {
						rw.Header().Set("Retry-After", c.retryAfter)
						rw.Header().Set("Location", "/v1/elsewhere")
						refuse(rw, c.status, c.message)
					}
					return isSend(r)
				})
				fault := w.AwaitEnd(w.Begin("Go.")).Fault

				require.NotNil(t, fault)
				assert.Equal(t, c.want, fault.Code)
				assert.Contains(t, fault.Detail, c.message[:5])
				if c.want == turn.CodeUsageLimit {
					assert.Equal(t, time.Hour, time.Until(fault.Until))
				}
			})
		})
	}
}

func TestRemoteTurnFailsByItsCause(t *testing.T) {
	for name, c := range map[string]struct {
		events []object
		want   turn.Code
	}{
		"no credit":                  {[]object{failure("billing_error", "exhausted"), idle("retries_exhausted")}, turn.CodeNoBalance},
		"no credit, fatal":           {[]object{failure("billing_error", "terminal"), {"type": "session.status_terminated"}}, turn.CodeNoBalance},
		"overloaded":                 {[]object{failure("model_overloaded_error", "exhausted"), idle("retries_exhausted")}, turn.CodeAgentError},
		"too many tool calls":        {[]object{failure("tool_use_limit_reached_error", "exhausted"), idle("retries_exhausted")}, turn.CodeCutShort},
		"endless compaction":         {[]object{failure("compaction_limit_reached_error", "exhausted"), idle("retries_exhausted")}, turn.CodeRejected},
		"a dead turn that ends well": {[]object{failure("unknown_error", "exhausted"), idle("end_turn")}, turn.CodeAgentError},
		"a novel reason":             {[]object{idle("max_tokens")}, turn.CodeCutShort},
		"interrupted elsewhere":      {[]object{userInterrupt(), idle("end_turn")}, turn.CodeCutShort},
		"budget reached":             {[]object{idle("budget_reached")}, turn.CodeRejected},
		"the model refused":          {[]object{idle("refusal")}, turn.CodeRejected},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				prompt := w.begin("Go.")
				w.emit(c.events...)
				fault := w.AwaitEnd(prompt.ID).Fault

				require.NotNil(t, fault)
				assert.Equal(t, c.want, fault.Code)
			})
		})
	}
}

func TestKeyThatIsRevokedMidTurnFailsAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		prompt := w.begin("Go.")
		w.refuseWhere(everything, http.StatusUnauthorized, "revoked")
		w.drop()
		began := time.Now()
		fault := w.AwaitEnd(prompt.ID).Fault

		assert.Equal(t, turn.CodeBadKey, fault.Code)
		assert.Contains(t, fault.Detail, "revoked")
		assert.Less(t, time.Since(began), time.Second)
	})
}
