package claude

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// An account is all that differs between the three providers: who pays, and how.
type account struct {
	vendor string
	// keyVariable names the key. It is empty for the login.
	keyVariable string
	secret      string
	// inherited starts the names of the providers' variables that the program may see.
	inherited []string
	env       map[string]string
	// overrides is an environment that outranks the one in the user's and the workspace's settings.
	overrides map[string]string
	// models replaces the program's list, and marks its prices as not applying.
	models []string
}

// modelVariables choose models and hold no credential.
var modelVariables = []string{"ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_", "ANTHROPIC_SMALL_FAST_MODEL"}

// detours make Claude Code bill another account than the one that it was given.
var detours = []string{
	"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE",
	"CLAUDE_CODE_USE_GATEWAY", "CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
	"CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR", "CLAUDE_CODE_HOST_AUTH_ENV_VAR", "CLAUDE_CODE_HOST_CREDS_FILE", hostManaged,
}

// hostManaged makes Claude Code take its endpoint and credentials from its environment alone.
// Without it, a key stored by /login is sent along with a bearer token, to whatever endpoint.
const hostManaged = "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"

func anthropicURL(machine agent.Machine) string {
	return cmp.Or(machine.Get("ANTHROPIC_BASE_URL"), "https://api.anthropic.com")
}

func loginAccount(machine agent.Machine) account {
	// The endpoint is pinned too: one in a settings file belongs to the key beside it, not to the login.
	overrides := map[string]string{"ANTHROPIC_BASE_URL": anthropicURL(machine)}
	for _, name := range append([]string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"}, detours...) {
		overrides[name] = ""
	}
	token := machine.Get("CLAUDE_CODE_OAUTH_TOKEN")
	return account{
		vendor:    "Anthropic",
		secret:    token,
		inherited: append([]string{"CLAUDE_CODE_OAUTH_"}, modelVariables...),
		env:       map[string]string{"ANTHROPIC_BASE_URL": anthropicURL(machine), "CLAUDE_CODE_OAUTH_TOKEN": token},
		overrides: overrides,
	}
}

func keyAccount(machine agent.Machine) account {
	key := machine.Get("ANTHROPIC_API_KEY")
	return account{
		vendor:      "Anthropic",
		keyVariable: "ANTHROPIC_API_KEY",
		secret:      key,
		inherited:   append([]string{"ANTHROPIC_CUSTOM_HEADERS"}, modelVariables...),
		env:         map[string]string{hostManaged: "1", "ANTHROPIC_BASE_URL": anthropicURL(machine), "ANTHROPIC_API_KEY": key},
	}
}

// deepSeekAccount follows DeepSeek's guide to Claude Code.
func deepSeekAccount(machine agent.Machine) account {
	const flash, flashLongContext = "deepseek-flash", "deepseek-flash[1m]"
	key := machine.Get("DEEPSEEK_API_KEY")
	return account{
		vendor:      "DeepSeek",
		keyVariable: "DEEPSEEK_API_KEY",
		secret:      key,
		models:      []string{flashLongContext, "deepseek-v4-pro[1m]"},
		env: map[string]string{
			hostManaged:                                "1",
			"ANTHROPIC_BASE_URL":                       cmp.Or(machine.Get("DEEPSEEK_BASE_URL"), "https://api.deepseek.com/anthropic"),
			"ANTHROPIC_AUTH_TOKEN":                     key,
			"ANTHROPIC_MODEL":                          flashLongContext,
			"ANTHROPIC_DEFAULT_OPUS_MODEL":             flashLongContext,
			"ANTHROPIC_DEFAULT_SONNET_MODEL":           flashLongContext,
			"ANTHROPIC_DEFAULT_HAIKU_MODEL":            flash,
			"CLAUDE_CODE_SUBAGENT_MODEL":               flash,
			"CLAUDE_CODE_EFFORT_LEVEL":                 cmp.Or(machine.Get("CLAUDE_CODE_EFFORT_LEVEL"), "max"),
			"CLAUDE_CODE_AUTO_COMPACT_WINDOW":          "786432",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", // it would go to Anthropic
		},
	}
}

func (a account) environ(machine agent.Machine) []string {
	environ := slices.DeleteFunc(machine.Environ(a.inherited...), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		_, replaced := a.env[name]
		return replaced || slices.Contains(detours, name)
	})
	for _, name := range slices.Sorted(maps.Keys(a.env)) {
		if a.env[name] != "" {
			environ = append(environ, name+"="+a.env[name])
		}
	}
	return environ
}

const signIn = "Run `claude auth login` as the worker's user, or set CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints."

// verify holds the login to what the program says it will use. That catches what cannot be
// overridden, such as an organisation's managed settings or a login to the Console.
func (a account) verify(using credentials) error {
	if a.keyVariable != "" {
		return nil
	}
	subscribed := using.SubscriptionType != "" || using.TokenSource == "CLAUDE_CODE_OAUTH_TOKEN"
	other := cmp.Or(using.APIKeySource, using.TokenSource, "none")
	switch {
	case using.APIProvider != "firstParty":
		other = using.APIProvider
	case subscribed && slices.Contains([]string{"", "none", "/login managed key"}, using.APIKeySource):
		return nil // a subscription outranks a key that /login stored
	case other == "none":
		return turn.Faultf(turn.CodeNotSignedIn, "Claude Code is not signed in. %s", signIn)
	}
	return turn.Faultf(turn.CodeNotSignedIn,
		"Claude Code would bill %q and not a subscription. %s To pay by API key, use the provider claude-api.", other, signIn)
}

// refused is the fault for credentials that the endpoint did not accept.
func (a account) refused() *turn.Fault {
	if a.keyVariable == "" {
		return turn.Faultf(turn.CodeNotSignedIn, "Claude Code's login was refused or has expired. %s", signIn)
	}
	return turn.Faultf(turn.CodeBadKey, "%s refused the key in %s.", a.vendor, a.keyVariable)
}

// redact removes the key from an error, in which an endpoint may have repeated it.
func (a account) redact(text string) string {
	if a.secret == "" {
		return text
	}
	return strings.ReplaceAll(text, a.secret, "[redacted]")
}
