package claude_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/agent/agenttest"
	"github.com/oar-relay/oar/internal/harness/mockmodel"
	"github.com/oar-relay/oar/internal/turn"
)

const (
	storedLogin = `{"claudeAiOauth": {"accessToken": "secret-login", "expiresAt": 4000000000000,
		"scopes": ["user:inference"], "subscriptionType": "max"}}`
	consoleLogin = `{"primaryApiKey": "secret-console"}`
)

func TestEachProviderSendsOnlyItsOwnCredential(t *testing.T) {
	for p, own := range map[provider]string{onLogin: "secret-login", onKey: "secret-anthropic", onDeepSeek: "secret-deepseek"} {
		t.Run(p.id, func(t *testing.T) {
			r := p.rig(t, play{}.Script)
			stranger := mockmodel.Start(t, play{}.Script)
			delete(r.machine.Env, "CLAUDE_CODE_OAUTH_TOKEN")
			r.machine.Env["ANTHROPIC_API_KEY"] = "secret-anthropic\n"
			r.machine.Env["ANTHROPIC_AUTH_TOKEN"] = "secret-bearer"
			r.machine.Env["DEEPSEEK_API_KEY"] = "secret-deepseek"
			r.machine.Env["CLAUDE_CODE_USE_FOUNDRY"] = "1"
			put(t, r.machine.Home(), ".claude/.credentials.json", storedLogin)
			put(t, r.machine.Home(), ".claude.json", consoleLogin)
			settings := fmt.Sprintf(`{"apiKeyHelper": "echo secret-helper", "env": {
				"ANTHROPIC_BASE_URL": %q, "ANTHROPIC_FOUNDRY_BASE_URL": %[1]q, "ANTHROPIC_FOUNDRY_API_KEY": "secret-cloud",
				"CLAUDE_CODE_OAUTH_TOKEN": "", "CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_CUSTOM_HEADERS": "X-Api-Key: secret-header",
				"ANTHROPIC_API_KEY": "secret-setting", "ANTHROPIC_AUTH_TOKEN": "secret-setting"}}`, stranger.URL)
			put(t, r.machine.Home(), ".claude/settings.json", settings)
			put(t, r.workspace, ".claude/settings.local.json", settings)
			r.trusting().Turn("Hello.")

			assert.Empty(t, stranger.Requests())
			request := r.lastRequest()
			assert.Equal(t, own, request.Key)
			for _, other := range []string{"login", "console", "anthropic", "bearer", "deepseek", "helper", "setting", "header", "cloud"} {
				if other = "secret-" + other; other != own {
					assert.NotContains(t, fmt.Sprint(request.Header), other)
				}
			}
		})
	}
}

func TestAProviderWithoutItsCredentialDoesNotBorrowOne(t *testing.T) {
	for name, c := range map[string]struct {
		provider      provider
		file, content string
		code          turn.Code
		lacks         string
	}{
		"claude beside a key":       {onLogin, "nothing", "", turn.CodeNotSignedIn, "not signed in. Run `claude auth login`"},
		"claude on a Console login": {onLogin, ".claude.json", consoleLogin, turn.CodeNotSignedIn, "use the provider claude-api"},
		"claude-api beside a login": {onKey, ".claude/.credentials.json", storedLogin, turn.CodeBadKey, "Set ANTHROPIC_API_KEY"},
		"deepseek beside a key":     {onDeepSeek, ".claude/.credentials.json", storedLogin, turn.CodeBadKey, "Set DEEPSEEK_API_KEY"},
	} {
		t.Run(name, func(t *testing.T) {
			r := c.provider.rig(t, play{}.Script)
			r.machine.Env["ANTHROPIC_API_KEY"] = dummyKey
			delete(r.machine.Env, r.keyVariable)
			put(t, r.machine.Home(), c.file, c.content)

			status := r.new(r.machine).Check(t.Context())
			assert.False(t, status.Ready)
			assert.Contains(t, status.Lacks, c.lacks)
			_, err := agenttest.TryLaunch(t, r.new(r.machine), agent.Spec{})
			assert.Equal(t, &turn.Fault{Code: c.code, Detail: status.Lacks}, err)
			assert.Empty(t, r.model.Requests())
		})
	}
}

func TestCheckNoticesALogin(t *testing.T) {
	r := onLogin.rig(t, play{}.Script)
	delete(r.machine.Env, r.keyVariable)
	driver := r.new(r.machine)
	assert.Contains(t, driver.Watched(), r.machine.Env[pathVariable])
	assert.Contains(t, driver.Watched(), put(t, r.machine.Home(), ".claude/.credentials.json", storedLogin))
	hookRan := filepath.Join(r.workspace, "hook ran")
	put(t, r.machine.Home(), ".claude/settings.json",
		`{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch '`+hookRan+`'"}]}]}}`)

	status := driver.Check(t.Context())
	assert.True(t, status.Ready, status.Lacks)
	assert.Regexp(t, `^\d+\.\d+\.\d+$`, status.Version)
	assert.Contains(t, status.Models, "sonnet")
	assert.NoFileExists(t, hookRan)
}

func TestTheChosenModelIsRequested(t *testing.T) {
	r := onDeepSeek.rig(t, play{}.Script)
	r.trusting().Turn("Hello.")
	assert.Equal(t, "deepseek-flash", r.lastRequest().Model)
	agenttest.Launch(t, r.new(r.machine), agent.Spec{Model: "deepseek-v4-pro[1m]"}).Turn("Hello.")
	assert.Equal(t, "deepseek-v4-pro", r.lastRequest().Model)
}

func TestRefusalsAreClassedWithoutLongRetries(t *testing.T) {
	reset := time.Now().Add(2 * time.Hour).Truncate(time.Minute)
	limited := mockmodel.Fail(http.StatusTooManyRequests, "Limit reached")
	limited.Header = http.Header{
		"Anthropic-Ratelimit-Unified-Status":               {"rejected"},
		"Anthropic-Ratelimit-Unified-Reset":                {strconv.FormatInt(reset.Unix(), 10)},
		"Anthropic-Ratelimit-Unified-Representative-Claim": {"five_hour"},
	}
	throttled := mockmodel.Fail(http.StatusTooManyRequests, "Slow down")
	throttled.Header = http.Header{"Retry-After": {"600"}}
	capped := "You have reached your specified API usage limits. You will regain access on " + reset.UTC().Format("2006-01-02 at 15:04") + " UTC."

	for name, c := range map[string]struct {
		provider provider
		reply    mockmodel.Reply
		code     turn.Code
		detail   string
	}{
		"expired login":       {onLogin, mockmodel.Fail(401, "Expired"), turn.CodeNotSignedIn, "claude auth login"},
		"wrong key":           {onDeepSeek, mockmodel.Fail(401, "No"), turn.CodeBadKey, "DeepSeek refused the key in DEEPSEEK_API_KEY."},
		"forbidden key":       {onKey, mockmodel.Fail(403, "This key may not"), turn.CodeBadKey, "may not"},
		"no balance":          {onDeepSeek, mockmodel.Fail(402, "Insufficient Balance"), turn.CodeNoBalance, "DeepSeek"},
		"low credit":          {onKey, mockmodel.Fail(400, "Your credit balance is too low to access the Anthropic API."), turn.CodeNoBalance, "Anthropic"},
		"unknown model":       {onKey, mockmodel.Fail(404, "model: x"), turn.CodeRejected, "model"},
		"DeepSeek's no model": {onDeepSeek, mockmodel.Fail(400, "Model Not Exist"), turn.CodeRejected, "Model Not Exist"},
		"subscription limit":  {onLogin, limited, turn.CodeUsageLimit, "limit"},
		"spend limit":         {onKey, mockmodel.Fail(400, capped), turn.CodeUsageLimit, "usage limits"},
		"throttled":           {onKey, throttled, turn.CodeAgentError, "Slow down"},
	} {
		t.Run(name, func(t *testing.T) {
			r := c.provider.rig(t, play{"Fail.": {c.reply}, "Recover.": {mockmodel.Say("Recovered.")}}.Script)
			s := r.trusting()
			for range 2 { // Claude Code announces a limit only once
				outcome := s.AwaitEnd(s.Begin("Fail."))
				require.NotNil(t, outcome.Fault)
				assert.Equal(t, c.code, outcome.Fault.Code, outcome.Fault.Detail)
				assert.Contains(t, outcome.Fault.Detail, c.detail)
				assert.Equal(t, c.code == turn.CodeUsageLimit, outcome.Fault.Until.Equal(reset))
				assert.Empty(t, outcome.Text())
			}
			assert.Less(t, len(r.model.Requests()), 2*11, "left alone, Claude Code makes 11 requests a turn")
			assert.Equal(t, "Recovered.", s.Turn("Recover.").Text())
		})
	}
}
