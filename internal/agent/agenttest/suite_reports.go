package agenttest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

func (r *rig) usageAsItComes() {
	const prompt = "Spend, then keep watch."
	watch := r.run(longCommand)
	watch.Usage = mockmodel.Usage{Input: 9000, Output: 900}
	s := r.start(play{prompt: {watch, {Wait: mockmodel.Forever}}}) // some agents move a long command to the background
	r.beginLongCommand(s, prompt)

	s.Until("the first request's tokens", func() bool {
		spent := s.Events().Usage()
		return spent.InputTokens != nil && *spent.InputTokens >= 9000 && spent.OutputTokens != nil && *spent.OutputTokens >= 900
	})
	assert.Empty(r.t, All[agent.Ended](s.Events()))
}

func (r *rig) thinking() {
	const prompt, thought = "Plot the course.", "The wind is westerly."
	s := r.start(play{prompt: {{Thinking: thought, Text: []string{"Due east."}}}})
	outcome := s.Turn(prompt)

	var thinking strings.Builder
	for _, piece := range All[agent.Thinking](outcome.Events) {
		thinking.WriteString(piece.Text)
	}
	assert.Equal(r.t, thought, strings.TrimSpace(thinking.String()))
	assert.Equal(r.t, "Due east.", strings.TrimSpace(outcome.Text()))
}

func (r *rig) longOutput() {
	const prompt = "Read out the log."
	s := r.start(play{prompt: {r.run("seq 1 30000; echo verdict | tr a-z A-Z"), mockmodel.Say("Read.")}})
	s.Respond(Allow)
	ended := All[agent.ToolEnded](s.Turn(prompt).Events)

	require.Len(r.t, ended, 1)
	assert.Contains(r.t, strings.ReplaceAll(ended[0].Output, "\r", ""), "30000\nVERDICT")
}

// always scripts the model to give one reply to every request that is no side call.
func (r *rig) always(reply mockmodel.Reply) {
	r.model = mockmodel.Start(r.t, func(request mockmodel.Request) mockmodel.Reply {
		if isSideCall(request) {
			return mockmodel.Say("A side call")
		}
		return reply
	})
	r.newMachine()
}

func (r *rig) overload() {
	overloaded := mockmodel.Fail(529, "Overloaded")
	overloaded.Header = http.Header{"Retry-After": {"0"}, "X-Should-Retry": {"false"}}
	r.always(overloaded)
	fault := r.fault()

	assert.Equal(r.t, turn.CodeAgentError, fault.Code, fault.Detail)
	assert.Regexp(r.t, `(?i)529|overloaded`, fault.Detail)
}

func (r *rig) truncation() {
	r.always(mockmodel.Reply{Text: []string{"And then the"}, Truncated: true})
	fault := r.fault()

	assert.Equal(r.t, turn.CodeCutShort, fault.Code, fault.Detail)
}

func (r *rig) promptTooLong() {
	const cargo = "ballast-that-does-not-fit "
	usual := play{firstPrompt: {mockmodel.Say(firstReply)}}
	r.model = mockmodel.Start(r.t, func(request mockmodel.Request) mockmodel.Reply {
		if strings.Count(request.Text, cargo) > 1000 {
			return mockmodel.Fail(http.StatusBadRequest, "prompt is too long: 250000 tokens > 200000 maximum")
		}
		return usual.script(request)
	})
	r.newMachine()
	s := r.launch(turn.ModeAgent)
	s.Turn(firstPrompt)
	fault := s.AwaitEnd(s.Begin(strings.Repeat(cargo, 35_000))).Fault

	require.NotNil(r.t, fault)
	assert.Equal(r.t, turn.CodeRejected, fault.Code, fault.Detail)
	if fault.SpoilsSession {
		return // the worker starts a new session, with the transcript
	}
	r.remembers(s)
	r.remembers(s.Relaunch())
}

// proxy reaches the model by a name that is exempt, as a company's own endpoint would be.
func (r *rig) proxy() {
	const prompt = "Ask for the course."
	var mu sync.Mutex
	var proxied []string
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		proxied = append(proxied, request.Host)
		w.WriteHeader(http.StatusBadGateway)
	}))
	r.t.Cleanup(proxy.Close)
	ask := r.RelayTool("ask_user", AskUser{Question: questionText, Choices: questionChoices})
	r.model, r.machine = mockmodel.Start(r.t, play{prompt: {mockmodel.Do(ask), mockmodel.Say("Turning.")}}.script), Machine(r.t)
	r.Configure(r.t, r.machine, strings.Replace(r.model.URL, "127.0.0.1", "localhost", 1), r.key)
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL, "NO_PROXY": "localhost"} {
		r.machine.Env[name], r.machine.Env[strings.ToLower(name)] = value, value
	}
	s := r.launch(turn.ModeAgent)
	s.Respond(Choose("Starboard"))
	s.Turn(prompt)

	assert.Contains(r.t, r.result(prompt), "Starboard")
	mu.Lock()
	defer mu.Unlock()
	assert.NotContains(r.t, proxied, strings.TrimPrefix(s.Spec.Tools.URL, "http://"))
}
