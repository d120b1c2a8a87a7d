package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/harness/relaytest"
	"github.com/oar-relay/oar/internal/turn"
)

func TestAnAgentsShellSeesNoSecretOfTheRelayOrOfAnotherProvider(t *testing.T) {
	r := prepare(t, claudeAPI, play{"Dump it.": {bash("env > env.txt")}}.Script)
	for _, name := range []string{"DEEPSEEK_API_KEY", "OPENAI_API_KEY", "XAI_API_KEY", "CURSOR_API_KEY", "COPILOT_GITHUB_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"} {
		r.host.Env[name] = "secret-of-another"
	}
	r.with(relaytest.Env{"COPY_OF_THE_TOKEN": relaytest.Token, "HARBOUR": "Kiel"}).serveOnRedis()
	say(r.open(turn.ModeAutopilot), "Dump it.")

	seen := read(t, r.path("env.txt"))
	assert.Contains(t, seen, "HARBOUR=Kiel")
	for _, secret := range []string{relaytest.Token, r.host.Env["OAR_REDIS_URL"], "secret-of-another"} {
		assert.NotContains(t, seen, secret)
		for _, process := range r.processes("") {
			assert.NotContains(t, process.Command, secret)
		}
	}
}

func TestClaudeNeverSendsAnAPIKeyThatLiesInTheEnvironment(t *testing.T) {
	const key = "the-key-that-bills"
	r := prepare(t, claudeLogin, play{}.Script).with(relaytest.Env{"ANTHROPIC_API_KEY": key})
	login := r.host.Env["CLAUDE_CODE_OAUTH_TOKEN"]
	delete(r.host.Env, "CLAUDE_CODE_OAUTH_TOKEN")
	c := r.serve().open(turn.ModeAgent)
	signedOut := c.Reach(c.Queue("Hello."), turn.Failed)
	assert.Equal(t, turn.CodeNotSignedIn, signedOut.Failure.Code)
	assert.Equal(t, []string{"Claude settings"}, buttons(signedOut))
	assert.Empty(t, r.model.Requests())

	r.shutDown()
	say(r.with(relaytest.Env{"CLAUDE_CODE_OAUTH_TOKEN": login}).serve().Conversation(c.ID), "Hello.")
	assert.Equal(t, login, r.lastRequest().Key)
	for _, request := range r.model.Requests() {
		assert.NotContains(t, fmt.Sprint(request.Header)+string(request.Body), key)
	}
}

func TestAProviderInstalledLaterBecomesReadyWithoutARestart(t *testing.T) {
	r := prepare(t, claudeAPI, play{}.Script)
	program := r.host.Env["OAR_CLAUDE_PATH"]
	delete(r.host.Env, "OAR_CLAUDE_PATH")
	c := r.serve().open(turn.ModeAgent)
	assert.Contains(t, r.report(claudeAPI.id).Lacks, "npm install -g @anthropic-ai/claude-code")
	assert.Equal(t, turn.CodeNotInstalled, c.Reach(c.Queue("Hello."), turn.Failed).Failure.Code)

	require.NoError(t, os.Symlink(program, filepath.Join(r.host.Env["PATH"], "claude")))
	report := r.report(claudeAPI.id)
	assert.True(t, report.Ready, report.Lacks)
	assert.Regexp(t, `^\d+\.\d+\.\d+$`, report.Version)
	assert.Equal(t, defaultReply, say(c, "Hello.").Reply)
}

func TestAnAccountErrorIsFinalAtOnceAndBringsItsButtons(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]struct {
		provider provider
		status   int
		code     turn.Code
		buttons  []string
	}{
		"a wrong Anthropic key": {claudeAPI, http.StatusUnauthorized, turn.CodeBadKey, []string{"Claude settings"}},
		"a wrong DeepSeek key":  {deepSeek, http.StatusUnauthorized, turn.CodeBadKey, []string{"DeepSeek settings"}},
		"no DeepSeek balance":   {deepSeek, http.StatusPaymentRequired, turn.CodeNoBalance, []string{"Top up DeepSeek", "DeepSeek settings"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := prepare(t, want.provider, play{"Hello.": {mockmodel.Fail(want.status, "Refused "+dummyKey)}}.Script).serve()
			c := r.open(turn.ModeAgent)
			message := c.Reach(c.Queue("Hello."), turn.Failed)

			assert.Equal(t, 1, message.Attempts)
			assert.LessOrEqual(t, len(r.model.Requests()), 3, "left alone, Claude Code tries 11 times, over three minutes")
			assert.Equal(t, want.code, message.Failure.Code)
			assert.Equal(t, want.buttons, buttons(message))
			assert.True(t, strings.HasSuffix(message.Failure.Note, "Error code: relay."+string(want.code)+"."), message.Failure.Note)
			assert.NotContains(t, message.Failure.Note+message.Reply+r.Output(), dummyKey)
		})
	}
}

// limitedUntil is how a subscription refuses a request at its usage limit.
func limitedUntil(reset time.Time) mockmodel.Reply {
	reply := mockmodel.Fail(http.StatusTooManyRequests, "Limit reached")
	reply.Header = http.Header{
		"Anthropic-Ratelimit-Unified-Status":               {"rejected"},
		"Anthropic-Ratelimit-Unified-Reset":                {strconv.FormatInt(reset.Unix(), 10)},
		"Anthropic-Ratelimit-Unified-Representative-Claim": {"five_hour"},
	}
	return reply
}

func TestAUsageLimitParksTheQueueAcrossARestartAndCostsNoAttempt(t *testing.T) {
	// The first limit outlasts the test. The one that the retry then meets resets by itself.
	var resets atomic.Int32
	r := prepare(t, claudeLogin, func(request mockmodel.Request) mockmodel.Reply {
		switch {
		case resets.Load() == 0:
			return limitedUntil(time.Now().Add(time.Hour))
		case resets.CompareAndSwap(1, 2):
			return limitedUntil(time.Now().Add(6 * time.Second))
		}
		return mockmodel.Say("Did " + request.Prompt[strings.LastIndex(request.Prompt, "task"):])
	}).with(relaytest.Env{"OAR_RETRY_FAILURE": "10ms"}).serve()
	c := r.open(turn.ModeAgent)
	var sent []turn.Message
	for i := range 5 {
		sent = append(sent, c.Queue(fmt.Sprint("task ", i)))
	}
	parked := c.Await(sent[4], func(m turn.Message) bool { return m.Parked != nil })
	assert.Equal(t, turn.ParkUsageLimit, parked.Parked.Reason)
	assert.Zero(t, c.Reread(sent[0]).Attempts)

	r.shutDown()
	c = r.serve().Conversation(c.ID)
	assert.Equal(t, turn.Counts{Parked: 5}, r.Counts())
	resets.Store(1)
	c.Act("retry", sent[0])

	c.Reach(sent[4], turn.Done)
	transcript := c.Transcript()
	assertRanInOrder(t, transcript)
	for i, message := range transcript {
		assert.Equal(t, fmt.Sprint("Did task ", i), message.Reply)
		assert.Equal(t, 1, message.Attempts)
	}
	assert.Equal(t, 3, transcript[0].Attempt)
}
