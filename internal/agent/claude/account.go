package claude

import (
	"cmp"
	"maps"
	"slices"

	"github.com/oar-relay/oar/internal/agent"
	"github.com/oar-relay/oar/internal/turn"
)

// An account is all that differs between the three providers: who pays, and how.
type account struct {
	vendor string
	// keyVariable names the key in the worker's environment. It is empty for the login.
	keyVariable string
	// pinned are the variables that outrank the user's settings, which in turn outrank defaults.
	pinned, defaults map[string]string
	// models replaces the program's list, and marks its prices as not applying.
	models []string
}

const (
	urlVariable     = "ANTHROPIC_BASE_URL"
	headersVariable = "ANTHROPIC_CUSTOM_HEADERS"
	modelVariable   = "ANTHROPIC_MODEL"
)

// detours make Claude Code bill another account than the one that it was given.
var detours = []string{
	"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_UNIX_SOCKET",
	"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE",
	"CLAUDE_CODE_USE_GATEWAY", "CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
	"CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR", "CLAUDE_CODE_HOST_AUTH_ENV_VAR", "CLAUDE_CODE_HOST_CREDS_FILE",
	"CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", // which would also drop the settings' proxies and certificates
}

// pin returns the variables, with every detour that is not among them cleared.
func pin(variables map[string]string) map[string]string {
	pinned := map[string]string{}
	for _, name := range detours {
		pinned[name] = ""
	}
	maps.Copy(pinned, variables)
	return pinned
}

func anthropicURL(machine agent.Machine) string {
	return cmp.Or(machine.Get(urlVariable), "https://api.anthropic.com")
}

// loginAccount pins the endpoint too: one in a settings file belongs to the key beside it.
func loginAccount(machine agent.Machine) account {
	return account{
		vendor:   "Anthropic",
		pinned:   pin(map[string]string{urlVariable: anthropicURL(machine)}),
		defaults: map[string]string{"CLAUDE_CODE_OAUTH_TOKEN": machine.Get("CLAUDE_CODE_OAUTH_TOKEN")},
	}
}

func keyAccount(machine agent.Machine) account {
	return account{
		vendor:      "Anthropic",
		keyVariable: "ANTHROPIC_API_KEY",
		pinned: pin(map[string]string{
			urlVariable: anthropicURL(machine), "ANTHROPIC_API_KEY": machine.Get("ANTHROPIC_API_KEY"), "CLAUDE_CODE_OAUTH_TOKEN": "",
		}),
		defaults: map[string]string{headersVariable: machine.Get(headersVariable)},
	}
}

// deepSeekAccount follows DeepSeek's guide to Claude Code.
func deepSeekAccount(machine agent.Machine) account {
	const flash, flashLongContext = "deepseek-flash", "deepseek-flash[1m]"
	key := machine.Get("DEEPSEEK_API_KEY")
	return account{
		vendor:      "DeepSeek",
		keyVariable: "DEEPSEEK_API_KEY",
		models:      []string{flashLongContext, "deepseek-v4-pro[1m]"},
		pinned: pin(map[string]string{
			urlVariable:                      cmp.Or(machine.Get("DEEPSEEK_BASE_URL"), "https://api.deepseek.com/anthropic"),
			"ANTHROPIC_AUTH_TOKEN":           key,
			"ANTHROPIC_API_KEY":              key, // or one that /login stored would be sent along
			"CLAUDE_CODE_OAUTH_TOKEN":        "",
			modelVariable:                    flashLongContext,
			"ANTHROPIC_DEFAULT_OPUS_MODEL":   flashLongContext,
			"ANTHROPIC_DEFAULT_SONNET_MODEL": flashLongContext,
			"ANTHROPIC_DEFAULT_HAIKU_MODEL":  flash,
			"ANTHROPIC_SMALL_FAST_MODEL":     flash,
			"CLAUDE_CODE_SUBAGENT_MODEL":     flash,
		}),
		defaults: map[string]string{
			"CLAUDE_CODE_EFFORT_LEVEL":                 cmp.Or(machine.Get("CLAUDE_CODE_EFFORT_LEVEL"), "max"),
			"CLAUDE_CODE_AUTO_COMPACT_WINDOW":          "786432",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", // it would go to Anthropic
		},
	}
}

const signIn = "Run `claude auth login` as the worker's user, or set CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints."

// verify holds the account to what the program says it will use. That catches what cannot be
// overridden, such as an organisation's managed settings or a login to the Console.
func (a account) verify(hello greeting) error {
	if a.keyVariable == "" {
		return verifyLogin(hello.Account)
	}
	for _, name := range append([]string{urlVariable}, detours...) {
		if value, set := hello.settings.Effective.Env[name]; set && string(value) != a.pinned[name] {
			return turn.Faultf(turn.CodeLaunchFailed,
				"Claude Code's managed settings set %s, so it would not run on %s as given. Ask whoever manages them.", name, a.keyVariable)
		}
	}
	return nil
}

func verifyLogin(using credentials) error {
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
